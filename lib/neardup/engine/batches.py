"""Moving rows between Spark and the kernels in Arrow batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import BinaryType, BooleanType, NumericType, StructType

from neardup.engine.settings import limits_batch_bytes
from neardup.engine.tasks import as_task

Batches = Iterator[pa.RecordBatch]
IS_REAL = "is_real"
# With Spark's 10,000 rows a batch, a padding row for each this many bytes gives batches of 20 MB.
BYTES_A_ROW = 2048
# Whole groups are gathered up to this size, so that a kernel call has enough to do.
CHUNK_BYTES = 16 << 20


def with_padding_rows(rows: DataFrame, *wide: str) -> DataFrame:
    """Add padding rows after a large value, so that Arrow's limit on rows also bounds a batch's bytes.

    `IS_REAL` is false in them. None are needed while Spark limits the bytes itself.
    """
    if limits_batch_bytes(rows.sparkSession):
        return rows.selectExpr("*", f"true as {IS_REAL}")
    sizes = (
        f"length({name})" if isinstance(rows.schema[name].dataType, BinaryType) else f"8 * size({name})"
        for name in wide
    )
    # A padding row repeats the row's numbers, since a null would turn them into floats in pandas.
    emptied = [field.name for field in rows.schema if not isinstance(field.dataType, (NumericType, BooleanType))]
    real = f"struct({', '.join(emptied)}, true as {IS_REAL})"
    empty = f"struct({''.join(f'if(false, {name}, null) as {name}, ' for name in emptied)}false as {IS_REAL})"
    padding = f"array_repeat({empty}, int(greatest({', '.join(sizes)}, 0) div {BYTES_A_ROW}))"
    padded = f"inline(concat(array({real}), {padding}))"
    repeated = (name for name in rows.columns if name not in emptied)
    return rows.selectExpr(*repeated, padded).select(*rows.columns, IS_REAL)


def map_batches(
    rows: DataFrame, work: Callable[[Batches], Iterable[pa.RecordBatch]], schema: StructType | str, wide: str = ""
) -> DataFrame:
    """Run `work` on each partition's batches. `wide` names, with spaces between, the columns with large values."""
    if not wide:
        return rows.mapInArrow(as_task(work), schema)
    task = as_task(lambda batches: work(_without_padding(batches)))
    return with_padding_rows(rows, *wide.split()).mapInArrow(task, schema)


def _without_padding(batches: Batches) -> Batches:
    for batch in batches:
        real = batch if batch[IS_REAL].true_count == len(batch) else batch.filter(batch[IS_REAL])
        if len(real):
            yield real.select([name for name in batch.schema.names if name != IS_REAL])


def whole_groups(
    batches: Batches, key: str, may_end: Callable[[pa.RecordBatch], bool] = lambda _: False
) -> Iterator[pa.Table]:
    """Gather batches that are sorted by `key` into tables that split no key, unless a batch `may_end` a table."""
    held: list[pa.RecordBatch] = []
    held_bytes = 0
    for batch in batches:
        keys = numbers(batch[key])
        end = len(keys) if may_end(batch) else len(keys) - int((keys == keys[-1]).sum())
        held_bytes += batch.nbytes
        if held_bytes >= CHUNK_BYTES and (end or (held and held[-1][key][-1].as_py() != keys[0])):
            held.append(batch.slice(0, end))
            batch = batch.slice(end)
            yield drain(held)
            held_bytes = batch.nbytes
        if len(batch):
            held.append(batch)
    if held:
        yield drain(held)


def drain(batches: list[pa.RecordBatch]) -> pa.Table:
    """Move the batches into one table with contiguous columns, and empty the list so that their memory is freed."""
    schema = pa.schema([field.with_nullable(True) for field in batches[0].schema])
    table = pa.Table.from_batches([pa.record_batch(batch.columns, schema=schema) for batch in batches]).combine_chunks()
    batches.clear()
    return table


def numbers(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return column.to_numpy(zero_copy_only=False)


def batch_of(**columns: np.ndarray | pa.Array | pa.ChunkedArray) -> pa.RecordBatch:
    arrays = [column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column for column in columns.values()]
    return pa.record_batch(arrays, list(columns))
