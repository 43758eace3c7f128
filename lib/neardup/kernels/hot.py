"""Links among the rows of hot buckets, where listing every pair would take quadratic time."""

import numpy as np

from neardup.kernels.components import root_of, unite
from neardup.kernels.grouping import ragged_by
from neardup.kernels.jit import inlined, kernel
from neardup.kernels.linking import Links, SignedRows, link_score
from neardup.kernels.measures import Rule, closeness, measuring_table, row_of
from neardup.kernels.prefixes import Probes, probes_for
from neardup.kernels.ragged import Ragged

# Meeting a row again in another posting list costs about this share of a comparison.
REVISIT = 1 / 16


class OverBudgetError(Exception):
    """More comparisons were needed than were allowed."""


def connecting_links(rows: SignedRows, most_links: int, budget: int) -> tuple[Links, bool]:
    """Every link, if there are at most `most_links`; else a spanning forest of them. Also whether it is every link."""
    probes = probes_for(rows.rule, rows.features, rows.keys)
    smallest_first = np.argsort(rows.features.sizes)
    room = most_links + rows.features.rows + 1
    links, spans = Links(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)), np.empty(room, bool)
    found = _connect(rows, probes, smallest_first, most_links, budget, links, spans)
    complete = found <= most_links
    chosen = slice(found) if complete else np.flatnonzero(spans[:found])
    return Links(*(column[chosen] for column in links)), complete


@kernel
def _connect(
    rows: SignedRows, probes: Probes, order: np.ndarray, most_links: int, budget: int, links: Links, spans: np.ndarray
) -> int:
    """A posting list is a chain of runs, each within one component. Once links are many, a row skips the runs
    of its own component and leaves any other at the first link, so a clique costs one comparison a row."""
    terms, offsets = probes.terms
    first_run = np.full(len(terms), -1, np.int32)
    next_run, run_end = np.empty(len(terms), np.int32), np.empty(len(terms), np.int32)
    next_entry, owner = np.empty(len(terms), np.int32), np.empty(len(terms), np.int32)
    parent, met_by = np.arange(len(order)), np.full(len(order), -1, np.int32)
    table = measuring_table(rows.features)
    found, spent = 0, 0.0
    for a in order:
        for position in range(offsets[a], offsets[a + 1]):
            run, previous, own_run = first_run[terms[position]], -1, -1
            while run >= 0:
                entry = run
                is_own = root_of(parent, owner[run]) == root_of(parent, a)
                while entry >= 0 and not (is_own and found > most_links):
                    b, entry = owner[entry], next_entry[entry]
                    spent += REVISIT if met_by[b] == a else 1
                    if met_by[b] != a:
                        met_by[b] = a
                        score = link_score(rows, a, b, table)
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
        for position in range(offsets[a], offsets[a] + probes.indexed[a]):
            owner[position], next_entry[position], run_end[position] = a, -1, position
            next_run[position], first_run[terms[position]] = first_run[terms[position]], position
        if spent > budget:
            raise OverBudgetError
    return found


def best_links(rows: SignedRows, is_reference: np.ndarray, top: int, budget: int) -> Links:
    """For each input row, its `top` closest links to reference rows. Ties go to the earlier reference row."""
    terms = probes_for(rows.rule, rows.features, rows.keys).terms
    owner = np.repeat(np.arange(terms.rows), terms.sizes)
    indexed = is_reference[owner]
    entries = ragged_by(terms.values[indexed], len(terms.values))
    postings = Ragged(owner[indexed][entries.values], entries.offsets)
    inputs = np.flatnonzero(~is_reference)
    shape = len(inputs), min(top, int(is_reference.sum()))
    best, scores = np.full(shape, -1), np.empty(shape)
    _fill_best(rows, terms, postings, inputs, budget, best, scores)
    found = best >= 0
    return Links(np.repeat(inputs, found.sum(axis=1)), best[found], scores[found])


@kernel
def _fill_best(
    rows: SignedRows,
    terms: Ragged,
    postings: Ragged,
    inputs: np.ndarray,
    budget: int,
    best: np.ndarray,
    scores: np.ndarray,
) -> None:
    met_by = np.full(len(rows.keys), -1, np.int32)
    table = measuring_table(rows.features)
    spent = 0.0
    for line in range(len(inputs)):
        a, held = inputs[line], 0
        for term in row_of(terms, a):
            for b in row_of(postings, term):
                spent += REVISIT if met_by[b] == a else 1
                if met_by[b] == a:
                    continue
                met_by[b] = a
                score = link_score(rows, a, b, table)
                if not np.isnan(score):
                    held = offer(rows.rule, best[line], scores[line], held, b, score)
        if spent > budget:
            raise OverBudgetError


@inlined
def offer(rule: Rule, best: np.ndarray, scores: np.ndarray, held: int, row: int, score: float) -> int:
    """Insert a row among the `held` best, if it beats one or there is room. Returns how many are then held."""
    place = held
    while place and (closeness(rule, score), -row) > (closeness(rule, scores[place - 1]), -best[place - 1]):
        if place < len(best):
            best[place], scores[place] = best[place - 1], scores[place - 1]
        place -= 1
    if place < len(best):
        best[place], scores[place] = row, score
    return min(held + 1, len(best))
