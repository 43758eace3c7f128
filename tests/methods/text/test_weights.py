import math
import random
from collections import Counter

import numpy as np
import pytest

from neardup import Index, InputError, estimate_jaccard, jaccard, signature
from neardup.kernels.core.ragged import from_matrix
from neardup.kernels.search.measures import measure_pairs
from neardup.kernels.search.prefixes import probes_for
from neardup.kernels.text.weights import WEIGHT_SHIFT
from neardup.methods import build_method
from neardup.methods.text.shingling import Shingler
from neardup.methods.text.weights import UNSEEN_ROWS, Weights
from neardup.settings.dedup import DedupOptions
from neardup.settings.match import MatchOptions
from neardup.settings.methods import Shape
from tests.text_reference import binary, rows_of, shingles

CHANCE = random.Random(0)
WORDS = ["".join(CHANCE.choices("abcdefghijklmnopqrst", k=CHANCE.randrange(3, 9))) for _ in range(400)]


def some_words(count):
    return CHANCE.choices(WORDS, [1 / (rank + 1) for rank in range(len(WORDS))], k=count)


# Families of five, whose members score anything from 0 to 1 against each other.
TEXTS = [
    " ".join(base[: CHANCE.randrange(1, 9)] + some_words(CHANCE.randrange(3)))
    for base in (some_words(8) for _ in range(60))
    for _ in range(5)
]
LEFT, RIGHT = np.triu_indices(len(TEXTS), 1)


def fitted(preset="records", **options):
    settings = MatchOptions.of(preset=preset, weights="idf", **options)
    held, counts = np.unique(Shingler.of(settings, Shape.TEXT).features(binary(TEXTS)).words.values, return_counts=True)
    return build_method(settings).with_weights(Weights.fit(settings, len(TEXTS), held, counts))


def plain_scores(preset):
    def by_word(text):
        return {f" {word} "[start : start + 3] for word in text.split() for start in range(len(word))}

    sets = [by_word(text) if preset == "products" else set(shingles(text, "char", 3)) for text in TEXTS]
    counts, power = Counter(shingle for row in sets for shingle in row), 2 if preset == "products" else 1.5
    weights = {
        held: round(math.log((len(sets) + UNSEEN_ROWS) / max(2, rows)) ** power) for held, rows in counts.items()
    }

    def weight(held):
        return sum(map(weights.get, held))

    pairs = [(sets[a], sets[b]) for a, b in zip(LEFT, RIGHT)]
    if preset == "products":
        return np.array([weight(a & b) / math.sqrt(weight(a) * weight(b)) for a, b in pairs])
    return np.array([weight(a & b) / weight(a | b) for a, b in pairs])


@pytest.mark.parametrize("preset", ["records", "products"])
def test_the_measure_is_the_plain_one_and_no_pair_that_reaches_it_escapes_the_prefix_filter(preset):
    method = fitted(preset)
    words = method.features(binary(TEXTS)).words
    scores = measure_pairs(method.measure.kind, words, LEFT, RIGHT)
    assert scores.tolist() == plain_scores(preset).tolist()
    for limit in (0.2, 0.5, 0.9, 1.0):
        measure = method.measure._replace(threshold=limit)
        terms = list(map(set, rows_of(probes_for(measure, words, method.sign(words).keys).terms)))
        meet = np.array([bool(terms[a] & terms[b]) for a, b in zip(LEFT, RIGHT)])
        assert meet[scores >= limit].all()
        assert limit < 0.5 or meet.mean() < 0.8 * (scores > 0).mean()


@pytest.mark.parametrize("options", [{}, {"method": "superminhash"}, {"preset": "products"}])
def test_pairs_at_the_threshold_are_found_as_often_as_stated(options):
    found = []
    for seed in range(100):
        method = fitted(seed=seed, recall=0.9, **options)
        words = method.features(binary(TEXTS)).words
        scores = measure_pairs(method.measure.kind, words, LEFT, RIGHT)
        near = (scores >= method.measure.threshold) & (scores < method.measure.threshold + 0.02)
        (keys, sketch), (test,) = method.sign(words), method.sketch_tests
        a, b = LEFT[near], RIGHT[near]
        differing = np.unpackbits((sketch[a] ^ sketch[b]).view(np.uint8), axis=1).sum(axis=1)
        found += list((keys[a] == keys[b]).any(axis=1) & (differing <= test.bits))
    assert len(found) > 1000
    assert np.mean(found) >= method.expected_recall - 0.01 >= 0.9


def test_in_many_records_every_rare_shingle_weighs_the_same_and_is_not_saved():
    shingles, counts = np.arange(4, dtype=np.uint64), np.array([2, 2_000, 20_000, 1_000_000])
    weights = Weights.fit(MatchOptions.of(preset="records"), 1_000_000, shingles, counts)
    assert (weights.weigh(from_matrix(shingles[None])).values >> WEIGHT_SHIFT).tolist() == [15, 15, 8, 1]
    assert len(weights.known) == 2 * 8


def test_products_match_however_a_model_number_is_written_and_by_name_alone():
    method = fitted("products")
    words = method.features(binary(["Phone KX-TG10/B, black", "black phone kxtg10b", "-", None])).words
    assert measure_pairs(method.measure.kind, words, np.array([0]), np.array([1])) == [1]
    assert words.sizes[2:].tolist() == [0, 0]
    records = Shingler.of(MatchOptions.of(preset="products"), Shape.FIELDS)
    assert records.features(binary([b"phone\xff"])).words.sizes.tolist() == [5]


def test_the_functions_and_an_index_weigh_only_when_given_a_path(tmp_path):
    fitted().weights.save(tmp_path / "result")
    weighted = {"preset": "records", "weights": tmp_path / "result"}
    scores = plain_scores("records")
    pair = np.flatnonzero((scores > 0.55) & (scores < 0.7))[0]
    a, b = TEXTS[LEFT[pair]], TEXTS[RIGHT[pair]]
    assert jaccard(a, b, **weighted) == scores[pair] != jaccard(a, b, preset="records")
    signed = signature(a, "salt", **weighted)
    assert estimate_jaccard(signed, signature(b, "salt", **weighted)) == pytest.approx(scores[pair], abs=0.09)
    assert signature(iter(a), "salt", **weighted) == signed
    with pytest.raises(InputError, match="weights"):
        estimate_jaccard(signed, signature(a, "salt", preset="records"))

    index = Index(**weighted)
    index.add(1, a)
    index.save(tmp_path / "index")
    (tmp_path / "result/weights.bin").unlink()
    assert Index.load(tmp_path / "index").query(b) == [(1, scores[pair])]
    assert (Index(preset="records").settings.weights, Index(preset="records").settings.threshold) == ("none", 0.6)


def test_weights_that_are_absent_damaged_or_for_other_shingles_are_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be fitted here"):
        Index(weights="idf")
    with pytest.raises(InputError, match="holds no weights"):
        Index(weights=tmp_path)
    weights = fitted().weights
    weights.save(tmp_path)
    with pytest.raises(InputError, match="--unit char --ngram 3"):
        Index(weights=tmp_path)
    for content in (b"", weights.to_bytes()[:-8], weights.to_bytes()[:-8] + bytes(8)):
        (tmp_path / "weights.bin").write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            Index(preset="records", weights=tmp_path)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"preset": "products"}, "use it with match"),
        ({"method": "simhash", "weights": "idf"}, "measures Jaccard"),
    ],
)
def test_options_that_cannot_weigh_are_refused(options, fault):
    with pytest.raises(InputError, match=fault):
        DedupOptions.of(**options)
