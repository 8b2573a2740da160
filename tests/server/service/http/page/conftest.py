"""Chromium on a real server, whose model is scripted so that a test knows each answer."""

import re
import shutil
from concurrent.futures import Future
from functools import partial

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server.service.harness import open_holding, serving
from tests.support.models import tiny_checkpoint
from tsuyaku.concurrency.threads import wait_for
from tsuyaku.loading.placement import choose_target
from tsuyaku.loading.publishing import publish_bundle
from tsuyaku.messages import (
    Alignment,
    Alternative,
    SentenceWarning,
    Translation,
    TranslationWarning,
)
from tsuyaku_export.checkpoint import LanguagePair

PAIRS = [("en", "de"), ("en", "fr"), ("de", "en")]
expect.set_options(timeout=30_000)


def in_capitals(text, options):
    """Word for word. A sentence with a digit gets every warning."""

    def aligned(pattern):
        return tuple(
            Alignment(*match.span(), *match.span()) for match in re.finditer(pattern, text)
        )

    sentences = aligned(r"[^\s.][^.]*\.?")
    warnings = [
        SentenceWarning(warning, *vars(sentence).values())
        for sentence in sentences
        if re.search(r"\d", text[sentence.source_start : sentence.source_end])
        for warning in TranslationWarning
    ]
    return Translation(
        text.upper(),
        alternatives=(Alternative(text.lower(), 0),) if options.alternatives else (),
        sentence_alignments=sentences,
        word_alignments=aligned(r"[^\s.]+"),
        sentence_warnings=tuple(warnings),
        detected_language="en",
        models=("first",),
    )


class CapitalsRequest:
    """Answers with the ranges that the page's tests expect. A text with "wait" in it is held."""

    def __init__(self, models, texts, options, **_):
        self._engine, self._texts, self._options = models.models[0].engine, texts, options

    async def run(self):
        answer = [in_capitals(text, self._options) for text in self._texts]
        if not any("wait" in text for text in self._texts):
            return answer
        future = Future()
        self._engine.held.append((future, answer))
        return await wait_for(future)


@pytest.fixture(autouse=True)
def capitals(monkeypatch):
    monkeypatch.setattr("tsuyaku.service.models.work.TranslationRequest", CapitalsRequest)


@pytest.fixture(scope="session")
def load_capitals(tmp_path_factory):
    pairs = [LanguagePair(source=s, target=t, prefix=(4 + n,)) for n, (s, t) in enumerate(PAIRS)]
    folder = tmp_path_factory.mktemp("page") / "model"
    publish_bundle(tiny_checkpoint(language_pairs=pairs), choose_target("cpu", "int8"), folder)
    return partial(open_holding, folder)


@pytest.fixture(scope="module")
def server(load_capitals):
    with serving(load_capitals) as local:
        yield local


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def _tab(browser):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


@pytest.fixture
def page(_tab):
    """One tab serves all of a module's tests, since opening one costs more than most of them."""
    errors = []
    _tab.on("pageerror", note := lambda error: errors.append(error))
    _tab.set_viewport_size({"width": 1000, "height": 600})
    yield _tab
    _tab.remove_listener("pageerror", note)
    _tab.unroute_all(behavior="ignoreErrors")
    _tab.evaluate("localStorage.clear()")
    assert not errors


@pytest.fixture
def source(page, server):
    """The text box, on a page that is ready."""
    page.goto(server.url)
    expect(page.locator("#to option")).not_to_have_count(0)
    return page.get_by_label("Text to translate")
