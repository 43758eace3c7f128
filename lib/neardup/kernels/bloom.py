"""A blocked Bloom filter (Putze, Sanders and Singler, 2007): all of a key's bits lie in one word."""

import numpy as np

from neardup.kernels.jit import inlined, kernel


@inlined
def _bits_of(key: np.uint64) -> np.uint64:
    bits = np.uint64(0)
    for shift in (34, 40, 46, 52, 58):
        bits |= np.uint64(1) << ((key >> np.uint64(shift)) & np.uint64(63))
    return bits


@kernel
def add_keys(words: np.ndarray, keys: np.ndarray) -> None:
    """The number of words is a power of two, and keys are well mixed."""
    for key in keys:
        words[key & np.uint64(len(words) - 1)] |= _bits_of(key)


@kernel
def rows_with_any_key(words: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """A line is one word that names a row, and then its keys."""
    found = np.zeros(len(lines), np.bool_)
    for row in range(len(lines)):
        hits = 0
        for column in range(1, lines.shape[1]):
            key = lines[row, column]
            hits += _bits_of(key) & ~words[key & np.uint64(len(words) - 1)] == np.uint64(0)
        found[row] = hits > 0
    return found
