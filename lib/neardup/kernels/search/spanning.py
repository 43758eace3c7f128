"""Links among the rows of a hot bucket, where listing every pair would take quadratic time."""

import numpy as np

from neardup.kernels.core.jit import kernel
from neardup.kernels.core.union_find import root_of, unite
from neardup.kernels.search.linking import REVISIT, ComparableRows, Links, OverBudgetError, link_score
from neardup.kernels.search.measures import closeness, measuring_table
from neardup.kernels.search.prefixes import Probes, best_possible, probes_for


def connecting_links(rows: ComparableRows, most_links: int, budget: int) -> tuple[Links, bool]:
    """Find every link or, if there are over `most_links`, a spanning forest. Also returns whether it is every link."""
    probes = probes_for(rows.measure, rows.features, rows.keys)
    smallest_first = np.argsort(probes.totals, kind="stable")
    room = most_links + rows.features.rows + 1
    links, spans = Links(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)), np.empty(room, bool)
    found = _connect(rows, probes, smallest_first, most_links, budget, links, spans)
    complete = found <= most_links
    chosen = slice(found) if complete else np.flatnonzero(spans[:found])
    return Links(*(column[chosen] for column in links)), complete


@kernel
def _connect(
    rows: ComparableRows,
    probes: Probes,
    order: np.ndarray,
    most_links: int,
    budget: int,
    links: Links,
    spans: np.ndarray,
) -> int:
    """Compare each row with the earlier ones in the posting lists of its terms, and count the links.

    A posting list is a chain of runs, each within one component. Once links are many, a row skips the runs of its own
    component and leaves any other at the first link, so a clique costs one comparison a row.
    """
    terms, offsets = probes.terms
    first_run = np.full(len(terms), -1, np.int32)
    next_run, run_end = np.empty(len(terms), np.int32), np.empty(len(terms), np.int32)
    next_entry, owner = np.empty(len(terms), np.int32), np.empty(len(terms), np.int32)
    parent, compared_with = np.arange(len(order)), np.full(len(order), -1, np.int32)
    table = measuring_table(rows.features)
    measure, found, spent = rows.measure, 0, 0.0
    least = closeness(measure, measure.threshold)
    for a in order:
        for position in range(offsets[a], offsets[a + 1]):
            run, previous, own_run = first_run[terms[position]], -1, -1
            while run >= 0:
                entry = run
                is_own = root_of(parent, owner[run]) == root_of(parent, a)
                while entry >= 0 and not (is_own and found > most_links):
                    b, common = owner[entry], min(probes.rest[position], probes.rest[entry])
                    entry = next_entry[entry]
                    spent += REVISIT
                    if (
                        compared_with[b] != a
                        and best_possible(measure, common, probes.totals[a], probes.totals[b]) >= least
                    ):
                        compared_with[b], spent = a, spent + 1
                        score = link_score(rows, a, rows, b, table)
                        if not np.isnan(score):
                            links.a[found], links.b[found], links.score[found] = a, b, score
                            spans[found] = unite(parent, a, b)
                            found += 1
                            is_own = True
                if is_own and own_run >= 0:
                    next_entry[run_end[own_run]], run_end[own_run] = run, run_end[run]
                    next_run[previous] = next_run[run]
                else:
                    previous, own_run = run, run if is_own else own_run
                run = next_run[run]
        for position in range(offsets[a], offsets[a + 1]):
            if probes.is_indexed[position]:
                owner[position], next_entry[position], run_end[position] = a, -1, position
                next_run[position], first_run[terms[position]] = first_run[terms[position]], position
        if spent > budget:
            raise OverBudgetError
    return found
