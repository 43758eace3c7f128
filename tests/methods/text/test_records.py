import random

import numpy as np
import pandas as pd
import pytest

from neardup import Index, jaccard, signature
from tests.text_reference import jaccard as plain_jaccard
from tests.text_reference import words

CONTEXT = words(0, 150)
QUESTIONS = [
    "When was the first bridge over the river built?",
    "Who designed the first bridge?",
    "What is the bridge over the river made of?",
    "Why did the town council object to the plans?",
    "How long is the river?",
]
# The lower of the preset's two thresholds.
THRESHOLD = 0.5


def score(left, right, **options):
    return jaccard(left, right, preset="records", **options)


def test_a_record_whose_fields_back_each_other_is_the_union_of_their_trigrams():
    def trigrams(record):
        return [f" {field} "[start : start + 3] for field in record for start in range(len(field))]

    left, right = ["jonathan smithson", "12 mill lane", "leeds"], ["jonathon smithson", "12 mill la", "leeds"]
    assert score(left, right) == plain_jaccard(trigrams(left), trigrams(right))
    assert score(left, left[::-1]) == 1


@pytest.mark.parametrize("options", [{}, {"unit": "word", "ngram": 1}])
def test_a_long_field_does_not_decide(options):
    for number, question in enumerate(QUESTIONS):
        for other in QUESTIONS[:number]:
            assert score([CONTEXT, question], [CONTEXT, other], **options) < THRESHOLD
        assert score([CONTEXT, question], [words(500, 650), question], **options) < THRESHOLD
    assert score([CONTEXT, QUESTIONS[0]], [CONTEXT, QUESTIONS[0].replace("built", "buit")], **options) > 0.6


def test_a_field_of_any_length_hardly_reaches_the_threshold_alone():
    chance = random.Random(0)

    def field(length):
        return "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=length))

    for length in (1, 5, 13, 30, 40, 60, 100, 1000, 100_000):
        for other in (1, 4, 10, 20, 50):
            shared = field(length)
            scores = [score([shared, f"1{field(other - 1)}"], [shared, f"2{field(other - 1)}"]) for _ in range(3)]
            # At exactly two thirds of the record it scores 0.5.
            assert np.mean(scores) < THRESHOLD + 0.02 or other == 1


@pytest.mark.parametrize("names", [(None, None), ("Al", None), ("Al", "Bo"), ("Bob", "Rob"), ("Tim", "Kim"), "12"])
@pytest.mark.parametrize("place", ["NY", "London", "San Francisco", "United States of America", "東京都千代田区"])
def test_a_short_field_does_not_decide(names, place):
    assert score([names[0], place], [names[1], place]) < THRESHOLD


def test_a_shared_short_field_does_not_lift_unlike_names():
    assert score(["John Smith", "NY"], ["Jane Smith", "NY"]) < THRESHOLD


def test_equal_records_match_unless_all_they_hold_is_one_short_field():
    for record in (["Al", "NY"], ["1", "2"], [CONTEXT, "x"], [None, CONTEXT]):
        assert score(record, record) == 1
    assert score([None, "London"], [None, "London"]) == 0
    assert score("London", "London") == 1


def test_a_slip_does_not_part_two_records_and_empty_fields_leave_no_trace():
    assert score(["Jonathan Smithson", "Leeds"], ["Jonathon Smithson", "Leeds"]) > 0.7
    assert score(["Ann", None, None, "Oslo"], ["Ann", "", "Oslo", "?"]) == 1


def test_accents_count_only_outside_the_latin_script_and_outside_records():
    assert score(["Inés Peña", "Cádiz"], ["Ines Pena", "Cadiz"]) == 1
    assert score(["Łukasz Søren", "İzmir Việt x\u0301"], ["Lukasz Soren", "Izmir Viet x"]) == 1
    assert score("Inés Peña", "Ines Pena") == 1
    assert score(["दिल", "दिल"], ["दाल", "दाल"]) < THRESHOLD
    assert score(["мой", "йод"], ["мои", "иод"]) < 1
    assert jaccard("Inés Peña", "Ines Pena") == 0


@pytest.mark.parametrize("missing", [float("nan"), np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT")])
def test_what_pandas_puts_for_a_missing_value_is_no_word(missing):
    index = Index()
    index.add_many([1, 2, 3], [missing, missing, "nan"])
    assert (index.query(missing), index.query("nan"), len(index)) == ([], [(3, 1)], 3)
    assert jaccard(missing, missing) == jaccard(missing, "nan") == jaccard([missing], [missing]) == 0
    assert jaccard(["a", missing], ["a"]) == 1
    assert signature(missing) == signature(None)
    assert score([missing, "London", missing], [missing, "London", missing]) == 0
    vectors = Index(method="cosine")
    vectors.add_many([1, 2], [missing, [3, 4]])
    assert (vectors.query(missing), vectors.query([3, 4])) == ([], [(2, 1)])
