import shutil

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
# Text that a box hides, that ends in dots where it does not fit, or that lies beyond the window.
CUT_OFF = """() => [...document.querySelectorAll("body *")].filter((element) => {
    const box = element.getBoundingClientRect(), style = getComputedStyle(element);
    const overflows = element.scrollWidth > element.clientWidth + 1 && style.overflowX !== "visible";
    return element.checkVisibility() && (overflows || box.left < 0 || box.right > innerWidth + 0.5);
}).map((element) => element.outerHTML.slice(0, 100))"""


@pytest.fixture(scope="package")
def browser():
    from playwright.sync_api import sync_playwright

    if not CHROMIUM:
        pytest.skip("no chromium on PATH: install it to test the page in a browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def opened(browser):
    """Opens a page. The test fails on a console message, a script error, a request for anything but the page, or on
    anything that is cut off on a phone or in print, with every fold open."""
    page, complaints, addresses, requests = browser.new_page(offline=True), [], [], []
    page.set_default_timeout(300_000)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(path):
        addresses.append(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield open_page
    if page.locator("#search").count():
        page.emulate_media(media="screen")
        page.fill("#search", "")
        page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
        for media, width in (("screen", 390), ("print", 700)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(CUT_OFF) == [], media
    page.close()
    assert (complaints, requests) == ([], addresses)
