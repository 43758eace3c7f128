"""The steps of normalisation form KC (Unicode Standard Annex 15), on code points.

Each step takes the number of code points in its source and returns the number that it leaves.
"""

import numpy as np

from neardup.kernels.core.jit import inlined
from neardup.kernels.text.unicode_tables import CLASS_SHIFT, CODE_POINT_BITS, LENGTH_BITS, SECOND

# Hangul composes by arithmetic (The Unicode Standard, section 3.12). Its syllables need never be taken apart.
_SYLLABLE, _LEAD, _VOWEL, _TAIL = 0xAC00, 0x1100, 0x1161, 0x11A7
_LEADS, _VOWELS, _TAILS = 19, 21, 28


@inlined
def expand(source: np.ndarray, count: int, expansions: np.ndarray, pool: np.ndarray, target: np.ndarray) -> int:
    end = 0
    for position in range(count):
        expansion = expansions[source[position]]
        if not expansion:
            target[end] = source[position]
            end += 1
        for part in range(expansion & (1 << LENGTH_BITS) - 1):
            target[end] = pool[(expansion >> LENGTH_BITS) + part]
            end += 1
    return end


@inlined
def reorder(source: np.ndarray, count: int, traits: np.ndarray, target: np.ndarray) -> None:
    """Sort each run of marks by combining class, stably. One pass a class keeps a run of millions linear."""
    start = 0
    while start < count:
        end = start + 1
        if traits[source[start]] >> CLASS_SHIFT:
            while end < count and traits[source[end]] >> CLASS_SHIFT:
                end += 1
        written, wanted = start, 0
        while written < end:
            following = 255
            for position in range(start, end):
                combining_class = traits[source[position]] >> CLASS_SHIFT
                if combining_class == wanted:
                    target[written] = source[position]
                    written += 1
                elif wanted < combining_class < following:
                    following = combining_class
            wanted = following
        start = end


@inlined
def compose(points: np.ndarray, count: int, traits: np.ndarray, compositions: np.ndarray) -> int:
    """Compose marks with their starters, in place."""
    end, starter, last_class = 0, -1, 0
    for position in range(count):
        point = np.int64(points[position])
        combining_class = traits[point] >> CLASS_SHIFT
        if traits[point] & SECOND and starter >= 0 and (starter == end - 1 or last_class < combining_class):
            composite = _composite(np.int64(points[starter]), point, compositions)
            if composite:
                points[starter] = composite
                continue
        if not combining_class:
            starter = end
        points[end], last_class = point, combining_class
        end += 1
    return end


@inlined
def _composite(first: np.int64, second: np.int64, compositions: np.ndarray) -> np.int64:
    """Look up the code point that two compose to, or 0 where they do not."""
    if 0 <= first - _LEAD < _LEADS and 0 <= second - _VOWEL < _VOWELS:
        return _SYLLABLE + ((first - _LEAD) * _VOWELS + second - _VOWEL) * _TAILS
    if 0 <= first - _SYLLABLE < _LEADS * _VOWELS * _TAILS and 0 < second - _TAIL < _TAILS:
        return np.int64(0) if (first - _SYLLABLE) % _TAILS else first + second - _TAIL
    pair = first << CODE_POINT_BITS | second
    low, span = 0, len(compositions)
    while span > 1:
        half = span >> 1
        low += half if compositions[low + half] >> CODE_POINT_BITS <= pair else 0
        span -= half
    found = compositions[low]
    return found & (1 << CODE_POINT_BITS) - 1 if found >> CODE_POINT_BITS == pair else np.int64(0)
