import pickle
import subprocess
import sys
from queue import Queue
from threading import Event

import pytest

from tests.server.text.fakes import copying
from tests.support.models import sentences, tiny_vocabulary
from tsuyaku import Translator
from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.messages import TranslationOptions

PAIRS = (("en", "de"), ("en", "pt"), ("en", "pt-BR"))


@pytest.fixture(scope="module")
def translator(tiny_model):
    with Translator(tiny_model, threads=1) as translator:
        yield translator


def test_a_result_does_not_depend_on_the_other_texts(translator):
    texts = [*sentences(33, longest=2), "", "The <b>door</b> is {name}. The dog!"]
    options = {"glossary": {"dog": "Hund"}, "alignments": True}
    together = translator.translate(texts, **options)
    assert together[-4:] == [translator.translate([text], **options)[0] for text in texts[-4:]]


def test_the_search_enforces_a_glossary_on_any_model(translator):
    [result] = translator.translate(["The dog is open."], glossary={"dog": "Katze"}, alternatives=2)
    assert all("Katze" in each.text for each in (result, *result.alternatives))


def test_alternatives_are_distinct_and_sorted(translator):
    [result] = translator.translate(["The dog. The cat."], alternatives=5, exact_beam=True)
    ranked = [result, *result.alternatives]
    assert len({each.text for each in ranked}) == 6
    assert [each.score for each in ranked] == sorted((each.score for each in ranked), reverse=True)


def test_progress_counts_sentences(translator):
    counts = []
    translator.submit(["One. Two.", "", "Good"], TranslationOptions(), counts.append).result()
    assert sum(counts) == 3


def test_scores_count_the_end_token_and_apply_the_penalty(translator):
    [plain], [penalised] = (
        translator.score(["the dog"], ["dog"], length_penalty=a) for a in (0, 1)
    )
    assert (
        plain.score == pytest.approx(plain.log_probability)
        and plain.tokens == len(tiny_vocabulary().encode("dog")) + 1
    )
    assert penalised.score == pytest.approx(plain.log_probability / ((5 + plain.tokens) / 6))


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ("the door", {}, "list of strings"),
        ([b"the door"], {}, "list of strings"),
        ([""], {"format": "pdf"}, "text, html, xml"),
        ([""], {"alternatives": "2"}, "whole number"),
        ([""], {"beam_size": 0}, "beam_size must be"),
        ([""], {"beam_size": 2, "alternatives": 2}, "alternatives must be"),
    ],
)
def test_bad_requests_are_refused(translator, texts, options, message):
    with pytest.raises(InvalidRequestError, match=message):
        translator.translate(texts, **options)


@pytest.mark.parametrize(("sources", "targets"), [(["a"], []), (["a"], ["\ud800"])])
def test_bad_pairs_are_not_scored(translator, sources, targets):
    with pytest.raises(InvalidRequestError):
        translator.score(sources, targets)


@pytest.mark.parametrize(("source", "target"), [("EN", "de-AT"), ("en_US", "pt"), (None, "PT-br")])
def test_language_codes_as_people_type_them(source, target):
    assert copying(pairs=PAIRS).translate(["hi"], source_language=source, target_language=target)


def test_a_wrong_or_missing_language_lists_the_pairs():
    with pytest.raises(NotFoundError, match=r"to 'fr'; .* en to de, en to pt"):
        copying(pairs=PAIRS).translate(["hi"], target_language="fr")
    with pytest.raises(InvalidRequestError, match="name the source and target"):
        copying(pairs=PAIRS).translate(["hi"], source_language="en")


def test_a_callback_may_translate(translator):
    answers, may_finish = Queue(), Event()
    future = translator.submit(["The dog."], TranslationOptions(), lambda _: may_finish.wait(60))
    future.add_done_callback(lambda _: answers.put(translator.translate(["The dog."])))
    may_finish.set()
    assert answers.get(timeout=60) == future.result()


def test_the_engines_worker_is_told_that_it_cannot_wait(translator):
    future = translator.submit(
        ["The dog."], TranslationOptions(), lambda _: translator.score([], [])
    )
    assert "cannot wait" in str(future.exception(60))


def test_it_can_be_pickled(translator):
    with pickle.loads(pickle.dumps(translator)) as copy:
        assert copy.info == translator.info
        assert copy.translate(["The dog."]) == translator.translate(["The dog."])
    with pytest.raises(TypeError, match="give it their sources"):
        pickle.dumps(copying())


FORKING = """
import os, sys
from tsuyaku import Translator
texts = ["The dog."] * 100
translator = Translator(sys.argv[1], threads=2)
expected = translator.translate(texts)
if not os.fork():
    sys.exit(translator.translate(texts) != expected)
sys.exit(os.wait()[1] != 0 or translator.translate(texts) != expected)
"""


def test_it_works_after_a_fork(tiny_model):
    subprocess.run([sys.executable, "-c", FORKING, tiny_model], check=True, timeout=120)


def test_several_models_answer_to_their_names(tiny_model):
    with Translator([f"first={tiny_model}", f"second={tiny_model}"], threads=1) as translator:
        assert translator.translate(["The dog."])[0].models == ("first",)
        assert translator.translate(["The dog."], model="second")[0].models == ("second",)
    assert not any(model.engine.healthy for model in translator.models)
