"""A published result, in one form whichever command wrote it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType

from neardup.errors import InputError
from neardup.io.filesystem import FileSystem, filesystem_for, literal
from neardup.io.output import SUMMARY, read_summary
from neardup.report.limits import Limit
from neardup.settings.dedup import DedupJob
from neardup.settings.match import MatchJob

TABLES = {"dedup": "clusters", "export": "clusters", "update": "changes", "delete": "changes", "match": "matches"}
SCORES = ("similarity", "distance", "estimate")


def spelled(rows: DataFrame, id_column: Column) -> Column:
    """An id as people read and type it, by which tables with ids of different types can be joined."""
    is_binary = isinstance(rows.select(id_column).schema[0].dataType, BinaryType)
    return F.lower(F.hex(id_column)) if is_binary else id_column.cast("string")


@dataclass(frozen=True)
class Published:
    spark: SparkSession
    files: FileSystem
    folder: str
    summary: dict[str, Any]

    @classmethod
    def at(cls, spark: SparkSession, path: str) -> "Published":
        files = filesystem_for(spark, path)
        folder = files.qualify(path)
        summary = read_summary(files, folder) if files.is_folder(folder) else None
        if not summary:
            raise InputError(f"{folder} has no neardup {SUMMARY}. Name the OUTPUT of a run that has finished.")
        if summary["command"] not in TABLES:
            raise InputError(
                f"{folder} is the OUTPUT of `{summary['command']}`, which compares no rows. "
                "Run `dedup` or `match` on it, and name that OUTPUT."
            )
        if not files.is_folder(f"{folder}/{TABLES[summary['command']]}"):
            raise InputError(f"{folder} has lost its {TABLES[summary['command']]}/. Run the job again.")
        return cls(spark, files, folder, summary)

    @property
    def command(self) -> str:
        return self.summary["command"]

    @property
    def is_match(self) -> bool:
        return self.command == "match"

    @property
    def is_batch(self) -> bool:
        """Whether the result holds only what one commit changed in a store."""
        return TABLES[self.command] == "changes"

    @cached_property
    def options(self) -> DedupJob | MatchJob:
        job = MatchJob if self.is_match else DedupJob
        settings = self.summary["settings"] | self.summary.get("store_settings", {})
        return job.of(**{name: value for name, value in settings.items() if name in job.model_fields})

    @cached_property
    def limit(self) -> Limit:
        if self.command == "delete":  # which records none of the store's settings
            return Limit(float(self.measure != "distance"), self.measure == "distance", False)
        return Limit.of(self.options)

    @cached_property
    def table(self) -> DataFrame:
        return self.spark.read.parquet(literal(f"{self.folder}/{TABLES[self.command]}"))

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
