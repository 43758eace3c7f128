"""Catalog tables and views, which is also the way in for Delta and Iceberg."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from neardup.errors import InputError
from neardup.io.filesystem import filesystem_for, parent_of

# In other tables a row can change while every data file stays as it was.
_PLAIN_PROVIDERS = ("parquet", "orc", "json", "csv")


@dataclass(frozen=True)
class Table:
    spark: SparkSession
    rows: DataFrame
    location: str | None
    provider: str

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
        if self.provider not in _PLAIN_PROVIDERS:
            return None
        files = self._files()
        state: list[object] = [self.rows.schema.json(), files]
        try:
            for folder in sorted(set(map(parent_of, files))):
                state += filesystem_for(self.spark, folder).entries(folder)
        except InputError:
            return None
        return hashlib.sha256(repr(state).encode()).hexdigest() if files else None

    def _files(self) -> list[str]:
        return sorted(map(unquote, self.rows.inputFiles()))


def find(spark: SparkSession, name: str, options: dict[str, str]) -> Table:
    rows = spark.read.options(**options).table(name)
    _ = rows.schema  # Spark Connect analyses only when asked. This also proves that `name` is no more than a name.
    details: dict[str, str] = {}
    with suppress(AnalysisException):
        described = [(row[0], row[1]) for row in spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()]
        details = dict(described[len(rows.columns) :])
    return Table(spark, rows, details.get("Location"), details.get("Provider", "").lower())
