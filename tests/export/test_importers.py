import json
import subprocess
import sys

import pytest
import torch
import transformers
from sentencepiece import SentencePieceProcessor

from tests.export.huggingface_models import (
    SCRIPTS,
    multilingual_sentencepiece,
    write_madlad,
    write_marian,
    write_opus_mt,
    write_t5,
)
from tests.support.models import sentences
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.errors import ModelError
from tsuyaku.loading.model import model_from_checkpoint, open_model
from tsuyaku_export.checkpoint import ANY_LANGUAGE, SearchDefaults
from tsuyaku_export.importers import read_source
from tsuyaku_export.importers.huggingface import read_settings
from tsuyaku_export.importers.t5 import describe_t5

pytestmark = pytest.mark.filterwarnings("ignore:Recommended. pip install sacremoses")


def source_ids(model, text):
    return model.config.frame_source(model.config.first_pair, model.source_vocabulary.encode(text))


def assert_scores_match(folder, reference, texts):
    checkpoint = read_source(folder)
    tokens = checkpoint.config.tokens
    sources = [source_ids(checkpoint, text) for text in texts]
    targets = [checkpoint.target_vocabulary.encode(text) for text in sentences(len(texts), 9, 40)]
    targets = [[token for token in target if token not in tokens.banned] for target in targets]
    with model_from_checkpoint(checkpoint, precision="fp32") as model:
        results = model.engine.score(list(zip(sources, targets, strict=True)), 0).result()
    for source, target, [result] in zip(sources, targets, results, strict=True):
        inputs = torch.tensor([source]), torch.tensor([[tokens.target_start, *target]])
        with torch.no_grad():
            logits = reference(inputs[0], decoder_input_ids=inputs[1]).logits[0]
        logits[:, tokens.banned] = -torch.inf
        expected = logits.log_softmax(-1)[range(len(target) + 1), [*target, tokens.target_end]]
        assert result.log_probability == pytest.approx(expected.sum().item(), rel=1e-5)
    return checkpoint


@pytest.mark.parametrize(
    ("write", "settings"),
    [
        (write_t5, {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 16}),
        (write_t5, {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "d_kv": 8}),
        (write_marian, {}),
        (write_marian, {"activation_function": "gelu", "scale_embedding": False}),
        (write_marian, {"separate": True}),
        (write_marian, {"tie_word_embeddings": False, "languages": ["fra"]}),
    ],
)
def test_an_imported_model_scores_as_in_transformers(tmp_path, write, settings):
    reference = write(tmp_path / "model", **settings)
    assert_scores_match(tmp_path / "model", reference, sentences(3, longest=40))


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("name", "pair", "end", "text"),
    [
        ("opus-mt-zh-en", ("zh", "en"), 0, "我喜欢狗，也喜欢 Python 3.11 ☃。"),
        ("opus-mt-tc-big-fr-en", ("fr", "en"), 43311, "L’été, j'aime « les chiens » — à 100 % ☃ !"),
    ],
)
def test_real_opus_mt_files(tmp_path, corpora, name, pair, end, text):
    folder = tmp_path / name
    reference = write_opus_mt(folder, corpora / "marian" / name)
    checkpoint = assert_scores_match(folder, reference, [text])
    tokenizer = transformers.MarianTokenizer.from_pretrained(folder)
    [found] = checkpoint.config.language_pairs
    assert ((found.source, found.target), checkpoint.config.tokens.target_end) == (pair, end)
    assert checkpoint.config.tokens.banned == (tokenizer.pad_token_id,)
    assert source_ids(checkpoint, text) == tokenizer(text).input_ids
    target = tokenizer(text_target="Don't feed Tom's dogs, please.").input_ids[:-1]
    assert checkpoint.target_vocabulary.encode("Don't feed Tom's dogs, please.") == target
    assert checkpoint.target_vocabulary.decode(target) == "Don't feed Tom's dogs, please."


@pytest.mark.hub
def test_t5_small_translates_as_in_transformers(t5_small):
    texts = ["The door is open.", "She bought 12 books, because her brother had none."]
    reference = transformers.T5ForConditionalGeneration.from_pretrained(t5_small)
    with model_from_checkpoint(read_source(t5_small), precision="fp32") as model:
        assert [pair.target for pair in model.config.language_pairs] == ["de", "fr", "ro"]
        for text, beams in zip(texts, (1, 4), strict=True):
            source = source_ids(model, text)
            [[best]] = model.engine.submit(
                [Job(source, SearchOptions(beams, exact_beam=True))]
            ).result()
            settings = {"num_beams": beams, "length_penalty": 0.6, "max_new_tokens": 40}
            assert (
                best.tokens
                == reference.generate(torch.tensor([source]), **settings)[0, 1:-1].tolist()
            )


def test_language_tokens_become_pairs_with_the_usual_codes(tmp_path):
    write_marian(tmp_path / "model", languages=["fra", "cmn_Hant", "es"])
    checkpoint = read_source(tmp_path / "model")
    pieces = checkpoint.source_vocabulary.pieces
    pairs = {(p.source, p.target): pieces[p.prefix[0]] for p in checkpoint.config.language_pairs}
    assert pairs == {
        ("en", "fr"): ">>fra<<",
        ("en", "zh-Hant"): ">>cmn_Hant<<",
        ("en", "es"): ">>es<<",
    }


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_search_settings_are_the_folders_or_else_transformers_own(tmp_path):
    write_marian(tmp_path / "model")
    assert read_source(tmp_path / "model").config.search == SearchDefaults(
        beam_size=4, length_penalty=1, length_form="power"
    )
    edit_json(tmp_path / "model/config.json", num_beams=6, length_penalty=0.8)
    edit_json(tmp_path / "model/generation_config.json", length_penalty=1.2)
    search = read_source(tmp_path / "model").config.search
    assert (search.beam_size, search.length_penalty) == (4, 1.2)  # a wider beam is not worth it
    edit_json(tmp_path / "model/config.json", num_beams=2)
    assert read_source(tmp_path / "model").config.search.beam_size == 2


def test_eos_may_be_a_list(tmp_path):
    end = write_marian(tmp_path / "model").config.eos_token_id
    edit_json(tmp_path / "model/generation_config.json", eos_token_id=[end])
    assert read_source(tmp_path / "model").config.tokens.target_end == end


def test_a_tied_marian_ignores_a_stored_output_matrix(tmp_path):
    folder = tmp_path / "model"
    reference = write_marian(folder)
    (folder / "model.safetensors").unlink()
    weights = reference.state_dict()
    weights["lm_head.weight"] = torch.randn_like(weights["lm_head.weight"])
    torch.save(weights, folder / "pytorch_model.bin")
    assert assert_scores_match(folder, reference, sentences(2)).config.architecture.tie_output


def test_a_table_of_ids_for_another_sentencepiece_model_is_refused(tmp_path):
    write_marian(tmp_path / "model")
    (tmp_path / "model/source.spm").write_bytes(multilingual_sentencepiece())
    with pytest.raises(ModelError, match=r"vocab\.json does not cover source\.spm"):
        read_source(tmp_path / "model")


@pytest.mark.hub
def test_t5_as_transformers_5_saves_it_has_the_same_vocabulary(tmp_path, t5_small):
    write_t5(tmp_path / "model")
    (tmp_path / "model/spiece.model").unlink()
    transformers.AutoTokenizer.from_pretrained(t5_small).save_pretrained(tmp_path / "model")
    assert not (tmp_path / "model/spiece.model").exists()
    converted = describe_t5(tmp_path / "model", read_settings(tmp_path / "model")).source_vocabulary
    original = read_source(t5_small).source_vocabulary
    assert converted.pieces == original.pieces
    for text in [*SCRIPTS, *sentences(20), " </s> <pad> "]:
        assert converted.encode(text) == original.encode(text)
        assert converted.decode(original.encode(text)) == original.decode(original.encode(text))


@pytest.mark.parametrize("saved_by_transformers", [False, True])
def test_madlad_names_its_target_in_front_of_the_source(tmp_path, saved_by_transformers):
    folder = tmp_path / "model"
    reference = write_madlad(folder)
    if saved_by_transformers:
        tokenizer = transformers.T5Tokenizer.from_pretrained(folder, extra_ids=0)
        tokenizer.save_pretrained(folder)
        expected = tokenizer("<2zh_Hant> the dog").input_ids
        (folder / "spiece.model").unlink()
    else:
        processor = SentencePieceProcessor(model_file=str(folder / "spiece.model"))
        expected = processor.encode("<2zh_Hant> the dog", add_eos=True)
    checkpoint = assert_scores_match(folder, reference, sentences(2))
    config, vocabulary = checkpoint.config, checkpoint.source_vocabulary
    assert [language.code for language in config.target_languages] == ["de", "zh-Hant"]
    pair = config.pair(ANY_LANGUAGE, "zh-Hant")
    assert config.frame_source(pair, vocabulary.encode("the dog")) == expected
    assert vocabulary.ids["<2de>"] in config.tokens.banned


@pytest.mark.parametrize(
    ("card", "noticed"),
    [
        ("---\nlicense: cc-by-nc-4.0\n---\n", True),
        ("---\nlicense:\n- cc-by-nc-sa-4.0\n---\n", True),
        ("---\nlicense: ncsa\n---\n", False),
        ("---\n: [\n---\n", False),
    ],
)
def test_a_non_commercial_licence_is_said_at_every_start(tmp_path, caplog, card, noticed):
    write_marian(tmp_path / "model")
    (tmp_path / "model/README.md").write_text(card)
    for _ in range(2):
        open_model(tmp_path / "model", device="cpu", threads=1).engine.close()
    assert caplog.text.count("model is licensed for non-commercial use only") == 2 * noticed


def test_opus_mt_needs_neither_torch_nor_transformers(tmp_path):
    torch.save(write_marian(tmp_path / "model").state_dict(), tmp_path / "model/pytorch_model.bin")
    (tmp_path / "model/model.safetensors").unlink()
    program = (
        "import sys; sys.modules.update(torch=None, transformers=None); import tsuyaku;"
        "print(len(tsuyaku.Translator(sys.argv[1]).translate(['the dog'])))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "model"]) == b"1\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "bart"}, "is a bart model; the supported types are marian and t5"),
        ({"activation_function": "mish"}, "activation mish is not one of relu"),
        ({"decoder_ffn_dim": 7}, "encoder_ffn_dim and decoder_ffn_dim differ"),
        ({"encoder_layers": 1}, r"weight encoder\.layers\.1.* expected none"),
        ({"encoder_layers": 3}, r"weight encoder\.layers\.2.* found none"),
        ({"d_model": 33}, "2 heads do not divide"),
    ],
)
def test_an_unsupported_model_is_refused(tmp_path, change, message):
    write_marian(tmp_path / "model")
    edit_json(tmp_path / "model/config.json", **change)
    with pytest.raises(ModelError, match=message):
        open_model(tmp_path / "model")


@pytest.mark.parametrize("name", ["model.safetensors", "source.spm", "vocab.json", "config.json"])
def test_a_truncated_file_is_named(tmp_path, name):
    write_marian(tmp_path / "model")
    path = tmp_path / "model" / name
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ModelError, match=f"{name} is truncated or corrupt"):
        read_source(tmp_path / "model")


def test_a_clone_without_git_lfs_is_told_what_it_lacks(tmp_path):
    write_marian(tmp_path / "model")
    (tmp_path / "model/model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ModelError, match="git lfs pull"):
        read_source(tmp_path / "model")
