"""Bringing every pair of rows together in some task, for a search that buckets them there.

Rows are cut into slices, and a *meeting* holds a few of those. So a row travels once for each slice that it must meet,
which for a few million rows is far less often than once for each band.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations, count, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from neardup.kernels.ragged import from_arrow
from neardup.sql import union_of
from neardup.stages.batches import Batches, numbers
from neardup.stages.blocks import PARTS
from neardup.stages.cogroup import Chunks, map_groups

# A task holds a little over twice this.
MEETING_BYTES = 320 << 20
# Where meetings are fewer than cores, each is held up to this many times, for a share of the bands.
MOST_SHARES = 4


class Meeting(NamedTuple):
    """Slices whose rows meet those on the right, or one another if there are none."""

    left: tuple[int, ...]
    right: tuple[int, ...] = ()
    bands: slice = slice(None)


class Grid(NamedTuple):
    slices: tuple[int, ...]  # how many each side has; they are numbered through
    meetings: list[Meeting]
    shuffled_bytes: float


def grid_for(sizes: Sequence[int], tasks: int, bands: int) -> Grid:
    """For the pairs within one side or across two, which have these many bytes."""
    half = MEETING_BYTES / 2
    if len(sizes) == 1:
        number = _slices(sizes[0], half)
        slices = [number]
        meetings = [Meeting(tuple(range(first, min(first + 2, number)))) for first in range(0, number, 2)]
        meetings += [Meeting((a,), (b,)) for a, b in combinations(range(number), 2) if a // 2 != b // 2]
    else:
        slices = [_slices(size, MEETING_BYTES - min(other, half)) for size, other in (sizes, sizes[::-1])]
        meetings = [Meeting((a,), (slices[0] + b,)) for a, b in product(*map(range, slices))]
    shares = min(math.ceil(tasks / len(meetings)), MOST_SHARES, bands)
    meetings = [meeting._replace(bands=slice(share, None, shares)) for meeting in meetings for share in range(shares)]
    slice_bytes = [size / number for size, number in zip(sizes, slices) for _ in range(number)]
    return Grid(tuple(slices), meetings, sum(slice_bytes[held] for left, right, _ in meetings for held in left + right))


def _slices(size: int, most: float) -> int:
    return min(math.ceil(size / most) or 1, PARTS)


def map_meetings(
    sides: Sequence[DataFrame],
    grid: Grid,
    work: Callable[[np.ndarray, int | None, slice], Iterable[pa.RecordBatch]],
    schema: str,
) -> DataFrame:
    """Each side has `BLOCKS`, and a part stays whole.

    `work` gets a meeting's words, how many of them are on the left if it has a right, and its bands.
    """
    meetings = dict(zip(_spread_labels(len(grid.meetings)), grid.meetings))

    def hold(chunks: Chunks) -> Batches:
        for (blocks,) in chunks:
            labels, slices, (words, offsets) = *map(numbers, blocks.columns[:2]), from_arrow(blocks["block"], np.uint64)
            for label, first, size in zip(*np.unique(labels, return_index=True, return_counts=True)):
                left, right, bands = meetings[label]
                start, middle, end = offsets[[first, first + np.isin(slices[first:][:size], left).sum(), first + size]]
                yield from work(words[start:end], int(middle - start) if right else None, bands)

    sliced = union_of(
        blocks.selectExpr(f"{sum(grid.slices[:side])} + part % {grid.slices[side]} as slice", "*")
        for side, blocks in enumerate(sides)
    )
    attended = meetings_of("slice", {label: left + right for label, (left, right, _) in meetings.items()})
    routed = sliced.selectExpr(f"{attended} as meeting", "slice", "part", "checksum", "block")
    return map_groups([routed], "meeting", ["slice", "part", "checksum"], len(meetings), hold, schema, "block")


def meetings_of(own_slice: str, slices_in: Mapping[int, Sequence[int]]) -> str:
    """SQL that repeats a row with the label of each meeting that holds its slice. Every slice must attend one."""
    attended: dict[int, list[str]] = {}
    for label, slices in slices_in.items():
        for held in slices:
            attended.setdefault(held, []).append(str(label))
    routes = ", ".join(f"array({', '.join(attended[held])})" for held in range(len(attended)))
    return f"explode(array({routes})[{own_slice}])"


def _spread_labels(partitions: int) -> list[int]:
    """A number that Spark sends to each partition. Consecutive ones would leave a third of the tasks idle."""
    labels: dict[int, int] = {}
    for label in count():
        labels.setdefault(_murmur3(label) % partitions, label)
        if len(labels) == partitions:
            break
    return list(labels.values())


def _murmur3(number: int) -> int:
    """Spark's `hash` of an int. Only the balance of tasks depends on it."""

    def times(word: int, factor: int, rotation: int = 0) -> int:
        word = word * factor % 2**32
        return (word << rotation | word >> 32 - rotation) % 2**32

    word = (5 * times(42 ^ times(times(number, 0xCC9E2D51, 15), 0x1B873593), 1, 13) + 0xE6546B64) % 2**32 ^ 4
    word = times(word ^ word >> 16, 0x85EBCA6B)
    word = times(word ^ word >> 13, 0xC2B2AE35)
    return ((word ^ word >> 16) + 2**31) % 2**32 - 2**31
