import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_the_page_recovers_from_a_restart_with_the_text_kept(start, load_capitals, page):
    first = start(load_capitals)
    page.goto(first.url)
    expect(page.locator("#to option")).not_to_have_count(0)
    first.stop()
    first.running.result(60)

    text = "The door.\n" * 60
    page.get_by_label("Text to translate").fill(text)
    page.locator("footer").scroll_into_view_if_needed()
    expect(page.get_by_role("alert")).to_have_text("The server cannot be reached. Trying again…")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)

    start(load_capitals, http_port=int(first.url.rpartition(":")[2]))
    expect(page.locator("#translation .sentence")).to_have_count(60)
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.get_by_label("Text to translate")).to_have_value(text)


@pytest.mark.parametrize("route", ["languages", "translate"])
def test_the_page_recovers_from_a_proxys_error(server, page, route):
    proxy = {"status": 502, "content_type": "text/html", "body": "<h1>Bad Gateway</h1>"}
    page.route(f"**/{route}", lambda request: request.fulfill(**proxy))
    page.goto(server.url)
    page.get_by_label("Text to translate").fill("The door")
    expect(page.get_by_role("alert")).to_have_text("The server cannot be reached. Trying again…")
    page.unroute_all()
    expect(page.locator("#translation .sentence")).to_have_text(["THE DOOR"])
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_refusal_is_explained_and_ends_the_wait(page, source):
    page.route("**/translate", lambda request: request.fulfill(status=413, body="<h1>Large</h1>"))
    source.fill("The door")
    expect(page.get_by_role("alert")).to_have_text("The server could not do that: status 413")
    expect(page.get_by_role("progressbar")).to_be_hidden()


def test_a_key_is_asked_for_in_plain_words(start, load_capitals, page):
    page.goto(start(load_capitals, api_key=["secret"]).url)
    key = page.get_by_label("API key")
    expect(key).to_be_focused()
    expect(page.get_by_role("alert")).to_have_text("This server needs an API key. Enter it above.")
    for wrong in ("鍵", "guess"):
        key.fill(wrong)
        key.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That key was not accepted.")
    key.fill("secret")
    key.press("Enter")
    expect(page.get_by_label("Text to translate")).to_be_focused()
    page.keyboard.type("door")
    expect(page.locator("#translation .sentence")).to_have_text(["DOOR"])
    expect(page.get_by_role("alert")).to_be_hidden()
