"""The in-process API: text goes in, and its translation comes out."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from tsuyaku.engine.jobs import Hypothesis, Job, SearchOptions
from tsuyaku.errors import NotFoundError
from tsuyaku.messages import Alternative, ModelInfo, TargetScore, Translation, TranslationOptions
from tsuyaku.models import Model, open_model

T = TypeVar("T")


def _then(first: Future[Any], finish: Callable[[Any], T]) -> Future[T]:
    result: Future[T] = Future()

    def forward(_: object) -> None:
        with suppress(InvalidStateError):
            try:
                result.set_result(finish(first.result()))
            except Exception as error:
                result.set_exception(error)

    result.add_done_callback(lambda _: first.cancel())
    first.add_done_callback(forward)
    return result


class Translator:
    def __init__(
        self,
        model: str | Path | Model | None = None,
        *,
        device: str = "auto",
        precision: str | None = None,
        threads: int | None = None,
    ) -> None:
        if model is None or isinstance(model, str | Path):
            model = open_model(model, device=device, precision=precision, threads=threads)
        self._model = model
        self.engine = model.engine
        pairs = tuple((pair.source, pair.target) for pair in model.config.language_pairs)
        self.info = ModelInfo(model.name, pairs, model.device, model.precision)

    def translate(self, texts: Sequence[str], **options: Any) -> list[Translation]:
        return self.submit(texts, TranslationOptions(**options)).result()

    def submit(
        self,
        texts: Sequence[str],
        options: TranslationOptions,
        progress: Callable[[int], None] | None = None,
    ) -> Future[list[Translation]]:
        defaults = self._model.config.search
        penalty = options.length_penalty
        search = SearchOptions(
            beam_size=defaults.beam_size if options.beam_size is None else options.beam_size,
            length_penalty=defaults.length_penalty if penalty is None else penalty,
            exact=options.exact_beam,
            hypotheses=1 + options.alternatives,
        )
        encode = self._source_encoder(options.source_language, options.target_language)
        decode = self._model.target_vocabulary.decode
        jobs = [Job(encode(text), search) for text in texts if text.strip()]

        def finish(results: list[list[Hypothesis]]) -> list[Translation]:
            found = ([Alternative(decode(h.tokens), h.score) for h in each] for each in results)
            ranked = [next(found) if text.strip() else [Alternative(text, 0)] for text in texts]
            return [Translation(best.text, best.score, tuple(rest)) for best, *rest in ranked]

        return _then(self.engine.submit(jobs, progress), finish)

    def score(
        self, sources: Sequence[str], targets: Sequence[str], **options: Any
    ) -> list[TargetScore]:
        return self.submit_scores(sources, targets, **options).result()

    def submit_scores(
        self,
        sources: Sequence[str],
        targets: Sequence[str],
        *,
        source_language: str | None = None,
        target_language: str | None = None,
        length_penalty: float | None = None,
    ) -> Future[list[TargetScore]]:
        encode = self._source_encoder(source_language, target_language)
        pairs = [
            (encode(source), self._model.target_vocabulary.encode(target))
            for source, target in zip(sources, targets, strict=True)
        ]
        if length_penalty is None:
            length_penalty = self._model.config.search.length_penalty
        return _then(
            self.engine.score(pairs, length_penalty),
            lambda results: [
                TargetScore(h.score, h.log_probability, len(h.tokens) + 1) for [h] in results
            ],
        )

    def _source_encoder(self, source: str | None, target: str | None) -> Callable[[str], list[int]]:
        config = self._model.config
        pairs = [
            pair
            for pair in config.language_pairs
            if source in (None, pair.source) and target in (None, pair.target)
        ]
        if len(pairs) != 1:
            raise NotFoundError(f"{self.info.name} translates {self.info.language_pairs}")
        encode = self._model.source_vocabulary.encode
        return lambda text: [*pairs[0].prefix, *encode(text), config.tokens.source_end]

    def close(self) -> None:
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
