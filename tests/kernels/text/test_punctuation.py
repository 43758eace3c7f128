import random
import string

import pytest

from neardup import Index, jaccard, signature
from neardup.kernels.core.ragged import from_arrow
from neardup.kernels.text.tokens import joined_tokens
from neardup.methods.text import pieces
from neardup.methods.text.shingling import Shingler
from tests.text_reference import binary, rows_of, tokens, words

ASCII = [*"--..,:*/%^$+<  \n\t1234aZ!_@[\0\x1c", " " * 40, "word", "-.5", "1 - "]
BEYOND = [*"–—－−‐€£٣１²½éßЖ東ก。，．％¿´«\u0301\u00a0\u1680\u2028\u0085\u200b"]


def random_texts(parts, count):
    chance = random.Random(0)
    return ["".join(chance.choices(parts, k=chance.randrange(14))) for _ in range(count)]


@pytest.mark.parametrize("punctuation", ["none", "numbers", "all"])
@pytest.mark.parametrize("parts", [ASCII, ASCII + BEYOND, [*BEYOND, *"-.5"]], ids=["ascii", "mixed", "beyond"])
def test_tokens_are_those_of_the_plain_rule_wherever_a_row_lies_in_its_batch(punctuation, parts):
    texts = random_texts(parts, 20_000)
    found = rows_of(joined_tokens(Shingler(punctuation=punctuation).tokens_in(from_arrow(binary(texts)))))
    wrong = [text for text, row in zip(texts, found) if bytes(row).decode() != " ".join(tokens(text, punctuation))]
    assert wrong[:5] == []


def test_every_mark_has_a_hash_of_its_own():
    marks = Shingler(punctuation="all", ngram=1).features(binary([f"{string.punctuation} a 0"])).words
    assert marks.sizes.tolist() == [len(string.punctuation) + 2]


UNLIKE = [
    ("balance -250", "balance 250"),
    ("what is 12 - 4", "what is 12 * 4"),
    ("what is 12 * 4", "what is 12 / 4"),
    ("1.5", "1:5"),
    ("-$9", "$9"),
    (".5 mg", "5 mg"),
]
ALIKE = [("12-4", "12 – 4"), ("a 5-year lease, no. Kb-2071", "a 5 year lease no Kb 2071")]


@pytest.mark.parametrize("method", ["minhash", "superminhash", "simhash"])
def test_signs_and_operators_tell_texts_apart_and_hyphens_do_not(method):
    for left, right in UNLIKE + ALIKE:
        index = Index(method=method)
        index.add(1, left)
        assert bool(index.query(right)) == ((left, right) in ALIKE)
        assert (signature(left) == signature(right)) == ((left, right) in ALIKE)
        assert jaccard(left, right, punctuation="none") == 1


@pytest.mark.parametrize(("left", "right"), [*UNLIKE, ("x < 5", "x > 5"), ("é −250", "é 250"), ("5 × 3 é", "5 ÷ 3 é")])
def test_numbers_that_must_match_do_so_with_their_signs_in_long_text_and_in_records(left, right):
    long = f"{words(0, 200)} owes"
    assert jaccard(f"{long} {left}", f"{long} {right}") > 0.9
    assert jaccard(f"{long} {left}", f"{long} {right}", numbers_must_match=True) == 0
    assert jaccard(["Ann Lee", left], ["Ann Lee", right], preset="records", numbers_must_match=True) == 0


def test_other_punctuation_does_not_part_numbers_that_must_match():
    assert jaccard("pay 12 - 4, by 5. Or a-b é", "Pay 12–4 by 5 or a b é", numbers_must_match=True) == 1


def test_code_is_told_apart_by_all_its_punctuation():
    code = "if (a != b) return x;", "if (a = b) return x;"
    assert jaccard(*code) == 1
    assert jaccard(*code, punctuation="all") < 0.5


@pytest.mark.parametrize("options", [{}, {"unit": "char", "numbers_must_match": True}, {"punctuation": "all"}])
def test_signing_in_pieces_never_parts_a_sign_from_its_number(options, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 1)
    chance = random.Random(0)
    for _ in range(40):
        text = " ".join(chance.choices(["1", "-", "*", "<", "€2", "a", "\u200b", ".5", "?"], k=40))
        assert signature(iter(text), ngram=2, **options) == signature(text, ngram=2, **options)


def test_a_text_of_nothing_but_sums_is_still_held_a_piece_at_a_time(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 100)
    assert max(map(len, pieces._safely_cut(Shingler(), [b"1 - 2 * 3 - "] * 200))) < 200
