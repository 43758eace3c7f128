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
from neardup.report.threshold import Threshold

# A result that compares rows has one of these.
TABLES = ("clusters", "matches", "changes", "spans")
SCORES = ("similarity", "distance", "estimate")
_ID_COLUMNS = ("id", "cluster_id", "duplicate_of", "reference_id", "source_id")


def id_text(rows: DataFrame, id_column: Column) -> Column:
    """Convert an id to the text that people read and type, by which ids of different types can be joined."""
    is_binary = isinstance(rows.select(id_column).schema[0].dataType, BinaryType)
    return F.lower(F.hex(id_column)) if is_binary else id_column.cast("string")


def with_text_ids(rows: DataFrame) -> DataFrame:
    """Convert every column of ids to text."""
    return rows.withColumns({name: id_text(rows, F.col(name)) for name in rows.columns if name in _ID_COLUMNS})


def where_id_in(rows: DataFrame, ids: Iterable[str], id_column: Column | str = "id") -> DataFrame:
    """Select rows by ids given as text. They are compared in the column's type, so a scan can skip most of a file."""
    column = F.col(id_column) if isinstance(id_column, str) else id_column
    kind = rows.select(column).schema[0].dataType
    if isinstance(kind, BinaryType):
        return rows.where(column.isin([F.unhex(F.lit(name)) for name in ids]))
    if isinstance(kind, StringType):
        return rows.where(column.isin(list(ids)))
    numbers = [name for name in ids if re.fullmatch("-?[0-9]{1,38}", name)]
    return rows.where(column.isin([F.expr(f"try_cast('{name}' as {kind.simpleString()})") for name in numbers]))


def natural_order(*names: str) -> list[Column]:
    """Order columns of text ids so that 9 comes before 10."""
    return [key for name in names for key in (F.length(name), F.col(name))]


@dataclass(frozen=True)
class OpenedResult:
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
    def threshold(self) -> Threshold:
        if self.options is None:  # its store has gone, and the summary does not repeat the store's settings
            return Threshold(float(self.measure != "distance"), self.measure == "distance", False)
        return Threshold.of(self.options)

    @cached_property
    def measure(self) -> str:
        return next(name for name in SCORES if name in self.table.columns)

    @cached_property
    def scored(self) -> DataFrame:
        """The table, with its measure's column named `score`."""
        return self.table.withColumnRenamed(self.measure, "score")

    @cached_property
    def dropped(self) -> DataFrame:
        """`id`, `duplicate_of`, `cluster_id` and `score` for each dropped row, or for each match."""
        if not self.is_match:
            return self.members.where("not keep")
        matches = with_text_ids(self.scored)
        return matches.selectExpr("id", "reference_id as duplicate_of", "reference_id as cluster_id", "score")

    @cached_property
    def members(self) -> DataFrame:
        """The columns of clusters/, with ids as text. In a match, a cluster is a reference row and its matches."""
        if self.is_match:
            sizes = self.dropped.groupBy("cluster_id").agg((F.count("*") + 1).alias("cluster_size"))
            references = sizes.withColumns({"id": F.col("cluster_id"), "keep": F.lit(True)})
            matched = self.dropped.join(sizes, "cluster_id", "inner").withColumn("keep", F.lit(False))
            return matched.unionByName(references, allowMissingColumns=True)
        rows = self.scored.where("cluster_id is not null and not deleted") if self.is_batch else self.scored
        return with_text_ids(rows).select("id", "cluster_id", "duplicate_of", "cluster_size", "keep", "score")

    @property
    def strength(self) -> Column:
        """The score as a sort key that is least for the weakest match, whatever the measure."""
        return -F.col("score") if self.threshold.is_distance else F.col("score")
