"""Grouping by hashing, for keys that need no order."""

import numpy as np

from neardup.kernels.bits import mix, table_size
from neardup.kernels.jit import kernel
from neardup.kernels.ragged import Ragged, writable


def as_words(numbers: np.ndarray) -> np.ndarray:
    """int64 or uint64 numbers as the one array type that the kernels are compiled for."""
    return writable(np.ascontiguousarray(numbers)).view(np.uint64)


def first_equal(keys: np.ndarray, tags: np.ndarray | None = None) -> np.ndarray:
    """For each position, the first position with the same key, and the same tag where tags are given."""
    keys = as_words(keys)
    return _first_equal(keys, keys if tags is None else as_words(tags))


@kernel
def _first_equal(keys: np.ndarray, tags: np.ndarray) -> np.ndarray:
    table = np.zeros(table_size(len(keys)), np.uint32)
    mask = np.uint64(len(table) - 1)
    first = np.empty(len(keys), np.int64)
    for position in range(len(keys)):
        key, tag = keys[position], tags[position]
        slot = mix(key + np.uint64(2) * tag) & mask
        while table[slot] and (keys[table[slot] - 1] != key or tags[table[slot] - 1] != tag):
            slot = (slot + np.uint64(1)) & mask
        if not table[slot]:
            table[slot] = position + 1
        first[position] = table[slot] - 1
    return first


def positions_in(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted key first stands among the known ones, or -1."""
    found = first_equal(np.concatenate([known, wanted]))[len(known) :]
    return np.where(found < len(known), found, -1)


def is_first(keys: np.ndarray, tags: np.ndarray | None = None) -> np.ndarray:
    return first_equal(keys, tags) == np.arange(len(keys))


@kernel
def ragged_by(owners: np.ndarray, count: int) -> Ragged:
    """For each owner from 0 to `count`, the positions that name it, in order."""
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
    """The positions of every left and right key that are equal."""
    first = first_equal(np.concatenate([as_words(right), as_words(left)]))
    holders = ragged_by(first[: len(right)], len(first)).take(first[len(right) :])
    return np.repeat(np.arange(len(left)), holders.sizes), holders.values
