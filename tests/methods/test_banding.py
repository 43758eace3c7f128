import pytest
from scipy.stats import binom

from neardup.errors import InputError
from neardup.methods.banding import binomial_limit
from tests.text_reference import method_of


def test_the_defaults_take_18_bands_of_6():
    method = method_of()
    assert (method.bands, method.rows_per_band) == (18, 6)


@pytest.mark.parametrize("recall", [0.5, 0.99, 0.9999])
def test_every_threshold_aims_at_half_the_allowed_misses_with_few_bands(recall):
    for percent in range(10, 101):
        method = method_of(threshold=percent / 100, recall=recall)
        assert 1 - method.expected_recall <= (1 - recall) / 2
        assert method.bands <= 150


def test_swapped_bands_and_rows_show_in_the_expected_recall():
    assert method_of(bands=8, rows_per_band=32).expected_recall == pytest.approx(0.006, abs=0.0005)


def test_a_threshold_that_needs_endless_bands_is_refused():
    with pytest.raises(InputError, match="bands"):
        method_of(threshold=1e-6)


@pytest.mark.parametrize("chance", [0, 0.025, 0.1, 0.45])
def test_the_binomial_limit_is_the_least_that_fits(chance):
    limit, tail = binomial_limit(256, chance, 0.0005)
    assert tail == pytest.approx(binom.sf(limit, 256, chance))
    assert tail <= 0.0005 < binom.sf(limit - 1, 256, chance)
