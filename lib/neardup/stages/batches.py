"""Moving rows between Spark and the kernels in Arrow batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, StructType

from neardup.errors import CLOSE, OPEN, InputError, on_executor
from neardup.kernels.ragged import Ragged, from_arrow, to_arrow
from neardup.version import __version__

Batches = Iterator[pa.RecordBatch]
ENDS_VALUE = "ends_value"
PIECE_BYTES = 8192
# Whole groups are gathered up to this size, so that a kernel call has enough to do.
CHUNK_BYTES = 16 << 20


def in_pieces(rows: DataFrame, column: str) -> DataFrame:
    """Spark 3.5 bounds a batch by rows only, so there a long value travels as several rows. See `Joiner`."""
    if not rows.sparkSession.version.startswith("3.") or not isinstance(rows.schema[column].dataType, BinaryType):
        return rows.withColumn(ENDS_VALUE, F.lit(True))
    last = f"int(greatest(length({column}) - 1, 0) div {PIECE_BYTES})"
    piece = f"substring({column}, n * {PIECE_BYTES} + 1, {PIECE_BYTES})"
    pieces = F.expr(f"inline(transform(sequence(0, {last}), n -> struct({piece}, n = {last})))")
    return rows.select(*(name for name in rows.columns if name != column), pieces.alias(column, ENDS_VALUE))


class Joiner:
    """Puts the pieces of `in_pieces` together again."""

    def __init__(self) -> None:
        self._unfinished = np.empty(0, np.uint8)

    def values_ending_in(self, pieces: pa.Array, ends_value: np.ndarray) -> pa.Array:
        if ends_value.all() and not len(self._unfinished):
            return pieces
        data, offsets = from_arrow(pieces)
        ends = np.concatenate([[0], offsets[1:][ends_value] + len(self._unfinished)])
        data = np.concatenate([self._unfinished, data]) if len(self._unfinished) else data
        self._unfinished = data[ends[-1] :].copy()
        return to_arrow(Ragged(data, ends))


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
    """`mapInArrow`. `wide` names a binary column whose values can be long; a null in it may arrive as empty."""

    def run(batches: Batches) -> Batches:
        with on_executor():
            yield from work(_joined(batches, wide) if wide else batches)

    return (in_pieces(rows, wide) if wide else rows).mapInArrow(run, schema)


def _joined(batches: Batches, column: str) -> Batches:
    joiner = Joiner()
    for batch in batches:
        ends_value = batch[ENDS_VALUE].to_numpy(zero_copy_only=False)
        values = joiner.values_ending_in(batch[column], ends_value)
        others = batch.select([name for name in batch.schema.names if name not in (column, ENDS_VALUE)])
        others = others if ends_value.all() else others.filter(batch[ENDS_VALUE])
        if len(values):
            yield pa.record_batch([*others.columns, values], [*others.schema.names, column])


def whole_groups(batches: Batches, key: str) -> Iterator[pa.Table]:
    """Regroup batches that are sorted by `key`, so that no key is split between two tables."""
    held: list[pa.RecordBatch] = []
    held_bytes = 0
    for batch in batches:
        keys = numbers(batch[key])
        start_of_last = len(keys) - int((keys == keys[-1]).sum())
        held_bytes += batch.nbytes
        if held_bytes >= CHUNK_BYTES and (start_of_last or (held and held[-1][key][-1].as_py() != keys[0])):
            held.append(batch.slice(0, start_of_last))
            batch = batch.slice(start_of_last)
            yield drain(held)
            held_bytes = batch.nbytes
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
