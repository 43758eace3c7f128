import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neardup.errors import InputError
from neardup.methods.text.shingling import Shingler
from neardup.settings.methods import SEPARATOR, Shape
from tests.text_reference import binary, jaccard, method_of, rows_of, shingles, words

UNITS = ["word", "char", "byte"]
PARTS = ["a", "B", "7", " ", ", ", "-", "<", "$", "\0", "é", "日", "\u0301", "👍", "abcdefgh", "X" * 16, "y" * 70]
TEXTS = st.lists(st.none() | st.lists(st.sampled_from(PARTS), max_size=30).map("".join), max_size=12)


def sets(values, shingler=None):
    return rows_of((shingler or Shingler()).features(binary(values)).words)


@pytest.mark.parametrize("unit", UNITS)
@given(texts=TEXTS, ngram=st.integers(1, 6))
def test_hashes_stand_one_to_one_for_shingles_in_order_whatever_the_batch(unit, texts, ngram):
    shingler = Shingler(unit=unit, ngram=ngram)
    found, expected = sets(texts, shingler), [shingles(text, unit, ngram) for text in texts]
    assert list(map(len, found)) == list(map(len, expected))
    pairs = {pair for row in zip(found, expected) for pair in zip(*row)}
    assert len(pairs) == len({hashed for hashed, _ in pairs}) == len({shingle for _, shingle in pairs})
    assert found == [sets([text], shingler)[0] for text in texts]


@pytest.mark.parametrize("size", [3_071, 6_143, 6_144, 8_192, 24_575])
def test_rows_that_fill_the_table_to_the_brim_keep_every_shingle(size):
    assert list(map(len, sets([words(0, size)] * 2, Shingler(ngram=1)))) == [size, size]


def test_a_row_that_outgrows_the_table_keeps_each_shingle_once():
    once = words(0, 900_000)
    twice, few = sets([f"{once} {once}", words(0, 9)], Shingler(ngram=1))
    assert len(twice) == len(set(twice)) == 900_000
    assert few == twice[:9]


@pytest.mark.parametrize("unit", UNITS)
def test_a_short_text_is_one_window_of_a_longer_one(unit):
    shingler = Shingler(unit=unit, ngram=20)
    ((short,),) = sets(["Red kite"], shingler)
    (page,) = sets(["the red kite flew"], replace(shingler, ngram=2 if unit == "word" else 8))
    assert short in page


def test_rows_without_tokens_have_no_features():
    assert sets([None, "", "  ", "?!", "\u200b"]) == [[]] * 5
    assert sets([]) == []


@pytest.mark.parametrize(
    "texts",
    [
        ["👍", "👎", "$100", "€100", "x < y", "x > y", "1.5 mg", "15 mg"],
        ["दिल", "दाल", "दल", "ปู", "ปี"],
        ["привет".encode("cp1251"), "прощай".encode("cp1251")],
    ],
)
def test_symbols_digits_marks_and_invalid_bytes_tell_texts_apart(texts):
    found = [shingle for row in sets(texts) for shingle in row]
    assert len(found) == len(set(found)) >= len(texts)


def test_case_spacing_and_unicode_form_make_no_difference():
    text = "the café on main street opens at 9"
    wide = "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text)
    plain, *others = sets([text, text.upper(), text.replace(" ", "\t\xa0"), unicodedata.normalize("NFD", text), wide])
    assert others == [plain] * 4


def test_scope_is_the_sequence_of_digit_runs():
    def scopes(*texts):
        return set(Shingler(numbers_must_match=True).features(binary(texts)).scope.tolist())

    assert len(scopes("pay 12 by 3", "a12b3", "１２, ³")) == 1
    assert len(scopes("12 3", "1 23", "123", "3 12", "012 3", "none", "१२", "१३")) == 8
    assert not Shingler().features(binary(["12"])).scope.any()


def test_tags_are_compared_exactly_and_in_any_order():
    rows = [["a b", "c"], ["c", "a b", "c"], ["A b", "a", "c\0", ""], []]
    values = [b"".join(tag.encode() + SEPARATOR for tag in row) for row in rows]
    first, shuffled, other, empty, null = sets([*values, None], Shingler(Shape.TAGS))
    assert first == shuffled[::-1]
    assert len(other) == 4
    assert jaccard(first, other) == 0
    assert empty == null == []


def test_vectors_are_refused_with_the_remedy():
    with pytest.raises(InputError, match="cosine"):
        method_of(Shape.VECTOR)
