from pathlib import Path

import ctranslate2
import pytest
import torch
import transformers
from typer.testing import CliRunner

from tests.export.huggingface_models import write_madlad, write_marian, write_t5
from tests.support.models import MARIAN_LIKE, T5_LIKE, sentences, tiny_checkpoint
from tsuyaku import Translator
from tsuyaku.cli.main import build_app
from tsuyaku.errors import ModelError, TsuyakuError
from tsuyaku.loading.model import model_from_checkpoint
from tsuyaku_export.exporters.huggingface import write_huggingface
from tsuyaku_export.importers import read_source

pytestmark = pytest.mark.filterwarnings("ignore:Recommended. pip install sacremoses")

RELEASED = Path(__file__).parents[1] / "released/0.1.0"
SOURCE, TARGET = sentences(2, longest=30)


def export(source, output, *options):
    arguments = ["export", source, "--output", output, "--format", "huggingface", *options]
    return CliRunner().invoke(
        build_app("export"), list(map(str, arguments)), catch_exceptions=False
    )


def assert_exported_alike(checkpoint, folder):
    """Returns the log-probability of a target, which transformers must agree on."""
    folder.mkdir()
    write_huggingface(checkpoint, folder)
    config = checkpoint.config
    source = config.frame_source(config.first_pair, checkpoint.source_vocabulary.encode(SOURCE))
    target = checkpoint.target_vocabulary.encode(TARGET)
    with model_from_checkpoint(checkpoint, precision="fp32", threads=1) as ours:
        [[expected]] = ours.engine.score([(source, target)], 0).result()

    model, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        folder, output_loading_info=True
    )
    assert not any(report.values())
    labels = [*target, config.tokens.target_end]
    with torch.no_grad():
        logits = model(torch.tensor([source]), labels=torch.tensor([labels])).logits[0]
    logits[:, config.tokens.banned] = -torch.inf
    found = logits.log_softmax(-1)[range(len(labels)), labels].sum().item()
    assert found == pytest.approx(expected.log_probability, rel=1e-4)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    assert tokenizer(SOURCE).input_ids == source[len(config.first_pair.prefix) :]
    return source, target, expected.log_probability


@pytest.mark.parametrize(
    "architecture",
    [
        {},
        MARIAN_LIKE | {"tie_output": False},
        {"tie_embeddings": False, "biases": False, "scale_scores": False, "scale_output": True},
        {"pre_norm": True, "norm": "rms", "biases": False},
        {"pre_norm": True, "norm_epsilon": 0.01, "attention_size": 48, "positions": "none"},
        T5_LIKE | {"gated": True, "activation": "gelu_tanh", "tie_output": False},
    ],
)
def test_transformers_and_ctranslate2_score_an_exported_model_alike(tmp_path, architecture):
    checkpoint = tiny_checkpoint(**architecture)
    source, target, expected = assert_exported_alike(checkpoint, tmp_path / "out")
    converter = ctranslate2.converters.TransformersConverter(str(tmp_path / "out"))
    peer = ctranslate2.Translator(converter.convert(str(tmp_path / "peer")), intra_threads=1)
    spell = transformers.AutoTokenizer.from_pretrained(tmp_path / "out").convert_ids_to_tokens
    [result] = peer.score_batch([spell(source)], [spell(target)])
    # T5 has no logits bias, so its banned tokens keep a little probability.
    assert sum(result.log_probs) == pytest.approx(
        expected, rel=0.02 if "gated" in architecture else 1e-4
    )


@pytest.mark.parametrize(
    "write", [write_t5, write_madlad, write_marian, lambda path: write_marian(path, separate=True)]
)
def test_an_imported_model_goes_back_and_comes_in_again(tmp_path, write):
    write(tmp_path / "in")
    first = read_source(tmp_path / "in")
    *_, before = assert_exported_alike(first, tmp_path / "out")
    second = read_source(tmp_path / "out")
    *_, after = assert_exported_alike(second, tmp_path / "again")
    assert second.config.first_pair == first.config.first_pair
    assert after == pytest.approx(before, rel=0.02)  # UNK is now banned


def test_a_model_trained_here_gives_the_same_translations(tmp_path):
    assert export(RELEASED / "run/model", tmp_path / "out").exit_code == 0
    lines = (RELEASED / "validation.tsv").read_text("utf-8").splitlines()
    texts = [line.partition("\t")[0] for line in lines]
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "out")
    outputs = model.generate(**tokenizer(texts, padding=True, return_tensors="pt"))
    with Translator(RELEASED / "run/model", device="cpu", precision="fp32") as translator:
        expected = [result.text for result in translator.translate(texts)]
    assert tokenizer.batch_decode(outputs, skip_special_tokens=True) == expected


def test_an_architecture_that_transformers_lacks_is_refused(tmp_path):
    with pytest.raises(ModelError, match="the nearest, Marian, needs norm = layer, gated = False"):
        write_huggingface(tiny_checkpoint(norm="rms", gated=True), tmp_path)


def test_only_an_untouched_export_is_replaced(tmp_path):
    for _ in range(2):
        assert "Pegasus" in export(RELEASED / "bundle", tmp_path / "out").stdout
    (tmp_path / "out/model.safetensors").write_text("trained further")
    with pytest.raises(TsuyakuError, match=r"holds model\.safetensors"):
        export(RELEASED / "bundle", tmp_path / "out")
    with pytest.raises(TsuyakuError, match="are for bundles"):
        export(RELEASED / "bundle", tmp_path / "other", "--precision", "int8")
