"""A Delta table, whose log tells what was appended."""

import hashlib
import json
import re
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.io.lake.snapshot import MORE_THAN_APPENDS, OTHER_HISTORY, OTHER_SCHEMA, Snapshot, UnprovenError
from neardup.names import HIVE_NULL, quoted
from neardup.paths import literal

LOG = "_delta_log"
_IN_AN_APPEND = {"add", "commitInfo", "txn", "domainMetadata"}


def has_commit(spark: SparkSession, folder: str) -> bool:
    files = filesystem_for(spark, folder)
    return files.is_folder(folder) and any(re.match(r"\d{20}\.", name) for name in files.children(f"{folder}/{LOG}"))


def name_of_folder(folder: str) -> str:
    return f"delta.{quoted(folder)}"


class DeltaSnapshot(Snapshot):
    format = "delta"
    version: int

    def __init__(self, spark: SparkSession, name: str, folder: str, options: dict[str, str]) -> None:
        self.spark, self.name = spark, name
        self._folder, self._options = folder, dict(options)
        version, instant = (self._options.pop(option, None) for option in ("versionasof", "timestampasof"))
        if version is None:
            history = spark.sql(f"DESCRIBE HISTORY {name}{'' if instant else ' LIMIT 1'}")
            history = history.where(F.col("timestamp") <= F.try_to_timestamp(F.lit(instant))) if instant else history
            version = max((commit["version"] for commit in history.select("version").collect()), default=None)
        if not str(version).isdigit():
            raise InputError(f"{name} has no such version. Check the versionAsOf or timestampAsOf of --read-option.")
        self.version = int(str(version))
        reader = spark.read.options(**self._options, versionAsOf=self.version)
        self.rows = reader.format("delta").load(folder) if name == name_of_folder(folder) else reader.table(name)

    @cached_property
    def detail(self) -> Row:
        return self.spark.sql(f"DESCRIBE DETAIL {self.name}").collect()[0]

    @cached_property
    def identity(self) -> str | None:  # type: ignore[override]
        return self._identity_of(self.version)

    @cached_property
    def properties(self) -> dict[str, str]:  # type: ignore[override]
        return self.detail["properties"]

    def follows(self, version: int | None) -> bool:
        return version == self.version - 1

    def appended_since(self, version: int, identity: str) -> DataFrame | None:
        if version > self.version or self._identity_of(version) != identity:
            raise UnprovenError(OTHER_HISTORY)
        commits = map(self._commit, range(version + 1, self.version + 1))
        actions = [json.loads(line) for commit in commits for line in commit.splitlines() if line.strip()]
        kinds = {kind for action in actions for kind, content in action.items() if content}
        files = [action["add"] for action in actions if action.get("add")]
        if kinds & {"metaData", "protocol"}:
            raise UnprovenError(OTHER_SCHEMA)
        if kinds - _IN_AN_APPEND or any(file.get("deletionVector") or not file["dataChange"] for file in files):
            raise UnprovenError(MORE_THAN_APPENDS)
        if not files:
            return None
        maps_columns = self.properties.get("delta.columnMapping.mode", "none") != "none"
        if maps_columns or not all(map(self._is_plain_parquet, files)):
            raise UnprovenError("its new files can be read only as part of the whole table")
        reader = self.spark.read.schema(self.rows.schema).option("basePath", self._folder)
        paths = sorted(literal(f"{self._folder}/{unquote(file['path'])}") for file in files)
        strict = reader.options(ignoreCorruptFiles="false", ignoreMissingFiles="false")
        return strict.parquet(*paths).select(*map(quoted, self.rows.columns))

    def _commit(self, version: int) -> bytes:
        return filesystem_for(self.spark, self._folder).read_bytes(f"{self._folder}/{LOG}/{version:020}.json")

    def _identity_of(self, version: int) -> str | None:
        """Hash a commit. It holds its time and random file names, so no other history has the same one."""
        with suppress(InputError):  # cleaned up, or in a catalog's own storage
            return hashlib.sha256(self._commit(version)).hexdigest()
        return None

    def _is_plain_parquet(self, file: dict[str, Any]) -> bool:
        """Whether a Parquet reader gets the table's rows from the file and the names of its folders."""
        values, (*folders, name) = file.get("partitionValues") or {}, unquote(file["path"]).split("/")
        return (
            folders == [f"{column}={values.get(column)}" for column in self.detail["partitionColumns"]]
            and not any(name.startswith(("_", ".")) for name in (*folders, name))  # which Spark would pass over
            and all(value and "%" not in value and value != HIVE_NULL for value in values.values())
            and not any(dict(self.rows.dtypes)[column].startswith("timestamp") for column in values)
        )
