import hashlib
import math
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from neardup.errors import InputError
from neardup.kernels.search.measures import HAMMING, measure_pairs
from neardup.methods import build_method
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape


def method_of(width, distance, **options):
    return build_method(Comparison.of(method="hamming", max_distance=distance, **options), Shape.BITS).for_width(width)


def words_of(method, values):
    return method.features(pa.array([None if value is None else bytes(value) for value in values], pa.binary())).words


def pairs_at(distance, count, width, seed=0):
    random = np.random.default_rng(seed)
    a = random.integers(0, 256, (count, width), np.uint8)
    flipped = random.permuted(np.tile(np.arange(8 * width) < distance, (count, 1)), axis=1)
    return a, a ^ np.packbits(flipped, axis=1)


def signatures_at(method, distance, count):
    return [method.sign(words_of(method, side)) for side in pairs_at(distance, count, method.width)]


@pytest.mark.parametrize(("width", "distance", "rows"), [(8, 6, 1), (8, 3, 30), (3, 2, 10), (98, 40, 20)])
def test_a_band_collides_at_the_rate_of_its_formula(width, distance, rows):
    method = method_of(width, distance, bands=100, rows_per_band=rows)
    a, b = signatures_at(method, distance, 3000)
    formula = math.comb(8 * width - distance, rows) / math.comb(8 * width, rows)
    assert (a.keys == b.keys).mean() == pytest.approx(formula, abs=0.005)
    assert method_of(width, distance, bands=1, rows_per_band=rows).chance(distance) == pytest.approx(formula)


@pytest.mark.parametrize(("width", "distance"), [(1, 1), (8, 1), (8, 4), (8, 12), (32, 31), (98, 20), (200, 300)])
def test_pairs_at_the_limit_are_found_as_often_as_promised_and_always_pass_the_sketch(width, distance):
    found = []
    for seed in range(10):
        method = method_of(width, distance, seed=seed, recall=0.9 if width == 1 else 0.99)
        a, b = signatures_at(method, distance, 500)
        found.append((a.keys == b.keys).any(axis=1))
        assert np.unpackbits((a.sketch ^ b.sketch).view(np.uint8), axis=1).sum(axis=1).max() <= distance
    assert method.expected_recall >= (0.95 if width == 1 else 0.995)
    assert np.mean(found) >= (0.9 if width == 1 else 0.99)


@pytest.mark.parametrize(("width", "distance"), [(8, 1), (8, 2), (8, 3), (3, 4), (13, 2)])
def test_small_distances_miss_no_choice_of_differing_bits(width, distance):
    method, choices = method_of(width, distance), np.array(list(combinations(range(8 * width), distance)))
    values = np.packbits(np.eye(8 * width, dtype=bool)[choices].any(axis=1), axis=1)
    keys = method.sign(words_of(method, [bytes(width), *values])).keys
    assert (keys[1:] == keys[0]).any(axis=1).all()
    assert method.expected_recall == 1


@pytest.mark.parametrize(("limit", "distance"), [(2, 3), (4, 7), (10, 16)])
def test_farther_pairs_share_a_band_as_often_as_the_s_curve_says(limit, distance):
    method = method_of(8, limit)
    a, b = signatures_at(method, distance, 5000)
    assert 0.1 < method.chance(distance) < 0.9
    assert (a.keys == b.keys).any(axis=1).mean() == pytest.approx(method.chance(distance), abs=0.03)


def test_few_strangers_share_a_band_where_most_bits_are_zero():
    method, values = method_of(32, 8), np.packbits(np.random.default_rng(1).random((2000, 256)) < 0.1, axis=1)
    keys = method.sign(words_of(method, values)).keys
    assert (keys[:1000] == keys[1000:]).any(axis=1).mean() < 0.005


@pytest.mark.parametrize("width", [1, 8, 13, 98])
def test_the_distance_counts_differing_bits_at_any_width(width):
    values = np.random.default_rng(2).integers(0, 256, (20, width), np.uint8)
    scores = measure_pairs(HAMMING, words_of(method_of(width, 1), values), np.arange(10), np.arange(10, 20))
    numbers = [int.from_bytes(value.tobytes(), "big") for value in values]
    assert list(scores) == [(a ^ b).bit_count() for a, b in zip(numbers, numbers[10:])]


def test_only_equal_values_share_a_key_at_distance_zero():
    method = method_of(9, 0)
    keys = method.sign(words_of(method, np.packbits(np.eye(73, 72, dtype=bool), axis=1))).keys
    assert keys.shape == (73, 1)
    assert len(np.unique(keys)) == 73
    assert method.expected_recall == 1


def test_null_and_empty_values_get_no_features_but_zero_does():
    method = method_of(8, 3)
    words = words_of(method, [None, bytes(8), b"", b"12345678"])
    assert list(words.sizes) == [0, 1, 0, 1]
    assert (method.sign(words).keys[3] == method.sign(words.between(3, 4)).keys).all()
    assert len(set(method.sign(words).keys[1])) == method.bands
    assert method.sign(method.features(pa.nulls(2)).words).keys.shape == (2, method.bands)


@pytest.mark.parametrize(("distance", "digest"), [(9, "1ea34eda756a4b94"), (2, "22caf22aa38e59d3")])
def test_signatures_never_change(distance, digest):
    method = method_of(70, distance)
    keys, sketch = method.sign(words_of(method, [range(70), range(100, 170)]))
    assert hashlib.sha256(keys.tobytes() + sketch.tobytes()).hexdigest()[:16] == digest


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: words_of(method_of(8, 3), [bytes(8), bytes(7)]), "8 bytes and another has 7"),
        (lambda: method_of(8, 32), "well below 32"),
        (lambda: method_of(8, 1e300), "well below half"),
        (lambda: method_of(8, 3, bands=2, rows_per_band=65), "only 64 bits"),
        (lambda: method_of(70_000, 3), "65,536 at most"),
    ],
)
def test_what_bit_sampling_cannot_do_is_refused(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
