"""Bringing the rows of several frames that share a key to one task.

Spark's own cogroup calls Python once a key, and before 4.0 only through pandas. Here the frames cross one shuffle
stacked, and a task gets them apart again, many keys at a time. No other module sees a stacked frame.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql.types import StructType

from neardup.stages.batches import Batches, map_batches, numbers, whole_groups

FRAME = "frame"
# Some whole groups at a time, with a table for each frame.
Chunks = Iterator[list[pa.Table]]


def map_groups(
    frames: Sequence[DataFrame],
    key: str,
    order: Sequence[str | Column],
    partitions: int,
    work: Callable[[Chunks], Iterable[pa.RecordBatch]],
    schema: StructType | str,
    wide: str = "",
    streams_last: bool = False,
    over_group: dict[str, Column] | None = None,
) -> DataFrame:
    """Each table is sorted by `key`, then by `order`, which must leave no tie between rows that differ.

    With `streams_last`, a group's rows of the last frame may run on into later chunks, so they need not fit in memory.
    `over_group` are window functions, which become columns of the last frame.
    """
    numbered = (frame.selectExpr("*", f"{number}y as {FRAME}") for number, frame in enumerate(frames))
    stacked = reduce(lambda some, more: some.unionByName(more, allowMissingColumns=True), numbered)
    stacked = spread(stacked, partitions, key).sortWithinPartitions(key, FRAME, *order)
    if over_group:  # the second sort is free, unless a Spark version lets the window disturb the order
        stacked = stacked.withColumns(over_group).sortWithinPartitions(key, FRAME, *order)
    columns = [frame.columns for frame in frames]
    columns[-1] = [*columns[-1], *(over_group or ())]

    def may_end(batch: pa.RecordBatch) -> bool:
        return streams_last and batch[FRAME][-1].as_py() == len(columns) - 1

    def run(batches: Batches) -> Iterable[pa.RecordBatch]:
        return work(map(partial(_apart, columns), whole_groups(batches, key, may_end)))

    return map_batches(stacked, run, schema, wide)


def spread(rows: DataFrame, partitions: int, key: str) -> DataFrame:
    """Partitions of our own, since a session's number of them may be far too small or too large.

    One partition needs no shuffle, so the work that makes `rows` is then done in that task too.
    """
    return rows.repartition(partitions, key) if partitions > 1 else rows.coalesce(1)


def _apart(columns: list[list[str]], stacked: pa.Table) -> list[pa.Table]:
    if len(columns) == 1:
        return [stacked]
    frame = numbers(stacked[FRAME])
    return [stacked.select(names).filter(frame == number) for number, names in enumerate(columns)]
