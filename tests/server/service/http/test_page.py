import shutil
from concurrent.futures import Future

import pytest
from playwright.sync_api import expect, sync_playwright

from tsuyaku.messages import Alignment, Alternative, Translation, TranslationWarning

pytestmark = pytest.mark.browser

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=2</script>&amp;'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


def answer_with(monkeypatch, server, translation):
    future = Future()
    future.set_result([translation])
    monkeypatch.setattr(server.translator, "submit", lambda *_, **__: future)


def test_a_person_gives_the_key_and_translates_with_no_outside_asset(start, page):
    server = start(api_key=["secret"])
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(server.url)
    expect(page.get_by_role("alert")).to_contain_text("needs an API key")
    page.get_by_label("API key").fill("secret")
    page.get_by_role("button").click()
    expect(page.locator("#from")).to_have_text("English")
    expect(page.locator("#to")).to_have_text("German")

    page.get_by_label("Text to translate").fill("The door is open.")
    [expected] = server.translator.translate(["The door is open."], alternatives=3, alignments=True)
    expect(page.get_by_role("status")).to_have_text(expected.text)
    expect(page.locator("#alternatives li")).to_have_text([a.text for a in expected.alternatives])
    assert all(url.startswith(server.url) for url in fetched)


def test_pointing_at_a_word_shows_its_alignment(server, page, monkeypatch):
    words = (Alignment(2, 5, 7, 10), Alignment(6, 10, 2, 6))  # after an emoji: two UTF-16 units
    warnings = tuple(TranslationWarning)
    answer_with(monkeypatch, server, Translation("🐕 Tür, rot", 0, (), warnings, (), words))
    page.goto(server.url)
    page.get_by_label("Text to translate").fill("🐕 red door")

    page.locator("#translation").get_by_text("rot").hover()
    expect(page.locator(".aligned")).to_have_text(["red", "rot"])
    page.locator("#mirror").get_by_text("door").hover(force=True)
    expect(page.locator(".aligned")).to_have_text(["door", "Tür,"])
    expect(page.locator("#warnings li")).to_have_count(len(warnings))
    expect(page.locator("#warnings")).not_to_contain_text("_")


def test_markup_stays_text(server, page, monkeypatch):
    whole = (Alignment(0, len(MARKUP), 0, len(MARKUP)),)
    translation = Translation(MARKUP, 0, (Alternative(MARKUP, 0),), word_alignments=whole)
    answer_with(monkeypatch, server, translation)
    page.goto(server.url)
    page.get_by_label("Text to translate").fill(MARKUP)
    for place in ("#translation", "#alternatives", "#mirror"):
        expect(page.locator(place)).to_have_text(MARKUP)
    expect(page.locator("body img, body script")).to_have_count(0)
    expect(page).to_have_title("tsuyaku")
