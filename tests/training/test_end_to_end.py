import subprocess
from dataclasses import replace

import pytest
import torch

from tests.support.firefox import seeded_firefox, write_firefox
from tests.support.models import START, T5_LIKE, tiny_checkpoint
from tests.support.server_process import ServerProcess
from tests.training.task import TSUYAKU, metrics, pairs, recipe_with, write_tsv
from tsuyaku import Client, Translator
from tsuyaku_export.checkpoint import Language, LanguagePair, load_checkpoint, save_checkpoint
from tsuyaku_training.data.batches import Batcher, Position
from tsuyaku_training.data.dataset import Dataset
from tsuyaku_training.distillation import Teacher, distill
from tsuyaku_training.errors import RecipeError, RunError
from tsuyaku_training.loop.trainer import train
from tsuyaku_training.model.loss import IGNORED

LEARNING = (
    "training.steps=300",
    "training.batch_tokens=768",
    "training.micro_batch_tokens=768",
    "training.dropout=0",
    "training.attention_dropout=0",
    "training.save_every=100",
    "optimizer.learning_rate=0.03",
)


@pytest.fixture(scope="module")
def trained(recipe_file, tmp_path_factory):
    run = tmp_path_factory.mktemp("trained")
    train(recipe_with(recipe_file, *LEARNING), run)
    return run / "model"


def test_a_trained_model_is_exported_and_served_and_has_learned_the_task(trained, tmp_path):
    subprocess.run([*TSUYAKU, "export", trained, "--output", tmp_path / "bundle"], check=True)
    unseen = dict(sorted(set(pairs(100, seed=2)) - set(pairs(1500, seed=0))))
    with ServerProcess("--model", tmp_path / "bundle") as server, Client(server.address) as client:
        translations = client.translate(list(unseen))
    right = [found.text == text for found, text in zip(translations, unseen.values(), strict=True)]
    assert sum(right) >= 0.95 * len(unseen) > 50


def test_fine_tuning_keeps_the_model_as_it_is_and_lowers_its_loss(tmp_path):
    languages = [
        LanguagePair(source="en", target=t, prefix=(p,)) for t, p in [("fr", 7), ("de", 8)]
    ]
    start = tiny_checkpoint(language_pairs=languages, **T5_LIKE)
    save_checkpoint(start, tmp_path / "start")
    corpus = write_tsv(tmp_path / "a.tsv", [("the red door", "die Tür ist rot")] * 40)
    settings = [f"initial_model={tmp_path / 'start'}", "optimizer.learning_rate=0.01"]
    settings += [f"data.train={corpus}", f"data.validation={corpus}"]
    settings += ["training.steps=30", "training.batch_tokens=64"]
    with pytest.raises(RecipeError, match="en to fr, en to de"):
        train(recipe_with("fine-tune", *settings), tmp_path / "run")

    train(recipe_with("fine-tune", *settings, "data.target_language=de-AT"), tmp_path / "run")
    [(_, before), (_, after)] = metrics(tmp_path / "run", "validation_loss")
    assert after < before / 5
    assert Dataset(tmp_path / "run/prepared")[0][0][0] == 8
    assert load_checkpoint(tmp_path / "run/model").config == start.config


def test_a_firefox_file_can_be_fine_tuned(tmp_path):
    write_firefox(seeded_firefox(), tmp_path / "start")
    corpus = write_tsv(tmp_path / "a.tsv", [("the red door", "die Tür ist rot")] * 40)
    settings = [f"initial_model={tmp_path / 'start'}", "optimizer.learning_rate=0.01"]
    settings += [f"data.train={corpus}", f"data.validation={corpus}"]
    settings += ["training.steps=30", "training.batch_tokens=64"]
    train(recipe_with("fine-tune", *settings), tmp_path / "run")
    [(_, before), (_, after)] = metrics(tmp_path / "run", "validation_loss")
    assert after < before / 2
    assert load_checkpoint(tmp_path / "run/model").config.architecture.is_recurrent


def test_a_many_to_many_model_learns_to_write_after_its_language_token(tmp_path):
    start = tiny_checkpoint()
    english, french, german = 7, 8, 9  # stand for language tokens
    many_to_many = {
        "language_pairs": (),
        "source_languages": (Language(code="en", prefix=(english,)),),
        "target_languages": (Language(code="fr", token=french), Language(code="de", token=german)),
    }
    start = replace(start, config=start.config.model_copy(update=many_to_many))
    save_checkpoint(start, tmp_path / "start")
    corpus = write_tsv(tmp_path / "a.tsv", [("de", "en"), *[("die Tür ist rot", "the door")] * 40])
    settings = [f"initial_model={tmp_path / 'start'}", "optimizer.learning_rate=0.02"]
    settings += [f"data.train={corpus}", f"data.validation={corpus}", "validation.max_pairs=2"]
    settings += ["training.steps=50", "training.batch_tokens=64"]
    settings += ["data.source_language=en-US", "data.target_language=deu_Latn"]
    train(recipe_with("fine-tune", *settings), tmp_path / "run")

    batcher = Batcher(Dataset(tmp_path / "run/prepared"), START, seed=0)
    row = next(batcher.rows(Position()))
    batch = batcher.batch([row], torch.device("cpu"))
    assert batch.source[0, 0] == english
    assert batch.target[0, :2].tolist() == [START, german]
    assert batch.labels[0, 0] == IGNORED
    assert (batch.labels != IGNORED).sum() == row.target_tokens
    # Validation runs the engine, which forces the token too.
    assert metrics(tmp_path / "run", "validation_bleu")[-1][1] == pytest.approx(100)


def test_a_student_trains_on_its_teachers_translations(trained, recipe_file, tmp_path):
    sources = [source for source, _ in pairs(60, seed=3)]
    (tmp_path / "text").write_text("\n".join(sources))
    teacher, run = Teacher(str(trained), tmp_path / "text"), tmp_path / "run"
    recipe = recipe_with(recipe_file, "data.train=[]")
    distill(recipe, teacher, run)
    with Translator(trained) as translator:
        expected = [
            f"{s}\t{t.text}\n" for s, t in zip(sources, translator.translate(sources), strict=True)
        ]
    written = run / "teacher/pairs.tsv"
    assert written.read_text("utf-8") == "".join(expected)
    assert Dataset(run / "prepared").summary.draw_sizes == [60]
    losses = metrics(run, "loss")
    assert losses[-1][1] < losses[0][1]

    written.write_bytes(written.read_bytes()[:500])  # as a kill would leave it
    distill(recipe, teacher, run, resume=True)
    assert written.read_text("utf-8") == "".join(expected)
    with pytest.raises(RunError, match="another teacher"):
        distill(recipe, replace(teacher, model=str(run / "model")), run, resume=True)
