import numpy as np
import pytest

from neardup.kernels.core.bloom import NO_KEYS, add_keys, rows_with_any_key


@pytest.mark.parametrize("words", [1, 3, 50_001])
@pytest.mark.parametrize("column", [0, 2])
def test_a_row_with_an_added_key_passes(words, column):
    keys, bloom = np.random.default_rng(0).integers(0, 2**64, (words, 3), np.uint64), np.zeros(words, np.uint64)
    assert not rows_with_any_key(bloom, keys, NO_KEYS).any()
    add_keys(bloom, keys[:, column].copy())
    assert rows_with_any_key(bloom, keys, NO_KEYS).all()


@pytest.mark.parametrize(("keys_a_word", "most_false_positives"), [(2, 1e-4), (8, 0.05)])
def test_few_other_keys_pass(keys_a_word, most_false_positives):
    added, others = np.split(np.random.default_rng(0).integers(0, 2**64, 600_000, np.uint64), [100_000])
    bloom = np.zeros(len(added) // keys_a_word, np.uint64)
    add_keys(bloom, added)
    assert rows_with_any_key(bloom, others.reshape(-1, 1), NO_KEYS).mean() <= most_false_positives
