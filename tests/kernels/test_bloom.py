import numpy as np
import pytest

from neardup.kernels.bloom import add_keys, rows_with_any_key


@pytest.mark.parametrize(("words", "most_strays"), [(1, 1), (3, 1), (50_001, 1e-4)])
def test_every_added_key_passes_and_few_others_do(words, most_strays):
    lines = np.random.default_rng(0).integers(0, 2**64, (600_000, 2), np.uint64)
    bloom = np.zeros(words, np.uint64)
    add_keys(bloom, lines[:100_000, 1].copy())
    passes = rows_with_any_key(bloom, lines)
    assert passes[:100_000].all() and passes[100_000:].mean() <= most_strays
