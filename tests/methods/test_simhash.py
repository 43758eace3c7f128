import math
from itertools import combinations

import numpy as np
import pytest

from neardup.errors import InputError
from neardup.kernels.core.ragged import from_matrix
from tests.text_reference import binary, method_of, rows_of, words


def keys_of(method, prints):
    return method.sign(from_matrix(np.array(prints, np.uint64).reshape(-1, 1))).keys


def test_each_bit_is_the_majority_over_the_shingles():
    method = method_of(method="simhash")
    texts = binary([words(0, 5), None, words(0, 11), "?", words(0, 1_005)])
    expected = [
        [sum(1 << bit for bit in range(64) if 2 * sum(item >> bit & 1 for item in row) > len(row))] if row else []
        for row in rows_of(method.shingler.features(texts).words)
    ]
    prints = method.features(texts).words
    assert rows_of(prints) == expected
    assert method.sign(prints.between(1, 4)).sketch.tolist() == [[0], expected[2], [0]]


def test_ties_leave_the_bits_balanced():
    prints = method_of(method="simhash").features(binary([words(n, n + 6) for n in range(0, 6_000, 6)])).words
    assert np.unpackbits(prints.values.view(np.uint8)).mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("shift", [10, 50, 150])
def test_bits_differ_in_proportion_to_the_angle(shift):
    method, starts = method_of(method="simhash", ngram=1), range(0, 500_000, 500)
    left, right = (
        method.features(binary([words(n + by, n + by + 301) for n in starts])).words.values for by in (0, shift)
    )
    differing = np.unpackbits((left ^ right).view(np.uint8)).mean()
    assert differing == pytest.approx(math.acos(1 - shift / 301) / math.pi, abs=0.007)


def test_no_pair_within_three_bits_is_missed_and_keys_are_wide():
    method, start = method_of(method="simhash"), 0x0123456789ABCDEF
    keys = keys_of(method, [start, *(start ^ sum(1 << bit for bit in bits) for bits in combinations(range(64), 3))])
    assert (keys == keys[0]).any(axis=1).all()
    assert (method.bands, method.rows_per_band, method.expected_recall) == (20, 31, 1)


@pytest.mark.parametrize("distance", [0, 1, 2, 4, 6, 10, 31])
def test_no_pair_at_any_other_distance_is_missed(distance):
    method, chance = method_of(method="simhash", max_distance=distance), np.random.default_rng(0)
    flips = [sum(1 << int(bit) for bit in chance.permutation(64)[:distance]) for _ in range(2_000)]
    assert (keys_of(method, flips) == keys_of(method, [0])).any(axis=1).all()


@pytest.mark.parametrize("options", [{"max_distance": 32}, {"bands": 2, "rows_per_band": 2}])
def test_senseless_options_are_refused(options):
    with pytest.raises(InputError, match="max-distance"):
        method_of(method="simhash", **options)
