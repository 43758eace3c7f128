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


def ragged_by(owners: np.ndarray, count: int) -> Ragged:
    """For each owner from 0 to `count`, the positions that name it, in order."""
    offsets = np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=count))])
    return Ragged(np.argsort(owners, kind="stable"), offsets)
