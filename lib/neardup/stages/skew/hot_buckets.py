"""The search of a hot bucket: one with too many rows for the self-join to list its pairs."""

from collections.abc import Callable

import numpy as np

from neardup.kernels.search.best import best_links
from neardup.kernels.search.linking import ComparableRows, Links
from neardup.kernels.search.spanning import connecting_links
from neardup.kernels.vectors import products
from neardup.stages.blocks.layout import FIRST_REFERENCE

LARGEST_JOINED_BUCKET = 32
MOST_LINKS_LISTED = 50_000
# A bucket that could pass the budget is first tried with this share of its rows, and of the budget.
TRIAL = 8

# Given a bucket's rows, their nodes and a budget: links, and whether they are all that later stages need.
HotSearch = Callable[[ComparableRows, np.ndarray, int], tuple[Links, bool]]


def links_for_clusters(rows: ComparableRows, nodes: np.ndarray, budget: int) -> tuple[Links, bool]:
    """Find every link or, where they are too many, enough of them to connect each cluster."""
    connect = products.connecting_links if products.are_crowded_vectors(rows) else connecting_links
    return connect(rows, min(LARGEST_JOINED_BUCKET * len(nodes), MOST_LINKS_LISTED), budget)


def links_for_matches(top: int, rows: ComparableRows, nodes: np.ndarray, budget: int) -> tuple[Links, bool]:
    """Find each input row's `top` links to reference rows."""
    find = products.best_links if products.are_crowded_vectors(rows) else best_links
    return find(rows, nodes >= FIRST_REFERENCE, top, budget), True


def refusing_early(search: HotSearch, rows: ComparableRows, nodes: np.ndarray, budget: int) -> tuple[Links, bool]:
    """Search a sample of a huge bucket first. Work grows at least as fast as the rows, so a refusal comes sooner."""
    if len(nodes) ** 2 > 2 * budget:
        some = np.arange(0, len(nodes), TRIAL)
        search(rows.take(some), nodes[some], budget // TRIAL)
    return search(rows, nodes, budget)
