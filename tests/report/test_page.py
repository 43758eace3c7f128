import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import pair_confusion_matrix

from neardup.report import survey
from neardup.report.diff import ROOM, side_by_side
from neardup.report.findings import Accuracy, Findings, Pair, Scores, SizeClass, Text
from neardup.report.limits import Limit
from neardup.report.page import page
from neardup.report.review import as_text
from tests.reference import words

texts = st.text("ab \n.<ก่ش", max_size=80).map(str.lstrip)


def spans_of(blocks, side, *kinds):
    return [span.text for block in blocks for span in block[side] if span.kind in kinds]


@given(texts, texts)
def test_short_texts_are_shown_whole_and_what_is_unmarked_is_the_same(left, right):
    blocks = side_by_side(left, right)
    assert ["".join(spans_of(blocks, side, "same", "changed")) for side in (0, 1)] == [left, right]
    assert len({"".join("".join(spans_of(blocks, side, "same")).split()) for side in (0, 1)}) == 1


def test_a_small_change_in_a_long_text_is_shown_with_its_surroundings_alone():
    left = words(0, 9000)
    blocks = side_by_side(left, left.replace(" w4000 ", " other words "))
    assert [spans_of(blocks, side, "changed") for side in (0, 1)] == [["w4000"], ["other words"]]
    shown = "".join(spans_of(blocks, 0, "same", "changed"))
    assert "w3999 w4000 w4001" in shown and len(shown) < 400
    assert len(shown) + sum(int(block.skipped_after.split()[0].replace(",", "")) for block in blocks) == len(left)


@pytest.mark.parametrize("right", ["", "x" * 60_000, "a " * 30_000, words(0, 9000).replace("0 ", "0, ")], ids=range(4))
def test_a_comparison_is_short_whatever_the_texts(right):
    blocks = side_by_side(words(0, 9000), right)
    assert 0 < sum(len("".join(spans_of(blocks, side, "same", "changed"))) for side in (0, 1)) < 2 * ROOM


def test_the_page_stays_under_ten_megabytes_and_says_what_it_holds():
    count = survey.WEAKEST_PAIRS + survey.PAIRS_A_STEP * survey.SCORE_STEPS
    summary = {"command": "dedup", "input": "in", "rows": 10**10, "dropped": 10**9, "seconds": {}, "version": "0"}
    pairs = [Pair("a", "b", 0.8, 0)] * count
    scores, sizes = Scores([0.8], [10**9]), [SizeClass(2, 2, 10**9, 2 * 10**9)]
    found = Findings(summary, {}, "similarity", Limit(0.8, False, False), scores, sizes, pairs, [], [], 2 * 10**9)
    found.fields = list("abcdefghijklmnopqrst")
    found.kept_texts = found.dropped_texts = {name: [Text(f"{name}{'𠀀' * 200}", False)] * 20 for name in "ab"}
    html = page(found)
    held = html.count(b'<article class="pair"')
    assert len(html) < 10_000_000 and 0 < held < count
    assert f"This page holds {held} of 1,000,000,000".encode() in html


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
