from itertools import combinations, product

import numpy as np
import pytest

from neardup.stages.skew.slices import in_slice_pairs


@pytest.mark.parametrize("words", [[3] * 20, [1, 1, 50], [50, 1, 1, 9, 9, 9], [4, 4]], ids=str)
@pytest.mark.parametrize("across_sides", [False, True])
def test_any_two_rows_are_together_in_some_pair_of_slices(words, across_sides):
    rows = np.arange(len(words))
    is_input = rows % 2 == 0 if across_sides else None
    pairs = [np.concatenate(pair).tolist() for pair in in_slice_pairs(rows, np.array(words), is_input, 10)]
    for a, b in product(rows[::2], rows[1::2]) if across_sides else combinations(rows, 2):
        assert any(a in pair and b in pair for pair in pairs)
