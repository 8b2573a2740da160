"""Small multilingual models that transformers trains and saves, beside transformers itself."""

import json
import shutil
from typing import NamedTuple

import ctranslate2
import pytest
import transformers

from tests.export.huggingface_models import (
    DIRECTIONS,
    SCRIPTS,
    multilingual_model,
    multilingual_sentencepiece,
    parallel_sentences,
    tokenize,
    train,
)
from tsuyaku import Translator
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.errors import ModelError
from tsuyaku.loading.model import model_from_checkpoint
from tsuyaku_export.exporters.huggingface import write_huggingface
from tsuyaku_export.importers import read_source

pytestmark = pytest.mark.filterwarnings("ignore:Recommended. pip install sacremoses")

ROWS = parallel_sentences(20, seed=100)
WITH_UNKNOWN_CHARACTERS = [*SCRIPTS, "a ☃☃ dog ☃"]


class Trained(NamedTuple):
    folder: object
    tokenizer: object
    translations: dict  # transformers' own, by direction


def translate_in_transformers(model, tokenizer, source, target):
    inputs, forced = tokenize(tokenizer, source, target, [row[source] for row in ROWS])
    outputs = model.generate(**inputs, forced_bos_token_id=forced, num_beams=1, max_length=20)
    texts = tokenizer.batch_decode(outputs[:, 1 + (forced is not None) :], skip_special_tokens=True)
    return [text.strip() for text in texts]


@pytest.fixture(scope="module", params=["marian", "m2m_100", "nllb"])
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    model, tokenizer = multilingual_model(request.param, folder.with_suffix(".sources"))
    train(model, tokenizer, steps=450)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    translations = {pair: translate_in_transformers(model, tokenizer, *pair) for pair in DIRECTIONS}
    return Trained(folder, tokenizer, translations)


def test_every_direction_in_one_batch_translates_as_in_transformers(trained):
    checkpoint, jobs = read_source(trained.folder), []
    for source, target in DIRECTIONS:
        pair = checkpoint.config.pair(source, target)
        for row in ROWS:
            ids = checkpoint.source_vocabulary.encode(row[source])
            framed = checkpoint.config.frame_source(pair, ids)
            jobs.append(Job(framed, SearchOptions(1), language_token=pair.language_token))
    with model_from_checkpoint(checkpoint, precision="fp32", threads=1) as model:
        results = model.engine.submit(jobs).result()
    ours = [checkpoint.target_vocabulary.decode(best.tokens) for [best] in results]
    theirs = [text for pair in DIRECTIONS for text in trained.translations[pair]]
    assert sum(map(str.__eq__, ours, theirs)) >= 0.99 * len(theirs)
    references = [row[target] for _, target in DIRECTIONS for row in ROWS]
    assert sum(map(str.__eq__, theirs, references)) > len(theirs) / 2  # so it did learn


def test_the_translator_gives_the_same_text(trained):
    texts = [row["ru"] for row in ROWS]
    with Translator(trained.folder, device="cpu", precision="fp32", threads=1) as translator:
        results = translator.translate(
            texts, source_language="rus_Cyrl", target_language="de", beam_size=1
        )
    compared = zip(results, trained.translations["ru", "de"], strict=True)
    # The checks may send a poorly learned sentence to a second search.
    assert sum(result.text == text for result, text in compared) >= 0.8 * len(texts)


def assert_ids_match(folder, tokenizer):
    checkpoint = read_source(folder)
    pair = checkpoint.config.pair("de", "ru")
    for text in WITH_UNKNOWN_CHARACTERS:
        inputs, forced = tokenize(tokenizer, "de", "ru", [text])
        ids = checkpoint.config.frame_source(pair, checkpoint.source_vocabulary.encode(text))
        assert (ids, pair.language_token) == (inputs.input_ids[0].tolist(), forced)


def test_token_ids_are_the_tokenizers_in_ten_scripts(trained):
    assert_ids_match(trained.folder, trained.tokenizer)


def test_no_language_token_can_be_written(trained):
    config = read_source(trained.folder).config
    for source, target in DIRECTIONS:
        pair = config.pair(source, target)
        assert {*pair.prefix, pair.language_token} - {None} <= set(config.tokens.banned)


def test_exported_again_it_translates_as_before(trained, tmp_path):
    write_huggingface(read_source(trained.folder), tmp_path)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert (
        translate_in_transformers(model, tokenizer, "de", "ru") == trained.translations["de", "ru"]
    )
    assert_ids_match(trained.folder, tokenizer)
    assert_ids_match(tmp_path, trained.tokenizer)

    converted = ctranslate2.converters.TransformersConverter(str(tmp_path)).convert(
        tmp_path / "ct2"
    )
    inputs, forced = tokenize(tokenizer, "de", "ru", [ROWS[0]["de"]])
    prefix = tokenizer.convert_ids_to_tokens([] if forced is None else [forced])
    [result] = ctranslate2.Translator(str(converted), intra_threads=1).translate_batch(
        [tokenizer.convert_ids_to_tokens(inputs.input_ids[0])], [prefix], beam_size=1
    )
    text = tokenizer.convert_tokens_to_string(result.hypotheses[0][len(prefix) :])
    assert text.strip() == trained.translations["de", "ru"][0]


@pytest.fixture
def nllb(tmp_path):
    model, tokenizer = multilingual_model("nllb", tmp_path / "sources")
    model.save_pretrained(tmp_path / "nllb")
    tokenizer.save_pretrained(tmp_path / "nllb")
    return tmp_path / "nllb", tokenizer


def test_nllb_stores_its_languages_and_its_licence(nllb):
    config = read_source(nllb[0]).config
    codes = [language.code for language in config.target_languages]
    assert codes == ["en", "de", "ru", "ko", "zh-Hans", "zh-Hant"]
    assert (config.language_pairs, config.licence) == ((), "cc-by-nc-4.0")
    assert config.pair("en", "fr") is None


def test_nllb_as_published_has_a_sentencepiece_model_numbered_one_lower(nllb):
    folder, tokenizer = nllb
    (folder / "sentencepiece.bpe.model").write_bytes(multilingual_sentencepiece())
    assert_ids_match(folder, tokenizer)

    shutil.move(folder / "tokenizer.json", folder.parent)
    (folder / "tokenizer_config.json").unlink()
    with pytest.raises(ModelError, match=r"lacks the tokenizer\.json"):
        read_source(folder)
    added = sorted(tokenizer.get_added_vocab(), key=tokenizer.convert_tokens_to_ids)[4:]
    (folder / "special_tokens_map.json").write_text(
        json.dumps({"additional_special_tokens": added})
    )
    assert_ids_match(folder, tokenizer)


@pytest.mark.parametrize(
    ("name", "content"),
    [("tokenizer_config.json", '{"legacy_behaviour": true}'), ("tokenization_small100.py", "")],
)
def test_a_tokenizer_that_puts_the_language_elsewhere_is_refused(nllb, name, content):
    (nllb[0] / name).write_text(content)
    with pytest.raises(ModelError, match="is unsupported"):
        read_source(nllb[0])
