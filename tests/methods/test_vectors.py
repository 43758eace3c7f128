import hashlib
import math
import pickle

import numpy as np
import pyarrow as pa
import pytest
from scipy import integrate, stats
from scipy.spatial.distance import pdist

from neardup.errors import InputError
from neardup.kernels.search.measures import measure_pairs
from neardup.methods import build_method, cosine, euclidean
from neardup.methods.codes import projecting
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape

BOTH = [{"method": "cosine"}, {"method": "euclidean", "max_distance": 1.0}]
both = pytest.mark.parametrize("options", BOTH, ids=lambda options: options["method"])


def method_of(width, **options):
    return build_method(Comparison.of(**options), Shape.VECTOR).for_width(width)


def words_of(method, vectors):
    return method.features(pa.array(list(vectors), pa.list_(pa.float64()))).words


def score(method, a, b):
    return measure_pairs(method.measure.kind, words_of(method, [a, b]), np.array([0]), np.array([1]))[0]


def bits_in(words):
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1).sum(axis=-1)


def share_a_band_and_pass(method, a, b):
    (keys_a, sketch_a), (keys_b, sketch_b) = (method.sign(words_of(method, side)) for side in (a, b))
    return (keys_a == keys_b).any(axis=1), bits_in(sketch_a ^ sketch_b) <= method.sketch_tests[0].bits


def pairs_at(name, wanted, count, width, seed=0):
    random = np.random.default_rng(seed)
    a, away = random.normal(size=(2, count, width))
    a /= np.linalg.norm(a, axis=1, keepdims=True)
    away -= a * (a * away).sum(axis=1, keepdims=True)
    away /= np.linalg.norm(away, axis=1, keepdims=True)
    if name == "cosine":
        return a, 7 * (wanted * a + math.sqrt(1 - wanted**2) * away)
    return 1e5 * a, 1e5 * a + wanted * away


def datar_collision(distance, cell):
    return integrate.quad(lambda gap: 2 * stats.norm.pdf(gap, scale=distance) * (1 - gap / cell), 0, cell)[0]


@pytest.mark.parametrize("width", [2, 50])
@pytest.mark.parametrize(
    ("options", "wanted", "formula"),
    [(BOTH[0], value, 1 - math.acos(value) / math.pi) for value in (-0.5, 0.3, 0.9, 0.999)]
    + [(BOTH[1], value, datar_collision(value, 4)) for value in (0.1, 1, 3, 10)],
)
def test_one_hash_collides_at_the_rate_of_its_formula(options, wanted, formula, width):
    rates = []
    for seed in range(20):
        method = method_of(width, **options, bands=1024, rows_per_band=1, seed=seed)
        a, b = (
            method.sign(words_of(method, side)).keys for side in pairs_at(options["method"], wanted, 30, width, seed)
        )
        rates.append((a == b).mean())
    assert method.collision(wanted) == pytest.approx(formula, abs=1e-5)
    assert np.mean(rates) == pytest.approx(formula, abs=0.008)


@pytest.mark.parametrize(("options", "wanted"), [(BOTH[0], 0.88), (BOTH[1], 1.5)])
def test_pairs_share_a_band_as_often_as_the_s_curve_says(options, wanted):
    methods = [method_of(64, **options, seed=seed) for seed in range(10)]
    shared = [share_a_band_and_pass(m, *pairs_at(options["method"], wanted, 600, 64, m.seed))[0] for m in methods]
    assert 0.2 < methods[0].chance(wanted) < 0.8
    assert np.mean(shared) == pytest.approx(methods[0].chance(wanted), abs=0.025)


@pytest.mark.parametrize("recall", [0.8, 0.99])
@pytest.mark.parametrize("options", [*BOTH, *({"method": "cosine", "threshold": value} for value in (0.6, 0.9999))])
def test_pairs_at_the_limit_are_found_as_often_as_promised(options, recall):
    found = []
    for seed in range(8):
        method = method_of(48, **options, recall=recall, seed=seed)
        shared, passed = share_a_band_and_pass(
            method, *pairs_at(options["method"], method.measure.threshold, 500, 48, seed)
        )
        found.append(shared & passed)
    promised = method.expected_recall
    assert 1 - (1 - recall) / 2 <= promised < method.chance(method.measure.threshold)
    assert np.mean(found) >= promised - 3 * math.sqrt(promised * (1 - promised) / np.size(found))


@both
def test_few_strangers_are_candidates_where_all_vectors_point_one_way(options):
    random = np.random.default_rng(1)
    vectors = 0.2 * (random.normal(size=(600, 100)) + 1.7)  # Strangers have cosine 0.74 and distance 2.8.
    shared, passed = share_a_band_and_pass(method_of(100, **options), vectors[:300], vectors[300:])
    assert shared.mean() < 0.15
    assert not (shared & passed).any()


@both
def test_scores_equal_scipys_and_are_symmetric(options):
    method, vectors = method_of(33, **options), np.random.default_rng(2).normal(size=(30, 33))
    a, b = (side.copy() for side in np.triu_indices(30, 1))
    forth, back = (measure_pairs(method.measure.kind, words_of(method, vectors), *ends) for ends in ((a, b), (b, a)))
    expected = 1 - pdist(vectors, "cosine") if options["method"] == "cosine" else pdist(vectors)
    assert forth == pytest.approx(expected, abs=1e-13)
    assert (forth == back).all()


@pytest.mark.parametrize("scale", [5e-324, 1e-200, 1e-160, 1e160, 1e307])
def test_norms_neither_overflow_nor_vanish(scale):
    a, b = [3 * scale, 4 * scale], [4 * scale, 3 * scale]
    assert score(method_of(2, method="cosine"), a, b) == pytest.approx(24 / 25)
    method = method_of(2, method="euclidean", max_distance=5 * scale)
    assert score(method, a, [0, 0]) / scale == pytest.approx(5)
    assert np.all(share_a_band_and_pass(method, [a], [b]))


def test_multiples_of_a_vector_match_at_threshold_one():
    method, vectors = method_of(100, method="cosine", threshold=1), np.random.default_rng(3).normal(size=(50, 100))
    assert {score(method, vector, vector * 0.37) for vector in vectors} == {1.0}
    assert score(method, vectors[0], vectors[0] + 1e-6) < 1
    assert np.all(share_a_band_and_pass(method, vectors, vectors * 0.37))


def test_only_equal_vectors_share_a_key_at_distance_zero():
    method = method_of(2, method="euclidean", max_distance=0)
    keys = method.sign(words_of(method, [[0.0, 1], [-0.0, 1], [5e-324, 1], [1, 0]])).keys[:, 0]
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3
    assert method.expected_recall == 1


@pytest.mark.parametrize(("distance", "unit"), [(2.0**-40, 1), (1e-12, 1), (1, 2.0**200)])
def test_round_coordinates_far_beyond_the_distance_do_not_collide(distance, unit):
    method = method_of(2, method="euclidean", max_distance=distance)
    keys = method.sign(words_of(method, unit * np.indices((20, 20)).reshape(2, -1).T.astype(float))).keys
    assert len(np.unique(keys)) > 0.99 * keys.size


@both
def test_null_and_empty_values_get_no_features_nor_do_zero_vectors_under_cosine(options):
    method = method_of(2, **options)
    words = words_of(method, [None, [1, 2], [], [0.0, -0.0], [3, 4]])
    assert list(words.sizes) == [0, 2, 0, 0 if options["method"] == "cosine" else 2, 2]
    assert (method.sign(words).keys[4] == method.sign(words_of(method, [[3, 4]])).keys[0]).all()
    for nothing in (pa.nulls(2), pa.nulls(2, pa.large_binary()), pa.array([[], None]), pa.nulls(0)):
        words = method.features(nothing).words
        assert list(words.sizes) == [0] * len(nothing)
        assert method.sign(words).keys.shape == (len(nothing), method.bands)


@both
def test_every_arrow_list_type_gives_the_same_features(options):
    method, rows = method_of(2, **options), [[9, 9], [1.5, -0.0], None, [3, 4]]
    expected = words_of(method, [[1.5, 0.0], None, [3, 4]])
    for kind in (pa.list_(pa.float32()), pa.large_list(pa.float64()), pa.list_(pa.float32(), 2)):
        words = method.features(pa.array(rows, kind).slice(1)).words
        assert (list(words.values), list(words.offsets)) == (list(expected.values), list(expected.offsets))


@both
@pytest.mark.parametrize(
    ("vector", "message"),
    [([1, 2, 3], "2 numbers and another has 3"), ([1, math.nan], "NaN"), ([-math.inf, 1], "inf"), ([1, None], "null")],
)
def test_a_vector_that_cannot_be_measured_is_refused(options, vector, message):
    with pytest.raises(InputError, match=message):
        words_of(method_of(2, **options), [[1, 2], vector])


def test_hopeless_thresholds_and_overlong_vectors_are_refused():
    with pytest.raises(InputError, match="Raise --threshold"):
        method_of(8, method="cosine", threshold=0.1)
    with pytest.raises(InputError, match="limit is 16,384"):
        method_of(16_385, method="cosine")


@pytest.mark.parametrize(("options", "digest"), [(BOTH[0], "ca9812df0007ad25"), (BOTH[1], "d4e9407d2f8c0ee0")])
def test_signatures_never_change_whatever_the_batch(options, digest):
    method, vectors = method_of(70, **options), (np.arange(300 * 70).reshape(300, 70) ** 2 % 1009 - 400) / 7
    words = words_of(method, vectors)
    keys, sketch = method.sign(words)
    for row in (0, 255, 256, 299):
        alone = method.sign(words.between(row, row + 1))
        assert (alone.keys == keys[row]).all()
        assert (alone.sketch == sketch[row]).all()
    assert hashlib.sha256(keys.tobytes() + sketch.tobytes()).hexdigest()[:16] == digest


def test_projections_are_exact_at_the_greatest_width_and_magnitude():
    method = method_of(projecting.MOST_NUMBERS, **BOTH[1])
    method.pool = 16
    directions, _ = projecting._directions(method.seed, method.width, method.pool, euclidean.DIRECTION_SCALE)
    worst = np.sign(directions).astype(float) * (euclidean.PERIOD - 1)
    exact = worst.astype(np.int64) @ directions.astype(np.int64).T
    assert exact.max() < 2**52
    assert (method.project(worst).projections.astype(np.int64) == exact).all()


@both
def test_hashes_are_those_of_exact_projections_though_float32_misplaces_some(options, monkeypatch):
    monkeypatch.setattr(projecting, "MOST_DOUBTFUL", math.inf)
    method = method_of(300, **options)
    whole = method.whole(np.random.default_rng(4).normal(size=(3000, 300)))
    rough = method.project(whole)
    exact = rough._replace(projections=whole @ rough.directions.T.astype(float), errors=0 * rough.errors)
    trusting = rough._replace(errors=exact.errors)
    assert (np.hstack(method.hashes(rough)) == np.hstack(method.hashes(exact))).all()
    assert (np.hstack(method.hashes(trusting)) != np.hstack(method.hashes(exact))).any()


@pytest.mark.parametrize("width", [2, 7, 384, 1500])
@pytest.mark.parametrize("options", [*BOTH, *({"method": "cosine", "threshold": value} for value in (0.5, 1))])
def test_outlines_lose_no_pair_at_the_limit_and_rule_out_most_beyond_it(options, width):
    method = method_of(width, **options)

    def passing(score):
        sides = pairs_at(options["method"], score, 100, width)
        a, b = (method.encode(words_of(method, side)).quantised.view(np.int8) for side in sides)
        return (((a - b).astype(int) ** 2).sum(axis=1) <= method.most_squares).mean()

    limit = method.measure.threshold
    assert passing(limit) == 1
    assert passing(1.15 * limit if options["method"] == "euclidean" else 1 - 1.15**2 * (1 - limit) - 1e-9) < 0.1


@pytest.mark.parametrize(("options", "digest"), [(BOTH[0], "301b961697f0904b"), (BOTH[1], "50fca520a204d948")])
def test_codes_never_change_since_stores_keep_them(options, digest):
    method, vectors = method_of(70, **options), (np.arange(300 * 70).reshape(300, 70) ** 2 % 1009 - 400) / 7
    codes = method.codes(words_of(method, vectors), np.arange(300, dtype=np.uint64))
    assert hashlib.sha256(codes.tobytes()).hexdigest()[:16] == digest


@pytest.mark.parametrize("scale", [cosine.DIRECTION_SCALE, euclidean.DIRECTION_SCALE])
def test_no_maths_library_could_round_a_direction_differently(scale):
    assert np.abs(projecting.normal_quantiles() * scale % 1 - 0.5).min() > 1e-7


def test_methods_travel_small_and_without_the_settings():
    methods = [method_of(500, **options) for options in BOTH]
    methods.append(build_method(Comparison.of(method="hamming", max_distance=3), Shape.BITS))
    methods[0].sign(words_of(methods[0], np.ones((1, 500))))
    sent = pickle.dumps(methods)
    assert len(sent) < 2000 and b"Comparison" not in sent
