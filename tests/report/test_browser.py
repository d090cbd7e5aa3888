"""The report in headless Chromium, with the network off."""

import pytest
from playwright.sync_api import sync_playwright

from tests.support import chromium

PHONE, DESKTOP = 390, 1200
SMALLEST_LEGIBLE = 10

OPEN_EVERYTHING = "document.querySelectorAll('details').forEach(each => each.open = true)"
CHART_TEXTS = """[...document.querySelectorAll('svg text')].map(text => {
    const own = text.getBoundingClientRect(), chart = text.closest('svg').getBoundingClientRect();
    return {
        text: text.textContent,
        pixels: parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a,
        inside: own.left >= chart.left - 1 && own.right <= chart.right + 1,
    };
})"""


@pytest.fixture(scope="module")
def browser():
    program = chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test if it asks for anything or logs anything."""
    context, trouble = browser.new_context(offline=True), []

    def opened(path, width=PHONE):
        page, address = context.new_page(), path.as_uri()
        page.on("request", lambda each: each.url == address or trouble.append(each.url))
        page.on("console", lambda each: trouble.append(each.text))
        page.on("pageerror", trouble.append)
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(address)
        page.evaluate(OPEN_EVERYTHING)
        return page

    yield opened
    context.close()
    assert not trouble


@pytest.mark.parametrize("shop", ["year", "awkward", "tiny"])
def test_it_fits_a_phone_and_a_desktop_with_legible_charts(visit, shop, request):
    page = visit(request.getfixturevalue(shop).write())
    for width in (PHONE, DESKTOP):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        texts = page.evaluate(CHART_TEXTS)
        assert min(each["pixels"] for each in texts) >= SMALLEST_LEGIBLE
        assert [each["text"] for each in texts if not each["inside"]] == []
    targets = page.eval_on_selector_all("a", "links => links.map(each => each.hash)")
    assert all(page.locator(target).count() == 1 for target in set(targets))


def test_markup_in_the_data_stays_text(visit, awkward_night, hostile):
    page = visit(awkward_night.report)
    assert page.title().startswith("Penchant report")
    assert page.locator("script, img, b, i").count() == 0
    text, charts = page.inner_text("body"), [each["text"] for each in page.evaluate(CHART_TEXTS)]
    assert [each for each in hostile.values() if each not in text] == []
    assert hostile["category"] in charts


def test_the_policy_stops_a_script_that_got_in(browser, draft):
    path = draft.write()
    path.write_bytes(path.read_bytes() + b"<script>document.title = 'ran'</script>")
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(path.as_uri())
        assert page.title().startswith("Penchant report")
        assert "default-src 'none'" in page.get_attribute("meta[http-equiv]", "content")
