"""An Iceberg table, whose versions are the ids of its snapshots."""

from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.lake.iceberg_schema import with_current_schema
from neardup.io.lake.snapshot import MORE_THAN_APPENDS, OTHER_HISTORY, OTHER_SCHEMA, Snapshot, UnprovenError


class IcebergSnapshot(Snapshot):
    format = "iceberg"

    def __init__(self, spark: SparkSession, name: str, options: dict[str, str]) -> None:
        self.spark, self.name, self._options = spark, name, dict(options)
        given = [self._options.pop(option, None) for option in ("versionasof", "snapshot-id", "branch", "tag")]
        spark.catalog.refreshTable(name)  # a catalog remembers a table for half a minute
        self.properties = {row[0]: row[1] for row in spark.sql(f"SHOW TBLPROPERTIES {name}").collect()}
        chosen = self._chosen_version(next(filter(None, given), None))
        latest = self.properties["current-snapshot-id"]
        self.version = chosen if chosen is not None or latest == "none" else int(latest)
        current = self._read()
        if self.version is None:
            self.rows, self._schema_id = current.limit(0), None
        else:
            self.rows, self._schema_id = with_current_schema(self._at(self.version), current, name, self.version)
        # A snapshot's id is random. A change of columns makes no snapshot, but gives the schema another id.
        self.identity = None if self._schema_id is None else f"{self.version} {self._schema_id}"

    def _chosen_version(self, reference: str | None) -> int | None:
        instant, milliseconds = (self._options.pop(option, None) for option in ("timestampasof", "as-of-timestamp"))
        if reference:
            found = self.spark.table(f"{self.name}.refs").where(F.col("name") == reference)
        elif instant or milliseconds:
            given = F.lit(instant or milliseconds)
            limit = F.try_to_timestamp(given) if instant else F.timestamp_millis(given.cast("long"))
            history = self.spark.table(f"{self.name}.history").where(F.col("made_current_at") <= limit)
            found = history.orderBy(F.desc("made_current_at"))
        else:
            return None
        if snapshot := found.first():
            return snapshot["snapshot_id"]
        if reference and reference.isdigit():  # which is not the name of a tag
            return int(reference)
        raise InputError(f"{self.name} has no such branch, tag or time. Check the name and --read-option.")

    def _at(self, version: int) -> DataFrame:
        """Read the table at a snapshot. Spark 3.5 passes over versionAsOf where a table is read by name."""
        if self._options:
            return self.spark.read.format("iceberg").options(**self._options, versionAsOf=version).load(self.name)
        return self.spark.sql(f"SELECT * FROM {self.name} VERSION AS OF {version}")

    def _read(self, **options: Any) -> DataFrame:
        return self.spark.read.options(**self._options, **options).table(self.name)

    def follows(self, version: int | None) -> bool:
        return self.version in self._snapshots and self._snapshots[self.version]["parent_id"] == version

    def appended_since(self, version: int, identity: str) -> DataFrame | None:
        if identity != f"{version} {self._schema_id}":
            raise UnprovenError(OTHER_SCHEMA)
        reached = self.version
        while reached != version:
            if reached not in self._snapshots or version not in self._snapshots:
                raise UnprovenError(OTHER_HISTORY)
            if self._snapshots[reached]["operation"] != "append":
                raise UnprovenError(MORE_THAN_APPENDS)
            reached = self._snapshots[reached]["parent_id"]
        between = {"start-snapshot-id": version, "end-snapshot-id": self.version}
        return None if version == self.version else self._read(**between)

    @cached_property
    def _snapshots(self) -> dict[int | None, Row]:
        snapshots = self.spark.table(f"{self.name}.snapshots").select("snapshot_id", "parent_id", "operation")
        return {row["snapshot_id"]: row for row in snapshots.collect()}
