"""A Delta table. What changed is read from its log, so that it takes no change data feed."""

import json
import re
from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.filesystem import filesystem_for, literal
from neardup.io.lake.snapshot import Feed, Snapshot
from neardup.names import quoted

LOG = "_delta_log"
Action = dict[str, Any]


def has_commit(spark: SparkSession, folder: str) -> bool:
    files = filesystem_for(spark, folder)
    return files.is_folder(folder) and any(re.match(r"\d{20}\.", name) for name in files.children(f"{folder}/{LOG}"))


def name_of_folder(folder: str) -> str:
    return f"delta.{quoted(folder)}"


class DeltaSnapshot(Snapshot):
    format = "delta"
    version: int

    def __init__(self, spark: SparkSession, name: str, folder: str, options: dict[str, str]) -> None:
        super().__init__(spark, name)
        self._folder, self._options = folder, dict(options)
        version, instant = (self._options.pop(option, None) for option in ("versionasof", "timestampasof"))
        if version is None:
            history = spark.sql(f"DESCRIBE HISTORY {name}{'' if instant else ' LIMIT 1'}")
            history = history.where(F.col("timestamp") <= F.try_to_timestamp(F.lit(instant))) if instant else history
            version = max((commit["version"] for commit in history.select("version").collect()), default=None)
        if not str(version).isdigit():
            raise InputError(f"{name} has no such version. Check the versionAsOf or timestampAsOf of --read-option.")
        self.version = int(str(version))
        self.rows = self._at(self.version)

    def _at(self, version: int) -> DataFrame:
        return self._read(versionAsOf=version)

    def _read(self, **options: Any) -> DataFrame:
        reader = self.spark.read.options(**self._options, **options)
        is_path = self.name == name_of_folder(self._folder)
        return reader.format("delta").load(self._folder) if is_path else reader.table(self.name)

    @cached_property
    def detail(self) -> Row:
        return self.spark.sql(f"DESCRIBE DETAIL {self.name}").collect()[0]

    @property
    def identity(self) -> str:
        return self.detail["id"]

    @property
    def properties(self) -> dict[str, str]:
        return self.detail["properties"]

    def writes_since(self, version: int | None) -> int | None:
        commits = self._commits_since(version)
        return None if commits is None else sum(bool(_file_actions(commit, changing=True)) for commit in commits)

    def feed_since(self, version: int | None) -> Feed | None:
        commits = self._commits_since(version)
        if version is None or commits is None:
            return None
        actions = [action for commit in commits for action in commit]
        if any(action.get("metaData") for action in actions) and self._maps_columns():
            return None  # a column may have been dropped and added again, which touches no file
        changing = _file_actions(actions, changing=True)
        if not changing:
            return Feed()
        change_files = [action["cdc"] for action in actions if "cdc" in action]
        files = filesystem_for(self.spark, self._folder)
        paths = {unquote(file["path"]) for file in (*changing, *change_files)}
        if not all(files.exists(f"{self._folder}/{path}") for path in paths):
            return None  # vacuumed, or a clone's files, which lie elsewhere
        if all(map(self._is_plain_parquet, changing)):
            return self._feed_of_files(changing)
        with suppress(AnalysisException):  # the change data feed may be younger, or the earlier version gone
            if self.properties.get("delta.enableChangeDataFeed") == "true":
                return self._change_data_feed(version)
            return self._feed_of_versions(version, _file_actions(actions, changing=False))
        return None

    def _commits_since(self, version: int | None) -> list[list[Action]] | None:
        if version is None or version > self.version:
            return None
        try:
            files, numbers = filesystem_for(self.spark, self._folder), range(version + 1, self.version + 1)
            commits = [files.read_bytes(f"{self._folder}/{LOG}/{number:020}.json") for number in numbers]
        except InputError:  # cleaned up, or in a catalog's own storage
            return None
        return [[json.loads(line) for line in commit.splitlines() if line.strip()] for commit in commits]

    def _maps_columns(self) -> bool:
        return self.properties.get("delta.columnMapping.mode", "none") != "none"

    def _is_plain_parquet(self, file: Action) -> bool:
        """Whether a Parquet reader gets the table's rows from the file and the names of its folders."""
        values, folders = file.get("partitionValues") or {}, unquote(file["path"]).split("/")[:-1]
        return (
            not file.get("deletionVector")
            and not self._maps_columns()
            and "delta.typeChanges" not in self.rows.schema.json()
            and folders == [f"{name}={values.get(name)}" for name in self.detail["partitionColumns"]]
            and None not in values.values()
            and "%" not in "".join(folders)
            and not any(dict(self.rows.dtypes)[name].startswith("timestamp") for name in values)
        )

    def _feed_of_files(self, changing: list[Action]) -> Feed | None:
        net: Counter[str] = Counter()
        for file in changing:
            net[literal(f"{self._folder}/{unquote(file['path'])}")] += file["sign"]
        if any(abs(count) > 1 for count in net.values()):
            return None

        def read(paths: list[str]) -> DataFrame | None:
            reader = self.spark.read.schema(self.rows.schema).option("basePath", self._folder)
            strict = reader.options(ignoreCorruptFiles="false", ignoreMissingFiles="false")
            return strict.parquet(*paths).select(*map(quoted, self.rows.columns)) if paths else None

        return Feed(read(sorted(+net)), read(sorted(-net)))

    def _change_data_feed(self, version: int) -> Feed:
        changes = self._read(readChangeFeed="true", startingVersion=version + 1, endingVersion=self.version)
        changes.limit(1).collect()  # only now does Delta check that the feed goes back so far
        is_added, columns = F.col("_change_type").isin("insert", "update_postimage"), map(quoted, self.rows.columns)
        rows = changes.select(*columns, is_added.alias("_is_added"))
        return Feed(rows.where("_is_added").drop("_is_added"), rows.where("not _is_added").drop("_is_added"))

    def _feed_of_versions(self, version: int, touched: list[Action]) -> Feed | None:
        """Delta itself applies deletion vectors and renamed columns, at the price of opening every file."""
        earlier = self._at(version)
        if earlier.dtypes != self.rows.dtypes or "_metadata" in earlier.columns:
            return None
        name = F.substring_index("_metadata.file_path", "/", -1)
        is_touched = name.isin(sorted({file["path"].rpartition("/")[2] for file in touched}))
        return Feed(self.rows.where(is_touched), earlier.where(is_touched))


def _file_actions(actions: list[Action], changing: bool) -> list[Action]:
    """Each with a `sign`. With `changing`, not those of a compaction, which only moves rows."""
    signs = {"add": 1, "remove": -1}
    files = [action[kind] | {"sign": sign} for action in actions for kind, sign in signs.items() if action.get(kind)]
    return [file for file in files if file["dataChange"] or not changing]
