"""The way of one request, from its texts to their translations."""

import html
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sized
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain, groupby
from numbers import Integral
from operator import attrgetter
from typing import NamedTuple

from tsuyaku.concurrency.threads import SECTION_SIZE, map_in_sections, run_text_work
from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import (
    AUTO,
    TEXT_TYPES,
    Detection,
    Translation,
    TranslationOptions,
    TranslationWarning,
    as_strings,
)
from tsuyaku.pipeline.attempt import Attempt
from tsuyaku.pipeline.detection import UNDETERMINED, detection_size, prior
from tsuyaku.pipeline.direction import ModelTables
from tsuyaku.pipeline.memory import TranslationMemory
from tsuyaku.pipeline.model_set import ModelSet
from tsuyaku.pipeline.paragraphs import Paragraph, detect_runs, find_paragraphs
from tsuyaku.pipeline.passes import translate_sentences
from tsuyaku.pipeline.requests.arguments import search_options, text_size
from tsuyaku.pipeline.results import assemble, concatenate, join_pivot, unchanged
from tsuyaku.pipeline.routing import Route
from tsuyaku.pipeline.searches import Progress, RecentSearches, Searches
from tsuyaku.text.document import Document, ParseOptions
from tsuyaku.text.glossary import Glossary, compile_glossary
from tsuyaku.text.markup.passages import FORMATS

# Models see few longer sentences in training, and leave parts of them out.
LONG_SENTENCE_TOKENS = 128
TERM_SIZE = 100  # what it costs to compile a glossary's term, in characters of text work

_WORD = re.compile(r"\w{4,40}")
_LONGEST_ENDING = 3


@dataclass(slots=True)
class RoutedText:
    """One text on its route, or one part of it if it has several languages."""

    index: int  # of the text in the request
    source: str
    route: Route | None  # None if no model has its language
    glossary: Glossary | None
    detection: Detection | None = None
    remembered: str | None = None  # its translation in the memory
    translations: list[Translation] = field(default_factory=list)  # one for each finished leg

    @property
    def content(self) -> str:
        """After the first leg of a pivot, this is the English."""
        return self.translations[-1].text if self.translations else self.source

    @property
    def legs_left(self) -> int:
        return (
            len(self.route.legs) - len(self.translations)
            if self.route and not self.remembered
            else 0
        )


class _Parsed(NamedTuple):
    text: RoutedText
    document: Document
    attempts: list[Attempt]


class TranslationRequest:
    def __init__(
        self,
        models: ModelSet,
        texts: Iterable[str],
        options: TranslationOptions,
        progress: Progress | None = None,
        caller: Hashable = None,
        recent: RecentSearches | None = None,
    ) -> None:
        """Refuses bad options at once. What is wrong with a text comes out of `run`."""
        for name, allowed in ("format", FORMATS), ("text_type", TEXT_TYPES):
            if (given := getattr(options, name)) not in allowed:
                raise InvalidRequestError(
                    f"{name} must be one of {', '.join(allowed)}, not {given!r:.40}"
                )
        count = options.plural_count
        if count is not None and not (isinstance(count, Integral) and 0 <= count < 10**9):
            raise InvalidRequestError(
                f"plural_count must be from 0 to 999999999, not {count!r:.40}"
            )
        self._models, self._options = models, options
        self._route = models.router.route(
            options.source_language, options.target_language, options.model
        )
        search_options(options, models.models[0].config.search, models.limits.max_beam_size)
        self._contents = as_strings("texts", texts)
        self._progress, self._caller, self._recent = progress, caller, recent
        self._glossaries: dict[tuple[str, str], Glossary | None] = {}  # by their languages

    async def divide(self) -> list[RoutedText]:
        """The texts with their routes. One of several languages comes in several parts."""
        terms, glossary = self._options.glossary, None
        if terms not in (None, {}):
            size = TERM_SIZE * len(terms) if isinstance(terms, Sized) else 0
            glossary = await run_text_work(compile_glossary, terms, size=size)
        texts = [RoutedText(*each, self._route, glossary) for each in enumerate(self._contents)]
        if self._route.source == AUTO:
            return await self._divide_by_language(texts)
        return texts

    async def run(self) -> list[Translation]:
        texts = await self.divide()
        if any(self._models.resources):
            await map_in_sections(self._apply_resources, texts, self._resources_size)

        # Texts that go through English first catch up with those that need only one model.
        for legs_left in (2, 1):
            by_model = defaultdict(list)
            for text in texts:
                if text.route and text.legs_left == legs_left:
                    by_model[text.route.legs[-legs_left].model].append(text)
            for model, group in by_model.items():
                async with self._models.use(model) as tables:
                    await self._translate_leg(tables, group)
        by_text = (list(parts) for _, parts in groupby(texts, attrgetter("index")))
        return await map_in_sections(self._result, by_text, _result_size)

    async def _translate_leg(self, tables: ModelTables, texts: list[RoutedText]) -> None:
        """Takes each text along the next leg of its route. All their sentences go together."""
        is_last = texts[0].legs_left == 1
        options = self._options if is_last else replace(self._options, alternatives=0)
        parsed = await map_in_sections(partial(self._parse, tables, options), texts, _size)

        attempts = [attempt for each in parsed for attempt in each.attempts]
        searches = Searches(tables.model.engine, self._caller, self._recent)
        await translate_sentences(searches, attempts, self._progress if is_last else None)

        await map_in_sections(self._assemble, parsed, lambda each: _size(each.text))

    async def _divide_by_language(self, texts: list[RoutedText]) -> list[RoutedText]:
        """Each run of paragraphs in one language goes on as a text of its own."""
        options, router, target = self._options, self._models.router, self._route.target
        can_route = partial(router.can_route, target, options.model)
        detect = partial(detect_runs, prior=cache(partial(prior, is_served=can_route)))
        paragraphs = await map_in_sections(self._find_paragraphs, texts, _size)
        groups = (
            [[each] for each in paragraphs] if options.text_type == "separate" else [paragraphs]
        )
        runs = chain.from_iterable(await map_in_sections(detect, groups, _detection_size))

        def route(language: str) -> Route | None:
            if language == UNDETERMINED:  # it has no words to translate
                return Route(language, target)
            return router.route(language, target, options.model) if can_route(language) else None

        parts = []
        for text, own in zip(texts, runs, strict=True):
            ends = [*(each.start for each in own[1:]), len(text.source)]
            for (start, found), end in zip(own, ends, strict=True):
                source = text.source[start:end]
                parts.append(
                    RoutedText(text.index, source, route(found.language), text.glossary, found)
                )
        return parts

    def _apply_resources(self, text: RoutedText) -> None:
        """Adds the server's terms under the request's own, and looks the whole text up."""
        if not (text.route and text.route.legs):
            return
        languages = text.route.legs[0].source_tag, text.route.legs[-1].target_tag
        memory, terms = self._models.resources
        if terms and languages not in self._glossaries:
            self._glossaries[languages] = self._glossary_for(*languages)
        text.glossary = self._glossaries.get(languages, text.glossary)
        is_markup = self._options.format != "text"
        if memory and (found := _recall(memory, text.source, *languages, is_markup)):
            words = text.source.strip()
            written = html.escape(found, quote=False) if is_markup else found
            text.remembered = text.source.replace(words, written, 1)

    def _glossary_for(self, source: str, target: str) -> Glossary | None:
        terms, own = self._models.resources.terms, self._options.glossary
        if not (terms and own):
            return self._models.glossary(source, target)
        replaced = {term.casefold() for term in own}
        shared = {a: b for a, b in terms(source, target).items() if a.casefold() not in replaced}
        return compile_glossary({**shared, **own})

    def _resources_size(self, text: RoutedText) -> int:
        """The first text may have to compile a glossary."""
        is_first = self._models.resources.terms and not text.index
        return _size(text) + (SECTION_SIZE if is_first and self._options.glossary else 0)

    def _find_paragraphs(self, text: RoutedText) -> list[Paragraph]:
        try:
            depth = self._models.limits.max_markup_depth
            return find_paragraphs(text.content, self._options.format, depth)
        except InvalidRequestError as error:
            raise error.in_text(text.index, len(self._contents)) from None

    def _parse(self, tables: ModelTables, options: TranslationOptions, text: RoutedText) -> _Parsed:
        assert text.route is not None
        direction, limits = tables.direction(text.route.legs[-text.legs_left]), self._models.limits
        parsing = ParseOptions(
            format=options.format,
            source_language=direction.source_language,
            target_language=direction.target_language,
            alphabet=direction.alphabet,
            glossary=text.glossary,
            split_sentences=options.split_sentences,
            max_tokens=LONG_SENTENCE_TOKENS if options.split_sentences else direction.max_tokens,
            max_markup_depth=limits.max_markup_depth,
            plural_count=options.plural_count,
            is_message=options.text_type == "messages",
        )
        try:
            document = Document(text.content, parsing)
        except InvalidRequestError as error:
            raise error.in_text(text.index, len(self._contents)) from None
        search = search_options(options, direction.model.config.search, limits.max_beam_size)
        attempts = [
            Attempt(direction, search, document, sentence, sentence.masked)
            for sentence in document.sentences
        ]
        if (memory := self._models.resources.memory) and len(text.route.legs) == 1:
            languages = direction.source_language, direction.target_language
            for each in attempts:
                sentence = text.content[each.sentence.start : each.sentence.end]
                each.remembered = _recall(memory, sentence, *languages, options.format != "text")
        return _Parsed(text, document, attempts)

    def _assemble(self, parsed: _Parsed) -> None:
        text, document, attempts = parsed
        assert text.route is not None
        aligned = self._options.alignments or len(text.route.legs) == 2
        text.translations.append(assemble(document, attempts, text.route.models, aligned))
        if text.legs_left:
            text.glossary = _keeping_terms(document, text.content)

    def _result(self, parts: list[RoutedText]) -> Translation:
        results = list(map(self._result_of_part, parts))
        result = (
            results[0] if len(parts) == 1 else concatenate([each.source for each in parts], results)
        )
        # A text of several languages is said to be in that of its longest translated part.
        main = max(
            parts, key=lambda each: (len(each.translations) > 0, bool(each.route), len(each.source))
        )
        if main.detection is None:
            return result
        language, confidence = main.detection.language, main.detection.confidence
        return replace(result, detected_language=language, detection_confidence=confidence)

    def _result_of_part(self, text: RoutedText) -> Translation:
        match text.translations:
            case [result]:
                return result
            case [first, second]:
                return join_pivot(first, second, self._options.alignments)
            case _ if text.route:
                return unchanged(text.remembered or text.source)
            case _:
                return unchanged(text.source, TranslationWarning.UNTRANSLATED)


def _recall(
    memory: TranslationMemory, text: str, source: str, target: str, is_markup: bool
) -> str | None:
    """A memory has no tags, so a text with any would lose them."""
    if is_markup and "<" in text:
        return None
    return memory.find(html.unescape(text) if is_markup else text, source, target)


def _size(text: RoutedText) -> int:
    return text_size(text.content)


def _detection_size(texts: list[list[Paragraph]]) -> int:
    return sum(detection_size(each.prose) for paragraphs in texts for each in paragraphs)


def _result_size(parts: list[RoutedText]) -> int:
    """Only several parts or a pivot leave real work: joining the translations."""
    return sum(map(_size, parts)) if len(parts) > 1 or len(parts[0].translations) == 2 else 1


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
