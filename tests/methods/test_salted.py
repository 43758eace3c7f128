import hashlib
import pickle

import numpy as np
import pytest

from neardup import estimate_jaccard, signature
from neardup.errors import InputError
from neardup.kernels.core.ragged import from_matrix
from neardup.kernels.hashing import siphash
from neardup.kernels.hashing.siphash import hash_slots, hash_words
from neardup.kernels.search.measures import measure_pairs
from neardup.methods.salted import SLOTS, Scheme, SignatureMethod, Signer
from neardup.methods.text import pieces
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape
from tests.text_reference import binary, words

SECRET = b"a secret that two parties share"
TEXT = words(0, 104)


def sign(texts, secret=SECRET, **options):
    return Signer(Comparison.of(**options), Shape.TEXT, secret).sign(binary(texts))


def comparing(**options):
    return SignatureMethod(Comparison.of(**options), Scheme.read(signature(TEXT, SECRET)))


def slots_of(signed):
    return np.frombuffer(signed, "<u4")[-SLOTS:]


def test_siphash_gives_the_reference_vectors_for_8_and_16_bytes():
    key = np.frombuffer(bytes(range(16)), "<u8").copy()
    message = key[:1].copy()
    hash_words(key, message)
    assert message[0] == 0x93F5F5799A932462
    # The 16-byte vector ends in 0c 0d 0e 0f, a position that no slot has, so go through the parts.
    state = tuple(map(np.uint64, siphash._start(key)))
    for word in key:
        state = tuple(map(np.uint64, siphash._absorb(state, word)))
    assert siphash._finish(state, 16) == 0x3F2ACC7F57C29BDB


def test_sealing_hides_that_slots_are_equal():
    slots = np.zeros((2, SLOTS), np.uint32)
    hash_slots(np.array([1, 2], np.uint64), np.array([0, 1], np.uint64), slots)
    assert len(np.unique(slots)) == 2 * SLOTS


@pytest.mark.parametrize("method", ["minhash", "superminhash"])
def test_the_estimate_is_unbiased(method):
    starts = range(0, 100_000, 200)
    left, right = (sign([words(n + by, n + by + 94) for n in starts], method=method).to_pylist() for by in (0, 10))
    found = np.array(list(map(estimate_jaccard, left, right)))
    assert found.mean() == pytest.approx(0.8, abs=0.004)
    assert found.std() < 0.028


def test_different_salts_give_unrelated_signatures():
    assert not set(slots_of(signature(TEXT, "one"))) & set(slots_of(signature(TEXT, "two")))


def test_slots_do_not_tell_the_size_of_the_text():
    assert slots_of(signature(words(0, 50_000), SECRET)).mean() / 2**32 == pytest.approx(0.5, abs=0.06)


def test_the_secret_does_not_travel():
    signer = Signer(Comparison.of(), Shape.TEXT, SECRET)
    assert SECRET not in pickle.dumps(signer)
    assert pickle.loads(pickle.dumps(signer)).sign(binary([TEXT])).to_pylist() == [signature(TEXT, SECRET.decode())]


def test_a_salt_file_as_editors_save_it_is_the_same_salt():
    assert signature(TEXT, b"\xef\xbb\xbf" + SECRET + b"\r\n") == signature(TEXT, SECRET)
    with pytest.raises(InputError, match="empty"):
        signature(TEXT, " \n")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"salt": "another"}, "salts"),
        ({"salt": None}, "salts"),
        ({"ngram": 3}, r"ngram \(5 and 3\)"),
        ({"unit": "char"}, "unit"),
        ({"punctuation": "all"}, r"punctuation \(numbers and all\)"),
        ({"seed": 2}, "seed"),
        ({"method": "superminhash"}, "method"),
        ({"numbers_must_match": True}, "numbers-must-match"),
    ],
)
def test_mixed_signatures_are_refused_by_name(options, named):
    ours, theirs = signature(TEXT, SECRET), signature(TEXT, **{"salt": SECRET, **options})
    with pytest.raises(InputError, match=named):
        estimate_jaccard(ours, theirs)
    with pytest.raises(InputError, match=named):
        comparing().features(binary([ours, None, theirs]))


def test_what_is_no_signature_is_refused():
    good = signature(TEXT, SECRET)
    for bad in [b"plain text", good[:-4], b"x" * len(good), good[:11] + b"\xf0" + good[12:]]:
        with pytest.raises(InputError, match="not a whole"):
            comparing().features(binary([good, bad]))
    with pytest.raises(InputError, match="upgrade"):
        estimate_jaccard(good, good[:4] + b"\x04" + good[5:])


def test_the_method_scores_as_estimate_jaccard_does_and_rows_without_tokens_have_no_features():
    signed, method = sign([TEXT, None, "?!", words(5, 109)]), comparing()
    features = method.features(signed).words
    assert features.sizes.tolist() == [SLOTS, 0, 0, SLOTS]
    first, blank, _, last = signed.to_pylist()
    assert measure_pairs(method.measure.kind, features, np.array([0]), np.array([3])) == [estimate_jaccard(first, last)]
    assert (method.sign(features).keys[3] == method.sign(features.between(3, 4)).keys[0]).all()
    assert estimate_jaccard(blank, blank) == 0
    assert method.sign(method.features(sign([])).words).keys.shape == (0, method.bands)


@pytest.mark.parametrize("agreeing", [150, 205])
def test_signatures_share_a_band_as_often_as_stated(agreeing):
    method, chance = comparing(), np.random.default_rng(0)
    left = chance.integers(0, 2**32, (10_000, SLOTS), np.uint64)
    right = left ^ chance.permuted(np.broadcast_to(np.arange(SLOTS) >= agreeing, left.shape), axis=1)
    a, b = method.sign(from_matrix(left)), method.sign(from_matrix(np.ascontiguousarray(right)))
    expected = method.chance(agreeing / SLOTS)
    assert (a.keys == b.keys).any(axis=1).mean() == pytest.approx(
        expected, abs=0.04 * (expected * (1 - expected)) ** 0.5
    )
    assert (np.unpackbits((a.sketch ^ b.sketch).view(np.uint8), axis=1).sum(axis=1) == SLOTS - agreeing).all()
    assert method.sketch_tests[0].bits == SLOTS - 205
    assert method.expected_recall > 0.995


def test_other_numbers_give_an_unrelated_signature_when_numbers_must_match():
    assert estimate_jaccard(*sign([f"{TEXT} 1", f"{TEXT} 2"], numbers_must_match=True).to_pylist()) == 0


@pytest.mark.parametrize("unit", ["word", "char", "byte"])
@pytest.mark.parametrize("method", ["minhash", "superminhash"])
@pytest.mark.parametrize("ngram", [1, 5, 200])
def test_text_signed_in_pieces_equals_text_signed_whole(unit, method, ngram, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 1)
    options = {"unit": unit, "method": method, "ngram": ngram, "numbers_must_match": True}
    for text in ["", " ? ", f"Cafe\u0301 12 34 , , 日本語 \u0301x\n{words(0, 30)} <"]:
        data = text.encode()
        for size in (1, 7, 1000):
            cut = (data[start : start + size] for start in range(0, len(data), size))
            assert signature(cut, SECRET, **options) == signature(text, SECRET, **options)


def test_signatures_of_format_1_never_change():
    variants = [{}, {"unit": "char"}, {"unit": "byte", "method": "superminhash", "numbers_must_match": True}]
    signed = b"".join(signature(f"Straße 日本 {TEXT}", SECRET, punctuation="none", **options) for options in variants)
    assert hashlib.sha256(signed).hexdigest()[:16] == "cef65738cf7e26a1"
