import json
import re

import pytest

from tests.training.task import pairs, recipe_with, write_tsv
from tsuyaku_export.checkpoint import load_checkpoint
from tsuyaku_training.data.augmentation import Augmenter
from tsuyaku_training.data.dataset import Dataset
from tsuyaku_training.data.preparation import VALIDATION_FILE, prepare
from tsuyaku_training.data.subwords import learn_vocabulary
from tsuyaku_training.errors import CorpusError
from tsuyaku_training.recipes.settings import AugmentationSettings, VocabularySettings


def test_the_vocabulary_keeps_every_character():
    vocabulary = learn_vocabulary(["3 m² of ＡＢ"] * 5, VocabularySettings())
    text = "m² ＡＢ ﬁ ½ 猫 🙂"
    assert vocabulary.decode(vocabulary.encode(text)) == text


def test_a_vocabulary_too_small_for_its_characters_says_what_it_needs():
    text = "".join(map(chr, range(0x4E00, 0x4E80)))
    with pytest.raises(CorpusError, match=r"vocabulary.size of 38\d"):
        learn_vocabulary([text], VocabularySettings(size=300))


def test_bad_pairs_are_counted_and_the_rest_stored(recipe_file, tmp_path):
    good = pairs(50, seed=0)
    bad = [("", "rot"), ("red " * 70, "rot " * 70), ("red", "rot " * 20), ("a", "b\tc")]
    corpus = write_tsv(tmp_path / "train.tsv", bad + good)
    summary = prepare(recipe_with(recipe_file, f"data.train={corpus}"), tmp_path)
    assert summary.skipped == {
        "empty": 1,
        "longer than 64 tokens": 1,
        "badly matched in length": 1,
        "without two columns": 1,
    }
    dataset, decode = Dataset(tmp_path), load_checkpoint(tmp_path).source_vocabulary.decode
    stored = [tuple(decode(ids.tolist()) for ids in dataset[i]) for i in dataset.pairs_of_epoch(0)]
    assert stored == good


def test_without_validation_text_some_pairs_are_held_out(recipe_file, tmp_path):
    prepare(recipe_with(recipe_file, "data.validation=[]"), tmp_path)
    held_out = {source for source, _ in json.loads((tmp_path / VALIDATION_FILE).read_text())}
    dataset, decode = Dataset(tmp_path), load_checkpoint(tmp_path).source_vocabulary.decode
    trained = {decode(dataset[i][0].tolist()) for i in dataset.pairs_of_epoch(0)}
    assert len(held_out) > 50
    assert not held_out & trained
    assert held_out | trained == {source for source, _ in pairs(1500, seed=0)}


def vary(pair, **settings):
    return list(Augmenter(AugmentationSettings(**settings), seed=0).vary([pair] * 20))


def test_augmentation_puts_the_same_text_into_both_sides():
    varied = vary(
        ("トムは３時に日本の本を買った。", "Tom bought a book from Japan at three."),
        swap_terms=1,
        swap_numbers=1,
        drop_final_punctuation=1,
        terms={"トム": "Tom", "本": "book"},
        number_words={"three": 3},
    )
    assert len(set(varied)) == 20
    for source, target in varied:
        name, hour, thing = re.fullmatch("(.+)は(.+)時に日本の(.+)を買った", source).groups()
        assert target == f"{name} bought a {thing} from Japan at {hour}."


@pytest.mark.parametrize(
    "pair",
    [
        ("トムが来た。", "Tomorrow he comes."),
        ("トムはトムだ。", "Tom is himself."),
        ("2時30分です。", "It is 2:30."),
        ("3.5です。", "It is 3.5."),
    ],
)
def test_augmentation_leaves_what_does_not_match(pair):
    assert set(vary(pair, swap_terms=1, swap_numbers=1, terms={"トム": "Tom"})) == {pair}
