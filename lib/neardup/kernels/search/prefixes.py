"""Prefix filtering: two sets that reach a Jaccard threshold share one of their rarest items.

After Xiao, Wang, Lin and Yu, "Efficient Similarity Joins for Near Duplicate Detection" (PPJoin, WWW 2008).
Any order of items keeps the filter exact, so rarity comes from a fixed-size table of counters, not exact counts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neardup.kernels.core.digests import digests
from neardup.kernels.core.grouping import first_equal, is_first, ragged_by
from neardup.kernels.core.hash_table import table_size
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged, from_matrix, row_of
from neardup.kernels.search.measures import (
    FIRST_DISTANCE,
    PART_MEASURES,
    SET_MEASURES,
    WEIGHTED_COSINE,
    WEIGHTED_MEASURES,
    Measure,
    least_jaccard,
    set_score,
)
from neardup.kernels.text.parts import PART_SHIFT, only_part
from neardup.kernels.text.weights import HASH_BITS, WEIGHT_SHIFT, total_weight, weight_of

MOST_COUNTERS = 1 << 24
# A prefix must never come out too short.
ROUNDING = 1e-6
# Long posting lists are refined if that spares this many pairs, and reads each row no more than this often.
FEWEST_PAIRS, MOST_REPEATS = 5000, 4
# The top 16 bits of a ranked item give way to its count.
ITEM_BITS = np.uint64((1 << 48) - 1)


class Probes(NamedTuple):
    """Each row's terms, numbered below their count. Linked rows share one that the lighter of them has indexed."""

    terms: Ragged
    # For each term, the weight of its row from there on: the most in common with a row that shares no earlier term.
    rest: np.ndarray
    is_indexed: np.ndarray
    totals: np.ndarray  # each row's weight; an item of a plain set weighs 1


class _Entries(NamedTuple):
    owners: np.ndarray
    terms: np.ndarray
    rest: np.ndarray
    is_indexed: np.ndarray


def probes_for(measure: Measure, features: Ragged, keys: np.ndarray) -> Probes:
    """Choose each row's terms: its rarest items for a set, and its band keys under any other measure."""
    if measure.kind not in SET_MEASURES:
        terms, ones = from_matrix(keys), np.ones(keys.size, np.int64)
        return Probes(Ragged(first_equal(terms.values), terms.offsets), ones, ones > 0, terms.sizes)
    rows = np.arange(features.rows)
    choices = (
        (sets, _entries(measure, sets, rows, np.zeros(len(rows), U))) for sets in _sets_to_filter(measure, features)
    )
    features, entries = min(choices, key=lambda choice: _pair_counts(choice[1]).sum())
    totals = np.zeros(len(rows), np.int64)
    np.maximum.at(totals, entries.owners, entries.rest)
    while (refined := _refined(measure, features, entries)) and 2 * _pair_counts(refined).sum() < _pair_counts(
        entries
    ).sum():
        entries = refined
    order, offsets = ragged_by(entries.owners, len(rows))
    return Probes(Ragged(entries.terms[order], offsets), entries.rest[order], entries.is_indexed[order], totals)


def _sets_to_filter(measure: Measure, features: Ragged) -> Iterator[Ragged]:
    """Yield the sets that could serve. Where every part must reach the threshold, any one can rule pairs out."""
    items = features.values[features.offsets[0] : features.offsets[-1]]
    if measure.kind not in PART_MEASURES or not len(items):
        yield features
        return
    for part in np.flatnonzero(np.bincount((items >> PART_SHIFT).astype(np.uint8))):
        yield only_part(features, int(part), stand_in=U(1) << WEIGHT_SHIFT)


def _entries(measure: Measure, features: Ragged, rows: np.ndarray, lists: np.ndarray) -> _Entries:
    terms, rest = rarest_first(features, rows, lists, least_jaccard(*measure), measure.kind in WEIGHTED_MEASURES)
    totals = np.repeat(np.append(rest, 0)[terms.offsets[:-1]], terms.sizes)
    # A row that is no lighter has more in common with it than the threshold alone says.
    share = measure.threshold if measure.kind == WEIGHTED_COSINE else 2 * measure.threshold / (1 + measure.threshold)
    return _Entries(np.repeat(rows, terms.sizes), first_equal(terms.values), rest, rest >= share * totals - ROUNDING)


def _pair_counts(entries: _Entries) -> np.ndarray:
    """Count the pairs of rows that each term brings together."""
    return (np.bincount(entries.terms) - 1) * np.bincount(entries.terms, entries.is_indexed)


def _refined(measure: Measure, features: Ragged, entries: _Entries) -> _Entries | None:
    """Filter each long posting list again, by the items that are rare among its own rows.

    Its linked rows share one of those, which then take the term's place. This is what separates rows that are made of a
    template and a few values from short lists.
    """
    holders, sizes = ragged_by(entries.terms, len(entries.terms)), features.sizes
    cost = np.bincount(entries.terms, sizes[entries.owners])
    is_long = _pair_counts(entries) > cost + FEWEST_PAIRS
    if not is_long.any():
        return None
    lists = Ragged(entries.owners[holders.values], holders.offsets).take(np.flatnonzero(is_long))
    names = digests(Ragged(lists.values.view(U) + U(1), lists.offsets), True)[0]
    distinct = np.flatnonzero(is_first(names))
    lists = lists.take(distinct)
    if sizes[lists.values].sum() > MOST_REPEATS * sizes.sum():
        return None
    inner = _entries(measure, features, lists.values, np.repeat(names[distinct] & HASH_BITS, lists.sizes))
    outer = _Entries(*(column[~is_long[entries.terms]] for column in entries))
    both = _Entries(*map(np.concatenate, zip(outer, inner._replace(terms=~inner.terms))))
    return both._replace(terms=first_equal(both.terms))


@inlined
def best_possible(measure: Measure, common: int, total_a: int, total_b: int) -> float:
    """Bound the `closeness` of two rows that have at most this much in common."""
    if measure.kind in SET_MEASURES:
        return set_score(measure.kind, common, total_a, total_b)
    return 0.0 if measure.kind >= FIRST_DISTANCE else 1.0


@kernel
def rarest_first(
    sets: Ragged, rows: np.ndarray, lists: np.ndarray, share: float, is_weighted: bool
) -> tuple[Ragged, np.ndarray]:
    """Rank each row's rarest items, so many that the others hold less than `share` of it, and give their `rest`.

    An item is counted within the posting list that `lists` names for its row.
    """
    size = (sets.offsets[rows + 1] - sets.offsets[rows]).sum()
    counts = np.zeros(min(table_size(size), MOST_COUNTERS), np.uint16)
    mask = U(len(counts) - 1)
    for row in range(len(rows)):
        for item in row_of(sets, rows[row]):
            slot = (item ^ lists[row]) & mask
            counts[slot] = min(counts[slot] + 1, 0xFFFF)
    rarest, rest, offsets = np.empty(size, U), np.empty(size, np.int64), np.zeros(len(rows) + 1, np.int64)
    for row in range(len(rows)):
        items, end = row_of(sets, rows[row]), offsets[row]
        ranked = rarest[end : end + len(items)]
        for position in range(len(items)):
            item = items[position] ^ lists[row]
            ranked[position] = U(counts[item & mask]) << U(48) | item & ITEM_BITS
        left = total_weight(items) if is_weighted else len(items)
        least, ordered = share * left - ROUNDING, 0
        while left >= least and left > 0:
            if end - offsets[row] == ordered:  # order no more than the prefix may need
                more = min(int((left - least) / left * (len(items) - ordered)) + 1, len(items) - ordered)
                _smallest_first(ranked[ordered:], len(items) - ordered, more)
                _sort(ranked[ordered : ordered + more])
                ordered += more
            rest[end] = left
            left -= weight_of(rarest[end]) if is_weighted else 1
            end += 1
        offsets[row + 1] = end
    return Ragged(rarest[: offsets[-1]], offsets), rest[: offsets[-1]]


@inlined
def _sort(numbers: np.ndarray) -> None:
    """Sort by Shell's method. Most prefixes are short, and numba's own sort allocates a stack for each."""
    gap = 1
    while gap < len(numbers) // 9:
        gap = 3 * gap + 1
    while gap:
        for position in range(gap, len(numbers)):
            number, place = numbers[position], position
            while place >= gap and numbers[place - gap] > number:
                numbers[place] = numbers[place - gap]
                place -= gap
            numbers[place] = number
        gap //= 3


@inlined
def _smallest_first(numbers: np.ndarray, end: int, count: int) -> None:
    """Quickselect: move the `count` smallest of `numbers[:end]` to the front."""
    start = 0
    while start < count < end:
        middle = (start + end) // 2
        pivot, numbers[middle] = numbers[middle], numbers[end - 1]
        split = start
        for position in range(start, end - 1):
            number = numbers[position]
            numbers[position], numbers[split] = numbers[split], number
            split += number < pivot
        numbers[end - 1], numbers[split] = numbers[split], pivot
        if split < count:
            start = split + 1
        else:
            end = split
