"""The page of each other kind of result, and what `explain` says of it."""

import pytest

import neardup
from tests.reference import words

pytestmark = pytest.mark.browser
LONG_NAME = "name_of_the_product_as_the_supplier_lists_it"


@pytest.fixture
def page_of(opened, tmp_path):
    def show(result, **options):
        result.report(tmp_path / "page.html", **options)
        return opened(tmp_path / "page.html")

    return show


def shown(page, selector):
    return page.locator(f"{selector}:visible").all_inner_texts()


def test_records_are_compared_field_by_field(frame, page_of):
    rows = [
        (1, "Inés Peña Castellanos", "14 Calle Mayor", None),
        (2, "Inés Peña Castellanos", "14 Calle Mayor, 2", "x"),
    ]
    rows = frame([*rows, (3, "Bo Lund", "9 Storgatan", "y")], f"id int, {LONG_NAME} string, street string, note string")
    with neardup.dedup(rows, column=[LONG_NAME, "street"], threshold=0.5) as result:
        page = page_of(result, by="note")
        assert "street\n  row 1  14 Calle Mayor\n  row 2  14 Calle Mayor{+, 2+}" in str(result.explain(2))
    page.fill("#search", "ines pena")
    assert shown(page, ".pair .name") == [LONG_NAME, LONG_NAME, "street", "street"]
    assert shown(page, ".pair mark") == [", 2"]


def test_tags_are_listed(frame, page_of):
    tags = list("abcdefghij")
    with neardup.dedup(frame([(1, tags), (2, [*tags, "k"])], "id int, text array<string>")) as result:
        page = page_of(result)
        assert result.explain(1, 2).score == 10 / 11
    assert shown(page, ".pair .text") == [", ".join(tags), ", ".join([*tags, "k"])]


def test_bits_are_shown_as_bytes_and_the_slider_counts_distances(frame, page_of):
    rows = frame([(1, 0x0123456789ABCDEF), (2, 0x0123456789ABCDEE), (3, -1), (4, -8)], "id int, hash long")
    with neardup.dedup(rows, method="hamming", column="hash", max_distance=3) as result:
        page = page_of(result)
    assert shown(page, ".pair mark") == ["ff", "f8", "ef", "ee"]
    page.fill("#limit", "2")
    assert (page.inner_text("#limit-value"), shown(page, ".pair .score")) == ("1", ["distance 1"])


def test_vectors_are_shown_as_numbers_or_by_another_column(frame, page_of):
    rows = [(1, [3.0, 4.0], "north"), (2, [4.0, 3.0], "north east"), (3, [-1.0, 0.0], "south")]
    with neardup.dedup(frame(rows, "id int, v array<float>, title string"), method="cosine", column="v") as result:
        assert shown(page_of(result), ".pair .text") == ["3.0, 4.0", "4.0, 3.0"]
        assert result.explain(1, 3).score == pytest.approx(-0.6)
        assert "north {+east+}" in str(result.explain(2, show="title"))


def test_signatures_show_ids_and_estimates_alone(frame, page_of):
    with (
        neardup.sign(frame([words(0, 50), words(0, 51)]), "0123456789abcdef" * 4) as signed,
        neardup.dedup(signed.signatures) as result,
    ):
        page = page_of(result)
    assert shown(page, ".pair .id") == ["1", "2"] and shown(page, ".pair .score")[0].startswith("estimate 0.9")
    assert not shown(page, ".text") and "holds text" not in page.inner_text("footer")


def test_a_match_shows_both_names_in_full_and_the_rows_with_no_match(command, opened, tmp_path):
    source, reference = (tmp_path / f"{side}_{'of_a_long_and_winding_name_' * 4}.csv" for side in ("ours", "theirs"))
    source.write_text(f"id,text\n1,{words(0, 50)}\n2,a lone kestrel\n3,{words(0, 49)}\n")
    reference.write_text(f"id,{LONG_NAME}\n1,{words(0, 51)}\n2,{words(0, 55)}\n")
    assert command("match", source, reference, tmp_path / "out", "--reference-column", LONG_NAME)[0] == 0
    assert command("report", tmp_path / "out")[0] == 0
    assert "but --top is 1" in command("explain", tmp_path / "out", 1, 2)[1]
    page = opened(tmp_path / "out/report.html")
    assert shown(page, ".source code") == [str(source), str(reference)]
    assert shown(page, ".pair .name")[:2] == [LONG_NAME, "text"]
    assert (shown(page, "#unmatched .id"), shown(page, "#unmatched .text")) == (["2"], ["a lone kestrel"])
    assert shown(page, ".cluster .size") == ["2 matches"]
    page.fill("#search", "kestrel")
    assert shown(page, ".id") == ["2"]


def test_containment_shows_the_item_inside_the_row(frame, page_of):
    with neardup.match(frame([words(0, 900), "other"]), frame([words(400, 430), "w7 w8"]), containment=True) as result:
        page = page_of(result)
        assert result.explain(1, 2).score == 1
    item, row = page.locator(".pair .sides:visible", has_text="w415").locator(".text").all_inner_texts()
    assert item == words(400, 430) and words(395, 435) in row
    assert shown(page, ".pair .score") == ["containment 1.000"] and shown(page, "#unmatched .id") == ["2"]


def test_a_stores_batch_and_export_are_shown_by_id(spark, frame, page_of, tmp_path):
    store = str(tmp_path / "store")
    with neardup.update(frame([words(0, 50), words(0, 51), words(0, 52), "other"]), store, batch_id="one") as result:
        page = page_of(result)
        assert page.inner_text("h1") == "Batch one dropped 2 and restored 0 rows"
    with neardup.delete(frame([(1,)], "id long"), store, batch_id="two") as result:
        assert shown(page_of(result), ".pair .id") == ["2", "3"]
        assert result.explain(1).verdict == "deleted" and "this batch restored it" in str(result.explain(2))
    with neardup.export(spark, store) as result:
        page = page_of(result)
    page.fill("#search", "4")
    assert "if the run read one, it was kept" in page.inner_text("#answer")
    assert page.inner_text("#explain") == 'result.explain("4")'


def test_a_trim_shows_its_most_repeated_passages_and_cuts_in_context(frame, page_of):
    footer = words(0, 200)
    with neardup.trim(frame([f"own{number} {footer} end{number}" for number in range(4)])) as result:
        page = page_of(result)
        assert "<b>600</b> of 808 tokens" in result._repr_html_()
    assert shown(page, "#passages b") == ["3 cuts"] and footer.startswith(shown(page, "#passages .text")[0])
    page.fill("#search", "own2 w100")
    assert shown(page, ".id") == ["3", "1"] and "".join(shown(page, "mark")) == footer
    assert "".join(shown(page, "#cuts .text")) == f"own2 {footer} end2"


def test_a_one_to_one_match_lists_what_is_left_on_both_sides(frame, page_of):
    ours, theirs = frame([words(0, 50), words(0, 52)]), frame([words(0, 50), "a lone kestrel"])
    with neardup.match(ours, theirs, one_to_one=True) as result:
        page = page_of(result)
        assert "--one-to-one gave one of them to another row" in str(result.explain(2, 1))
    assert shown(page, "#unmatched .id") == ["2"] and shown(page, "#unmatched-references .text") == ["a lone kestrel"]
