"""Links among vectors of which most pairs share a band. Matrix products in float32 rule out all but a few pairs.

They only give a lower bound on a distance, so the links are those of `link_score`, whatever order BLAS adds in.
"""

import heapq
from typing import NamedTuple

import numpy as np

from neardup.kernels.core.grouping import first_equal
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.union_find import root_of, unite
from neardup.kernels.search.best import MOST_LINKS
from neardup.kernels.search.linking import ComparableRows, Links, OverBudgetError, link_score
from neardup.kernels.search.measures import COSINE, EUCLIDEAN, Measure, closeness

# A product costs about this share of a comparison.
PRODUCT_COST = 1 / 32
TILE = 512
PRODUCTS_AT_ONCE = 1 << 22


class Points(NamedTuple):
    """Vectors whose squared distance is at least `floors[a] + floors[b] - 2 * a @ b`."""

    vectors: np.ndarray
    floors: np.ndarray


def are_crowded_vectors(rows: ComparableRows) -> bool:
    """Whether multiplying every pair costs less than comparing those that share a band."""
    if rows.measure.kind not in (COSINE, EUCLIDEAN) or not rows.measure.threshold:
        return False
    sizes = np.bincount(first_equal(rows.keys.reshape(-1)))
    return (sizes * (sizes - 1)).sum() > PRODUCT_COST * len(rows.keys) ** 2


def _points(rows: ComparableRows) -> Points:
    """Centre the vectors, so that rounding errs by a share of their spread. Distances are in thresholds."""
    words, offsets = rows.features
    vectors = words[offsets[0] : offsets[-1]].view(np.float64).reshape(len(offsets) - 1, -1)
    with np.errstate(all="ignore"):  # what overflows gets a floor that rules nothing out
        if rows.measure.kind == COSINE:
            vectors = vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
        vectors = vectors - vectors[0]
        vectors /= 1 if rows.measure.kind == COSINE else rows.measure.threshold
        floors = np.einsum("ij,ij->i", vectors, vectors) * (1 - (vectors.shape[1] + 8) * 2.0**-23)
    is_unsafe = ~(floors < 1e30)
    vectors[is_unsafe], floors[is_unsafe] = 0, -np.inf
    return Points(vectors.astype(np.float32), floors)


@inlined
def _most_squared(measure: Measure, score: float) -> float:
    """Bound the squared distance of `Points` with this score, with room for the score's own rounding."""
    return (2 - 2 * score if measure.kind == COSINE else (score / measure.threshold) ** 2) + 1e-11


def connecting_links(rows: ComparableRows, most_links: int, budget: int) -> tuple[Links, bool]:
    """Find every link or a spanning forest, as search/spanning.py does. It then skips tiles within one component."""
    (vectors, floors), room = _points(rows), most_links + rows.features.rows + 1
    links, spans = Links(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)), np.empty(room, bool)
    parent, found, spare = np.arange(len(vectors)), 0, float(budget)
    for first in range(0, len(vectors), TILE):
        for second in range(first, len(vectors), TILE):
            left, right = slice(first, first + TILE), slice(second, second + TILE)
            if found <= most_links or np.ptp(parent[np.append(parent[left], parent[right])]):
                products = vectors[left] @ vectors[right].T
                found, compared = _connect(
                    rows, floors, products, first, second, most_links, parent, links, spans, found
                )
                if (spare := spare - compared - PRODUCT_COST * products.size) < 0:
                    raise OverBudgetError
    chosen = slice(found) if found <= most_links else np.flatnonzero(spans[:found])
    return Links(*(column[chosen] for column in links)), found <= most_links


@kernel
def _connect(
    rows: ComparableRows,
    floors: np.ndarray,
    products: np.ndarray,
    first: int,
    second: int,
    most_links: int,
    parent: np.ndarray,
    links: Links,
    spans: np.ndarray,
    found: int,
) -> tuple[int, int]:
    table, most, compared = np.empty(0, np.uint32), _most_squared(rows.measure, rows.measure.threshold), 0
    for a in range(first, first + len(products)):
        for b in range(max(second, a + 1), second + products.shape[1]):
            is_close = floors[a] + floors[b] - 2 * products[a - first, b - second] <= most
            if is_close and (found <= most_links or root_of(parent, a) != root_of(parent, b)):
                score, compared = link_score(rows, a, rows, b, table), compared + 1
                if not np.isnan(score):
                    links.a[found], links.b[found], links.score[found] = a, b, score
                    spans[found] = unite(parent, a, b)
                    found += 1
    return found, compared


def best_links(rows: ComparableRows, is_reference: np.ndarray, top: int, budget: int) -> Links:
    """Find each input row's `top` links to reference rows, as search/best.py does."""
    (vectors, floors), inputs, references = _points(rows), np.flatnonzero(~is_reference), np.flatnonzero(is_reference)
    held, found, count, spare = vectors[references].T, [], 0, float(budget)
    for some in np.array_split(inputs, len(inputs) * len(references) // PRODUCTS_AT_ONCE + 1):
        links, compared = _best(rows, floors, vectors[some] @ held, some, references, top)
        found.append(links)
        count, spare = count + len(links.a), spare - compared - PRODUCT_COST * len(some) * len(references)
        if spare < 0 or count > max(MOST_LINKS, len(inputs)):
            raise OverBudgetError
    return Links(*map(np.concatenate, zip(*found)))


@kernel
def _best(
    rows: ComparableRows, floors: np.ndarray, products: np.ndarray, inputs: np.ndarray, references: np.ndarray, top: int
) -> tuple[Links, int]:
    """Keep a heap of each row's best links. Once it is full, the row looks no farther than the worst of them."""
    measure, table, room = rows.measure, np.empty(0, np.uint32), len(inputs) * min(top, len(references))
    links, found, compared = Links(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)), 0, 0
    for row, a in enumerate(inputs):
        best, most = [(0.0, 0)][:0], _most_squared(measure, measure.threshold)  # a heap of closeness and negated row
        for column, b in enumerate(references):
            if floors[a] + floors[b] - 2 * products[row, column] <= most:
                score, compared = link_score(rows, a, rows, b, table), compared + 1
                if not np.isnan(score):
                    heapq.heappush(best, (closeness(measure, score), -b))
                    if len(best) > top:
                        heapq.heappop(best)
                    if len(best) == top:
                        most = _most_squared(measure, closeness(measure, best[0][0]))
        for close, negated in best:
            links.a[found], links.b[found], links.score[found] = a, -negated, closeness(measure, close)
            found += 1
    return Links(links.a[:found], links.b[:found], links.score[:found]), compared
