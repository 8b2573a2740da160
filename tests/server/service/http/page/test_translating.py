import re

import pytest
from playwright.sync_api import expect

from tests.server.service.harness import fetch, load_shouting, wait_until
from tsuyaku.messages import TranslationWarning

pytestmark = pytest.mark.browser

MARKUP = '<img src=x onerror="alert()"><script>alert()</script>&amp;'
PARAGRAPH = "The door is open and the small dog sleeps outside. " * 6 + "\n\n"
STALE = re.compile("stale")


def sentences(page):
    return page.locator("#translation .sentence")


def test_a_real_model_answers_with_no_outside_asset(start, page, monkeypatch):
    monkeypatch.undo()
    server = start()
    page.goto(server.url)
    page.get_by_label("Text to translate").fill("The door is open.")
    [expected] = server.translator.translate(["The door is open."], alignments=True)
    expect(sentences(page)).to_have_text([expected.text])
    fetched = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert fetched
    assert all(url.startswith(server.url) for url in fetched)


def test_the_old_result_dims_at_the_first_key(page, source, server):
    source.fill("The door")
    expect(page.locator(".alternatives button")).to_have_text(["the door"])
    colour = "getComputedStyle(document.querySelector('#translation .word')).color"
    bright = page.evaluate(colour)
    # Within the key's own event, so before any pause or answer.
    dim = page.evaluate(f"document.execCommand('insertText', false, ' wait'), {colour}")
    assert dim != bright
    expect(page.locator(".alternatives")).to_have_css("opacity", "0.4")
    expect(page.get_by_role("button", name="Copy")).to_be_disabled()

    source.fill("A cat")  # the held answer is now out of date, and must never show
    expect(sentences(page)).to_have_text(["A CAT"])
    server.engine.release()
    expect(page.locator("#translation")).not_to_have_class(STALE)
    expect(page.locator(".alternatives button")).to_have_text(["a cat"])


def test_a_long_text_shows_work_and_sentences_as_they_come(page, source, server):
    page.get_by_label("To", exact=True).select_option("de")
    text = PARAGRAPH * 2 + "Now wait. " + PARAGRAPH * 31
    source.fill(text)
    expect(sentences(page)).to_have_count(12)
    expect(page.get_by_role("progressbar")).to_be_in_viewport()
    expect(page.locator("#translation")).to_have_attribute("aria-busy", "true")

    wait_until(lambda: server.engine.held)
    server.engine.release()
    expect(page.get_by_role("progressbar")).to_be_hidden()
    assert page.locator("#translation").text_content() == text.upper()
    assert page.locator("#mirror").text_content() == text


@pytest.fixture
def real_text_layer(start, page, monkeypatch):
    """A two-way model that writes capitals, behind the real requests."""
    monkeypatch.undo()
    server = start(load_shouting)
    page.goto(server.url)
    page.get_by_label("To", exact=True).select_option("de")
    return server


CODE = "```\nlet door = 1\n\nlet dog = 2\n```\n"


@pytest.mark.parametrize(
    "text",
    [
        'Click <a href="https://example.org" title="Open the window">here</a> to continue.',
        "You have {n, plural, one{# small dog} other{# small dogs}} in the house.",
        f"{PARAGRAPH}{CODE * 20}{PARAGRAPH}Wir haben Ihr Paket heute verschickt.\n\n{PARAGRAPH}",
    ],
    ids=["nested markup", "plural", "long, with code"],
)
def test_the_copied_text_is_the_apis_answer(real_text_layer, page, text):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_label("Text to translate").fill(text)
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    request = {"q": text, "source": "auto", "target": "de"}
    expected = fetch(f"{real_text_layer.url}/translate", request).json()["translatedText"]
    assert page.evaluate("navigator.clipboard.readText()") == expected != text
    assert page.locator("#mirror").text_content() == text


def test_a_double_click_on_swap_loses_nothing(real_text_layer, page):
    page.get_by_label("Text to translate").fill("The door is open.")
    expect(sentences(page)).to_have_text(["THE DOOR IS OPEN."])
    page.evaluate("swap = document.getElementById('swap'), swap.click(), swap.click()")
    expect(page.get_by_label("From")).to_have_value("de")
    expect(page.get_by_label("Text to translate")).to_have_value("THE DOOR IS OPEN.")


def test_a_first_visit_gets_a_hint_and_digits_have_no_language(real_text_layer, page):
    page.get_by_label("To", exact=True).select_option("en")
    page.get_by_label("Text to translate").fill("Hello")
    expect(page.locator("#from option").first).to_have_text("English (detected)")
    expect(page.locator("#hint")).to_contain_text("Choose another")
    page.get_by_label("Text to translate").fill("12345")
    expect(page.locator("#from option").first).to_have_text("Detect language")


def test_files_are_answered_in_plain_words(real_text_layer, page):
    def upload(name, text):
        file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
        page.locator("#file").set_input_files(file)

    upload("a.pdf", "")
    expect(page.get_by_role("alert")).to_contain_text("This kind of file")
    upload("a.txt", "Je ne peux pas me connecter à mon compte.")
    expect(page.get_by_role("alert")).to_contain_text("cannot translate the file's language")
    upload("a.csv", "id,title\n1,The door is open.\n2,Je ne peux pas me connecter à mon compte.\n")
    page.get_by_label("title").check()
    page.get_by_role("button", name="Translate", exact=True).click()
    expect(page.locator("#file-status li")).to_contain_text("Line 3, title: “Je ne peux")


def test_a_chosen_alternative_stays_when_more_is_typed(page, source):
    source.fill("The Door.")
    page.locator(".alternatives button").click()
    source.fill("The Door. The End.")
    expect(sentences(page)).to_have_text(["the door.", "THE END."])


def test_composition_is_awaited(page, source):
    page.evaluate("""() => {
        const fetchReally = fetch;
        window.asked = [];
        window.fetch = (url, init) => (asked.push(JSON.parse(init.body).q), fetchReally(url, init));
    }""")
    input_method = page.context.new_cdp_session(page)
    source.focus()
    for half in ("n", "にほ"):
        cursor = {"selectionStart": len(half), "selectionEnd": len(half)}
        input_method.send("Input.imeSetComposition", {"text": half, **cursor})
        # The page's own timer, had it set one, would fire before this longer one.
        page.evaluate("new Promise(wake => setTimeout(wake, 300))")
    expect(source).to_have_value("にほ")
    input_method.send("Input.insertText", {"text": "日本"})
    expect(sentences(page)).to_have_text(["日本"])
    assert set(page.evaluate("asked")) == {"日本"}


def test_pointing_at_a_word_shows_its_alignment(page, source):
    source.fill("🐕 red door")  # the emoji is two UTF-16 units
    page.locator("#translation .word").get_by_text("RED").hover()
    expect(page.locator(".aligned")).to_have_text(["red", "RED"])
    page.locator("#mirror").get_by_text("door").hover(force=True)
    expect(page.locator(".aligned")).to_have_text(["door", "DOOR"])


def test_warnings_and_alternatives_stand_at_their_sentence(page, source):
    source.fill("The Door.\n\nIt has 2 Keys. The End.")
    expect(page.locator(".warned")).to_have_text(["IT HAS 2 KEYS."])
    expect(page.locator(".warned ~ .warning")).to_have_count(len(TranslationWarning))
    expect(page.locator(".warning + .sentence")).to_have_text("THE END.")
    expect(page.locator("#translation")).not_to_contain_text("_")  # every warning has its words

    sentences(page).first.click()
    alternative = page.locator(".sentence:first-child + .alternatives button")
    expect(alternative).to_have_text(["the door."])
    alternative.click()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "the door.\n\nIT HAS 2 KEYS. THE END."


def test_the_keyboard_alone_reaches_everything(page, source):
    source.fill("Red door. Blue Cat.")
    expect(sentences(page)).to_have_count(2)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab")
    expect(page.get_by_role("button", name="Copy")).to_be_focused()
    press("Tab", "ArrowRight", "ArrowRight")
    expect(page.locator(".aligned")).to_have_text(["door", "DOOR"])
    expect(page.locator("#announcement")).to_have_text("DOOR, door")
    press("ArrowDown", "Enter")
    expect(page.locator(".alternatives button")).to_have_text(["blue cat."])
    press("Tab", "Enter", "Escape")
    expect(page.locator("#translation")).to_have_text("RED DOOR. blue cat.")
    expect(page.locator("#translation")).to_be_focused()


def test_markup_stays_text(page, source):
    source.fill(MARKUP)
    expect(sentences(page)).to_have_text([MARKUP.upper()])
    expect(page.locator(".alternatives button")).to_have_text([MARKUP])
    expect(page.locator("#mirror")).to_have_text(MARKUP)
    expect(page.locator("body img, body script")).to_have_count(0)


def test_choices_of_language_are_kept(page, source):
    page.get_by_label("From").select_option("English")
    page.get_by_label("To", exact=True).select_option("French")
    page.get_by_label("From").select_option("German")
    page.get_by_label("To", exact=True).select_option("English")
    page.get_by_label("From").select_option("English")
    expect(page.locator("#to")).to_have_value("fr")
    page.reload()
    expect(page.locator("#from")).to_have_value("en")
    expect(page.locator("#to")).to_have_value("fr")
    expect(page.get_by_label("Swap languages")).to_be_disabled()  # nothing translates French


def test_a_detected_language_is_shown_and_can_be_swapped(page, source):
    expect(page.locator("#from :checked")).to_have_text("Detect language")
    page.get_by_label("To", exact=True).select_option("German")
    source.fill("The door")
    expect(page.locator("#from :checked")).to_have_text("English (detected)")
    page.get_by_label("Swap languages").click()
    expect(source).to_have_value("THE DOOR")
    expect(page.locator("#from")).to_have_value("de")
    expect(page.locator("#to")).to_have_value("en")


def test_a_file_comes_back_translated(page, source):
    def upload(name, content):
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Translate a file").click()
        chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": content})

    page.get_by_label("From").select_option("English")
    page.get_by_label("To", exact=True).select_option("German")
    upload("broken.docx", b"no archive")
    expect(page.get_by_role("alert")).to_contain_text("broken.docx")
    with page.expect_download() as download:
        upload("notes.txt", b"The door.\n")
    assert download.value.suggested_filename == "notes.de.txt"
    assert download.value.path().read_text() == "THE DOOR.\n"
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_narrow_phone_has_even_margins(page, source):
    page.set_viewport_size({"width": 320, "height": 600})
    source.fill("A" * 200)
    expect(sentences(page)).to_have_count(1)
    for part in page.locator(".box, .bar").all():
        box = part.bounding_box()
        assert box["x"] == pytest.approx(320 - box["x"] - box["width"])
    assert page.evaluate("document.documentElement.scrollWidth") == 320
