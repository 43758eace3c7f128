"""The one definition of a link."""

from typing import NamedTuple

import numpy as np

from neardup.kernels.core.bits import popcount
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.ragged import Ragged, row_of
from neardup.kernels.search.measures import Measure, exact_score, measuring_table, reaches

# Rounding must never make a size bound stricter than the measure.
SIZE_SLACK = 1e-6
# Coming to a row again, or skipping it on its weight alone, costs about this share of a comparison.
REVISIT = 1 / 16


class OverBudgetError(Exception):
    """More comparisons were needed than were allowed."""


class ComparableRows(NamedTuple):
    """All that `link_score` needs to know of some rows."""

    measure: Measure
    features: Ragged
    keys: np.ndarray
    sketch: np.ndarray
    sketch_tests: np.ndarray  # one SketchTest a row, as floats
    least_size_ratio: float

    def take(self, rows: np.ndarray) -> "ComparableRows":
        return self._replace(features=self.features.take(rows), keys=self.keys[rows], sketch=self.sketch[rows])


class Links(NamedTuple):
    a: np.ndarray
    b: np.ndarray
    score: np.ndarray


@inlined
def may_link(rows: ComparableRows, a: int, others: ComparableRows, b: int) -> bool:
    """Whether sizes and sketches allow a link. Of the features this reads only the offsets."""
    size_a = rows.features.offsets[a + 1] - rows.features.offsets[a]
    size_b = others.features.offsets[b + 1] - others.features.offsets[b]
    if min(size_a, size_b) + SIZE_SLACK < rows.least_size_ratio * max(size_a, size_b):
        return False
    tests = rows.sketch_tests
    for test in range(len(tests)):
        differing = 0
        for word in range(int(tests[test, 0]), int(tests[test, 1])):
            differing += popcount(rows.sketch[a, word] ^ others.sketch[b, word])
        if differing > tests[test, 2] + tests[test, 3] * (size_a + size_b):
            return False
    return True


@inlined
def link_score(rows: ComparableRows, a: int, others: ComparableRows, b: int, table: np.ndarray) -> float:
    """Measure two rows exactly. Gives NaN unless they share a band, pass the sketch tests and reach the threshold."""
    if may_link(rows, a, others, b):
        for band in range(rows.keys.shape[1]):
            if rows.keys[a, band] == others.keys[b, band]:
                score = exact_score(rows.measure.kind, row_of(rows.features, a), row_of(others.features, b), table)
                return score if reaches(rows.measure, score) else np.nan
    return np.nan


def links_among(rows: ComparableRows, a: np.ndarray, b: np.ndarray) -> Links:
    """Keep those of the pairs that are linked."""
    scores = _link_scores(rows, a, b)
    is_link = ~np.isnan(scores)
    return Links(a[is_link], b[is_link], scores[is_link])


@kernel
def _link_scores(rows: ComparableRows, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    table, scores = measuring_table(rows.features), np.empty(len(a))
    for pair in range(len(a)):
        scores[pair] = link_score(rows, a[pair], rows, b[pair], table)
    return scores
