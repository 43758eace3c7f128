import random
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neardup.kernels.core.ragged import from_arrow
from neardup.kernels.text.tokens import joined_tokens
from neardup.methods.text.shingling import Shingler
from tests.text_reference import binary, rows_of, tokens

PINNED_VERSION = 18
pytestmark = pytest.mark.skipif(
    int(unicodedata.unidata_version.split(".")[0]) > PINNED_VERSION, reason="Python knows more than the tables"
)
ASSIGNED = [c for c in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(c) not in ("Cn", "Cs", "Co")]
MARKS = [c for c in ASSIGNED if unicodedata.combining(c)]
CHANGING = [c for c in ASSIGNED if unicodedata.decomposition(c) or c.casefold() != c]
AWKWARD = list(
    "aAeIi<=$ .\0İıßẞǰᾳᾼΐςำกุ่각가각ㄱㅏｶﾞかﷺ\u200d\u00ad\u034f\u0301\u0323\u0338\u0345\u0344\u0f73\u09c7\u09be"
)


def compiled_tokens(texts, punctuation="numbers"):
    joined = joined_tokens(Shingler(punctuation=punctuation).tokens_in(from_arrow(binary(texts))))
    return [bytes(row).decode(errors="surrogatepass") for row in rows_of(joined)]


def assert_follows_the_rule(texts, punctuation="numbers"):
    found = compiled_tokens(texts, punctuation)
    assert [ascii(text[:40]) for text, got in zip(texts, found) if got != " ".join(tokens(text, punctuation))][:5] == []


def test_every_assigned_code_point_follows_the_rule_alone_and_between_letters():
    assert_follows_the_rule([f"{c} a{c}b" for c in ASSIGNED])


def test_every_character_that_is_no_letter_follows_the_rules_for_punctuation():
    others = [c for c in ASSIGNED if unicodedata.category(c) != "Lo"]
    assert_follows_the_rule([f"1{c}-x -{c}1 x{c}-1 x{c}.1" for c in others])
    assert_follows_the_rule([f"{c}a{c}{c}\u0301" for c in others], "all")


def test_every_decomposed_character_composes_again():
    syllables = list(map(chr, range(0xAC00, 0xD7A4)))
    assert_follows_the_rule([unicodedata.normalize("NFD", c) for c in CHANGING + syllables])


def test_mixtures_of_marks_and_changing_characters_follow_the_rule():
    chance = random.Random(0)
    pools = [MARKS, CHANGING, AWKWARD, AWKWARD, ["plain ascii", "xy"]]
    assert_follows_the_rule(
        ["".join(chance.choice(chance.choice(pools)) for _ in range(chance.randrange(12))) for _ in range(40_000)]
    )


@given(st.lists(st.text(st.characters(exclude_categories=["Cn", "Cs"]) | st.sampled_from(AWKWARD))))
def test_any_text_follows_the_rule(texts):
    assert_follows_the_rule(texts)


@given(st.lists(st.lists(st.sampled_from(list(b"a \0\x80\x81\xa0\xbf\xc0\xc3\xcc\xe0\xe3\xed\xf0\xf4\xf5\xff")))))
def test_each_byte_of_invalid_utf8_is_a_token_of_its_own(rows):
    known = [row for row in map(bytes, rows) if "Cn" not in map(unicodedata.category, row.decode(errors="ignore"))]
    assert_follows_the_rule(known)


def test_a_character_never_spans_two_rows():
    assert compiled_tokens([b"caf\xc3", b"\xa9", "e", "\u0301"]) == ["caf \udcc3", "\udca9", "e", "\u0301"]


def test_text_that_outgrows_its_buffers_follows_the_rule():
    assert_follows_the_rule(["ﷺ" * 5_000, "a" + "\u0301\u0323\u0344" * 1_000, "$é" * 5_000, b"\xff" * 20_000])


def test_a_million_marks_are_reordered():
    assert compiled_tokens(["q" + "\u0301\u0323" * 500_000]) == ["q" + "\u0323" * 500_000 + "\u0301" * 500_000]


def test_letters_newer_than_this_python_are_folded_too():
    garay_capital_a, garay_small_a = "\U00010d50", "\U00010d70"
    assert compiled_tokens([garay_capital_a]) == [garay_small_a]
