"""From cuts in tokens to places in the text, and the text that is left."""

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from neardup.engine.batches import Batches, batch_of, map_batches
from neardup.kernels.core.ragged import from_arrow
from neardup.passages.rules import Located, Passages

_TOTALS = {"tokens": "long", "tokens_cut": "long", "is_dropped": "boolean"}
_LISTS = {"starts": "int", "ends": "int", "first_bytes": "int", "end_bytes": "int", "sources": "long"}


def locate(rows: DataFrame, passages: Passages) -> DataFrame:
    """Replace `value` and `cuts` by `tokens`, `tokens_cut`, `is_dropped`, and lists with an item for each cut.

    `starts` and `ends` are in code points, `first_bytes` and `end_bytes` in bytes, and `sources` are ranks.
    """

    def work(batches: Batches) -> Batches:
        for batch in batches:
            slices = passages.locate(batch["value"], from_arrow(batch["cuts"], np.int64))
            located = pa.Table.from_batches([_as_batch(batch["id"][rows], found) for rows, found in slices])
            yield from located.combine_chunks().to_batches()

    lists = (F.lit(None).cast(f"array<{kind}>").alias(name) for name, kind in _LISTS.items())
    totals = (F.lit(None).cast(kind).alias(name) for name, kind in _TOTALS.items())
    return map_batches(rows.select("id", "value", "cuts"), work, rows.select("id", *totals, *lists).schema, "value")


def _as_batch(ids: pa.Array, found: Located) -> pa.RecordBatch:
    places = [*found.point_ranges.T.astype(np.int32), *found.byte_ranges.T.astype(np.int32), found.sources]
    lists = (pa.ListArray.from_arrays(found.offsets.astype(np.int32), pa.array(items)) for items in places)
    tokens_cut = np.diff(np.concatenate([[0], np.cumsum(found.tokens_cut)])[found.offsets])
    totals = found.tokens, tokens_cut, found.is_dropped
    return batch_of(id=ids, **dict(zip(_TOTALS, totals)), **dict(zip(_LISTS, lists)))


def trimmed_text(text: Column, cuts: Column, kind: DataType, passages: Passages) -> Column:
    """Build the text less its `cuts`, a struct of `first_bytes` and `end_bytes`. It never enters Python."""

    def what_is_left(whole: Column) -> Column:
        starts = F.concat(F.array(F.lit(0)), cuts["end_bytes"])
        ends = F.concat(cuts["first_bytes"], F.array(F.length(whole)))
        pieces = F.zip_with(starts, ends, lambda start, end: F.when(start < end, whole.substr(start + 1, end - start)))
        return F.array_join(pieces.cast("array<string>"), "" if passages.lines else "\n")

    # A cast copies the text. Inside a lambda it happens once, and not for each piece.
    return F.transform(F.array(text.cast("binary")), what_is_left)[0].cast(kind)


def spans_of(located: DataFrame, sources: DataFrame) -> DataFrame:
    """List the rows of spans/. `sources` have `rank` and `source_id`."""
    spans = located.select("id", F.inline(F.arrays_zip("starts", "ends", "sources"))).toDF("id", "start", "end", "rank")
    return spans.join(sources, "rank", "inner").select("id", "start", "end", "source_id")
