"""The hash table of all kernels: open addressing with linear probing, over keys that stay in their own array.

A slot holds 1 + the position of a key, or 0 while it is free. Slots are uint32, and their number is a power of two.
"""

from typing import NamedTuple

import numpy as np

from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U


class HashTable(NamedTuple):
    keys: np.ndarray  # well-mixed words
    slots: np.ndarray


@inlined
def table_size(items: int) -> int:
    """Choose a number of slots that leaves a table at most half full."""
    size = 16
    while size < 2 * items:
        size *= 2
    return size


@inlined
def find_slot(
    slots: np.ndarray, mask: np.uint64, start: np.uint64, keys: np.ndarray, key: np.uint64, stale: np.uint64
) -> np.uint64:
    """Find the slot that holds `key`, or else the free one where it belongs, probing from the hash `start`.

    Only the slots under `mask` are used. One that holds `stale` or less is free, so a table can serve row after row
    without being cleared.
    """
    slot = start & mask
    while slots[slot] > stale and keys[U(slots[slot]) - U(1)] != key:
        slot = (slot + U(1)) & mask
    return slot


@kernel
def hash_table(keys: np.ndarray) -> HashTable:
    """Index keys. Of equal ones, the first is found."""
    slots = np.zeros(table_size(len(keys)), np.uint32)
    for position in range(len(keys) - 1, -1, -1):
        slots[find_slot(slots, U(len(slots) - 1), keys[position], keys, keys[position], U(0))] = position + 1
    return HashTable(keys, slots)


@inlined
def position_of(table: HashTable, key: np.uint64) -> int:
    """Look a key up. Returns -1 if it is absent."""
    return int(table.slots[find_slot(table.slots, U(len(table.slots) - 1), key, table.keys, key, U(0))]) - 1
