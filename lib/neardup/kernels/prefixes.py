"""Prefix filtering: two sets that reach a Jaccard threshold share one of their rarest items.

After Xiao, Wang, Lin and Yu, "Efficient Similarity Joins for Near Duplicate Detection" (PPJoin, WWW 2008).
Any order of items keeps the filter exact, so rarity comes from a fixed-size table of counters, not exact counts.
"""

from typing import NamedTuple

import numpy as np

from neardup.kernels.bits import table_size
from neardup.kernels.grouping import first_equal
from neardup.kernels.jit import inlined, kernel
from neardup.kernels.measures import JACCARD, SET_MEASURES, Rule, least_jaccard, row_of
from neardup.kernels.ragged import Ragged, from_matrix
from neardup.kernels.weights import total_weight

MOST_COUNTERS = 1 << 24


class Probes(NamedTuple):
    """Linked rows share a term. Terms are numbered below `len(terms.values)`."""

    terms: Ragged
    # A row's first terms, this many, are enough to be found by any linked row of at least its size.
    indexed: np.ndarray


def probes_for(rule: Rule, features: Ragged, keys: np.ndarray) -> Probes:
    """Rarest items for sets. Other measures have no such filter, and are found by their band keys."""
    if rule.measure != JACCARD:
        is_weighted = rule.measure in SET_MEASURES
        terms = _weighted_prefixes(features, least_jaccard(*rule)) if is_weighted else from_matrix(keys)
        return Probes(Ragged(first_equal(terms.values), terms.offsets), terms.sizes)
    sizes = features.sizes
    indexed = prefix_length(sizes, 2 * rule.limit / (1 + rule.limit))
    terms = rarest_items(features, prefix_length(sizes, rule.limit), indexed)
    return Probes(Ragged(first_equal(terms.values), terms.offsets), indexed)


def prefix_length(sizes: np.ndarray, share: float) -> np.ndarray:
    """Any this many items of a set include one from every subset that holds `share` of it."""
    return np.minimum(sizes - np.ceil(share * sizes - 1e-7).astype(np.int64) + 1, sizes)


def rarest_items(sets: Ragged, lengths: np.ndarray, leading: np.ndarray) -> Ragged:
    """Each set's `lengths` rarest items, its `leading` rarest first. An item's top 16 bits give way to its count."""
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return Ragged(_rarest_items(sets, offsets, leading, int(sets.sizes.max(initial=0))), offsets)


@inlined
def _count_items(sets: Ragged) -> np.ndarray:
    items = sets.values[sets.offsets[0] : sets.offsets[-1]]
    counts = np.zeros(min(table_size(len(items)), MOST_COUNTERS), np.uint16)
    mask = np.uint64(len(counts) - 1)
    for item in items:
        counts[item & mask] += counts[item & mask] < 0xFFFF
    return counts


@inlined
def _rank(items: np.ndarray, counts: np.ndarray, ranked: np.ndarray) -> None:
    for position in range(len(items)):
        count = np.uint64(counts[items[position] & np.uint64(len(counts) - 1)])
        ranked[position] = (count << np.uint64(48)) | (items[position] & np.uint64((1 << 48) - 1))


@kernel
def _weighted_prefixes(sets: Ragged, share: float) -> Ragged:
    """Each set's rarest items, so many that the others hold less than `share` of its weight."""
    counts = _count_items(sets)
    rarest, offsets = np.empty(sets.offsets[-1] - sets.offsets[0], np.uint64), np.zeros(len(sets.offsets), np.int64)
    for row in range(len(offsets) - 1):
        items = row_of(sets, row)
        ranked = rarest[offsets[row] : offsets[row] + len(items)]
        _rank(items, counts, ranked)
        # Bisect for the end of the prefix. Each step orders only the part that it has still to decide.
        spare, taken, end = (1 - share) * total_weight(items) + 1e-6, 0, len(items)
        while end - taken > 1:
            half = (end - taken) // 2
            _smallest_first(ranked[taken:], end - taken, half)
            weight = total_weight(ranked[taken : taken + half])
            if weight <= spare:
                spare, taken = spare - weight, taken + half
            else:
                end = taken + half
        offsets[row + 1] = offsets[row] + end
    return Ragged(rarest[: offsets[-1]], offsets)


@kernel
def _rarest_items(sets: Ragged, offsets: np.ndarray, leading: np.ndarray, largest: int) -> np.ndarray:
    counts = _count_items(sets)
    rarest, ranked = np.empty(offsets[-1], np.uint64), np.empty(largest, np.uint64)
    for row in range(len(offsets) - 1):
        items, length = row_of(sets, row), offsets[row + 1] - offsets[row]
        _rank(items, counts, ranked)
        _smallest_first(ranked, len(items), length)
        _smallest_first(ranked, length, leading[row])
        for position in range(length):
            rarest[offsets[row] + position] = ranked[position]
    return rarest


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
