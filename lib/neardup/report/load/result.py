"""A result, in one form whichever command or function gave it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, StringType

from neardup.methods.text.weights import Weights
from neardup.report.limits import Limit

# A result that compares rows has one of these.
TABLES = ("clusters", "matches", "changes", "spans")
SCORES = ("similarity", "distance", "estimate")


def spelled(rows: DataFrame, id_column: Column) -> Column:
    """An id as people read and type it, by which tables with ids of different types can be joined."""
    is_binary = isinstance(rows.select(id_column).schema[0].dataType, BinaryType)
    return F.lower(F.hex(id_column)) if is_binary else id_column.cast("string")


def is_among(rows: DataFrame, id_column: Column, ids: Iterable[str]) -> Column:
    """Spelled ids are compared in the column's own type, so that a scan can skip most of a file."""
    kind = rows.select(id_column).schema[0].dataType
    if isinstance(kind, BinaryType):
        return id_column.isin([F.unhex(F.lit(name)) for name in ids])
    if isinstance(kind, StringType):
        return id_column.isin(list(ids))
    numbers = [name for name in ids if re.fullmatch("-?[0-9]{1,38}", name)]
    return id_column.isin([F.expr(f"try_cast('{name}' as {kind.simpleString()})") for name in numbers])


def naturally(*names: str) -> list[Column]:
    """An order for spelled ids, in which 9 comes before 10."""
    return [key for name in names for key in (F.length(name), F.col(name))]


@dataclass(frozen=True)
class Outcome:
    summary: dict[str, Any]
    options: Any  # the settings of its command, or of its store
    kind: str  # one of TABLES
    table: DataFrame
    folder: str | None = None  # a function's result has none
    weights: Weights | None = None

    @property
    def spark(self) -> SparkSession:
        return self.table.sparkSession

    @property
    def command(self) -> str:
        return self.summary["command"]

    @property
    def is_match(self) -> bool:
        return self.kind == "matches"

    @property
    def is_batch(self) -> bool:
        """Whether the result holds only what one commit changed in a store."""
        return self.kind == "changes"

    @property
    def is_trim(self) -> bool:
        return self.kind == "spans"

    @cached_property
    def limit(self) -> Limit:
        if self.options is None:  # its store has gone, and the summary does not repeat the store's settings
            return Limit(float(self.measure != "distance"), self.measure == "distance", False)
        return Limit.of(self.options)

    @cached_property
    def measure(self) -> str:
        return next(name for name in SCORES if name in self.table.columns)

    @cached_property
    def dropped(self) -> DataFrame:
        """`id`, `duplicate_of`, `cluster_id` and `score` for each dropped row, or for each match."""
        return self.members.where("not keep") if not self.is_match else self._matches

    @cached_property
    def members(self) -> DataFrame:
        """The columns of clusters/, with ids as text. In a match, a cluster is a reference row and its matches."""
        if self.is_match:
            heads = self._matches.groupBy("cluster_id").agg((F.count("*") + 1).alias("cluster_size"))
            references = heads.withColumns({"id": F.col("cluster_id"), "keep": F.lit(True)})
            matched = self._matches.join(heads, "cluster_id", "inner").withColumn("keep", F.lit(False))
            return matched.unionByName(references, allowMissingColumns=True)
        lines = self.table.where("cluster_id is not null and not deleted") if self.is_batch else self.table
        ids = (spelled(lines, F.col(name)).alias(name) for name in ("id", "cluster_id", "duplicate_of"))
        return lines.select(*ids, "cluster_size", "keep", F.col(self.measure).alias("score"))

    @cached_property
    def _matches(self) -> DataFrame:
        reference = spelled(self.table, F.col("reference_id"))
        return self.table.select(
            spelled(self.table, F.col("id")).alias("id"),
            reference.alias("duplicate_of"),
            reference.alias("cluster_id"),
            F.col(self.measure).alias("score"),
        )

    @property
    def strength(self) -> Column:
        """Least for the weakest match, whatever the measure."""
        return -F.col("score") if self.limit.is_distance else F.col("score")
