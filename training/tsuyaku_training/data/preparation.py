"""Turns a recipe's text into what a run starts from: a first checkpoint, and token ids."""

import json
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import torch

from tsuyaku.errors import TsuyakuError
from tsuyaku.loading.sources import locate
from tsuyaku.pipeline.model_set import resolve_pair
from tsuyaku_export.checkpoint import Checkpoint, LanguagePair, ModelConfig, write_checkpoint
from tsuyaku_export.importers import read_source
from tsuyaku_training.data.augmentation import Augmenter
from tsuyaku_training.data.corpus import Pair, describe_skipped, read_pairs
from tsuyaku_training.data.dataset import EncodedPair, Summary, write_dataset
from tsuyaku_training.data.subwords import learn_vocabulary, special_tokens
from tsuyaku_training.errors import CorpusError, RecipeError
from tsuyaku_training.model.transformer import Transformer
from tsuyaku_training.recipes.settings import DataSettings, Recipe

VALIDATION_FILE = "validation.json"
HELD_OUT_SHARE, MAX_HELD_OUT = 0.05, 1000
LENGTH_SLACK = 10  # sides that differ by no more tokens are never badly matched


class PairEncoder:
    """Turns pairs into token ids, framed as the model reads and writes them."""

    def __init__(self, checkpoint: Checkpoint, data: DataSettings) -> None:
        self.checkpoint, self.data = checkpoint, data
        self.languages = choose_languages(checkpoint.config, data)
        token = self.languages.language_token
        self.forced_tokens = [] if token is None else [token]

    def source(self, text: str) -> list[int]:
        ids = self.checkpoint.source_vocabulary.encode(text)
        return self.checkpoint.config.frame_source(self.languages, ids)

    def target(self, text: str) -> list[int]:
        ids = self.checkpoint.target_vocabulary.encode(text)
        return [*self.forced_tokens, *ids, self.checkpoint.config.tokens.target_end]

    def encode_usable(self, pairs: Iterable[Pair], skipped: Counter[str]) -> Iterator[EncodedPair]:
        data = self.data
        for source_text, target_text in pairs:
            source, target = self.source(source_text), self.target(target_text)
            shorter, longer = sorted(
                [len(source) - len(self.languages.prefix), len(target) - len(self.forced_tokens)]
            )
            if max(len(source), len(target)) > data.max_length:
                skipped[f"longer than {data.max_length} tokens"] += 1
            elif longer > max(shorter * data.max_length_ratio, shorter + LENGTH_SLACK):
                skipped["badly matched in length"] += 1
            else:
                yield source, target


def choose_languages(config: ModelConfig, data: DataSettings) -> LanguagePair:
    try:
        return resolve_pair(config, data.source_language or None, data.target_language or None)
    except TsuyakuError as error:
        raise RecipeError(f"--from and --to must fit the model: {error}") from error


def with_languages(data: DataSettings, source: str, target: str) -> DataSettings:
    """Fills in the languages that were not named, by which a corpus's columns are found."""
    languages = {
        "source_language": data.source_language or source,
        "target_language": data.target_language or target,
    }
    return data.model_copy(update=languages)


def prepare(recipe: Recipe, folder: Path) -> Summary:
    data, seed = recipe.data, recipe.training.seed
    if not data.train:
        raise RecipeError("there is no training text: give --data, or data.train in the recipe")
    checkpoint = None
    if recipe.initial_model:
        checkpoint = _imported_model(recipe, recipe.initial_model)
        languages = choose_languages(checkpoint.config, data)
        data = with_languages(data, languages.source, languages.target)
    elif not (data.source_language and data.target_language):
        raise RecipeError("name the languages with --from and --to, or in the recipe's [data]")

    sample, count = sample_pairs(data.train, data, recipe.vocabulary.sample_pairs, seed)
    if data.validation:
        validation, _ = sample_pairs(data.validation, data, recipe.validation.max_pairs, seed)
        held_out = set()
    else:
        size = min(MAX_HELD_OUT, recipe.validation.max_pairs, 1 + int(count * HELD_OUT_SHARE))
        validation = random.Random(seed).sample(sample, min(size, len(sample)))
        held_out = {source for source, _ in validation}

    if checkpoint is None:
        checkpoint = _untrained_model(recipe, Augmenter(recipe.augmentation, seed).vary(sample))
    del sample
    encoder = PairEncoder(checkpoint, data)

    def draw(number: int) -> tuple[Iterator[EncodedPair], Counter[str]]:
        skipped = Counter[str]()
        pairs = _without(read_pairs(data.train, data, skipped), held_out, skipped)
        varied = Augmenter(recipe.augmentation, seed + number).vary(pairs)
        return encoder.encode_usable(varied, skipped), skipped

    draws = map(draw, range(recipe.augmentation.draws))
    summary = write_dataset(draws, folder, len(encoder.forced_tokens))
    if not all(summary.draw_sizes):
        raise _nothing_usable(data.train, Counter(summary.skipped))
    write_checkpoint(checkpoint, folder)
    (folder / VALIDATION_FILE).write_text(json.dumps(validation))
    return summary


def sample_pairs(
    files: tuple[Path, ...], data: DataSettings, size: int, seed: int
) -> tuple[list[Pair], int]:
    """A reservoir sample of up to `size` pairs, and how many there are in all."""
    sample: list[Pair] = []
    generator, skipped, count = random.Random(seed), Counter[str](), 0
    for count, pair in enumerate(read_pairs(files, data, skipped), start=1):
        if count <= size:
            sample.append(pair)
        elif (place := int(generator.random() * count)) < size:
            sample[place] = pair
    if not sample:
        raise _nothing_usable(files, skipped)
    return sample, count


def _nothing_usable(files: Iterable[Path], skipped: Counter[str]) -> CorpusError:
    names = " and ".join(map(str, files))
    return CorpusError(f"no usable pair in {names} (skipped: {describe_skipped(skipped)})")


def _without(pairs: Iterable[Pair], sources: set[str], skipped: Counter[str]) -> Iterator[Pair]:
    for pair in pairs:
        if pair[0] in sources:
            skipped["held out for validation"] += 1
        else:
            yield pair


def _imported_model(recipe: Recipe, source: str) -> Checkpoint:
    checkpoint = read_source(locate(source))
    chosen = recipe.search.model_dump(exclude_unset=True)
    search = checkpoint.config.search.model_copy(update=chosen)
    changes = {
        "search": search,
        "label_smoothing": recipe.training.label_smoothing,
        "input_peaks": {},  # training would outdate them
    }
    return replace(checkpoint, config=checkpoint.config.model_copy(update=changes))


def _untrained_model(recipe: Recipe, sample: Iterable[Pair]) -> Checkpoint:
    sentences, start_token = chain.from_iterable(sample), not recipe.architecture.zero_start
    vocabulary = learn_vocabulary(sentences, recipe.vocabulary, start_token=start_token)
    languages = LanguagePair(source=recipe.data.source_language, target=recipe.data.target_language)
    config = ModelConfig(
        architecture=recipe.architecture.with_vocabulary(len(vocabulary)),
        language_pairs=(languages,),
        tokens=special_tokens(vocabulary),
        search=recipe.search,
        label_smoothing=recipe.training.label_smoothing,
    )
    torch.manual_seed(recipe.training.seed)
    weights = Transformer(config.architecture).state_dict()
    return Checkpoint(config, vocabulary, vocabulary, {k: v.numpy() for k, v in weights.items()})
