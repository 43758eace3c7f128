"""Exact containment: which items have a given share of their shingles in a page.

An item can lack only so many shingles, so a page that contains it holds one of its rarest few (see `prefixes`).
Of a page, only the shingles that some item has are kept.
"""

from typing import NamedTuple

import numpy as np

from neardup.kernels.core.grouping import first_equal
from neardup.kernels.core.hash_table import HashTable, hash_table, position_of
from neardup.kernels.core.jit import kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged, row_of
from neardup.kernels.search.best import Postings, postings_of, search
from neardup.kernels.search.linking import ComparableRows, Links
from neardup.kernels.search.measures import CONTAINMENT, Measure
from neardup.kernels.search.prefixes import ITEM_BITS, Probes, rarest_first

_NO_LIMIT = 1 << 62


class ItemIndex(NamedTuple):
    """The items' shingles. A *term* is the position in `table` at which a shingle first stands."""

    table: HashTable
    present: np.ndarray  # a bitmap that turns most of a page's shingles away without touching the table
    postings: Postings


def index_items(items: Ragged, scope: np.ndarray, threshold: float) -> ItemIndex:
    shingles = items.values ^ np.repeat(scope.view(U), items.sizes)
    terms = first_equal(shingles)
    rows = _unbanded(Measure(CONTAINMENT, threshold), Ragged(terms, items.offsets))
    rarest, rest = rarest_first(rows.features, np.arange(items.rows), np.zeros(items.rows, U), threshold, False)
    prefixes = Ragged((rarest.values & ITEM_BITS).view(np.int64), rarest.offsets)
    probes = Probes(prefixes, rest, rest > 0, items.sizes)
    postings = postings_of(rows, probes, np.ones(items.rows, bool), len(terms))
    table = hash_table(shingles)
    return ItemIndex(table, _bitmap_of(table), postings)


@kernel
def _bitmap_of(table: HashTable) -> np.ndarray:
    present = np.zeros(len(table.slots), np.uint8)
    for shingle in table.keys:
        present[shingle & U(len(present) - 1)] |= 1 << (shingle >> U(61))
    return present


@kernel
def terms_in(table: HashTable, present: np.ndarray, pages: Ragged, scope: np.ndarray) -> Ragged:
    """Reduce each page to the terms among its shingles."""
    found, offsets = np.empty(pages.offsets[-1] - pages.offsets[0], np.int64), np.zeros(len(pages.offsets), np.int64)
    mask, count = U(len(present) - 1), 0
    for page in range(len(offsets) - 1):
        for plain in row_of(pages, page):
            shingle = plain ^ scope[page]
            if present[shingle & mask] >> (shingle >> U(61)) & 1:
                found[count] = position_of(table, shingle)
                count += found[count] >= 0
        offsets[page + 1] = count
    return Ragged(found[:count], offsets)


def contained(index: ItemIndex, pages: Ragged, top: int) -> Links:
    """Find the `top` items in each page of terms. Ties go to the earlier item."""
    rest = np.full(len(pages.values), _NO_LIMIT)
    probes = Probes(pages, rest, rest > 0, pages.sizes)
    rows = _unbanded(index.postings.rows.measure, pages)
    return search(rows, probes, np.arange(pages.rows), index.postings, top, _NO_LIMIT)


def _unbanded(measure: Measure, terms: Ragged) -> ComparableRows:
    """Present terms as rows that all share a band, and have no sketch."""
    keys, features = np.zeros((terms.rows, 1), U), Ragged(terms.values.view(U), terms.offsets)
    return ComparableRows(measure, features, keys, keys, np.empty((0, 4)), 0.0)
