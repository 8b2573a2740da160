from concurrent.futures import Future
from dataclasses import replace

import pytest

from tests.server.text.fakes import FakeEngine, copying, vocabulary
from tsuyaku import Translator
from tsuyaku.engine.jobs import Hypothesis
from tsuyaku.messages import SentenceWarning, TranslationOptions, TranslationWarning
from tsuyaku.pipeline.checks.frames import FRAMES, Frame

PRAISE = "Sehr freundliches Personal."
SOURCE, REAL = "The wifi was slow.", "Das WLAN war langsam."


class InventingEngine(FakeEngine):
    """Writes PRAISE for what its script lacks, and finds PRAISE as likely after any source.

    A script's entry is the hypotheses, or the only one.
    """

    def __init__(self, script, log_probability):
        super().__init__(None, log_probability)
        self.script, self.callers, self.scored = script, [], []

    def submit(self, jobs, progress=None, caller=None):
        self.jobs += jobs
        found = []
        for job in jobs:
            texts = self.script.get(vocabulary().decode(job.source[:-1]), PRAISE)
            found.append([])
            for text in [texts] if isinstance(texts, str) else texts:
                self.write = lambda *_, text=text: text
                found[-1].append(self._hypothesis(job))
        return self._answer(found, caller)

    def score(self, pairs, length_penalty, language_token=None, caller=None):
        self.scored += pairs
        found = []
        for _, target in pairs:
            total = (len(target) + 1) * (-1 if vocabulary().decode(list(target)) == PRAISE else -5)
            found.append([Hypothesis(list(target), total, total, True)])
        return self._answer(found, caller)

    def _answer(self, found, caller):
        self.callers.append(caller)
        future = Future()
        future.set_result(found)
        return future


def inventing(script, log_probability=-0.7):
    return Translator(replace(copying().models[0], engine=InventingEngine(script, log_probability)))


def translate(script, text=SOURCE, **options):
    return inventing(script).translate([text], **options)[0]


def test_an_invention_is_withheld_and_its_sentence_named():
    result = translate({"Good morning.": "Guten Morgen!"}, f"Good morning.  {SOURCE}")
    assert result.text == f"Guten Morgen!  {SOURCE}"
    assert result.sentence_warnings == (
        SentenceWarning(TranslationWarning.WITHHELD, 15, 15 + len(SOURCE), 15, 15 + len(SOURCE)),
    )


@pytest.mark.parametrize(
    "script",
    [
        {f"X1: {SOURCE}": f"X1: {REAL}"},
        {f"X1: {SOURCE}": f"X1: {SOURCE}", f"- {SOURCE}": f"- {REAL}"},
        {f'" {SOURCE} "': f'"{REAL[:-1]}".'},
        {SOURCE: "The wifi was a little weak.", f"X1: {SOURCE}": f"X1: {REAL}"},
        {f"X1: {SOURCE}": "X1: It was not a fast one.", f"- {SOURCE}": f"- {REAL}"},
        {SOURCE: SOURCE, f"X1: {SOURCE}": f"X1: {REAL}"},
    ],
)
def test_the_first_faithful_result_in_a_frame_is_kept(script):
    result = translate(script)
    assert (result.text, result.warnings) == (REAL, ())


def test_tags_and_stand_ins_are_placed_after_a_frame_is_removed():
    script = {"X2: The X1 was slow.": "X2: Das X1 war langsam."}
    result = translate(script, "The {name} was <b>slow</b>.", format="html")
    assert result.text == "Das {name} war <b>langsam</b>."


def test_a_doubtful_translation_that_depends_on_its_source_stands():
    translator = inventing({SOURCE: REAL})
    assert translator.translate([SOURCE])[0].text == REAL
    assert len(translator.engine.jobs) == len(translator.engine.scored) == 1


def test_a_confident_translation_is_not_checked():
    translator = inventing({SOURCE: REAL}, log_probability=-0.3)
    translator.translate([SOURCE])
    assert not translator.engine.scored


def test_alternatives_are_neither_inventions_nor_copies():
    other = "Das Netz war langsam."
    result = translate({SOURCE: [REAL, PRAISE, SOURCE, other]}, f" {SOURCE}", alternatives=3)
    [alternative] = result.alternatives
    assert alternative.text[alternative.target_start : alternative.target_end] == other
    assert (alternative.source_start, alternative.source_end) == (1, 1 + len(SOURCE))


def test_alternatives_have_no_numbers_of_their_own():
    script = {"Pay thirty.": ["Zahl 30.", "Zahl 300.", "Bezahl 30."]}
    result = translate(script, "Pay thirty.", alternatives=2)
    assert [each.text for each in result.alternatives] == ["Bezahl 30."]


def test_a_term_that_sets_off_an_invention_is_forced_without_being_shown():
    translator = inventing({SOURCE: REAL})
    [result] = translator.translate([SOURCE], glossary={"slow": "lahm"})
    assert translator.engine.inputs == [SOURCE, "The wifi was lahm.", SOURCE]
    assert result.text.startswith("Das WLAN") and "lahm" in result.text


def test_every_later_search_keeps_the_caller():
    translator = inventing({f"X1: {SOURCE}": f"X1: {REAL}"})
    options = TranslationOptions(glossary={"slow": "lahm"})
    translator.submit([SOURCE], options, caller="stream").result()
    assert translator.engine.jobs[-1].guide
    assert set(translator.engine.callers) == {"stream"}


@pytest.mark.parametrize("written", [PRAISE, "Bitte das Fenster zumachen!"])
def test_a_sentence_in_the_target_language_comes_back_unchanged(written):
    source = "Bitte das Fenster zumachen."
    result = translate({source: written}, source)
    assert (result.text, result.warnings) == (source, ())


@pytest.mark.parametrize(
    ("text", "log_probability", "is_flagged"),
    [
        ("Great product, fast shipping.", -0.1, True),
        ("Товар пришёл сломанным.", -0.1, True),
        ("Loading", -0.3, True),
        ("Anna Smith", -0.1, False),
        ("https://example.com 42", -0.1, False),
    ],
)
def test_what_comes_back_untranslated_says_so(text, log_probability, is_flagged):
    [result] = copying(log_probability=log_probability).translate([text])
    assert (result.text, result.warnings) == (text, (TranslationWarning.UNTRANSLATED,) * is_flagged)


def test_copies_that_were_asked_for_are_not_flagged():
    [terms] = copying().translate(["red dog"], glossary={"red": "roter", "dog": "hund"})
    [variety] = copying(pairs=(("pt", "pt-BR"),)).translate(["a porta fechada"])
    assert (terms.text, terms.warnings, variety.warnings) == ("roter hund", (), ())


def test_text_that_the_model_cannot_read_is_flagged_unless_it_is_the_target_language():
    texts = ["The shop is closed today.", "Le magasin est fermé aujourd'hui."]
    results = copying(pairs=(("ja", "en"),)).translate(texts)
    assert [each.warnings for each in results] == [(), (TranslationWarning.UNTRANSLATED,)]


def test_a_frame_that_the_model_moves_is_not_taken_off():
    assert FRAMES[0].remove("Das WLAN: X1 war langsam.") is None
    assert Frame("", '"', '"').remove('Das "WLAN" war langsam.') is None


def test_a_translation_that_is_mostly_names_is_no_copy():
    source, target = (f"Ana Lu Vo {verb} Ivo Ek in Oslo." for verb in ("met", "traf"))
    result = translate({source: target}, source)
    assert (result.text, result.warnings) == (target, ())


@pytest.mark.parametrize(("retry", "expected"), [(f"X1: {REAL}", REAL), (None, SOURCE)])
def test_a_translation_into_another_of_the_models_languages_is_not_returned(
    monkeypatch, retry, expected
):
    monkeypatch.setattr("tsuyaku.pipeline.checks.faithfulness.LONG_TOKENS", 99)  # tiny pieces
    french = "Vous ne pouvez pas utiliser le reseau."
    script = {SOURCE: french, f"X1: {SOURCE}": retry or french}
    model = copying(pairs=(("en", "de"), ("en", "fr"))).models[0]
    translator = Translator(replace(model, engine=InventingEngine(script, -0.3)))
    assert translator.translate([SOURCE], target_language="fr")[0].text == french
    assert translator.translate([SOURCE], target_language="de")[0].text == expected
