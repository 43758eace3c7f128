"""Two blocked Bloom filters in one array (Putze, Sanders and Singler, 2007): all of a key's bits lie in one word.

The first quarter is a coarse filter, which stays in cache and stops most other keys. Only the rest reach the fine one.
Keys must be well mixed.
"""

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U

NO_KEYS = np.empty(0, U)


@inlined
def _bits_of(key: np.uint64) -> np.uint64:
    bits = U(0)
    for shift in (34, 40, 46, 52, 58):
        bits |= U(1) << (key >> U(shift) & U(63))
    return bits


@inlined
def _place(key: np.uint64, first: int, end: int) -> np.uint64:
    return U(first) + ((key & U(0xFFFFFFFF)) * U(end - first) >> U(32))


@inlined
def _holds(words: np.ndarray, key: np.uint64, first: int, end: int) -> bool:
    return _bits_of(key) & ~words[_place(key, first, end)] == U(0)


@kernel
def add_keys(words: np.ndarray, keys: np.ndarray) -> None:
    coarse = len(words) // 4
    for key in keys:
        words[_place(key, 0, coarse)] |= _bits_of(key)
        words[_place(mix(key), coarse, len(words))] |= _bits_of(mix(key))


@kernel
def rows_with_any_key(words: np.ndarray, keys: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Tell which rows of `keys` hold a key of the filter. Given all its keys in order, as `exact`, none is wrong."""
    found, coarse = np.zeros(len(keys), np.bool_), len(words) // 4
    passed = np.empty(keys.shape[1], U)
    for row in range(len(keys)):
        count = U(0)
        for column in range(keys.shape[1]):  # with no branch, so that the loads overlap
            passed[count] = keys[row, column]
            count += U(_holds(words, keys[row, column], 0, coarse))
        for position in range(np.int64(count)):
            key = passed[position]
            if _holds(words, mix(key), coarse, len(words)) and (not len(exact) or _is_among(exact, key)):
                found[row] = True
                break
    return found


@inlined
def _is_among(ordered: np.ndarray, key: np.uint64) -> bool:
    return ordered[min(int(np.searchsorted(ordered, key)), len(ordered) - 1)] == key
