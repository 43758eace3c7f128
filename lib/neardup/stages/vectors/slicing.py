"""A shuffle that brings every two codes to some task, by pairs of slices.

A row travels once for each slice, which for a few million rows is far less often than once for each band.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from neardup.engine.batches import Batches, numbers
from neardup.engine.blocks import SHARDS
from neardup.engine.capabilities import task_slots
from neardup.engine.shuffle import Chunks, keys_for_partitions, map_groups
from neardup.engine.sizing import Size
from neardup.kernels.core.ragged import from_arrow
from neardup.methods.codes.coder import Coder
from neardup.sql.columns import union_of
from neardup.stages.blocks.layout import row_record
from neardup.stages.skew.slices import keys_of_pairs, slice_pairs

# Of the codes in a pair of slices. A task holds a little over twice this.
PAIR_BYTES = 320 << 20
# Where pairs are fewer than cores, each goes to up to this many tasks, which share its bands.
MOST_SHARES = 4


class PairTask(NamedTuple):
    slices: tuple[int, ...]
    is_across: bool  # whether only rows of different slices are compared
    bands: slice


class Slicing(NamedTuple):
    counts: list[int]  # of each side's slices
    tasks: list[PairTask]
    shuffled_bytes: float


def slicing_for(spark: SparkSession, rows: Sequence[int], coder: Coder) -> Slicing:
    """Plan the search of one side or across two, which have these many rows."""
    cores = min(Size(words=sum(rows) * coder.bands).partitions(spark), task_slots(spark))
    return slicing_of([count * row_record(coder.code_words).itemsize for count in rows], cores, coder.bands)


def slicing_of(side_bytes: Sequence[int], cores: int, bands: int) -> Slicing:
    """A slice fills half of a pair, or what a small other side leaves of it."""
    half, across_sides = PAIR_BYTES / 2, len(side_bytes) > 1
    room = [PAIR_BYTES - min(other, half) for other in side_bytes[::-1]] if across_sides else [half]
    counts = [min(math.ceil(size / most) or 1, SHARDS) for size, most in zip(side_bytes, room)]
    pairs = slice_pairs(counts)
    # Within one side, each slice needs one pair that also compares its rows with each other.
    whole = set() if across_sides else {(a, a + 1) for a in (*range(0, counts[0], 2), counts[0] - 2)} | {(0,)}
    shares = min(math.ceil(cores / len(pairs)), MOST_SHARES, bands)
    tasks = [PairTask(pair, pair not in whole, slice(share, None, shares)) for pair in pairs for share in range(shares)]
    slice_bytes = [size / count for size, count in zip(side_bytes, counts) for _ in range(count)]
    return Slicing(counts, tasks, sum(slice_bytes[number] for task in tasks for number in task.slices))


def map_slice_pairs(
    sides: Sequence[DataFrame],
    slicing: Slicing,
    work: Callable[[np.ndarray, int | None, slice], Iterable[pa.RecordBatch]],
    schema: str,
) -> DataFrame:
    """Slice each side's `BLOCKS` by whole shards, and call `work` for each task.

    It gets the pair's words, how many of them are the first slice's if the task `is_across`, and the task's bands.
    """
    tasks = dict(zip(keys_for_partitions(sides[0].sparkSession, len(slicing.tasks)), slicing.tasks))

    def run(chunks: Chunks) -> Batches:
        for (blocks,) in chunks:
            keys, slices, (words, offsets) = *map(numbers, blocks.columns[:2]), from_arrow(blocks["block"], np.uint64)
            for key, first, size in zip(*np.unique(keys, return_index=True, return_counts=True)):
                pair, is_across, bands = tasks[key]
                start, middle, end = offsets[[first, first + (slices[first:][:size] == pair[0]).sum(), first + size]]
                yield from work(words[start:end], int(middle - start) if is_across else None, bands)

    sliced = union_of(
        blocks.selectExpr(f"{sum(slicing.counts[:side])} + shard % {slicing.counts[side]} as slice", "*")
        for side, blocks in enumerate(sides)
    )
    key = keys_of_pairs("slice", {key: task.slices for key, task in tasks.items()})
    routed = sliced.selectExpr(f"{key} as task", "slice", "shard", "checksum", "block")
    return map_groups([routed], "task", ["slice", "shard", "checksum"], len(tasks), run, schema, "block")
