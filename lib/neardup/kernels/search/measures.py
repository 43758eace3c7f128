"""The exact similarities and distances.

A row's features are 64-bit words: distinct hashes in any order for a set, packed bits for a fingerprint,
and the bits of float64 numbers for a vector.
"""

from typing import NamedTuple

import numpy as np

from neardup.kernels.core.bits import popcount
from neardup.kernels.core.hash_table import find_slot, table_size
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged, row_of
from neardup.kernels.text.parts import part_end, part_of
from neardup.kernels.text.weights import total_weight, weight_of

JACCARD, CONTAINMENT, WEIGHTED_JACCARD, WEIGHTED_COSINE, LEAST_JACCARD, LEAST_WEIGHTED_JACCARD = range(6)
COSINE, AGREEMENT, HAMMING, EUCLIDEAN = range(6, 10)
FIRST_DISTANCE = HAMMING
# The least similarity of any part, for sets in parts.
PART_MEASURES = (LEAST_JACCARD, LEAST_WEIGHTED_JACCARD)
WEIGHTED_MEASURES = (WEIGHTED_JACCARD, WEIGHTED_COSINE, LEAST_WEIGHTED_JACCARD)
SET_MEASURES = (JACCARD, CONTAINMENT, WEIGHTED_JACCARD, WEIGHTED_COSINE, *PART_MEASURES)


class Measure(NamedTuple):
    """Which exact measure applies, and the least similarity or greatest distance that it must give."""

    kind: int
    threshold: float


@inlined
def reaches(measure: Measure, score: float) -> bool:
    return score <= measure.threshold if measure.kind >= FIRST_DISTANCE else score >= measure.threshold


def least_jaccard(kind: int, score: float) -> float:
    """Bound the Jaccard similarity of sets with this score from below. So much of either set is common, too."""
    return score**2 if kind == WEIGHTED_COSINE else score


@inlined
def closeness(measure: Measure, score: float) -> float:
    """Turn a score into a number of which more is better, whatever the measure."""
    return -score if measure.kind >= FIRST_DISTANCE else score


@kernel
def common_items(left: np.ndarray, right: np.ndarray, table: np.ndarray, weighted: bool) -> int:
    """Count, or weigh, the items that two sets share. `table` is working memory from `measuring_table`."""
    # Sets keep the order of their text, so near-duplicates start and end alike and only the middle needs hashing.
    shorter = min(len(left), len(right))
    head = tail = 0
    while head < shorter and left[head] == right[head]:
        head += 1
    while head + tail < shorter and left[len(left) - 1 - tail] == right[len(right) - 1 - tail]:
        tail += 1
    common = total_weight(left[:head]) + total_weight(left[len(left) - tail :]) if weighted else head + tail
    if head + tail == shorter:
        return common
    slots = min(table_size(2 * (len(left) - head - tail)), len(table))
    mask = np.uint64(slots - 1)
    table[:slots] = 0
    for position in range(head, len(left) - tail):
        table[find_slot(table, mask, left[position], left, left[position], U(0))] = position + 1
    for position in range(head, len(right) - tail):
        if table[find_slot(table, mask, right[position], left, right[position], U(0))]:
            common += weight_of(right[position]) if weighted else 1
    return common


@kernel
def measuring_table(features: Ragged) -> np.ndarray:
    """Allocate working memory for measuring any row of `features` against another."""
    largest = 0
    for row in range(len(features.offsets) - 1):
        largest = max(largest, features.offsets[row + 1] - features.offsets[row])
    return np.empty(max(table_size(largest), 1 << 16), np.uint32)


@inlined
def _squared_distance(a: np.ndarray, b: np.ndarray, scale: float) -> float:
    total = 0.0
    for position in range(len(a)):
        difference = (a[position] - b[position]) * scale
        total += difference * difference
    return total


@inlined
def _euclidean(a: np.ndarray, b: np.ndarray) -> float:
    total = _squared_distance(a, b, 1.0)
    if 1e-250 < total < np.inf:
        return np.sqrt(total)
    # Squares have overflowed, or may have vanished. Scaling by a power of two changes no digit.
    scale = 2.0**-600 if total > 1 else 2.0**600
    return np.sqrt(_squared_distance(a, b, scale)) / scale


@inlined
def _cosine(a: np.ndarray, b: np.ndarray) -> float:
    """Compute the cosine. Features are scaled to a largest number near 1, so their squares are safe."""
    product = square_a = square_b = 0.0
    for position in range(len(a)):
        product += a[position] * b[position]
        square_a += a[position] * a[position]
        square_b += b[position] * b[position]
    cosine = product / np.sqrt(square_a * square_b)
    if cosine < 1 - 1e-10:
        return cosine
    # Rounding must not keep a vector's multiple from reaching 1, so measure the gap between the unit vectors.
    norm_a, norm_b, gap = np.sqrt(square_a), np.sqrt(square_b), 0.0
    for position in range(len(a)):
        difference = a[position] / norm_a - b[position] / norm_b
        gap += difference * difference
    return 1 - gap / 2


@inlined
def set_score(kind: int, common: int, a_size: int, b_size: int) -> float:
    """Compute a similarity from sizes. Containment is the share of the second set that the first holds."""
    if kind == CONTAINMENT:
        return common / b_size
    return common / (np.sqrt(float(a_size) * b_size) if kind == WEIGHTED_COSINE else a_size + b_size - common)


@inlined
def _measure_sets(kind: int, left: np.ndarray, right: np.ndarray, table: np.ndarray) -> float:
    weighted = kind in WEIGHTED_MEASURES
    common = common_items(left, right, table, weighted)
    a_size, b_size = (total_weight(left), total_weight(right)) if weighted else (len(left), len(right))
    return set_score(kind, common, a_size, b_size)


@kernel
def _least_of_parts(kind: int, left: np.ndarray, right: np.ndarray, table: np.ndarray) -> float:
    """Find the least similarity of any part. Parts that both rows lack agree, and one that only one has scores 0."""
    least, a, b = 1.0, 0, 0
    while a < len(left) and b < len(right) and part_of(left[a]) == part_of(right[b]):
        a_end, b_end = part_end(left, a, len(left)), part_end(right, b, len(right))
        least = min(least, _measure_sets(kind, left[a:a_end], right[b:b_end], table))
        a, b = a_end, b_end
    return least if a == len(left) and b == len(right) else 0.0


@kernel
def exact_score(kind: int, left: np.ndarray, right: np.ndarray, table: np.ndarray) -> float:
    if kind in PART_MEASURES:
        return _least_of_parts(kind, left, right, table)
    if kind in SET_MEASURES:
        return _measure_sets(kind, left, right, table)
    total = 0.0
    if kind == HAMMING:
        for position in range(len(left)):
            total += popcount(left[position] ^ right[position])
        return total
    if kind == AGREEMENT:
        for position in range(len(left)):
            total += left[position] == right[position]
        return total / len(left)
    a, b = left.view(np.float64), right.view(np.float64)
    return _euclidean(a, b) if kind == EUCLIDEAN else _cosine(a, b)


@kernel
def measure_pairs(kind: int, features: Ragged, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Compute the exact score of each pair of rows."""
    table = measuring_table(features)
    scores = np.empty(len(left))
    for pair in range(len(left)):
        scores[pair] = exact_score(kind, row_of(features, left[pair]), row_of(features, right[pair]), table)
    return scores
