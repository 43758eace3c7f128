"""The definition of a link, for rows that meet outside the self-join."""

from typing import NamedTuple

import numpy as np

from neardup.kernels.bits import popcount
from neardup.kernels.jit import inlined
from neardup.kernels.measures import Rule, measure, reaches, row_of
from neardup.kernels.ragged import Ragged

# Rounding must never make a size bound stricter than the measure.
SIZE_SLACK = 1e-6


class SignedRows(NamedTuple):
    rule: Rule
    features: Ragged
    keys: np.ndarray
    sketch: np.ndarray
    sketch_tests: np.ndarray  # one SketchTest a line, as floats
    least_size_ratio: float


class Links(NamedTuple):
    a: np.ndarray
    b: np.ndarray
    score: np.ndarray


@inlined
def link_score(rows: SignedRows, a: int, b: int, table: np.ndarray) -> float:
    """The exact score of two rows that share a band, pass the sketch tests and reach the limit; else NaN."""
    offsets = rows.features.offsets
    size_a, size_b = offsets[a + 1] - offsets[a], offsets[b + 1] - offsets[b]
    if min(size_a, size_b) + SIZE_SLACK < rows.least_size_ratio * max(size_a, size_b):
        return np.nan
    tests = rows.sketch_tests
    for test in range(len(tests)):
        differing = 0
        for word in range(int(tests[test, 0]), int(tests[test, 1])):
            differing += popcount(rows.sketch[a, word] ^ rows.sketch[b, word])
        if differing > tests[test, 2] + tests[test, 3] * (size_a + size_b):
            return np.nan
    for band in range(rows.keys.shape[1]):
        if rows.keys[a, band] == rows.keys[b, band]:
            score = measure(rows.rule.measure, row_of(rows.features, a), row_of(rows.features, b), table)
            return score if reaches(rows.rule, score) else np.nan
    return np.nan
