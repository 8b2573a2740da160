"""The in-process API: real text goes in, and its translation comes out."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self, TypeVar

from tsuyaku.engine.engine import check_options
from tsuyaku.engine.jobs import Hypothesis, SearchOptions
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.errors import InvalidRequestError
from tsuyaku.loading.model import Model, open_model
from tsuyaku.messages import ModelInfo, TargetScore, Translation, TranslationOptions
from tsuyaku.pipeline.direction import Direction
from tsuyaku.pipeline.futures import continue_with
from tsuyaku.pipeline.passes import Passes
from tsuyaku.text.document import Document, ParseOptions
from tsuyaku.text.glossary import compile_glossary
from tsuyaku.text.languages import choose_pair
from tsuyaku.text.markup.passages import FORMATS
from tsuyaku.text.markup.tags import MAX_MARKUP_DEPTH
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE

# Models see few longer sentences in training, and leave parts of them out.
LONG_SENTENCE_TOKENS = 128

_SURROGATE = re.compile("[\ud800-\udfff]")

T = TypeVar("T")


class Translator:
    """Translates in this process. Any number of threads may share one."""

    def __init__(
        self,
        model: str | Path | Model | None = None,
        *,
        device: str = "auto",
        precision: str | None = None,
        threads: int | ThreadBudget | None = None,
        max_markup_depth: int = MAX_MARKUP_DEPTH,
    ) -> None:
        """`model` is a bundle, a checkpoint, a Hugging Face folder or a name on the hub."""
        if model is None or isinstance(model, str | Path):
            model = open_model(model, device=device, precision=precision, threads=threads)
        self._defaults = model.config.search
        self._max_markup_depth = max_markup_depth
        self._directions = {
            (pair.source, pair.target): Direction(model, pair)
            for pair in model.config.language_pairs
        }
        self.engine = model.engine
        self.info = ModelInfo(model.name, tuple(self._directions), model.device, model.precision)

    def translate(self, texts: Sequence[str], **options: Any) -> list[Translation]:
        """One translation for each text. The keywords are the fields of TranslationOptions."""
        return _wait(self.submit(texts, TranslationOptions(**options)))

    def submit(
        self,
        texts: Sequence[str],
        options: TranslationOptions,
        progress: Callable[[int], None] | None = None,
        caller: Hashable = None,
    ) -> Future[list[Translation]]:
        """As `translate`, without waiting. Bad input raises at once, and cancelling stops the work.

        `progress` is told how many more sentences are done, on one of the engine's threads.
        Requests with the same `caller` share one turn among the others.
        """
        if options.format not in FORMATS:
            raise InvalidRequestError(
                f"format must be one of {', '.join(FORMATS)}, not {options.format!r:.40}"
            )
        direction = self._direction(options.source_language, options.target_language)
        search = self._search_options(options)
        reading = ParseOptions(
            format=options.format,
            source_language=direction.pair.source,
            target_language=direction.pair.target,
            alphabet=direction.alphabet,
            glossary=compile_glossary({} if options.glossary is None else options.glossary),
            split_sentences=options.split_sentences,
            max_tokens=LONG_SENTENCE_TOKENS if options.split_sentences else direction.max_tokens,
            max_markup_depth=self._max_markup_depth,
        )
        documents = [Document(text, reading) for text in _strings("texts", texts)]
        return Passes(direction, documents, search).start(progress, caller)

    def score(
        self, sources: Sequence[str], targets: Sequence[str], **options: Any
    ) -> list[TargetScore]:
        """How likely the model finds each target. Both sides are taken whole, as they are."""
        return _wait(self.submit_scores(sources, targets, **options))

    def submit_scores(
        self,
        sources: Sequence[str],
        targets: Sequence[str],
        *,
        source_language: str | None = None,
        target_language: str | None = None,
        length_penalty: float | None = None,
    ) -> Future[list[TargetScore]]:
        direction = self._direction(source_language, target_language)
        sources, targets = _strings("sources", sources), _strings("targets", targets)
        if len(sources) != len(targets):
            raise InvalidRequestError(
                f"there are {len(sources)} sources but {len(targets)} targets"
            )
        if any(map(_SURROGATE.search, [*sources, *targets])):
            raise InvalidRequestError("a text holds a lone surrogate, and so is not valid Unicode")
        search = self._search_options(TranslationOptions(length_penalty=length_penalty))
        model = direction.model
        pairs = [
            (
                direction.source_ids(model.source_vocabulary.encode(source)),
                model.target_vocabulary.encode(target),
            )
            for source, target in zip(sources, targets, strict=True)
        ]
        result: Future[list[TargetScore]] = Future()

        def finish(found: list[list[Hypothesis]]) -> None:
            scores = [
                TargetScore(one.score, one.log_probability, len(one.tokens) + 1) for [one] in found
            ]
            result.set_result(scores)

        continue_with(result, self.engine.score(pairs, search.length_penalty), finish)
        return result

    def close(self) -> None:
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _direction(self, source: str | None, target: str | None) -> Direction:
        if source and target and (source, target) in self._directions:
            return self._directions[source, target]
        return self._directions[choose_pair(self.info.language_pairs, source, target)]

    def _search_options(self, options: TranslationOptions) -> SearchOptions:
        hypotheses = 1 + options.alternatives
        wide_enough = min(max(self._defaults.beam_size, hypotheses), MAX_BEAM_SIZE)
        penalty = options.length_penalty
        search = SearchOptions(
            beam_size=wide_enough if options.beam_size is None else options.beam_size,
            length_penalty=self._defaults.length_penalty if penalty is None else penalty,
            exact_beam=options.exact_beam,
            hypotheses=hypotheses,
            attention=options.alignments,
        )
        check_options(search)
        return search


def _strings(name: str, values: Iterable[str]) -> list[str]:
    strings = list(values)
    if isinstance(values, str) or not all(isinstance(each, str) for each in strings):
        raise InvalidRequestError(f"{name} must be a list of strings")
    return strings


def _wait(future: Future[T]) -> T:
    try:
        return future.result()
    finally:
        future.cancel()  # frees the engine if the wait was interrupted
