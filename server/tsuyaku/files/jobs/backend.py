"""What a job needs of a Translator or a Client."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Protocol

from tsuyaku.messages import AUTO, ModelInfo, Translation, TranslationOptions
from tsuyaku.pipeline.routing import Router
from tsuyaku.text.languages import standard_tag


class ModelLister(Protocol):
    def list_models(self) -> list[ModelInfo]: ...


class Backend(ModelLister, Protocol):
    def submit(
        self,
        texts: Sequence[str],
        options: TranslationOptions,
        progress: Callable[[int], None] | None = None,
        /,
    ) -> Future[list[Translation]]: ...


def resolve_languages(backend: ModelLister, options: TranslationOptions) -> tuple[str | None, str]:
    """The languages as the user wrote them, or else the only ones that the models allow.

    Formats need them before any text is sent. The source is None if it is to be detected.
    """
    source, target = options.source_language, options.target_language
    if not (source and target):
        route = Router(backend.list_models()).route(source, target, options.model)
        source, target = source or standard_tag(route.source), target or standard_tag(route.target)
    return None if source.strip().lower() == AUTO else source, target
