"""The page of a text `dedup`, used as a person would."""

import html

import pytest

from tests.reference import words

pytestmark = pytest.mark.browser


@pytest.fixture
def page(opened, reported):
    return opened(reported.output / "report.html")


def ids_shown(page):
    return set(page.locator(".id:visible").all_inner_texts())


def scores_shown(page):
    return [float(score) for score in page.locator(".pair:visible .score b").all_inner_texts()]


def test_the_slider_counts_the_rows_that_reach_it_and_lists_the_weakest_of_them(page, reported):
    scores = sorted(member["similarity"] for member in reported.clusters if not member["keep"])
    assert page.inner_text("h1").startswith(f"{len(scores)} of {len(reported.rows)} rows")
    for step, threshold in ((0, 0.8), (20, 0.9), (33, 0.965), (40, 1)):
        page.fill("#limit", str(step))
        reaching = [score for score in scores if score >= threshold]
        assert (float(page.inner_text("#limit-value")), int(page.inner_text("#reaching"))) == (threshold, len(reaching))
        assert scores_shown(page) == pytest.approx(reaching[:10], abs=0.001)
    page.fill("#limit", "0")
    page.click("#show-more")
    assert scores_shown(page) == pytest.approx(scores[:30], abs=0.001)


def test_a_search_finds_thai_text_and_what_differs_is_marked(page):
    page.fill("#search", "พัสดุของท่าน")
    assert page.locator(".pair:visible .id").all_inner_texts() == ["thai-a", "thai-b"]
    assert page.locator(".pair:visible mark").all_inner_texts() == ["จันท", "ศุก"]
    page.fill("#search", "no such text")
    assert page.locator(".item:visible").count() == 0 and "No text on this page" in page.inner_text("#answer")


def test_an_id_finds_that_row_alone_or_says_how_to_get_it(page, reported):
    page.fill("#search", "row12")
    member = next(member for member in reported.clusters if member["id"] == "row12")
    assert page.inner_text("#verdict").startswith(f"Row row12 is {'kept' if member['keep'] else 'dropped'}")
    assert "row12" in ids_shown(page) and not any(name.startswith("row12") for name in ids_shown(page) - {"row12"})
    page.fill("#search", "12")
    assert ids_shown(page) == {"12", "112"} and "dropped for row 112, at similarity 0.999" in page.inner_text("#answer")
    page.fill("#search", "120")
    assert "holds no row with the id 120" in page.inner_text("#answer") and not {"12", "112"} & ids_shown(page)
    assert page.inner_text("#explain") == f"neardup explain {reported.output} 120"
    page.fill("#search", "-$(it's)")
    assert page.inner_text("#explain").endswith(""" -- '-$(it'\\''s)'""")


def test_words_are_found_in_any_order_in_a_fold_and_past_the_slider(page):
    page.fill("#search", "before HERON")
    assert ids_shown(page) == {"12", "112"} and page.locator(".pair .text:visible", has_text="heron").count() == 1
    assert page.evaluate("CSS.highlights.get('found').size") >= 2
    page.fill("#search", "")
    page.fill("#limit", "40")
    assert "chain-1" not in page.locator(".pair .id:visible").all_inner_texts()
    page.fill("#search", "w40085 w40000")
    assert page.locator(".pair .id:visible").all_inner_texts() == ["chain-0", "chain-1"]


def test_words_are_found_in_a_clusters_members(page):
    page.fill("#search", "w40100")
    assert page.locator(".cluster .row .id:visible").all_inner_texts() == ["chain-4"]
    assert page.locator(".cluster .text:visible", has_text="w40100").count() == 1


def test_a_fold_opens(page, reported):
    page.fill("#search", "12")
    hidden = page.locator(".pair:visible .text", has_text="heron")
    assert not hidden.is_visible()
    page.locator(".pair:visible .fold summary").click()
    assert hidden.is_visible() and words(30000, 31000) in hidden.inner_text()


def test_a_clusters_heading_has_a_keeper_with_its_own_text_and_the_count_of_kept_rows(page, reported):
    members = {member["id"]: member for member in reported.clusters}
    headings = page.locator(".cluster > summary").all()
    for heading in headings:
        keeper = members[heading.locator(".id").inner_text()]
        kept = [other for other in reported.clusters if other["keep"] and other["cluster_id"] == keeper["cluster_id"]]
        assert keeper["keep"] and reported.rows[keeper["id"]].startswith(
            heading.locator(".excerpt").text_content()[:-1]
        )
        assert heading.locator(".size").inner_text() == f"{keeper['cluster_size']} rows, {len(kept)} kept"
    assert "5 rows, 3 kept" in page.locator(".cluster .size").all_inner_texts()


def test_the_two_recalls_are_told_apart(page):
    assert "expected recall says nothing of true duplicates" in page.inner_text("#expected")
    assert "It is not the expected recall" in page.inner_text("#accuracy")


def test_clusters_are_open_in_print(page):
    member = page.locator(".cluster .row").first
    assert not member.is_visible()
    page.emulate_media(media="print")
    assert member.evaluate("row => row.checkVisibility()") and not page.is_visible("#search")


def test_the_page_works_in_a_notebooks_frame(opened, reported, tmp_path):
    inner = html.escape((reported.output / "report.html").read_text())
    (tmp_path / "cell.html").write_text(
        f'<iframe sandbox="allow-scripts" srcdoc="{inner}" width=900 height=700></iframe>'
    )
    frame = opened(tmp_path / "cell.html").frame_locator("iframe")
    frame.locator("nav a", has_text="Largest").click()
    frame.locator("#search").fill("12")
    assert "dropped for row 112" in frame.locator("#verdict").inner_text()


def test_markup_stays_text(page, reported):
    page.fill("#search", "<SCRIPT>")
    assert page.locator(".pair:visible .id").all_inner_texts() == ["<b>markup</b>", "=1+1"]
    assert page.locator(".pair:visible .text").all_inner_texts() == [
        reported.rows["<b>markup</b>"],
        reported.rows["=1+1"],
    ]
    assert (page.locator("img").count(), page.locator("script").count(), page.evaluate("window.ran")) == (0, 1, None)


def test_the_charts_count_every_row(page, reported):
    dropped = {member["id"] for member in reported.clusters if not member["keep"]}
    north = {row["id"] for row in reported.table.to_pylist() if row["site"]}
    first = page.locator("#rates tr").first.inner_text()
    assert first.startswith("<i>north</i>") and first.endswith(f"{len(north & dropped)} of {len(north)}")
    sizes = {member["cluster_id"]: member["cluster_size"] for member in reported.clusters}.values()
    classes = [(2, 2), (3, 3), (4, 4), (5, 8), (9, 16), (17, 32), (33, 64), (65, 128)]
    counts = page.locator("#sizes .column").evaluate_all("columns => columns.map(column => +column.dataset.count)")
    assert counts == [sum(least <= size <= most for size in sizes) for least, most in classes]
    assert page.locator(".cluster summary b").first.inner_text() == f"{max(sizes)} rows"


def test_the_page_follows_a_dark_theme(page):
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
