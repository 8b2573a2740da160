"""Which thread does a request's work, how it ends, and how much of it there is."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from queue import Queue

import pytest

from tests.server.text.fakes import shouting
from tsuyaku import Translator
from tsuyaku.errors import EngineError, InvalidRequestError
from tsuyaku.messages import TranslationOptions
from tsuyaku.pipeline import results
from tsuyaku.pipeline.requests import translation
from tsuyaku.pipeline.searches import RecentSearches
from tsuyaku.text.document import Document

PATIENCE = 60
PLAIN = TranslationOptions()


def held(translator, holds=lambda jobs: True):
    """Keeps the engine's answers back. The queue gets each future and its answer."""
    answer, pending = translator.engine.submit, Queue()

    def submit(jobs, progress=None, caller=None):
        if not holds(jobs):
            return answer(jobs)
        future = Future()
        pending.put((future, answer(jobs).result()))
        return future

    translator.engine.submit = submit
    return lambda: pending.get(timeout=PATIENCE)


def ended(future):
    event = threading.Event()
    future.on_end(event.set)
    return event


@pytest.mark.parametrize("second_pass", [False, True])
def test_cancelling_and_failing_pass_between_caller_and_engine(second_pass):
    translator = shouting()
    next_search = held(translator, lambda jobs: bool(jobs[0].guide) == second_pass)
    options = TranslationOptions(glossary={"dog": "Hund"})

    cancelled = translator.submit(["the dog"], options)
    search, _ = next_search()
    assert cancelled.cancel() and ended(cancelled).wait(PATIENCE)
    assert search.cancelled() and wait([cancelled], PATIENCE).done

    failed = translator.submit(["the dog"], options)
    next_search()[0].set_exception(EngineError("broken"))
    assert isinstance(failed.exception(PATIENCE), EngineError)


def test_a_cancelled_preparation_stops_and_counts_until_it_has(monkeypatch):
    began, resume, parsed = threading.Event(), threading.Event(), []

    def slow_document(text, options):
        parsed.append(text)
        began.set()
        resume.wait(PATIENCE)
        return Document(text, options)

    monkeypatch.setattr(translation, "Document", slow_document)
    translator = shouting()
    future = translator.submit(["the dog"] * 1000, PLAIN)
    assert began.wait(PATIENCE) and future.cancel()
    end = ended(future)
    assert not end.is_set()
    resume.set()
    assert end.wait(PATIENCE)
    assert len(parsed) < 1000 and not translator.engine.jobs


@pytest.mark.parametrize(
    ("text", "thread"),
    [("the dog", "requests"), ("the" + "<b></b>" * 400 + " dog", "text_0")],
    ids=["small", "large"],
)
def test_only_a_small_request_is_put_together_on_the_event_loop(monkeypatch, text, thread):
    threads, assemble = [], Document.assemble
    monkeypatch.setattr(
        Document,
        "assemble",
        lambda *arguments: threads.append(threading.current_thread().name) or assemble(*arguments),
    )
    shouting().translate([text], format="html")
    assert threads == [thread]


def test_a_thread_of_any_name_can_translate():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: setattr(threading.current_thread(), "name", "engine"))
        assert pool.submit(shouting().translate, ["the dog"]).result()[0].text == "THE DOG"


def test_a_callback_may_wait_for_another_translation():
    translator, second = shouting(), Queue()
    next_search = held(translator, lambda jobs: len(jobs) == 2)
    future = translator.submit(["the dog", "the cat"], PLAIN)
    future.add_done_callback(lambda _: second.put(translator.translate(["the door"])))
    search, answer = next_search()
    search.set_result(answer)
    assert second.get(timeout=PATIENCE)[0].text == "THE DOOR"


def test_identical_sentences_are_searched_once_in_each_request():
    translator, counts = shouting(), []
    texts = ["The dog is red. The cat is blue.", "The dog is red."] * 10
    for _ in range(2):
        found = translator.submit(texts, PLAIN, counts.append).result()
    assert [each.text for each in found] == [each.upper() for each in texts]
    assert len(translator.engine.jobs) == 4
    assert counts == [28, 28]  # the engine counts the others


def test_repeats_share_their_second_search_and_keep_their_own_placeholders():
    translator = shouting()
    texts = ["the dog of {anna}", "the dog of {ben}"]
    found = translator.translate(texts, glossary={"dog": "Hund"})
    assert len(translator.engine.jobs) == 2
    assert "{anna}" in found[0].text and "{ben}" in found[1].text


def test_requests_with_the_same_recent_searches_share_their_searches():
    translator, recent = shouting(), RecentSearches()
    for text in ("The dog is red.", "The dog is red. The cat is blue."):
        assert translator.submit([text], PLAIN, recent=recent).result()[0].text == text.upper()
    assert len(translator.engine.jobs) == 2


@pytest.mark.parametrize("bad", [None, "<a><b></a>"])
def test_an_error_names_its_text(bad):
    with pytest.raises(InvalidRequestError, match=r"^text 3: ") as caught:
        shouting().translate(["one", "two", bad], format="xml")
    assert caught.value.text_index == 2 and str(caught.value).endswith(caught.value.reason)


def test_alternatives_do_not_widen_the_beam_past_its_limit():
    translator = Translator(shouting().models[0], max_beam_size=2)
    translator.translate(["the dog"], alternatives=15)
    assert translator.engine.jobs[0].options.beam_size == 2
    with pytest.raises(InvalidRequestError, match="beam_size must be from 1 to 2"):
        translator.translate(["the dog"], beam_size=3)


def test_a_long_text_gets_fewer_alternatives(monkeypatch, tiny_model):
    with Translator(tiny_model, threads=1) as translator:
        [full] = translator.translate(["The dog."], alternatives=5, exact_beam=True)
        monkeypatch.setattr(results, "MAX_ALTERNATIVE_CHARACTERS", 2 * len(full.text))
        [cut] = translator.translate(["The dog."], alternatives=5, exact_beam=True)
    assert len(full.alternatives) > 2 and cut.alternatives == full.alternatives[:2]
