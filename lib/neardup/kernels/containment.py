"""Exact containment: which items have a given share of their shingles in a page.

An item can lack only so many shingles, so a page that contains it holds one of its rarest few (see `prefixes`).
"""

from typing import NamedTuple

import numpy as np

from neardup.kernels.bits import table_size
from neardup.kernels.grouping import first_equal, ragged_by
from neardup.kernels.hot import offer
from neardup.kernels.jit import kernel
from neardup.kernels.measures import JACCARD, Rule, row_of
from neardup.kernels.prefixes import prefix_length
from neardup.kernels.ragged import Ragged


class ItemIndex(NamedTuple):
    """A term is the position in `shingles` where a shingle first stands."""

    shingles: np.ndarray
    table: np.ndarray  # open addressing: term + 1
    present: np.ndarray  # a bitmap that turns most of a page's shingles away without touching the table
    terms: Ragged  # of each item
    postings: Ragged  # for each term, the items that have it among their rarest
    scope: np.ndarray
    rule: Rule
    # Working memory: the last page that held each term, or met each item.
    term_seen: np.ndarray
    item_seen: np.ndarray


def index_items(items: Ragged, scope: np.ndarray, threshold: float) -> ItemIndex:
    terms = first_equal(items.values)
    owner = np.repeat(np.arange(items.rows), items.sizes)
    rarest_first = np.lexsort((np.bincount(terms)[terms], owner))
    rare = rarest_first[np.arange(len(terms)) - items.offsets[owner] < prefix_length(items.sizes, threshold)[owner]]
    entries = ragged_by(terms[rare], len(terms))
    table, present = _hash_terms(items.values, terms)
    return ItemIndex(
        items.values,
        table,
        present,
        Ragged(terms, items.offsets),
        Ragged(owner[rare][entries.values], entries.offsets),
        scope,
        Rule(JACCARD, threshold),
        np.full(len(terms), -1),
        np.full(items.rows, -1),
    )


@kernel
def _hash_terms(shingles: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    table = np.zeros(table_size(len(terms)), np.uint32)
    present = np.zeros(len(table), np.uint8)
    mask = np.uint64(len(table) - 1)
    for term in range(len(terms)):
        if terms[term] == term:
            slot = shingles[term] & mask
            present[slot] |= 1 << (shingles[term] >> np.uint64(61))
            while table[slot]:
                slot = (slot + np.uint64(1)) & mask
            table[slot] = term + 1
    return table, present


@kernel
def terms_in(index: ItemIndex, pages: Ragged) -> tuple[np.ndarray, np.ndarray]:
    """The values and offsets of each page's terms."""
    found, offsets = np.empty(pages.offsets[-1] - pages.offsets[0], np.int64), np.zeros(len(pages.offsets), np.int64)
    shingles, table, present = index.shingles, index.table, index.present
    mask, count = np.uint64(len(table) - 1), 0
    for page in range(len(offsets) - 1):
        for shingle in row_of(pages, page):
            slot = shingle & mask
            if present[slot] >> (shingle >> np.uint64(61)) & 1:
                while table[slot] and shingles[table[slot] - 1] != shingle:
                    slot = (slot + np.uint64(1)) & mask
                if table[slot]:
                    found[count] = table[slot] - 1
                    count += 1
        offsets[page + 1] = count
    return found[:count], offsets


@kernel
def fill_contained(
    index: ItemIndex, pages: Ragged, scope: np.ndarray, first_page: int, best: np.ndarray, shares: np.ndarray
) -> None:
    """`pages` are terms, numbered from `first_page` so that the index's working memory never needs clearing."""
    term_seen, item_seen = index.term_seen, index.item_seen
    for page in range(len(best)):
        stamp, held = first_page + page, 0
        for term in row_of(pages, page):
            term_seen[term] = stamp
        for term in row_of(pages, page):
            for item in row_of(index.postings, term):
                if item_seen[item] == stamp or index.scope[item] != scope[page]:
                    continue
                item_seen[item] = stamp
                wanted = row_of(index.terms, item)
                # Pages that share boilerplate meet thousands of items, and most lose to those already held.
                least = shares[page, held - 1] if held == best.shape[1] else index.rule.limit
                if least == 1 and held == best.shape[1] and item > best[page, held - 1]:
                    continue
                common, hopeless = len(wanted), least * len(wanted) - 1
                for other in wanted:
                    common -= term_seen[other] != stamp
                    if common < hopeless:
                        break
                if common / len(wanted) >= least:
                    held = offer(index.rule, best[page], shares[page], held, item, common / len(wanted))
