from dataclasses import replace

import pytest

from tests.server.text.fakes import fake_translator, shouting
from tests.support.models import tiny_checkpoint
from tsuyaku import Translator
from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.loading.sources import name_sources
from tsuyaku.messages import ModelInfo, TranslationWarning
from tsuyaku.pipeline.model_set import resolve_pair
from tsuyaku.pipeline.routing import Router
from tsuyaku.text.languages import find_language, language_name
from tsuyaku_export.checkpoint import Language


def router(*models):
    """Each model is its pairs, as in "en>de en>fr"."""
    return Router(
        [
            ModelInfo(each, tuple(tuple(pair.split(">")) for pair in each.split()), "cpu", "int8")
            for each in models
        ]
    )


def many_to_many(sources, targets):
    return ModelInfo("many", (), "cpu", "int8", tuple(sources.split()), tuple(targets.split()))


def legs(router, source, target, model=None):
    return " ".join(
        f"{leg.source}>{leg.target}" for leg in router.route(source, target, model).legs
    )


@pytest.mark.parametrize(
    ("models", "source", "target", "expected"),
    [
        (["en>de en>fr"], "EN_us", "de-AT", "en>de"),
        (["en>de"], "eng", "deu_Latn", "en>de"),
        (["en>cmn en>cmn_Hans en>cmn_Hant"], "en", "zh-TW", "en>cmn_Hant"),
        (["en>cmn_Hant en>cmn_Hans"], "en", "zh-CN", "en>cmn_Hans"),
        (["en>zh-Hant en>zh-Hans"], "en", "zh", "en>zh-Hans"),
        (["zh>en"], "zh-TW", "en", "zh>en"),
        (["en>por en>pob"], "en", "pt-BR", "en>pob"),
        (["en>pob en>por"], "en", "pt-PT", "en>por"),
        (["en>pob en>por"], "en", "pt", "en>por"),
        (["en>pt en>pt_br en>pt_BR"], "en", "pt-BR", "en>pt_br"),
        (["en>pt_br en>pt_BR"], "en", "pt_BR", "en>pt_BR"),
        (["en>nb"], "en", "no", "en>nb"),
        (["en>jap"], "en", "ja", "en>jap"),  # the only model, so it was named
        (["en>de", "en>jap"], "en", "jap", "en>jap"),
        (["en>jap", "en>ja"], "en", "ja", "en>ja"),
        (["en>zh en>zh-Hans en>zh-Hant"], "en", "zh", "en>zh-Hans"),
        (["en>zh en>zh-Hans en>zh-Hant"], "en", "zh-CN", "en>zh-Hans"),
        (["en>be en>be-Latn"], "en", "be", "en>be"),
        (["pbt>en en>quy"], "ps", "qu", "pbt>en en>quy"),
        (["en>fuv"], "en", "ff", "en>fuv"),
        (["mul>en"], "fr", "en", "mul>en"),
        (["mul>en", "ROMANCE>en"], "fr", "en", "ROMANCE>en"),
        (["ROMANCE>en", "fr>en"], "fr-CA", "en", "fr>en"),
        (["fr+es+it>en"], "es", "en", "fr+es+it>en"),
        (["fr+es+it>en"], None, None, "fr+es+it>en"),
        (["ja>en", "en>de"], "ja", "de", "ja>en en>de"),
        (["ja>en", "en>de", "ja>de"], "ja", "de", "ja>de"),
        (["ja>en", "en>de"], None, "de", "en>de"),
        (["ja>en", "en>de"], "en", "en", ""),
        (["mul>en"], "en-GB", "en", ""),
        (["en>en"], "en", "en", "en>en"),
        (["src>tgt"], "SRC", None, "src>tgt"),
    ],
)
def test_routes(models, source, target, expected):
    assert legs(router(*models), source, target) == expected


@pytest.mark.parametrize(
    ("models", "source", "target"),
    [
        (["en>zh"], "en", "zh-TW"),
        (["en>de", "en>jap"], "en", "ja"),
        (["ROMANCE>en"], "de", "en"),
        (["no>en"], "da", "en"),
        (["ja>fr", "fr>de"], "ja", "de"),
        (["en>de"], "auto", "fr"),
        (["en>de"], "en", "no such language!"),
    ],
)
def test_what_no_model_has_is_refused(models, source, target):
    with pytest.raises(NotFoundError, match=r"^cannot translate .{,200}$"):
        router(*models).route(source, target)


def test_an_endless_code_is_refused():
    with pytest.raises(InvalidRequestError, match="is not a language code"):
        router("en>de").route("en", "de-" * 1000)


def test_a_source_that_is_left_out_is_detected_if_there_are_several():
    assert router("fr>en es>en it>en").route(None, None)[:2] == ("auto", "en")


def test_many_to_many_models():
    languages = "de en ja zh-Hans zh-Hant"
    routes = Router([many_to_many(languages, languages)])
    assert legs(routes, "jpn_Jpan", "zh-HK") == "ja>zh-Hant"
    assert legs(routes, "zh-CN", "zh-TW") == "zh-Hans>zh-Hant"
    assert legs(routes, "de-AT", "de") == ""
    assert routes.route(None, "de").source == "auto"
    with pytest.raises(InvalidRequestError, match="many's 5 languages"):
        routes.route("de", None)


def test_the_first_model_wins_unless_another_is_named():
    routes = router("eng>deu", "en>de", "ja>en")
    assert routes.route("en", "de").models == ("eng>deu",)
    assert routes.route("en", "de", "en>de").models == ("en>de",)
    with pytest.raises(NotFoundError, match="cannot translate"):
        routes.route("ja", "de", "en>de")
    with pytest.raises(NotFoundError, match="none named 'other'"):
        routes.route("en", "de", "other")


def test_languages_include_pivots_and_members_of_groups():
    assert router("ja>en", "en>de", "bat>de").languages == {
        "ja": ["en", "de"],
        **{code: ["de"] for code in ("en", "lt", "ltg", "lv")},
        "de": [],
    }
    assert Router([many_to_many("mul", "de fr")]).languages == {"de": ["fr"], "fr": ["de"]}


def test_one_model_resolves_its_pair_as_the_router_does():
    config = tiny_checkpoint(language_pairs=(("en", "de"), ("en", "fr"))).config
    assert resolve_pair(config, "en-US", "fra").target == "fr"


def test_models_are_named(tmp_path):
    folders = [tmp_path / each for each in ("run/model", "tuned/model", "a=b")]
    for folder in folders:
        folder.mkdir(parents=True)
    names = name_sources([*folders, None, "org/hub", "short=org/hub@main"])
    assert list(names) == ["run/model", "tuned/model", "a=b", "ja-en", "org/hub", "short"]
    assert names["short"] == "org/hub@main"
    with pytest.raises(InvalidRequestError, match="two models are named model"):
        name_sources([folders[0], folders[0]])


def test_names_of_languages():
    assert [language_name(each) for each in ("deu_Latn", "jap", "my model")] == [
        "German",
        "Japanese",
        "my model",
    ]
    found = [find_language(each) for each in ("German", "Deutsch", "pt_br", "key", "Comment")]
    assert found == ["de", "de", "pt-BR", None, None]


def chain(first, second):
    """Japanese to English and English to German. Each script copies what it does not have."""
    models = [
        fake_translator(lambda text, _, script=script: script.get(text, text), (pair,)).models[0]
        for script, pair in ((first, ("ja", "en")), (second, ("en", "de")))
    ]
    return Translator(models)


def test_auto_routes_each_text_and_fills_one_batch_for_each_model():
    translator = chain({"雨です。": "It is raining."}, {"It is raining.": "Es regnet."})
    submitted = []
    english_to_german = translator.models[1].engine
    submit = english_to_german.submit
    english_to_german.submit = lambda jobs, *rest: submitted.append(jobs) or submit(jobs, *rest)
    texts = ["雨です。", "It is raining.", "Das Wetter ist schön.", "Товар пришёл сломанным.", "42"]
    results = translator.translate(texts, source_language="auto", target_language="de")
    assert [each.text for each in results] == ["Es regnet.", "Es regnet.", *texts[2:]]
    assert [each.detected_language for each in results] == ["ja", "en", "de", "ru", "und"]
    assert [len(each.models) for each in results] == [2, 1, 0, 0, 0]
    assert [each.warnings for each in results] == [
        (),
        (),
        (),
        (TranslationWarning.UNTRANSLATED,),
        (),
    ]
    assert list(map(len, submitted)) == [1]


def test_markup_does_not_sway_detection():
    page = "<style>body { font-weight: normal; } /* the style of the page */</style><p>雨です。</p>"
    [result] = chain({}, {}).translate(
        [page], source_language="auto", target_language="en", format="html"
    )
    assert result.detected_language == "ja"


def test_placeholders_markup_and_terms_survive_a_pivot():
    translator = chain(
        {"Hündinは X1 です。": "The Hündins is X1.", "犬は X1 です。": "The dog is X1."},
        {"The Hündin is X1.": "Die Hündin ist X1.", "The Hündins is X1.": "Der Hund ist X1."},
    )
    [result] = translator.translate(
        ["<p><b>犬</b>は {name} です。</p>"],
        source_language="ja",
        target_language="de",
        format="html",
        glossary={"犬": "Hündin"},
    )
    assert result.text.replace("<b>", "").replace("</b>", "") == "<p>Die Hündin ist {name}.</p>"
    assert result.text.count("<b>") == result.text.count("</b>") == 1


def test_a_pivot_gives_ranges_in_the_source_and_the_final_text():
    translator = chain(
        {"雨です。": "It is raining today.", "犬です。": "It is the red dog."},
        {"It is raining today.": "Es regnet."},
    )
    source = "雨です。犬です。"
    [result] = translator.translate(
        [source], source_language="ja", target_language="de", alignments=True
    )

    def texts(each):
        return source[each.source_start : each.source_end], result.text[
            each.target_start : each.target_end
        ]

    second = ("犬です。", "It is the red dog.")
    assert list(map(texts, result.sentence_warnings)) == [second]
    assert list(map(texts, result.sentence_alignments)) == [("雨です。", "Es regnet."), second]
    assert result.word_alignments and all(all(texts(each)) for each in result.word_alignments)


@pytest.mark.corpora
def test_detection_is_right_97_times_in_100(corpora):
    lines = (corpora / "languages" / "dev.tsv").read_text("utf-8").splitlines()
    languages, texts = zip(*(line.split("\t") for line in lines), strict=True)
    found = [each.language for each in chain({}, {}).detect(texts)]
    assert sum(map(str.__eq__, found, languages)) >= 0.97 * len(lines)


def test_sentences_of_different_pairs_share_a_batch():
    model = shouting().models[0]
    languages = {
        "language_pairs": (),
        "source_languages": (Language(code="en", prefix=(7,)), Language(code="ja", prefix=(8,))),
        "target_languages": (Language(code="de", token=9), Language(code="fr", token=10)),
    }
    translator = Translator(replace(model, config=model.config.model_copy(update=languages)))
    batches, submit = [], model.engine.submit
    model.engine.submit = lambda jobs, *rest: batches.append(jobs) or submit(jobs, *rest)
    translator.translate(["The door is open.", "雨です。"], target_language="fr")
    assert [(job.source[0], job.language_token) for job in batches[0]] == [(7, 10), (8, 10)]
