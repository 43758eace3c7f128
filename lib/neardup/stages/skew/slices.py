"""The one way to search more rows than a task can hold: cut them into slices, and search each pair of slices.

Any two rows are together in some pair, and whether they are linked depends on them alone, so no link is lost.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np

from neardup.methods.base import Method

# A slice has about this many 8-byte words, and a task holds two slices at a time.
SLICE_WORDS = 10_000_000
# What a row takes in memory beside its features and keys.
ROW_WORDS = 16


def words_held(features: Any, method: Method) -> Any:
    """Estimate the memory for rows with so many features, in words."""
    return features + 2 * method.bands + ROW_WORDS


def slice_pairs(counts: Sequence[int]) -> list[tuple[int, ...]]:
    """List the pairs to search, within one side or across two. Each side has `counts` slices, numbered through."""
    if len(counts) > 1:
        return list(product(range(counts[0]), range(counts[0], sum(counts))))
    return list(combinations(range(counts[0]), 2)) or [(0,)]


def in_slice_pairs(
    members: np.ndarray, words: np.ndarray, is_input: np.ndarray | None, slice_words: int
) -> Iterator[list[np.ndarray]]:
    """Cut `members` within a task, and yield each pair. They index the `words` that each row holds, and `is_input`."""
    sides = [members] if is_input is None else [members[is_input[members]], members[~is_input[members]]]
    numbers = ((np.cumsum(words[side]) - words[side]) // slice_words for side in sides)
    by_side = [np.split(side, np.flatnonzero(np.diff(number)) + 1) for side, number in zip(sides, numbers)]
    slices = [one for side in by_side for one in side]
    return ([slices[number] for number in pair] for pair in slice_pairs(list(map(len, by_side))))


def keys_of_pairs(own_slice: str, pairs: Mapping[int, Sequence[int]]) -> str:
    """Write SQL that repeats a row with the key of each pair that holds its slice. Every slice must be in a pair."""
    keys: dict[int, list[str]] = {}
    for key, pair in pairs.items():
        for number in pair:
            keys.setdefault(number, []).append(str(key))
    by_slice = ", ".join(f"array({', '.join(keys[number])})" for number in range(len(keys)))
    return f"explode(array({by_slice})[{own_slice}])"
