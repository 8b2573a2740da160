"""The way of one request, from its texts to their translations."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import (
    AUTO,
    Detection,
    Translation,
    TranslationOptions,
    TranslationWarning,
)
from tsuyaku.pipeline.attempt import Attempt
from tsuyaku.pipeline.detection import UNDETERMINED, detect
from tsuyaku.pipeline.futures import RequestFuture
from tsuyaku.pipeline.models import ModelSet
from tsuyaku.pipeline.passes import Passes
from tsuyaku.pipeline.requests.arguments import Limits, as_strings, is_small, search_options
from tsuyaku.pipeline.results import assemble, join_pivot, unchanged
from tsuyaku.pipeline.routing import Route
from tsuyaku.pipeline.searches import Memory, Progress, Searches
from tsuyaku.text.document import Document, ParseOptions
from tsuyaku.text.glossary import Glossary, compile_glossary
from tsuyaku.text.markup.passages import FORMATS, read_passages

# Models see few longer sentences in training, and leave parts of them out.
LONG_SENTENCE_TOKENS = 128

_WORD = re.compile(r"\w{4,40}")
_LONGEST_ENDING = 3


@dataclass(slots=True)
class _Text:
    """One text on its route."""

    index: int
    content: str  # after the first leg of a pivot, the English
    route: Route | None  # None if no model has its language
    glossary: Glossary | None
    detection: Detection | None = None
    document: Document | None = None  # of the leg that it has come to


class TranslationRequest:
    def __init__(
        self,
        models: ModelSet,
        limits: Limits,
        texts: Iterable[str],
        options: TranslationOptions,
        progress: Progress | None,
        caller: Hashable,
        memory: Memory | None,
    ) -> None:
        """Refuses bad options at once. What is wrong with a text comes out in `start`'s future."""
        if options.format not in FORMATS:
            raise InvalidRequestError(
                f"format must be one of {', '.join(FORMATS)}, not {options.format!r:.40}"
            )
        self._models, self._limits, self._options = models, limits, options
        self._route = models.router.route(
            options.source_language, options.target_language, options.model
        )
        search_options(options, models.models[0].config.search, limits.max_beam_size)
        self._contents = as_strings("texts", texts)
        self._progress = progress
        self._future: RequestFuture[list[Translation]] = RequestFuture()
        self._passes = Passes(self._future, Searches(self._future, caller, memory))

    def start(self) -> RequestFuture[list[Translation]]:
        return self._future.start(self._translate())

    async def _translate(self) -> list[Translation]:
        options = self._options
        if options.glossary or self._route.source == AUTO or not is_small(self._contents):
            await self._future.leave_worker()
        glossary = None if options.glossary in (None, {}) else compile_glossary(options.glossary)
        texts = [_Text(*each, self._route, glossary) for each in enumerate(self._contents)]
        if self._route.source == AUTO:
            for text in texts:
                self._detect_route(text)

        pivoting = [text for text in texts if text.route and len(text.route.legs) == 2]
        halfway = await self._into_pivot(pivoting) if pivoting else {}
        routed = [text for text in texts if text.route and text.route.legs]
        translated = await self._translate_leg(routed, -1, options, self._progress)

        results = []
        for text in texts:
            if text.index in halfway:
                result = join_pivot(halfway[text.index], translated[text.index], options.alignments)
            elif text.index in translated:
                result = translated[text.index]
            elif text.route:
                result = unchanged(text.content)
            else:
                result = unchanged(text.content, TranslationWarning.UNTRANSLATED)
            if text.detection:
                language, confidence = text.detection.language, text.detection.confidence
                result = replace(
                    result, detected_language=language, detection_confidence=confidence
                )
            results.append(result)
        return results

    def _detect_route(self, text: _Text) -> None:
        options, router, target = self._options, self._models.router, self._route.target
        try:
            sample = self._prose(text.content)
        except InvalidRequestError as error:
            raise error.in_text(text.index, len(self._contents)) from None
        self._future.check_cancelled()
        text.detection = detect(sample, partial(router.can_route, target, options.model), target)
        language = text.detection.language
        if language == UNDETERMINED:  # it has no words to translate
            text.route = Route(language, target)
        elif router.can_route(target, options.model, language):
            text.route = router.route(language, target, options.model)
        else:
            text.route = None

    def _prose(self, text: str) -> str:
        """The text without its markup."""
        format, depth = self._options.format, self._limits.max_markup_depth
        if format == "text":
            return text
        passages = read_passages(text, format, depth, self._future.check_cancelled)
        return " ".join(filter(None, (each.text.strip() for each in passages)))

    async def _into_pivot(self, texts: list[_Text]) -> dict[int, Translation]:
        """Translates the texts into English, which then takes their place."""
        options = replace(self._options, alternatives=0)
        halfway = await self._translate_leg(texts, 0, options, progress=None)
        for text in texts:
            assert text.document is not None
            text.content = halfway[text.index].text
            text.glossary = _keeping_terms(text.document, text.content)
        return halfway

    async def _translate_leg(
        self, texts: list[_Text], leg: int, options: TranslationOptions, progress: Progress | None
    ) -> dict[int, Translation]:
        """Takes each text along one leg of its own route. All their sentences go together."""
        parsed = [self._parse(text, leg, options) for text in texts]
        await self._passes.translate([each for attempts in parsed for each in attempts], progress)
        results = {}
        for text, attempts in zip(texts, parsed, strict=True):
            assert text.route and text.document
            self._future.check_cancelled()
            aligned = options.alignments or len(text.route.legs) == 2
            results[text.index] = assemble(text.document, attempts, text.route.models, aligned)
        return results

    def _parse(self, text: _Text, leg: int, options: TranslationOptions) -> list[Attempt]:
        assert text.route is not None
        self._future.check_cancelled()
        direction = self._models.direction(text.route.legs[leg])
        parsing = ParseOptions(
            format=options.format,
            source_language=direction.source_language,
            target_language=direction.target_language,
            alphabet=direction.alphabet,
            glossary=text.glossary,
            split_sentences=options.split_sentences,
            max_tokens=LONG_SENTENCE_TOKENS if options.split_sentences else direction.max_tokens,
            max_markup_depth=self._limits.max_markup_depth,
            check_cancelled=self._future.check_cancelled,
        )
        try:
            document = text.document = Document(text.content, parsing)
        except InvalidRequestError as error:
            raise error.in_text(text.index, len(self._contents)) from None
        search = search_options(options, direction.model.config.search, self._limits.max_beam_size)
        return [
            Attempt(direction, search, document, sentence, sentence.masked)
            for sentence in document.sentences
        ]


def _keeping_terms(document: Document, english: str) -> Glossary | None:
    """The glossary that carries target terms, which the English holds already, through a pivot."""
    terms = {target for each in document.sentences for *_, target in each.terms}
    entries = {term: term for term in terms}
    for word in set(_WORD.findall(english)) - terms if terms else ():
        # The first model may have given a term an English ending.
        for length in range(1, _LONGEST_ENDING + 1):
            if word[:-length] in terms and len(word) - length > 3:
                entries.setdefault(word, word[:-length])
    return compile_glossary(entries)
