import json
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers

from tests.export.huggingface_models import write_marian, write_opus_mt, write_t5
from tests.support.models import sentences
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.errors import ModelError
from tsuyaku.loading.model import model_from_checkpoint, open_model
from tsuyaku_export.importers import read_source

pytestmark = pytest.mark.filterwarnings("ignore:Recommended. pip install sacremoses")


def source_ids(model, text):
    prefix, end = model.config.language_pairs[0].prefix, model.config.tokens.source_end
    return [*prefix, *model.source_vocabulary.encode(text), end]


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


def test_the_generation_config_sets_the_length_penalty(tmp_path):
    write_marian(tmp_path / "model")
    assert read_source(tmp_path / "model").config.search.length_penalty == 1
    (tmp_path / "model/generation_config.json").write_text('{"length_penalty": 1.2}')
    search = read_source(tmp_path / "model").config.search
    assert (search.length_penalty, search.length_form) == (1.2, "power")


def test_pickled_sharded_and_bfloat16_weights_load_alike(tmp_path):
    folder = tmp_path / "model"
    reference = write_marian(folder).bfloat16()
    expected = read_source(folder).weights
    (folder / "model.safetensors").unlink()
    torch.save(reference.state_dict(), folder / "pytorch_model.bin")
    pickled = read_source(folder).weights
    (folder / "pytorch_model.bin").unlink()
    reference.save_pretrained(folder, max_shard_size="10KB")
    sharded = read_source(folder).weights
    for name, weight in expected.items():
        np.testing.assert_allclose(pickled[name], weight, rtol=2**-8)
        np.testing.assert_array_equal(sharded[name], pickled[name])


class Intruder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_never_runs_code_and_needs_torch(tmp_path, monkeypatch):
    folder = tmp_path / "model"
    write_marian(folder)
    (folder / "model.safetensors").unlink()
    torch.save({"weight": Intruder(tmp_path / "ran")}, folder / "pytorch_model.bin")
    with pytest.raises(ModelError, match="holds code"):
        read_source(folder)
    assert not (tmp_path / "ran").exists()


def test_safetensors_need_neither_torch_nor_transformers(tmp_path):
    write_t5(tmp_path / "model")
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
    config = tmp_path / "model/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        open_model(tmp_path / "model")


@pytest.mark.parametrize("name", ["model.safetensors", "source.spm", "vocab.json", "config.json"])
def test_a_truncated_file_is_named(tmp_path, name):
    write_marian(tmp_path / "model")
    path = tmp_path / "model" / name
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ModelError, match=f"{name} is truncated or corrupt"):
        read_source(tmp_path / "model")
