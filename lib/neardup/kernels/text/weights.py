"""Shingles that carry a whole-number weight in one byte of their hash."""

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.hash_table import HashTable, position_of
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged

# Hash tables take a word's low bits, and the prefix filter replaces its top 16.
WEIGHT_SHIFT = U(40)
WEIGHT_BITS = U(0xFF) << WEIGHT_SHIFT
HASH_BITS = ~WEIGHT_BITS


@inlined
def weight_of(word: np.uint64) -> int:
    return np.int64(word >> WEIGHT_SHIFT & U(0xFF))  # type: ignore[return-value]


@inlined
def total_weight(words: np.ndarray) -> int:
    total = 0
    for word in words:
        total += weight_of(word)
    return total


@kernel
def weigh(shingles: np.ndarray, known: np.ndarray, table: HashTable, rare: int) -> None:
    """Give each shingle its weight, in place: that of a `known` one, whose hashes `table` indexes, or else `rare`."""
    for position in range(len(shingles)):
        shingle = shingles[position] & HASH_BITS
        found = position_of(table, shingle)
        shingles[position] = known[found] if found >= 0 else shingle | U(rare) << WEIGHT_SHIFT


@kernel
def unit_items(words: Ragged) -> Ragged:
    """Make an item for each unit of a word's weight, so that plain Jaccard similarity on them is the weighted one."""
    items = np.empty(total_weight(words.values[words.offsets[0] : words.offsets[-1]]), U)
    offsets, end = np.zeros(len(words.offsets), np.int64), U(0)
    for row in range(len(offsets) - 1):
        for position in range(words.offsets[row], words.offsets[row + 1]):
            word = words.values[position]
            for unit in range(weight_of(word)):
                items[end] = mix(word + U(unit))
                end += U(1)
        offsets[row + 1] = end
    return Ragged(items, offsets)
