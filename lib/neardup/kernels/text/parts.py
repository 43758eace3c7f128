"""Sets in parts, such as a chat's question and its answer.

Each item carries the number of its part in its top bits, and a row holds its parts in order. A blank part has no item.
"""

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged

PART_SHIFT = U(58)
_MOST_PARTS = 1 << 64 - int(PART_SHIFT)


@inlined
def part_of(item: np.uint64) -> np.uint64:
    return item >> PART_SHIFT


@inlined
def part_end(items: np.ndarray, start: int, end: int) -> int:
    """Find where the part that begins at `start` ends, by binary search."""
    part = part_of(items[start])
    while start < end:
        middle = (start + end) // 2
        if part_of(items[middle]) == part:
            start = middle + 1
        else:
            end = middle
    return end


@kernel
def tagged_sets(parts: Ragged, part_offsets: np.ndarray) -> Ragged:
    """Join each row's parts into one set, in place. The part also changes the hash, so that no two parts share one."""
    items, bounds = parts
    for row in range(len(part_offsets) - 1):
        for part in range(part_offsets[row], part_offsets[row + 1]):
            number = U(min(part - part_offsets[row], _MOST_PARTS - 1))
            for position in range(bounds[part], bounds[part + 1]):
                items[position] = mix(items[position] + number) >> U(64) - PART_SHIFT | number << PART_SHIFT
    return Ragged(items, bounds[part_offsets])


@kernel
def filled_parts(sets: Ragged, count: int) -> Ragged:
    """Split each set into `count` rows: its parts that are not blank, then empty rows. The last takes all the rest."""
    items, bounds = sets
    offsets = np.full(count * (len(bounds) - 1) + 1, bounds[-1])
    for row in range(len(bounds) - 1):
        start, end = bounds[row], bounds[row + 1]
        for part in range(count):
            offsets[count * row + part] = start
            if start < end:
                start = part_end(items, start, end)
    return Ragged(items, offsets)


def each_part(sets: Ragged) -> tuple[Ragged, np.ndarray]:
    """Split sets into a row for each part that is not blank, and tell the set that each belongs to."""
    parts = filled_parts(sets, _MOST_PARTS)
    filled = np.flatnonzero(parts.sizes)
    return Ragged(parts.values, np.append(parts.offsets[filled], parts.offsets[-1])), filled // _MOST_PARTS


def only_part(sets: Ragged, number: int, stand_in: np.uint64) -> Ragged:
    """Select one part of each set. Where it is blank it holds `stand_in`, so that two blanks are equal."""
    items, offsets = sets.values[sets.offsets[0] : sets.offsets[-1]], sets.offsets - sets.offsets[0]
    chosen = np.flatnonzero(items >> PART_SHIFT == number)
    offsets = np.searchsorted(chosen, offsets)
    is_blank = np.diff(offsets) == 0
    values = np.insert(items[chosen], offsets[:-1][is_blank], stand_in)
    return Ragged(values, offsets + np.append(0, np.cumsum(is_blank)))


@kernel
def slots_in_turn(slots: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """Make one signature a row from those of its parts (rows x parts x hashes), which give a slot in turn."""
    taken = np.empty((slots.shape[0], slots.shape[2]), slots.dtype)
    for row in range(len(taken)):
        part = 0
        for slot in range(taken.shape[1]):
            taken[row, slot] = slots[row, part, slot]
            part = part + 1 if part + 1 < filled[row] else 0
    return taken
