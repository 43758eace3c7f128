import networkx as nx
import numpy as np
import pytest

from neardup.kernels.search.linking import OverBudgetError
from neardup.kernels.vectors import codes

ONE_BAND = np.zeros((1, 1), np.uint64)


def equal_rows(rows, quantised):
    return np.zeros((1, rows), np.uint64), ONE_BAND, codes.Filters(np.zeros((rows, 1), np.uint64), 0, quantised, 0)


@pytest.mark.parametrize("left", [None, 0, 1, 130, 300])
@pytest.mark.parametrize(("words", "most_bits", "numbers"), [(1, 19, 0), (3, 84, 8), (8, 260, 16)])
def test_groups_are_the_components_of_the_pairs_that_share_a_band_and_pass(left, words, most_bits, numbers):
    random = np.random.default_rng(words)
    pools, sketches = (random.integers(0, 2**64, shape, np.uint64) for shape in ((2, 300), (300, words)))
    masks = np.array([[3 << 62, 0], [1 << 63, 1 << 63], [0, 0xFF], [1, 6]], np.uint64)
    quantised, most_squares = random.integers(-128, 128, (300, numbers), np.int8), 2600 * numbers

    differing = pools.T[:, None, None] ^ pools.T[None, :, None]
    is_near = ((differing & masks) == 0).all(axis=3).any(axis=2)
    is_near &= np.unpackbits((sketches[:, None] ^ sketches).view(np.uint8), axis=2).sum(axis=2) <= most_bits
    is_near &= ((quantised[:, None] - quantised).astype(int) ** 2).sum(axis=2) <= most_squares
    if left is not None:
        is_near &= (np.arange(300) < left)[:, None] != (np.arange(300) < left)
    expected = {row: min(group) for group in nx.connected_components(nx.from_numpy_array(is_near)) for row in group}

    groups = codes.near_groups(pools, masks, codes.Filters(sketches, most_bits, quantised, most_squares), left, 10**9)
    assert dict(enumerate(groups)) == expected
    assert left in (0, 1, 300) or 5 < len(set(groups)) < 295


@pytest.mark.parametrize("left", [None, 10_000])
def test_a_clique_costs_less_than_a_comparison_a_row(left):
    assert not codes.near_groups(*equal_rows(20_000, np.zeros((20_000, 8), np.int8)), left, budget=20_000).any()


@pytest.mark.parametrize("left", [None, 1000])
def test_rows_that_nearly_match_run_out_of_budget(left):
    quantised = np.arange(2000).reshape(-1, 1).view(np.int8)
    with pytest.raises(OverBudgetError):
        codes.near_groups(*equal_rows(2000, quantised), left, budget=20_000)
