"""Each query's best links among some indexed rows, by way of posting lists.

A posting list is sorted into runs of rows that weigh the same and hold the term equally early, so all of a run have one
best possible score. A query leaves a run at the first row that could not enter its best, which keeps the work linear
even where every row matches every other.
"""

import heapq
from typing import NamedTuple

import numpy as np

from neardup.kernels.core.jit import kernel
from neardup.kernels.search.linking import REVISIT, ComparableRows, Links, OverBudgetError, link_score
from neardup.kernels.search.measures import closeness, measuring_table
from neardup.kernels.search.prefixes import Probes, best_possible, probes_for

# They take some 100 bytes each on their way out of a task.
MOST_LINKS = 10_000_000


class Postings(NamedTuple):
    rows: ComparableRows
    first_run: np.ndarray  # of each term, and one more
    run_start: np.ndarray  # in `owners`, and one more
    run_rest: np.ndarray
    run_total: np.ndarray
    owners: np.ndarray


def postings_of(rows: ComparableRows, probes: Probes, is_held: np.ndarray, term_count: int) -> Postings:
    owners = np.repeat(np.arange(probes.terms.rows), probes.terms.sizes)
    entries = np.stack([probes.totals[owners], -probes.rest, probes.terms.values])[:, is_held[owners]]
    order = np.lexsort(entries)
    starts = np.flatnonzero(np.diff(entries[:, order], prepend=-1).any(axis=0))
    total, rest, term = entries[:, order[starts]]
    first_run = np.append(0, np.cumsum(np.bincount(term, minlength=term_count)))
    owners = owners[is_held[owners]][order]
    return Postings(rows, first_run, np.append(starts, len(order)), -rest, total.copy(), owners)


def best_links(rows: ComparableRows, is_reference: np.ndarray, top: int, budget: int) -> Links:
    """Find each input row's `top` closest links to reference rows."""
    probes = probes_for(rows.measure, rows.features, rows.keys)
    postings = postings_of(rows, probes, is_reference, len(probes.terms.values))
    return search(rows, probes, np.flatnonzero(~is_reference), postings, top, budget)


@kernel
def search(
    rows: ComparableRows, probes: Probes, queries: np.ndarray, postings: Postings, top: int, budget: int
) -> Links:
    """Find the `top` links of each query, in no order among themselves. Ties go to the earlier indexed row."""
    measure, table = rows.measure, measuring_table(rows.features)
    compared_with = np.full(len(postings.rows.keys), -1, np.int32)
    found, spent = [(0, 0, 0.0)][:0], 0.0
    for a in queries:
        best = [(0.0, 0)][:0]  # a heap of closeness and negated row, the worst first
        for position in range(probes.terms.offsets[a], probes.terms.offsets[a + 1]):
            term = probes.terms.values[position]
            for run in range(postings.first_run[term], postings.first_run[term + 1]):
                common = min(probes.rest[position], postings.run_rest[run])
                bound = best_possible(measure, common, probes.totals[a], postings.run_total[run])
                spent += REVISIT
                if bound < closeness(measure, measure.threshold):
                    continue
                for entry in range(postings.run_start[run], postings.run_start[run + 1]):
                    b = postings.owners[entry]
                    if len(best) == top and (bound, -b) <= best[0]:
                        break
                    spent += REVISIT if compared_with[b] == a else 1
                    if compared_with[b] == a:
                        continue
                    compared_with[b] = a
                    score = link_score(rows, a, postings.rows, b, table)
                    if not np.isnan(score):
                        heapq.heappush(best, (closeness(measure, score), -b))
                        if len(best) > top:
                            heapq.heappop(best)
        for close, negated in best:
            found.append((a, -negated, closeness(measure, close)))
        if spent > budget or len(found) > max(MOST_LINKS, len(queries)):
            raise OverBudgetError
    links = Links(np.empty(len(found), np.int64), np.empty(len(found), np.int64), np.empty(len(found)))
    for link in range(len(found)):
        links.a[link], links.b[link], links.score[link] = found[link]
    return links
