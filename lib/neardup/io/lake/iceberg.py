"""An Iceberg table, whose versions are the ids of its snapshots."""

import re
from typing import Any

from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.lake.snapshot import Feed, Snapshot
from neardup.names import quoted

_REFERENCE_IN_NAME = re.compile(r"(.+\..+\..+)\.`?(?:branch|tag|snapshot_id)_([^`]+)`?")
_ONLY_MOVES_ROWS = "replace"


class IcebergSnapshot(Snapshot):
    format = "iceberg"

    def __init__(self, spark: SparkSession, name: str, options: dict[str, str]) -> None:
        self._options = dict(options)
        given = [self._options.pop(option, None) for option in ("versionasof", "snapshot-id", "branch", "tag")]
        if in_name := _REFERENCE_IN_NAME.fullmatch(name):
            name, given = in_name[1], [in_name[2]]
        super().__init__(spark, name)
        spark.catalog.refreshTable(name)  # a catalog remembers a table for half a minute
        self._properties = {row[0]: row[1] for row in spark.sql(f"SHOW TBLPROPERTIES {name}").collect()}
        chosen = self._chosen_version(next(filter(None, given), None))
        if chosen is not None:
            self.version, self.rows = chosen, self._at(chosen)
        elif (latest := self._properties["current-snapshot-id"]) == "none":
            self.version, self.rows = None, self._read(name).limit(0)
        else:
            self.version = int(latest)
            self.rows = _with_added_columns(self._at(self.version), self._read(name))

    def _chosen_version(self, reference: str | None) -> int | None:
        instant, milliseconds = (self._options.pop(option, None) for option in ("timestampasof", "as-of-timestamp"))
        if reference and reference.isdigit():
            return int(reference)
        if reference:
            found = self.spark.table(f"{self.name}.refs").where(F.col("name") == reference)
        elif instant or milliseconds:
            limit = (
                F.try_to_timestamp(F.lit(instant)) if instant else F.timestamp_millis(F.lit(milliseconds).cast("long"))
            )
            history = self.spark.table(f"{self.name}.history").where(F.col("made_current_at") <= limit)
            found = history.orderBy(F.desc("made_current_at"))
        else:
            return None
        if not (snapshot := found.first()):
            raise InputError(f"{self.name} has no such branch, tag or time. Check the name and --read-option.")
        return snapshot["snapshot_id"]

    def _at(self, version: int) -> DataFrame:
        """Spark 3.5 passes over the option versionAsOf where a table is read by name."""
        if self._options:
            return self.spark.read.format("iceberg").options(**self._options, versionAsOf=version).load(self.name)
        return self.spark.sql(f"SELECT * FROM {self.name} VERSION AS OF {version}")

    def _read(self, name: str, **options: Any) -> DataFrame:
        return self.spark.read.options(**self._options, **options).table(name)

    @property
    def identity(self) -> str:
        """A snapshot's id is random, so no other table has it. But a column that is dropped and added again keeps its
        name and type and loses its values, and only the id of the schema shows that.
        """
        if self.version is None:
            return ""
        entries = self.spark.table(f"{self.name}.metadata_log_entries").select("latest_snapshot_id", "latest_schema_id")
        return str({entry[0]: entry[1] for entry in entries.collect()}.get(self.version))

    @property
    def properties(self) -> dict[str, str]:
        return self._properties

    def writes_since(self, version: int | None) -> int | None:
        commits = self._commits_since(version)
        return None if commits is None else sum(commit["operation"] != _ONLY_MOVES_ROWS for commit in commits)

    def feed_since(self, version: int | None) -> Feed | None:
        commits = self._commits_since(version)
        if version is None or commits is None:
            return None
        operations = {commit["operation"] for commit in commits} - {_ONLY_MOVES_ROWS}
        between: dict[str, Any] = {"start-snapshot-id": version, "end-snapshot-id": self.version}
        columns = list(map(quoted, self.rows.columns))
        if not operations:
            return Feed()
        if operations == {"append"}:
            return Feed(self._read(self.name, **between).select(*columns))
        if any(commit["summary"].get("total-delete-files") != "0" for commit in commits):
            return None  # Iceberg's changelog cannot apply delete files
        changes = self._read(f"{self.name}.changes", **between)
        kind = F.lower("_change_type")  # a plain comparison would be pushed down to Iceberg, which then fails
        return Feed(*(changes.where(kind.eqNullSafe(wanted)).select(*columns) for wanted in ("insert", "delete")))

    def _commits_since(self, version: int | None) -> list[Row] | None:
        if version == self.version:
            return []
        snapshots = self.spark.table(f"{self.name}.snapshots")
        known = {row["snapshot_id"]: row for row in snapshots.drop("committed_at", "manifest_list").collect()}
        commits, reached = [], self.version
        while reached != version and reached in known:
            commits.append(known[reached])
            reached = known[reached]["parent_id"]
        return commits if reached == version and (version is None or version in known) else None


def _with_added_columns(pinned: DataFrame, latest: DataFrame) -> DataFrame:
    """Adding a column makes no snapshot, and a snapshot is read with the schema that it was written with."""
    if not set(pinned.dtypes) < set(latest.dtypes):
        return pinned
    nulls = {
        field.name: F.lit(None).cast(field.dataType) for field in latest.schema if field.name not in pinned.columns
    }
    return pinned.withColumns(nulls).select(*map(quoted, latest.columns))
