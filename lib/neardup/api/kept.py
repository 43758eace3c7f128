"""The `kept` rows of a result."""

from dataclasses import dataclass, field
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NullType

from neardup.api.results import Result
from neardup.engine.sizing import Size
from neardup.rows.expressions import explaining_failed_sql
from neardup.rows.kept import DIGEST, DROPPED, KeptRows
from neardup.rows.prepare import digest_sum


@dataclass
class KeptResult(Result):
    kept_rows: KeptRows = field(repr=False)

    @cached_property
    def kept(self) -> DataFrame:
        """The kept rows. They are saved on first use and checked to be those compared, so they outlast the input."""
        kept_rows, workspace = self.kept_rows, self._workspace
        size = Size(whole_rows=kept_rows.input_rows)
        with explaining_failed_sql(kept_rows.options), workspace.stage("write", size):
            marked = kept_rows.marked(kept_rows.rows.columns)
            columns = marked.as_kept()
            schema = marked.rows.select(*columns).schema
            # Parquet holds no column without a type, and is particular about names.
            stored = [
                F.when(~F.col(DROPPED), column).alias(f"c{number}")
                for number, column in enumerate(columns)
                if not isinstance(schema[number].dataType, NullType)
            ]
            rows = marked.rows.select(DROPPED, DIGEST, *stored)
            saved = workspace.save("kept", rows, digest=digest_sum(F.col(DIGEST)))
        kept_rows.require_decided(saved.rows, saved.metrics["digest"])
        metadata = {given.name: given.metadata for given in kept_rows.rows.schema}
        named = (
            (F.col(f"c{number}") if f"c{number}" in saved.frame.columns else F.lit(None)).alias(
                name, metadata=metadata.get(name, {})
            )
            for number, name in enumerate(schema.names)
        )
        return saved.frame.where(~F.col(DROPPED)).select(*named)
