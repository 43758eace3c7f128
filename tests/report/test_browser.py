import shutil

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH: install it to test the page in a browser")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, reported):
    """Every test also fails on a console message, a script error, or a request for anything but the page."""
    page, address = browser.new_page(offline=True), (reported.output / "report.html").as_uri()
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert (complaints, requests) == ([], [address])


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
    assert page.locator(".pair:visible, .cluster:visible").count() == 0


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


def test_the_page_fits_a_phone_and_follows_a_dark_theme(page):
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
