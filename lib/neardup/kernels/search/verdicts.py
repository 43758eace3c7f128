"""Keep or drop, in one sweep over rows that stand in keep order."""

from typing import NamedTuple

import numpy as np

from neardup.kernels.core.grouping import first_equal, ragged_by
from neardup.kernels.core.jit import kernel
from neardup.kernels.core.ragged import Ragged, row_of
from neardup.kernels.search.linking import ComparableRows, Links, OverBudgetError, link_score
from neardup.kernels.search.measures import FIRST_DISTANCE, measuring_table

KEPT = -1


class Keepers(NamedTuple):
    keeper: np.ndarray  # the earliest kept row that a row is linked to, or KEPT
    score: np.ndarray


def sweep(original: np.ndarray, links: Links, dense: np.ndarray, rows: ComparableRows, budget: int) -> Keepers:
    """Drop each row for the earliest kept row that it is linked to, and keep it if there is none.

    `original` is each row's first copy, and `links` join first copies, the later one as `a`. `dense` are the first
    copies whose links are not all listed, and `rows` holds them in that order, with keys that no two components share.
    They are compared with the kept dense rows of their buckets.
    """
    place_of = np.full(len(original), -1)
    place_of[dense] = np.arange(len(dense))
    buckets = first_equal(rows.keys.reshape(-1)).reshape(rows.keys.shape)
    verdicts = Keepers(np.full(len(original), KEPT), np.zeros(len(original)))
    _sweep(original, ragged_by(links.a, len(original)), links, place_of, dense, buckets, rows, budget, verdicts)
    return verdicts


@kernel
def _sweep(
    original: np.ndarray,
    links_of: Ragged,
    links: Links,
    place_of: np.ndarray,
    dense: np.ndarray,
    buckets: np.ndarray,
    rows: ComparableRows,
    budget: int,
    verdicts: Keepers,
) -> None:
    keeper, scores = verdicts
    bands = buckets.shape[1]
    # Each bucket's kept rows, earliest first. An entry is place * bands + band.
    head, tail = np.full(buckets.size, -1, np.int32), np.empty(buckets.size, np.int32)
    following, compared_with = np.full(buckets.size, -1, np.int32), np.full(len(dense), -1, np.int32)
    table = measuring_table(rows.features)
    for row in range(len(original)):
        first, place = original[row], place_of[row]
        if first != row:
            if keeper[first] == KEPT:
                keeper[row], scores[row] = first, 0.0 if rows.measure.kind >= FIRST_DISTANCE else 1.0
            else:
                keeper[row], scores[row] = keeper[first], scores[first]
            continue
        earliest = row
        for link in row_of(links_of, row):
            if keeper[links.b[link]] == KEPT and links.b[link] < earliest:
                earliest, scores[row] = links.b[link], links.score[link]
        for band in range(bands if place >= 0 else 0):
            entry = head[buckets[place, band]]
            while entry >= 0 and dense[entry // bands] < earliest:
                other, entry = entry // bands, following[entry]
                if compared_with[other] != place:
                    compared_with[other] = place
                    budget -= 1
                    score = link_score(rows, place, rows, other, table)
                    if not np.isnan(score):
                        earliest, scores[row] = dense[other], score
        if budget < 0:
            raise OverBudgetError
        if earliest != row:
            keeper[row] = earliest
        elif place >= 0:
            for band in range(bands):
                bucket, entry = buckets[place, band], place * bands + band
                if head[bucket] < 0:
                    head[bucket] = entry
                else:
                    following[tail[bucket]] = entry
                tail[bucket] = entry
