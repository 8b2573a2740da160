"""Reading and writing Firefox's model files. fxtranslate is an independent engine for them."""

import gzip
import json
import struct
from dataclasses import replace

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

from tests.support.firefox import (
    SHAPES,
    SMALL,
    open_fxtranslate,
    seeded_firefox,
    small_vocabulary,
    write_firefox,
)
from tests.support.models import sentences, tiny_checkpoint
from tsuyaku.cli.main import build_app
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.loading.input_peaks import measure_input_peaks
from tsuyaku.loading.model import model_from_checkpoint
from tsuyaku_export.checkpoint import load_checkpoint, save_checkpoint
from tsuyaku_export.errors import ModelError
from tsuyaku_export.exporters.huggingface import write_huggingface
from tsuyaku_export.exporters.marian import write_marian
from tsuyaku_export.graphs.arithmetic import quantise_rows
from tsuyaku_export.importers import read_source
from tsuyaku_export.importers.firefox import read_architecture
from tsuyaku_export.marian_file import (
    SETTINGS_ITEM,
    Item,
    float_item,
    index_items,
    serialise_items,
    text_item,
)

TEXTS = sentences(12, longest=5)


def ours(checkpoint, texts):
    """Greedy search in fp32, within fxtranslate's limit on the length."""
    sources = [[*checkpoint.source_vocabulary.encode(text), 0] for text in texts]
    jobs = [Job(source, SearchOptions(1), max_length=2 * len(source) + 4) for source in sources]
    with model_from_checkpoint(checkpoint, precision="fp32", threads=1) as model:
        found = model.engine.submit(jobs).result()
    return [checkpoint.target_vocabulary.decode(best.tokens).split() for best, *_ in found]


def theirs(model_file, texts):
    engine = open_fxtranslate(model_file)
    return [engine.translate(text).split() for text in texts]


def rewrite(model_file, change):
    """Applies `change` to the items of a float32 file."""
    stored = index_items(model_file.read_bytes())
    settings = stored.pop(SETTINGS_ITEM).read_as_stored().tobytes().rstrip(b"\0").decode()
    items = {name: float_item(tensor.read()) for name, tensor in stored.items()}
    items[SETTINGS_ITEM] = text_item(settings)
    change(items)
    model_file.write_bytes(serialise_items(items))
    (model_file.parent / "metadata.json").unlink()


@pytest.mark.parametrize("two_vocabularies", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_greedy_search_gives_fxtranslates_words(tmp_path, shape, two_vocabularies):
    target = small_vocabulary(64, seed=1) if two_vocabularies else None
    seeded = seeded_firefox(SHAPES[shape], target=target)
    seeded.weights["logits_bias"][0] = -100  # fxtranslate would allow an empty translation
    model_file = write_firefox(seeded, tmp_path, int8=False)
    found = ours(read_source(tmp_path), TEXTS[:4])
    assert found == theirs(model_file, TEXTS[:4])
    assert len(set(map(tuple, found))) > 1


@pytest.mark.parametrize("two_vocabularies", [False, True])
def test_an_int8_export_is_calibrated_for_their_engines(tmp_path, two_vocabularies):
    """Neither size of vocabulary is a multiple of 8, so both are padded."""
    target = small_vocabulary(62, seed=1) if two_vocabularies else None
    seeded = seeded_firefox(source=small_vocabulary(69), target=target)
    seeded.weights["logits_bias"][0] = -100
    peaks = measure_input_peaks(seeded)

    def same_first_words(folder, factor):
        folder.mkdir()
        model_file = write_marian(seeded, folder, {k: factor * v for k, v in peaks.items()})
        texts = sentences(40, longest=5)
        pairs = zip(ours(seeded, texts), theirs(model_file, texts), strict=True)
        return sum(mine[0][:2] == other[0][:2] for mine, other in pairs)

    assert same_first_words(tmp_path / "measured", 1) >= 30
    assert same_first_words(tmp_path / "clipped", 0.02) < 20
    assert read_source(tmp_path / "measured").config.architecture.source_vocabulary_size == 72


def test_an_int8_file_runs_with_its_own_scales_whatever_the_batch(tmp_path):
    seeded = seeded_firefox()
    peaks = measure_input_peaks(seeded)
    pairs = [([*seeded.source_vocabulary.encode(text), 0], [5, 9, 20]) for text in TEXTS]

    def scores(checkpoint, precision="int8"):
        with model_from_checkpoint(checkpoint, precision=precision, threads=1) as model:
            together = model.engine.score(pairs, 0).result()
            if precision == "int8":
                assert [model.engine.score([each], 0).result()[0] for each in pairs] == together
        return np.array([best.log_probability for [best] in together])

    def error(factor):
        (folder := tmp_path / str(factor)).mkdir()
        write_marian(seeded, folder, {name: factor * peak for name, peak in peaks.items()})
        return np.abs(scores(read_source(folder)) - scores(seeded, "fp32")).mean()

    assert 5 * error(1) < error(0.1)


def test_a_file_has_the_items_that_mozillas_have(tmp_path):
    checkpoint = seeded_firefox(SHAPES["tiny"])
    items = index_items(write_firefox(checkpoint, tmp_path).read_bytes())
    assert len(items) == 195
    assert items["encoder_l1_ffn_W1"].shape == (256, 1536)
    assert items["Wemb_QuantMultA"].read().item() == pytest.approx(12.7)


def test_int8_weights_stay_on_their_grid(tmp_path):
    original = seeded_firefox()
    write_firefox(original, tmp_path / "firefox")
    imported = read_source(tmp_path / "firefox")
    save_checkpoint(imported, tmp_path / "checkpoint")
    saved = load_checkpoint(tmp_path / "checkpoint")
    size = (tmp_path / "checkpoint/weights.safetensors").stat().st_size
    assert size < 1.5 * saved.config.architecture.weight_count

    for name, weight in saved.weights.items():
        np.testing.assert_array_equal(weight, imported.weights[name])
        np.testing.assert_allclose(weight, original.weights[name], atol=np.abs(weight).max() / 253)
    weight = saved.weights["decoder.layers.0.ssru.input.weight"]
    integers, scales = quantise_rows(weight, 127)
    assert (np.abs(integers * scales[:, None] - weight).max(axis=1) < 1e-6).mean() > 0.7
    # Without VNNI a row keeps its grid only if no pair of neighbours could saturate.
    integers, _ = quantise_rows(weight, 127, bound_pairs=True)
    assert np.abs(integers[:, ::2].astype(int) + integers[:, 1::2]).max() <= 128


@pytest.mark.parametrize(
    ("stem", "pair"),
    [("enja", ("en", "ja")), ("zh_hanten", ("zh-Hant", "en")), ("defr", ("de", "fr"))],
)
def test_gzipped_files_open_and_their_name_gives_the_languages(tmp_path, stem, pair):
    model_file = write_firefox(seeded_firefox(), tmp_path / "plain")
    (folder := tmp_path / "packed").mkdir()
    for path in (model_file, model_file.with_name("vocab.ende.spm")):
        name = path.name.replace("ende", stem)
        (folder / f"{name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    checkpoint = read_source(folder)
    assert checkpoint.config.pair(*pair) and checkpoint.config.search.beam_size == 1
    assert checkpoint.config.architecture.alignment_head == 0
    np.testing.assert_equal(dict(checkpoint.weights), dict(read_source(model_file.parent).weights))


def test_a_head_that_was_never_trained_to_align_is_not_taken_for_one(tmp_path):
    write_firefox(seeded_firefox(), tmp_path / "firefox")
    checkpoint = read_source(tmp_path / "firefox")
    architecture = checkpoint.config.architecture.model_copy(update={"alignment_head": None})
    config = checkpoint.config.model_copy(update={"architecture": architecture})
    write_firefox(replace(checkpoint, config=config), tmp_path / "ours")
    assert read_source(tmp_path / "ours").config.architecture == architecture


@pytest.mark.corpora
def test_each_real_configuration_is_taken(corpora):
    files = sorted((corpora / "firefox").glob("metadata.*.json"))
    assert files
    for metadata in (json.loads(path.read_bytes()) for path in files):
        architecture = read_architecture(metadata["modelConfig"])
        assert SHAPES[metadata["architecture"]].items() <= architecture.model_dump().items()
        # Mozilla's count includes the settings' bytes and the inputs' scales.
        assert 0 < metadata["modelStatistics"]["parameters"] - architecture.weight_count < 2000


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("transformer-decoder-autoreg", "self-attention"),
        ("dec-cell", "gru"),
        ("transformer-ffn-activation", "swish"),
        ("transformer-preprocess", "n"),
        ("transformer-tied-layers", [1, 1]),
        ("right-left", True),
        ("some-new-setting", 3),
        ("tied-embeddings-all", False),
    ],
)
def test_a_setting_that_is_not_implemented_is_refused_by_name(tmp_path, setting, value):
    def change(items):
        settings = yaml.safe_load(items[SETTINGS_ITEM].data.rstrip(b"\0"))
        items[SETTINGS_ITEM] = text_item(yaml.safe_dump(settings | {setting: value}))

    rewrite(write_firefox(seeded_firefox(), tmp_path, int8=False), change)
    with pytest.raises(ModelError, match=f"unsupported: .*{setting}"):
        read_source(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda items: items.update(Wemb=Item(0x4102, (2, 2), bytes(12))),
            "Wemb is of type 0x4102",
        ),
        (lambda items: items.update(Wpos=items["Wemb"]), "has the weight Wpos"),
        (lambda items: items.pop("decoder_l2_rnn_Wf"), "lacks the entry 'decoder_l2_rnn_Wf'"),
        (
            lambda items: items.update(decoder_l1_rnn_W_QuantMultA=float_item(np.zeros((1, 1)))),
            "the input of decoder_l1_rnn_W has the scale 0",
        ),
        (lambda items: items.pop(SETTINGS_ITEM), "lacks the entry 'special:model.yml'"),
        (lambda items: items.update(Wemb=float_item(np.ones((8, 64)))), "does not fit"),
        (lambda items: items.update(Wemb=Item(0x0404, (72, 64), b"1234")), "not fit its shape"),
        (lambda items: items.update(Wemb=float_item(np.full((72, 64), np.nan))), "holds NaN"),
    ],
)
def test_a_wrong_item_is_named(tmp_path, change, message):
    rewrite(write_firefox(seeded_firefox(), tmp_path, int8=False), change)
    with pytest.raises(ModelError, match=message):
        read_source(tmp_path)


def test_a_cut_or_damaged_file_gets_a_clear_error(tmp_path):
    model_file = write_firefox(seeded_firefox(), tmp_path)
    whole = model_file.read_bytes()
    damaged = [whole[:length] for length in (0, 7, 100, 5000, len(whole) // 2, len(whole) - 1)]
    damaged += [b"<html>Not found</html>", struct.pack("<QQ", 1, 2**62) + whole[16:]]
    damaged.append(whole[:20_000] + bytes([whole[20_000] ^ 1]) + whole[20_001:])
    for content in damaged:
        model_file.write_bytes(content)
        with pytest.raises(ModelError, match=r"alphas\.bin is (truncated or )?corrupt: \w"):
            read_source(tmp_path)
    model_file.unlink()
    for content in (gzip.compress(whole)[:-100], whole):
        model_file.with_name(f"{model_file.name}.gz").write_bytes(content)
        with pytest.raises(ModelError, match=r"bin\.gz is truncated or corrupt"):
            read_source(tmp_path)


def test_a_missing_or_foreign_vocabulary_is_refused(tmp_path):
    write_firefox(seeded_firefox(), tmp_path)
    (tmp_path / "vocab.ende.spm").write_bytes(small_vocabulary(64).sentencepiece_model)
    with pytest.raises(ModelError, match="it has 64 pieces, and the model needs 72"):
        read_source(tmp_path)
    (tmp_path / "vocab.ende.spm").unlink()
    with pytest.raises(ModelError, match="has no vocabulary"):
        read_source(tmp_path)


def test_a_model_that_an_engine_cannot_run_is_not_exported_for_it(tmp_path):
    with pytest.raises(ModelError, match=r"cannot run this model.*recipe student"):
        write_marian(tiny_checkpoint(), tmp_path, None)
    with pytest.raises(ModelError, match="multiples of 64"):
        write_firefox(seeded_firefox(SMALL | {"feed_forward_size": 48}), tmp_path)
    with pytest.raises(ModelError, match="use --format marian"):
        write_huggingface(seeded_firefox(), tmp_path)


def test_the_command_exports_a_file_that_imports_again(tmp_path):
    save_checkpoint(seeded_firefox(), tmp_path / "model")
    arguments = ["export", tmp_path / "model", "--format", "marian", "--output", tmp_path / "out"]
    CliRunner().invoke(build_app("export"), list(map(str, arguments)), catch_exceptions=False)
    assert read_source(tmp_path / "out").config.architecture == seeded_firefox().config.architecture
