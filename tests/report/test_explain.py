import json
import shutil

import pytest

import neardup
from neardup.report.explain.explanation import Explanation
from neardup.report.render.diff import side_by_side
from neardup.report.render.page import FieldDiff
from tests.files import write_rows
from tests.reference import jaccard, shingles, words


@pytest.fixture
def explained(spark, reported):
    return lambda *ids: neardup.explain(spark, reported.output, *ids)


def true_score(reported, a, b):
    return jaccard(shingles(reported.rows[a]), shingles(reported.rows[b]))


def test_a_dropped_row_has_its_keeper_score_and_differences(reported, command):
    status, printed = command("explain", reported.output, 12)
    assert status == 0 and printed.startswith("Row 12 is dropped as a duplicate of row 112, which is kept.")
    assert f"Their similarity is {true_score(reported, '12', '112'):.4f}" in printed
    assert "they share 1,997 of 1,999 shingles" in printed
    assert "w31999 [-after-]" in printed and "w31999 {+before+}" in printed and len(printed) < 1000


def test_a_kept_row_says_what_it_stands_for_or_why_it_is_alone(explained):
    assert "It stands for 1 dropped row: 12 (0.99" in str(explained(112))
    assert str(explained(120)) == "Row 120 is kept: no row was found to be like it."
    assert str(explained("blank")) == "Row blank is kept: it has nothing to compare."


def test_two_rows_get_their_exact_score_and_the_reason_for_what_became_of_them(explained, reported):
    neighbours, apart = explained("chain-1", "chain-2"), explained("chain-0", "chain-2")
    assert neighbours.score == true_score(reported, "chain-1", "chain-2") > 0.8
    assert (neighbours.verdict, neighbours.keeper) == ("dropped", "chain-0")
    assert neighbours.sentences[0] == "Rows chain-1 and chain-2 match."
    assert apart.score == true_score(reported, "chain-0", "chain-2") < 0.8
    assert "did not match: they are too unlike" in str(apart) and "since other rows join them" in str(apart)


@pytest.mark.parametrize(("ids", "cause"), [(["1200"], "no row with the id 1200"), (["12", "12"], "both ids are 12")])
def test_an_id_that_names_no_other_row_is_refused(reported, command, ids, cause):
    status, printed = command("explain", reported.output, *ids)
    assert status == 2 and cause in printed


def test_a_verdict_needs_no_input(reported, command, tmp_path):
    copied = shutil.copytree(reported.output, tmp_path / "out")
    summary = json.loads((copied / "summary.json").read_text())
    (copied / "summary.json").write_text(json.dumps(summary | {"input": str(tmp_path / "deleted")}))
    status, printed = command("explain", copied, 12)
    assert status == 0 and "duplicate of row 112" in printed and "0.99" in printed and "--input" in printed
    assert command("explain", copied, 12, 120)[0] == 2


def test_a_rows_text_cannot_steer_a_terminal_or_a_notebook():
    differences = [FieldDiff(("text", "text"), side_by_side("a \x1b[2J<script>", "a"))]
    explanation = Explanation("kept", sentences=["Row <b>\x07 is kept."], sides=("1", "2"), differences=differences)
    assert not {"\x1b", "\x07"} & set(str(explanation))
    assert "<script>" not in explanation._repr_html_() and "Row &lt;b&gt;" in explanation._repr_html_()


def test_each_obstacle_to_a_match_is_named(frame):
    text = words(0, 100).replace("w", "ab").translate(str.maketrans("0123456789", "cdefghijkl"))
    texts = {
        1: f"{text} 250",
        2: f"{text} 300",
        3: f"{text} 250",
        4: f"more than {text[:-20]} words that end otherwise 250",
    }
    options = {"numbers_must_match": True, "where": "id != 3", "bands": 1, "rows_per_band": 200}
    with neardup.dedup(frame(texts), **options) as result:
        assert "their numbers differ" in str(result.explain(1, 2))
        assert result.explain(3).verdict == "left out"
        assert "alike enough, but the search missed them" in str(result.explain(1, 4))


def test_a_rollback_a_match_against_a_store_and_a_trim_against_a_reference_can_be_looked_at(command, tmp_path):
    first = write_rows(tmp_path / "first.parquet", id=[1, 2], text=[words(0, 100), words(200, 300)])
    later = write_rows(tmp_path / "later.parquet", id=[3, 4], text=[words(1, 101), words(400, 500)])
    store = tmp_path / "store"
    assert command("update", first, store, tmp_path / "1", "--batch-id", 1)[0] == 0
    assert command("match", later, store, tmp_path / "matched")[0] == 0
    assert command("trim", later, tmp_path / "trimmed", "--against", first)[0] == 0
    for name, told in (("matched", "0.979"), ("trimmed", "w99")):
        assert command("report", tmp_path / name)[0] == 0 and "w50" in (tmp_path / name / "report.html").read_text()
        assert told in command("explain", tmp_path / name, 3)[1]
    assert command("update", later, store, tmp_path / "2", "--batch-id", 2)[0] == 0
    assert command("rollback", store, tmp_path / "back", "--to", 1)[0] == 0
    assert command("report", tmp_path / "back")[0] == 0
    status, printed = command("explain", tmp_path / "back", 3)
    assert status == 0 and "taken out of the store" in printed
