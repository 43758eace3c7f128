import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

from neardup.kernels.search.linking import OverBudgetError, links_among
from neardup.kernels.vectors import products
from neardup.methods import build_method
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape

CROWD = np.random.default_rng(0).normal(size=(200, 24))
GRID = np.indices((10, 20)).reshape(2, -1).T * 1.0  # many pairs tie, and many lie exactly at the limit
CASES = {
    "topic": (CROWD + 1.5, {"method": "cosine", "threshold": 0.85}),
    "multiples": (CROWD[np.arange(200) % 9] * np.arange(1, 201)[:, None], {"method": "cosine", "threshold": 1}),
    "far from the origin": (CROWD + 1e9, {"method": "euclidean", "max_distance": 5}),
    "far from the first": (np.vstack([[0, 0], 3 * GRID[1:] + 123_456.5]), {"method": "euclidean", "max_distance": 3}),
    "tiny": (GRID * 2.0**-1000, {"method": "euclidean", "max_distance": 5 * 2.0**-1000}),
    "overflowing": (
        np.vstack([[-1e308, 0], GRID[1:] * [0, 1] + [1e308, 0]]),
        {"method": "euclidean", "max_distance": 1},
    ),
}


def signed(vectors, options):
    method = build_method(Comparison.of(**options), Shape.VECTOR).for_width(vectors.shape[1])
    words = method.features(pa.array(list(vectors))).words
    return method.comparable(words, *method.sign(words))


def components(links):
    return sorted(map(sorted, nx.connected_components(nx.Graph(zip(links.a, links.b)))))


@pytest.fixture(params=CASES)
def rows(request, monkeypatch):
    monkeypatch.setattr(products, "TILE", 32)
    monkeypatch.setattr(products, "PRODUCTS_AT_ONCE", 2000)
    return signed(*CASES[request.param])


def test_all_links_are_listed_or_else_a_forest_of_them(rows):
    expected = links_among(rows, *(ends.copy() for ends in np.triu_indices(200, 1)))
    links, is_complete = products.connecting_links(rows, len(expected.a), 10**9)
    assert is_complete and len(expected.a) > 100
    assert sorted(zip(*links)) == sorted(zip(*expected))
    forest, is_complete = products.connecting_links(rows, 20, 10**9)
    assert not is_complete and set(zip(*forest)) <= set(zip(*expected))
    assert components(forest) == components(expected)


@pytest.mark.parametrize("top", [1, 3, 1000])
def test_the_best_links_are_found_and_ties_go_to_the_earlier_row(rows, top):
    is_reference, sign = np.arange(200) % 7 > 1, -1 if rows.measure.kind == products.COSINE else 1
    references, expected = np.flatnonzero(is_reference), []
    for row in np.flatnonzero(~is_reference):
        links = links_among(rows, np.full_like(references, row), references)
        expected += sorted(zip(*links), key=lambda link: (sign * link[2], link[1]))[:top]
    assert sorted(zip(*products.best_links(rows, is_reference, top, 10**9))) == sorted(expected) != []


def test_a_clique_costs_a_few_comparisons_a_row_and_strangers_cost_more(monkeypatch):
    monkeypatch.setattr(products, "TILE", 32)
    vectors = np.random.default_rng(1).normal(size=(2000, 24))
    clique, strangers = (signed(vectors + shift, {"method": "cosine"}) for shift in (100, 0))
    assert products.are_crowded_vectors(clique) and not products.are_crowded_vectors(strangers)
    assert len(products.connecting_links(clique, 100, 10_000)[0].a) == 1999
    with pytest.raises(OverBudgetError):
        products.connecting_links(strangers, 100, 10_000)
