"""Grouping by hashing, for keys that need no order."""

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.hash_table import find_slot, table_size
from neardup.kernels.core.jit import kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged, writable


def as_words(numbers: np.ndarray) -> np.ndarray:
    """View int64 or uint64 numbers as the one array type that the kernels are compiled for."""
    return writable(np.ascontiguousarray(numbers)).view(np.uint64)


def first_equal(keys: np.ndarray, seconds: np.ndarray | None = None) -> np.ndarray:
    """Find, for each position, the first position with the same key, and the same of the `seconds` if given."""
    keys = as_words(keys)
    return first_equal_words(keys, keys if seconds is None else as_words(seconds))


@kernel
def first_equal_words(keys: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    table = np.zeros(table_size(len(keys)), np.uint32)
    mask = np.uint64(len(table) - 1)
    first = np.empty(len(keys), np.int64)
    for position in range(len(keys)):
        key, second = keys[position], seconds[position]
        slot = find_slot(table, mask, mix(key + U(2) * second), keys, key, U(0))
        while table[slot] and seconds[table[slot] - 1] != second:
            slot = find_slot(table, mask, slot + U(1), keys, key, U(0))
        if not table[slot]:
            table[slot] = position + 1
        first[position] = table[slot] - 1
    return first


def positions_in(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Find where each wanted key first stands among the known ones, or -1."""
    found = first_equal(np.concatenate([known, wanted]))[len(known) :]
    return np.where(found < len(known), found, -1)


def is_first(keys: np.ndarray, seconds: np.ndarray | None = None) -> np.ndarray:
    return first_equal(keys, seconds) == np.arange(len(keys))


@kernel
def ragged_by(owners: np.ndarray, count: int) -> Ragged:
    """Group positions by their owner, a number from 0 to `count`, keeping their order."""
    offsets = np.zeros(count + 2, np.int64)
    for owner in owners:
        offsets[owner + 2] += 1
    for owner in range(count):
        offsets[owner + 2] += offsets[owner + 1]
    positions = np.empty(len(owners), np.int64)
    for position in range(len(owners)):
        positions[offsets[owners[position] + 1]] = position
        offsets[owners[position] + 1] += 1
    return Ragged(positions, offsets[:-1])


def equal_pairs(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join two arrays of keys: give the positions of every left and right key that are equal."""
    first = first_equal(np.concatenate([as_words(right), as_words(left)]))
    holders = ragged_by(first[: len(right)], len(first)).take(first[len(right) :])
    return np.repeat(np.arange(len(left)), holders.sizes), holders.values
