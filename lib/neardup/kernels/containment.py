"""Exact containment: which items have a given share of their shingles in a page.

An item can lack only so many shingles, so a page that contains it holds one of its rarest few (see `prefixes`).
Of a page, only the shingles that some item has are kept.
"""

from typing import NamedTuple

import numpy as np

from neardup.kernels.bits import table_size
from neardup.kernels.grouping import first_equal
from neardup.kernels.jit import kernel
from neardup.kernels.linking import Links, SignedRows
from neardup.kernels.measures import CONTAINMENT, Rule, row_of
from neardup.kernels.memory import U
from neardup.kernels.prefixes import ITEM_BITS, Probes, rarest_first
from neardup.kernels.ragged import Ragged
from neardup.kernels.search import Postings, postings_of, search

_NO_LIMIT = 1 << 62


class ItemIndex(NamedTuple):
    """A term is the position in `shingles` where a shingle first stands."""

    shingles: np.ndarray
    table: np.ndarray  # open addressing: term + 1
    present: np.ndarray  # a bitmap that turns most of a page's shingles away without touching the table
    postings: Postings


def index_items(items: Ragged, scope: np.ndarray, threshold: float) -> ItemIndex:
    shingles = items.values ^ np.repeat(scope.view(U), items.sizes)
    terms = first_equal(shingles)
    rows = _unbanded(Rule(CONTAINMENT, threshold), Ragged(terms, items.offsets))
    rarest, rest = rarest_first(rows.features, np.arange(items.rows), np.zeros(items.rows, U), threshold, False)
    prefixes = Ragged((rarest.values & ITEM_BITS).view(np.int64), rarest.offsets)
    probes = Probes(prefixes, rest, rest > 0, items.sizes)
    postings = postings_of(rows, probes, np.ones(items.rows, bool), len(terms))
    return ItemIndex(shingles, *_hash_terms(shingles, terms), postings)


def terms_in(index: ItemIndex, pages: Ragged, scope: np.ndarray) -> Ragged:
    return _terms_in(index.shingles, index.table, index.present, pages, scope.view(U))


def contained(index: ItemIndex, pages: Ragged, top: int) -> Links:
    """For each page of terms, its `top` items. Ties go to the earlier item."""
    rest = np.full(len(pages.values), _NO_LIMIT)
    probes = Probes(pages, rest, rest > 0, pages.sizes)
    rows = _unbanded(index.postings.rows.rule, pages)
    return search(rows, probes, np.arange(pages.rows), index.postings, top, _NO_LIMIT)


def _unbanded(rule: Rule, terms: Ragged) -> SignedRows:
    """Rows that all share a band, and have no sketch."""
    keys, features = np.zeros((terms.rows, 1), U), Ragged(terms.values.view(U), terms.offsets)
    return SignedRows(rule, features, keys, keys, np.empty((0, 4)), 0.0)


@kernel
def _hash_terms(shingles: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    table = np.zeros(table_size(len(terms)), np.uint32)
    present = np.zeros(len(table), np.uint8)
    mask = U(len(table) - 1)
    for term in range(len(terms)):
        if terms[term] == term:
            slot = shingles[term] & mask
            present[slot] |= 1 << (shingles[term] >> U(61))
            while table[slot]:
                slot = (slot + U(1)) & mask
            table[slot] = term + 1
    return table, present


@kernel
def _terms_in(shingles: np.ndarray, table: np.ndarray, present: np.ndarray, pages: Ragged, scope: np.ndarray) -> Ragged:
    found, offsets = np.empty(pages.offsets[-1] - pages.offsets[0], np.int64), np.zeros(len(pages.offsets), np.int64)
    mask, count = U(len(table) - 1), 0
    for page in range(len(offsets) - 1):
        for plain in row_of(pages, page):
            shingle = plain ^ scope[page]
            slot = shingle & mask
            if present[slot] >> (shingle >> U(61)) & 1:
                while table[slot] and shingles[table[slot] - 1] != shingle:
                    slot = (slot + U(1)) & mask
                if table[slot]:
                    found[count] = table[slot] - 1
                    count += 1
        offsets[page + 1] = count
    return Ragged(found[:count], offsets)
