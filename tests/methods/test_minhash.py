import math
import pickle

import numpy as np
import pytest

from neardup.kernels.core.ragged import Ragged, from_matrix
from neardup.kernels.hashing.minhash import GOLDEN
from tests.text_reference import binary, method_of, words

BOTH = ["minhash", "superminhash"]


def random_pairs(pairs, union, common):
    items = np.random.default_rng(union).integers(0, 2**64, (pairs, union), np.uint64)
    left_size = (union + common) // 2
    return from_matrix(items[:, :left_size].copy()), from_matrix(items[:, left_size - common :].copy())


def estimates(method, left, right):
    return (method.slots(left) == method.slots(right)).mean(axis=1)


def assert_distributed(found, mean, variance):
    assert abs(found.mean() - mean) < 4 * math.sqrt(variance / len(found))
    assert found.var() / variance == pytest.approx(1, abs=4 * math.sqrt(2 / len(found)))


def variance_factor(name, slots, union):
    """Ertl's alpha(m, u), which is 1 for independent slots."""
    if name == "minhash":
        return 1
    m, u = slots, union
    terms = sum(
        (k / (m - 1)) ** (u - 1) * k * (((k + 1) / m) ** u + ((k - 1) / m) ** u - 2 * (k / m) ** u) for k in range(1, m)
    )
    return 1 - terms / (u - 1)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize(("union", "pairs"), [(5, 20_000), (50, 20_000), (500, 5_000), (50_000, 200)])
def test_the_estimate_is_unbiased_with_the_variance_of_theory(name, union, pairs):
    method = method_of(method=name)
    variance = 0.6 * 0.4 / method.hashes * variance_factor(name, method.hashes, union)
    assert_distributed(estimates(method, *random_pairs(pairs, union, union * 3 // 5)), 0.6, variance)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("union", [5, 100, 50_000])
def test_sequential_tokens_are_estimated_as_well_over_the_seed(name, union):
    texts = binary([words(0, union * 4 // 5), words(union // 5, union)])
    sets = method_of(ngram=1).features(texts).words
    methods = [method_of(method=name, seed=seed) for seed in range(600)]
    found = np.concatenate([estimates(method, sets.between(0, 1), sets.between(1, 2)) for method in methods])
    hashes = methods[0].hashes
    assert_distributed(found, 0.6, 0.6 * 0.4 / hashes * variance_factor(name, hashes, union))


def test_superminhash_halves_the_variance_on_small_sets():
    pairs = random_pairs(10_000, 20, 12)
    classic, better = (estimates(method_of(method=name), *pairs).var() for name in BOTH)
    assert better < 0.55 * classic


@pytest.mark.parametrize("size", [1, 3, 40, 300])
def test_superminhash_equals_a_full_shuffle_of_every_item(size):
    def mix(word):
        for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
            word = (word ^ word >> shift) * factor % 2**64
        return word

    method = method_of(method="superminhash", bands=4, rows_per_band=4)
    rows = np.random.default_rng(0).integers(0, 2**64, (20, size), np.uint64)
    for row, found in zip(rows.tolist(), method.slots(from_matrix(rows)).view(np.float32).tolist()):
        least = [(16, 0)] * 16
        for item in row:
            order = list(range(16))
            for step in range(16):
                draw = mix(((item ^ int(method.slot_seed)) + step) * int(GOLDEN) % 2**64)
                other = step + ((draw >> 32) * (16 - step) >> 32)
                order[step], order[other] = order[other], order[step]
                least[order[step]] = min(least[order[step]], (step, draw % 2**32))
        assert found == [np.float32(step << 32 | fraction) for step, fraction in least]


def linked(method, left, right):
    """Whether each pair shares a band, and whether it passes each sketch test."""
    a, b = method.sign(left), method.sign(right)
    differing = np.unpackbits((a.sketch ^ b.sketch).view(np.uint8), axis=1)
    passes = [
        differing[:, 64 * test.first_word : 64 * test.end_word].sum(axis=1)
        <= test.bits + test.bits_per_feature * (left.sizes + right.sizes)
        for test in method.sketch_tests
    ]
    return (a.keys == b.keys).any(axis=1), *passes


@pytest.mark.parametrize(("union", "common"), [(5, 2), (5, 3), (5, 4), (100, 50), (100, 70), (100, 80)])
def test_pairs_share_a_band_as_often_as_the_formula_says(union, common):
    method, pairs = method_of(), 40_000
    expected = method.chance(common / union)
    found = linked(method, *random_pairs(pairs, union, common))[0].mean()
    assert abs(found - expected) < 4 * math.sqrt(expected * (1 - expected) / pairs)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("threshold", [0.3, 0.8, 0.95, 1])
@pytest.mark.parametrize("union", [20, 1_000])
def test_pairs_at_the_threshold_are_linked_as_often_as_promised(name, threshold, union):
    method = method_of(method=name, threshold=threshold)
    in_band, parity, least_bits = linked(method, *random_pairs(5_000, union, round(threshold * union)))
    assert parity.all()
    assert method.expected_recall >= 0.995
    assert (in_band & least_bits).mean() >= method.expected_recall - 0.003


@pytest.mark.parametrize("union", [30, 2_000])
def test_the_sketch_rejects_most_pairs_well_below_the_threshold(union):
    _, parity, least_bits = linked(method_of(), *random_pairs(1_000, union, union // 2))
    assert (parity & least_bits).mean() < 0.02


@pytest.mark.parametrize("name", BOTH)
def test_a_signature_depends_on_the_set_alone(name):
    method = method_of(method=name)
    items = np.random.default_rng(0).integers(0, 2**64, 700, np.uint64)
    alone = method.sign(Ragged(items[:333][::-1].copy(), np.array([0, 333])))
    among = method.sign(Ragged(np.roll(items, 9), np.array([2, 9, 9, 342, 700])))
    assert (alone.keys[0] == among.keys[2]).all()
    assert (alone.sketch[0] == among.sketch[2]).all()
    assert len(set(alone.keys[0])) == method.bands


def test_text_methods_travel_without_the_settings():
    assert b"Comparison" not in pickle.dumps([method_of(method=name) for name in [*BOTH, "simhash"]])
