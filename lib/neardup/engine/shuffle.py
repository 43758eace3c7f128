"""A cogroup that hands Python many keys at a time.

Spark's own calls Python once for each key, and before 4.0 only through pandas. Here the frames are stacked, cross
one shuffle, and are separated again in the task. No other module sees a stacked frame.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql.types import StructType

from neardup.engine.batches import Batches, map_batches, numbers, whole_groups
from neardup.sql.columns import union_by_name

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
    """Bring the rows of `frames` that share a `key` to one task, and give `work` whole groups, a table a frame.

    Each table is sorted by `key`, then by `order`, which must leave no tie between rows that differ.
    With `streams_last`, a group's rows of the last frame may run on into later chunks, so they need not fit in memory.
    `over_group` are window functions, which become columns of the last frame.
    """
    numbered = (frame.selectExpr("*", f"{number}y as {FRAME}") for number, frame in enumerate(frames))
    stacked = union_by_name(numbered)
    stacked = hash_partitioned(stacked, partitions, key).sortWithinPartitions(key, FRAME, *order)
    if over_group:  # the second sort is free, unless a Spark version lets the window disturb the order
        stacked = stacked.withColumns(over_group).sortWithinPartitions(key, FRAME, *order)
    columns = [frame.columns for frame in frames]
    columns[-1] = [*columns[-1], *(over_group or ())]

    def may_end(batch: pa.RecordBatch) -> bool:
        return streams_last and batch[FRAME][-1].as_py() == len(columns) - 1

    def run(batches: Batches) -> Iterable[pa.RecordBatch]:
        return work(map(partial(_unstacked, columns), whole_groups(batches, key, may_end)))

    return map_batches(stacked, run, schema, wide)


def hash_partitioned(rows: DataFrame, partitions: int, key: str) -> DataFrame:
    """Partition rows by a key, into our own number of partitions: the session's may be far too small or large.

    One partition needs no shuffle, so the work that makes `rows` is then done in that task too.
    """
    return rows.repartition(partitions, key) if partitions > 1 else rows.coalesce(1)


def _unstacked(columns: list[list[str]], stacked: pa.Table) -> list[pa.Table]:
    if len(columns) == 1:
        return [stacked]
    frame = numbers(stacked[FRAME])
    return [stacked.select(names).filter(frame == number) for number, names in enumerate(columns)]


def keys_for_partitions(spark: SparkSession, partitions: int) -> list[int]:
    """Find an int key that Spark sends to each partition. Consecutive keys would leave a third of the tasks idle."""
    if partitions == 1:
        return [0]
    tried = spark.range(20 * partitions, numPartitions=1).selectExpr("id", f"pmod(hash(int(id)), {partitions})")
    by_partition = {partition: key for key, partition in tried.collect()}
    # Should a partition have got no key, two tasks share one. Only the balance suffers.
    return [by_partition.get(partition, -1 - partition) for partition in range(partitions)]
