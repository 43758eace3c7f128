"""The `kept` rows of a result."""

from dataclasses import dataclass, field
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NullType

from neardup.api.results import Result
from neardup.stages.columns import digest_sum
from neardup.stages.expressions import explaining_failed_sql
from neardup.stages.kept import DIGEST, DROPPED, Survivors

# An input's size is not known. This makes tasks of some 100,000 rows.
USUAL_ROW_BYTES = 1000


@dataclass
class KeptResult(Result):
    survivors: Survivors = field(repr=False)

    @cached_property
    def kept(self) -> DataFrame:
        """Saved on first use, and checked to be the rows that were compared. It outlasts any change to the input."""
        survivors, workspace = self.survivors, self._workspace
        partitions = workspace.partitions(survivors.input_rows * USUAL_ROW_BYTES)
        with explaining_failed_sql(survivors.options), workspace.stage("write", partitions):
            marked = survivors.marked(survivors.rows.columns)
            columns = marked.as_kept()
            schema = marked.rows.select(*columns).schema
            # Parquet holds no column without a type, and is particular about names.
            stored = [
                F.when(~F.col(DROPPED), column).alias(f"c{number}")
                for number, column in enumerate(columns)
                if not isinstance(schema[number].dataType, NullType)
            ]
            rows = marked.rows.select(DROPPED, DIGEST, *stored)
            saved, figures = workspace.save("kept", rows, digest=digest_sum(F.col(DIGEST)))
        survivors.require_decided(figures["lines"], figures["digest"])
        metadata = {given.name: given.metadata for given in survivors.rows.schema}
        named = (
            (F.col(f"c{number}") if f"c{number}" in saved.columns else F.lit(None)).alias(
                name, metadata=metadata.get(name, {})
            )
            for number, name in enumerate(schema.names)
        )
        return saved.where(~F.col(DROPPED)).select(*named)
