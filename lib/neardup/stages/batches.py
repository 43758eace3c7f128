"""Moving rows between Spark and the kernels in Arrow batches of bounded size."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, BooleanType, NumericType, StructType

from neardup.errors import CLOSE, OPEN, InputError, on_executor
from neardup.io.half_duplex import half_duplex
from neardup.io.tuning import bounds_batch_bytes
from neardup.version import __version__

Batches = Iterator[pa.RecordBatch]
IS_REAL = "is_real"
BYTES_A_ROW = 2048
# Whole groups are gathered up to this size, so that a kernel call has enough to do.
CHUNK_BYTES = 16 << 20


def spaced_out(rows: DataFrame, *wide: str) -> DataFrame:
    """Where a batch is bounded by rows only, empty rows follow a long value. `IS_REAL` is false in those."""
    if bounds_batch_bytes(rows.sparkSession):
        return rows.selectExpr("*", f"true as {IS_REAL}")
    sizes = (
        f"length({name})" if isinstance(rows.schema[name].dataType, BinaryType) else f"8 * size({name})"
        for name in wide
    )
    # A spacer repeats the row's numbers, with which a null would turn them into floats in pandas, and nothing longer.
    emptied = [field.name for field in rows.schema if not isinstance(field.dataType, (NumericType, BooleanType))]
    real = f"struct({', '.join(emptied)}, true as {IS_REAL})"
    spacer = f"struct({''.join(f'if(false, {name}, null) as {name}, ' for name in emptied)}false as {IS_REAL})"
    spacers = f"array_repeat({spacer}, int(greatest({', '.join(sizes)}, 0) div {BYTES_A_ROW}))"
    spaced = f"inline(concat(array({real}), {spacers}))"
    repeated = (name for name in rows.columns if name not in emptied)
    return rows.selectExpr(*repeated, spaced).select(*rows.columns, IS_REAL)


def refusal(*parts: str | Column) -> Column:
    """Fails the task that evaluates it, with an InputError."""
    words = [F.lit(part) if isinstance(part, str) else part.cast("string") for part in (OPEN, *parts, CLOSE)]
    return F.raise_error(F.concat(*words))


def require_version(drivers_version: str) -> None:
    if drivers_version != __version__:
        raise InputError(
            f"the driver has neardup {drivers_version} and an executor has {__version__}. Install the same on both."
        )


def map_batches(
    rows: DataFrame, work: Callable[[Batches], Iterable[pa.RecordBatch]], schema: StructType | str, wide: str = ""
) -> DataFrame:
    """`mapInArrow`. `wide` names, with spaces between, the columns of bytes or vectors whose values can be long."""

    def run(batches: Batches) -> Batches:
        with in_task():
            yield from half_duplex(work, _without_spacers(batches) if wide else batches)

    return (spaced_out(rows, *wide.split()) if wide else rows).mapInArrow(run, schema)


@contextmanager
def in_task() -> Iterator[None]:
    """Arrow's own allocator hands freed memory back to the system, so that every batch would fault it in anew."""
    pool = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        with on_executor():
            yield
    finally:
        pa.set_memory_pool(pool)
    _freeze_libraries()


@cache
def _freeze_libraries() -> None:
    """A worker collects garbage after every task, and would spend 70 ms each time on numba's and pandas' objects."""
    gc.collect()
    gc.freeze()


def _without_spacers(batches: Batches) -> Batches:
    for batch in batches:
        real = batch if batch[IS_REAL].true_count == len(batch) else batch.filter(batch[IS_REAL])
        if len(real):
            yield real.select([name for name in batch.schema.names if name != IS_REAL])


def whole_groups(
    batches: Batches, key: str, may_end: Callable[[pa.RecordBatch], bool] = lambda _: False
) -> Iterator[pa.Table]:
    """Regroup batches that are sorted by `key`. A key is split between tables only after a batch that `may_end` one."""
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
    """Move the batches into one table with contiguous columns, leaving the list empty so that their memory is freed."""
    schema = pa.schema([field.with_nullable(True) for field in batches[0].schema])
    table = pa.Table.from_batches([pa.record_batch(batch.columns, schema=schema) for batch in batches]).combine_chunks()
    batches.clear()
    return table


def numbers(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return column.to_numpy(zero_copy_only=False)


def batch_of(**columns: np.ndarray | pa.Array | pa.ChunkedArray) -> pa.RecordBatch:
    arrays = [column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column for column in columns.values()]
    return pa.record_batch(arrays, list(columns))
