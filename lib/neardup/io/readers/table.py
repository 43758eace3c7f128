"""Catalog tables, views and Delta folders. A table that has versions is read at one."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from typing import Any
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.io.lake.delta import DeltaSnapshot, has_commit, name_of_folder
from neardup.io.lake.iceberg import IcebergSnapshot
from neardup.io.lake.snapshot import Snapshot, explaining_missing_runtime
from neardup.names import TABLE_PREFIX, quoted
from neardup.paths import parent_of

# Iceberg's way to name a branch, a tag or a snapshot. Some of its versions take a tag of digits for a snapshot.
_REFERENCE_IN_NAME = re.compile(r"(.+\..+\..+)\.`?(?:branch|tag|snapshot_id)_([^`]+)`?")
# In other tables a row can change while every data file stays as it was.
_PLAIN_PROVIDERS = ("parquet", "orc", "json", "csv")


@dataclass(frozen=True)
class Table:
    spark: SparkSession
    rows: DataFrame
    location: str | None
    provider: str
    pinned: Snapshot | None = None
    described: tuple[tuple[str, str], ...] = ()

    @property
    def snapshot(self) -> dict[str, Any] | None:
        """The format and version, for a summary. The read option versionAsOf opens that version again."""
        return {"format": self.pinned.format, "version": self.pinned.version} if self.pinned else None

    @property
    def partitioning(self) -> tuple[str, ...]:
        """The terms for PARTITIONED BY: quoted columns, nested fields, or Iceberg's transforms."""
        if isinstance(self.pinned, DeltaSnapshot):
            return tuple(map(quoted, self.pinned.detail["partitionColumns"]))
        section = dropwhile(lambda row: not row[0].startswith("# Partition"), self.described)
        description = list(takewhile(lambda row: row[0], section))
        # Without transforms, each row has a column and its type.
        place = bool(description) and description[0][0] != "# Partition Information"
        terms = [row[place] for row in description if not row[0].startswith("#")]
        return tuple(quoted(term) if term in self.rows.columns else term for term in terms)

    def roots(self) -> tuple[str, ...]:
        # Some versions of Spark percent-encode a table's location, and some do not.
        paths = {self.location, unquote(self.location)} if self.location else set()
        if not self.location or self.provider in _PLAIN_PROVIDERS:  # A partition may lie outside its table's folder.
            paths.update(map(parent_of, self._files()))
        roots = set()
        for path in paths:
            with suppress(InputError):  # No output can go where this client cannot reach.
                roots.add(filesystem_for(self.spark, path).qualify(path))
        return tuple(sorted(roots))

    def fingerprint(self) -> str | None:
        if self.pinned:
            return self.pinned.identity and _hashed([self.rows.schema.json(), self.pinned.identity])
        if self.provider not in _PLAIN_PROVIDERS:
            return None
        files = self._files()
        state: list[object] = [self.rows.schema.json(), files]
        try:
            for folder in sorted(set(map(parent_of, files))):
                state += filesystem_for(self.spark, folder).entries(folder)
        except InputError:
            return None
        return _hashed(state) if files else None

    def _files(self) -> list[str]:
        return sorted(map(unquote, self.rows.inputFiles()))


def _hashed(state: list[object]) -> str:
    return hashlib.sha256(repr(state).encode()).hexdigest()


def open_table(spark: SparkSession, location: str, options: dict[str, str]) -> Table | None:
    """Open table:NAME or a Delta folder. Return None for any other location."""
    with explaining_missing_runtime():
        if location.startswith(TABLE_PREFIX):
            return _in_catalog(spark, location.removeprefix(TABLE_PREFIX), options)
        if not location or not has_commit(spark, location):
            return None
        folder = filesystem_for(spark, location).qualify(location)
        pinned = DeltaSnapshot(spark, name_of_folder(folder), folder, options)
        return Table(spark, pinned.rows, folder, "delta", pinned)


def _in_catalog(spark: SparkSession, name: str, options: dict[str, str]) -> Table:
    if (in_name := _REFERENCE_IN_NAME.fullmatch(name)) and spark.catalog.tableExists(in_name[1]):
        name, options = in_name[1], {**options, "versionasof": in_name[2]}
    columns = spark.read.table(name).columns  # This also proves that `name` is no more than a name.
    described: tuple[tuple[str, str], ...] = ()
    with suppress(AnalysisException):
        description = spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()
        described = tuple((row[0], row[1]) for row in description[len(columns) :])
    location, provider = dict(described).get("Location"), dict(described).get("Provider", "").lower()
    pinned: Snapshot | None = None
    if provider == "delta":
        pinned = DeltaSnapshot(spark, name, location or "", options)
    elif provider == "iceberg":
        pinned = IcebergSnapshot(spark, name, options)
    rows = pinned.rows if pinned else spark.read.options(**options).table(name)
    _ = rows.schema  # Spark Connect analyses only when asked.
    return Table(spark, rows, location, provider, pinned, described)
