import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import pair_confusion_matrix

from neardup.report.analyse.survey import MOST_PAIRS
from neardup.report.findings import Accuracy, Evaluation, Findings, Member, Pair, Scores, SizeClass, Text, Texts
from neardup.report.render.diff import ROOM, side_by_side
from neardup.report.render.formatting import shown_path
from neardup.report.render.page import page
from neardup.report.render.review import as_text
from neardup.report.threshold import Threshold
from tests.reference import words

texts = st.text("ab \n.<ก่ش", max_size=80).map(str.lstrip)


def text_of(blocks, side, wanted=lambda fragment: True):
    return "".join(fragment.text for block in blocks for fragment in block[side] if wanted(fragment))


def marks_of(blocks, side):
    return [fragment.text for block in blocks for fragment in block[side] if fragment.is_changed]


def unfolded(blocks):
    return [block for block in blocks if not block.fold]


@given(texts, texts)
def test_short_texts_are_shown_whole_and_what_is_unmarked_is_the_same(left, right):
    blocks = unfolded(side_by_side(left, right))
    assert [text_of(blocks, side) for side in (0, 1)] == [left, right]
    assert (
        len({"".join(text_of(blocks, side, lambda fragment: not fragment.is_changed).split()) for side in (0, 1)}) == 1
    )


@pytest.mark.parametrize("space", [" ", "\r\n", "  "])
def test_a_small_change_in_a_long_text_is_shown_with_its_surroundings_alone(space):
    left = words(0, 9000)
    blocks = side_by_side(left, left.replace(" w4000 ", " other words ").replace(" ", space))
    assert [marks_of(blocks, side) for side in (0, 1)] == [["w4000"], [f"other{space}words"]]
    shown = text_of(unfolded(blocks), 0)
    assert "w3999 w4000 w4001" in shown and len(shown) < 400


def test_a_small_change_is_found_in_a_long_text_without_spaces():
    left = "".join(map(chr, random.Random(1).choices(range(0x4E00, 0x5E00), k=20_000)))
    blocks = side_by_side(left, f"{left[:50]}の{left[50:19_000]}{left[19_001:]}")
    assert [marks_of(blocks, side) for side in (0, 1)] == [[left[19_000]], ["の"]]


@pytest.mark.parametrize("right", ["", "x" * 60_000, "a " * 30_000, words(0, 9000).replace("0 ", "0, ")], ids=range(4))
def test_a_comparison_shows_little_and_folds_all_the_rest(right):
    blocks = side_by_side(words(0, 9000), right)
    assert 0 < sum(len(text_of(unfolded(blocks), side)) for side in (0, 1)) < 2 * ROOM
    assert [text_of(blocks, side) for side in (0, 1)] == [words(0, 9000), right]


def page_of(columns, texts):
    summary = {"command": "dedup", "input": "in", "rows": 10**10, "dropped": 10**9, "seconds": {}, "version": "0"}
    both = Texts(columns, texts)
    review = [Member(name, "a", 2, False, "a", 0.8) for name in ["b"] * 30_000]
    html = page(
        Findings(
            **{
                "summary": summary,
                "measure": "similarity",
                "threshold": Threshold(0.8, False, False),
                "members": 2 * 10**9,
            },
            **{"scores": Scores([0.8], [10**9]), "sizes": [SizeClass(2, 2, 10**9, 2 * 10**9)], "review": review},
            **{"weakest": [Pair("a", "b", 0.8, 0)] * MOST_PAIRS, "largest": [], "kept_texts": both},
            dropped_texts=both,
        )
    )
    assert len(html.encode()) < 10_000_000
    return html, html.count('<article class="item pair')


def test_the_page_stays_under_ten_megabytes_by_holding_less_of_each_fold():
    html, pairs = page_of(["text"], {name: [Text("same " * 6000)] for name in "ab"})
    assert pairs == MOST_PAIRS == html.count("The page has no room for")


def test_the_page_stays_under_ten_megabytes_by_holding_fewer_pairs_and_says_so():
    html, pairs = page_of(list("abcdefghijklmnopqrst"), {name: [Text(name + "𠀀" * 100)] * 20 for name in "ab"})
    assert 0 < pairs < MOST_PAIRS and f"This page holds {pairs} of 1,000,000,000" in html


@pytest.mark.parametrize(
    ("is_distance", "correct", "advice"),
    [(False, [6, 3], "lowest threshold"), (True, [6, 3], "greatest max distance"), (False, [6, 6], None)],
)
def test_a_best_f1_at_the_runs_own_threshold_is_said_to_be_the_best_in_sight(is_distance, correct, advice):
    sweep = [Accuracy(0.5, 8, 10, correct[0], None), Accuracy(0.6, 6, 10, correct[1], None)]
    said = Evaluation(20, 0, sweep).advice(Threshold(0.5, is_distance, False))
    assert advice in said if advice else said is None


def test_a_score_that_misses_the_threshold_is_never_spelled_as_reaching_it():
    assert [Threshold(0.8, False, False).format(score) for score in (0.79999, 0.89999, 0.99999)] == [
        "0.799",
        "0.900",
        "0.999",
    ]
    assert [Threshold(2, True, False).format(score) for score in (2.00001, 1.99999, 1e-7)] == [
        "2.00001",
        "2",
        "0.0000001",
    ]


def test_a_password_in_a_path_is_left_out():
    assert shown_path("s3a://key:se/cret@bucket/a@b") == "s3a://bucket/a@b"
    assert shown_path("abfss://box@account/a:b@c") == "abfss://box@account/a:b@c"


@pytest.mark.parametrize("cell", ["=A1", "+1", "-1+2", "@SUM(A1)", "\t1", "\r=1", "  =A1", "＝A1"])
def test_a_cell_that_starts_like_a_formula_gets_an_apostrophe(cell):
    assert as_text(cell) == f"'{cell}"


def test_other_cells_are_left_alone():
    cells = ["-17", "-0.25", "a=b", "", "ไทย"]
    assert list(map(as_text, cells)) == cells


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=30))
def test_the_adjusted_rand_index_is_scikit_learns(rows):
    true, found = zip(*rows)
    (apart, wrong), (missed, right) = (pair_confusion_matrix(true, found) // 2).tolist()
    accuracy = Accuracy(0.8, right + wrong, right + missed, right, apart + wrong + missed + right)
    assert accuracy.adjusted_rand == pytest.approx(adjusted_rand_score(true, found), abs=1e-12)
