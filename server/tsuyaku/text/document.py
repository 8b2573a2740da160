"""One text of a request: taken apart into sentences, and put together from their translations."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tsuyaku.messages import Alignment
from tsuyaku.text.alignment import WordAlignment
from tsuyaku.text.glossary import Glossary
from tsuyaku.text.languages import IDEOGRAPHIC_SPACE, uses_spaces
from tsuyaku.text.markup.icu import split_choices
from tsuyaku.text.markup.passages import read_passages
from tsuyaku.text.passage import Count, Edit, Passage, Range, Role, Tag
from tsuyaku.text.plurals import COUNT_MARKER
from tsuyaku.text.protection.alphabet import Alphabet
from tsuyaku.text.protection.masking import Masked, mask
from tsuyaku.text.protection.restoring import (
    Piece,
    complete,
    match_opening_case,
    restore,
    unchanged,
)
from tsuyaku.text.protection.spans import protect
from tsuyaku.text.sentences import cut_in_two, find_sentences


@dataclass(frozen=True, kw_only=True)
class ParseOptions:
    """How the texts of a request are taken apart."""

    format: str
    source_language: str
    target_language: str
    alphabet: Alphabet
    glossary: Glossary | None
    split_sentences: bool
    max_tokens: int
    max_markup_depth: int
    check_cancelled: Callable[[], None] = lambda: None  # called often; raises to stop the work


@dataclass(slots=True)
class Sentence:
    start: int  # the range of the source that its translation replaces
    end: int
    passage: Passage
    terms: Sequence[Edit]  # glossary terms, by their ranges in the source
    masked: Masked

    @property
    def sole_term(self) -> str | None:
        """The target term, if the sentence is just one term, as a label or a heading may be."""
        if not self.terms or self.passage.tags or self.terms[0][:2] != (self.start, self.end):
            return None
        return self.terms[0][2].upper() if self.masked.is_all_capitals else self.terms[0][2]


class Document:
    def __init__(self, source: str, options: ParseOptions) -> None:
        self.source = source
        self.sentences: list[Sentence] = []
        self._options = options
        self._spacing: list[Edit] = []  # spaces between sentences that the target adds or drops
        marker = COUNT_MARKER.match(source)
        text = " " * marker.end() + source[marker.end() :] if marker else source
        for whole in read_passages(text, options.format, options.max_markup_depth):
            if marker:
                whole.count = Count(int(marker[1]))
            for passage in split_choices(whole, options.target_language):
                self._add_passage(passage)
        self.sentences.sort(key=lambda sentence: sentence.start)

    def _add_passage(self, passage: Passage) -> None:
        options = self._options
        terms = options.glossary.find(passage.text) if options.glossary else []
        terms = [(*passage.source_range(start, end), target) for start, end, target in terms]
        passage = protect(passage, options.alphabet)
        previous_end = None
        for found in find_sentences(passage.text, options.source_language, options.split_sentences):
            for (start, end), sentence in self._fitting(passage, found, terms):
                if previous_end is not None:
                    self._adjust_spacing(passage, previous_end, start, sentence)
                self.sentences.append(sentence)
                previous_end = end

    def _fitting(
        self, passage: Passage, at: Range, terms: list[Edit]
    ) -> Iterator[tuple[Range, Sentence]]:
        """The sentence, in as many parts as it takes for each to fit the model."""
        start, end = at
        limit = self._options.max_tokens
        if end - start <= 16 * limit:  # no token is longer
            sentence = self._sentence(passage, start, end, terms)
            if len(sentence.masked.tokens) <= limit or end - start == 1:
                yield at, sentence
                return
        for first, last in cut_in_two(passage.text[start:end]):
            if first < last:
                yield from self._fitting(passage, (start + first, start + last), terms)

    def _sentence(self, passage: Passage, start: int, end: int, terms: list[Edit]) -> Sentence:
        part = passage.slice(start, end)
        source_start, source_end = passage.source_range(start, end)
        if terms:
            terms = terms[bisect_left(terms, (source_start,)) : bisect_left(terms, (source_end,))]
            terms = [term for term in terms if _is_intact(part, term)]
        if part.tags:
            part = _with_edge_tags(passage, part, start, end)
            source_start = min(source_start, part.tags[0].start)
            source_end = max(source_end, part.tags[-1].end)
        masked = mask(part, self.source, self._options.alphabet, terms)
        return Sentence(source_start, source_end, part, terms, masked)

    def _adjust_spacing(self, passage: Passage, end: int, start: int, following: Sentence) -> None:
        between, spaced = passage.text[end:start], self._options.alphabet.spaced
        if spaced == uses_spaces(self._options.target_language):
            return
        if between == " ":
            first, last = passage.source_range(end, start)
            is_outside = self.sentences[-1].end <= first < following.start
            if is_outside and self.source[first:last] in (" ", IDEOGRAPHIC_SPACE):
                self._spacing.append((first, last, "" if spaced else " "))
        elif not spaced and not any(map(str.isspace, between)):
            self._spacing.append((following.start, following.start, " "))

    def mask(
        self,
        sentence: Sentence,
        *,
        inline_target_terms: bool = False,
        numbers: Sequence[Range] = (),
    ) -> Masked:
        alphabet = self._options.alphabet
        return mask(
            sentence.passage,
            self.source,
            alphabet,
            sentence.terms,
            insist=inline_target_terms,
            numbers=numbers,
        )

    def restore(
        self,
        sentence: Sentence,
        masked: Masked,
        target: str,
        align: Callable[[str], WordAlignment] | None,
    ) -> list[Piece]:
        """The pieces that replace a sentence, given what the model wrote for `masked`."""
        if term := sentence.sole_term:
            return [Piece(masked.passage.escape(term), sentence.terms[0][:2])]
        target = complete(masked, target.strip())
        if target == masked.passage.text and not sentence.terms:
            return self.untranslated(sentence)
        target = match_opening_case(masked, target)
        return restore(masked, target, align(target) if align else None)

    def untranslated(self, sentence: Sentence) -> list[Piece]:
        return unchanged(sentence.passage, sentence.start, sentence.end)

    def assemble(self, translations: Sequence[Sequence[Piece]]) -> "Assembly":
        """`translations` has the pieces of each sentence."""
        changes = [
            _Change(sentence.start, sentence.end, pieces, True)
            for sentence, pieces in zip(self.sentences, translations, strict=True)
        ]
        if self._spacing:
            changes += [
                _Change(start, end, [Piece(text)], False) for start, end, text in self._spacing
            ]
            changes.sort(key=lambda change: (change.start, change.end))
        return Assembly(self.source, changes)


def _is_intact(sentence: Passage, term: Edit) -> bool:
    """Whether the term is neither inside an object, such as a URL, nor cut by a sentence's end."""
    start, end = sentence.position(term[0]), sentence.position(term[1])
    return start < end and sentence.source_range(start, end) == term[:2]


def _with_edge_tags(passage: Passage, part: Passage, start: int, end: int) -> Passage:
    """Adds the tags just outside a sentence whose partners are inside: their words may move."""
    source_start, source_end = passage.source_range(start, end)
    before = start - (passage.text[start - 1 : start] == " ")
    lowest = passage.ends[before - 1] if before else passage.tags[0].start
    behind = end + (passage.text[end : end + 1] == " ")
    highest = passage.starts[behind] if behind < len(passage.text) else passage.tags[-1].end
    opening: list[Tag] = []
    closing: list[Tag] = []
    for tag in part.tags:  # inner closing tags come first
        if tag.role is Role.CLOSE and lowest <= tag.partner < source_start:
            opening.append(Tag(tag.partner, source_start, Role.OPEN, tag.start))
            source_start = tag.partner
    for tag in reversed(part.tags):
        if tag.role is Role.OPEN and source_end <= tag.partner < highest:
            [partner] = passage.tags_between(tag.partner, tag.partner + 1)
            closing.append(Tag(source_end, partner.end, Role.CLOSE, tag.start))
            source_end = partner.end
    return replace(part, tags=[*reversed(opening), *part.tags, *closing])


@dataclass(slots=True)
class _Change:
    start: int
    end: int
    pieces: Sequence[Piece]
    is_sentence: bool


class Assembly:
    """The source with its changes made. A copied range may hold changes too, as alt text does."""

    def __init__(self, source: str, changes: Sequence[_Change]) -> None:
        self._source, self._changes = source, changes
        self._starts = [change.start for change in changes]
        self._parts: list[str] = []
        self._length = 0
        self.sentence_alignments: list[Alignment] = []
        self.word_alignments: list[Alignment] = []
        self._target_ranges: dict[int, Range] = {}
        self._copy(0, len(source), first=0)
        self.target_ranges = [
            self._target_ranges.get(index, (0, 0))
            for index, change in enumerate(changes)
            if change.is_sentence
        ]
        self.text = "".join(self._parts)

    def _write(self, text: str) -> None:
        self._parts.append(text)
        self._length += len(text)

    def _copy(self, start: int, end: int, first: int) -> None:
        index = bisect_left(self._starts, start, first)
        while index < len(self._changes) and (change := self._changes[index]).start < end:
            self._write(self._source[start : change.start])
            self._make(change, index)
            start = change.end
            index = bisect_left(self._starts, start, index + 1)
        self._write(self._source[start:end])

    def _make(self, change: _Change, index: int) -> None:
        begun = self._length
        for content, aligned in change.pieces:
            piece_start = self._length
            if isinstance(content, str):
                self._write(content)
            else:
                self._copy(*content, first=index + 1)
            if aligned:
                self.word_alignments.append(Alignment(*aligned, piece_start, self._length))
        if change.is_sentence:
            self._target_ranges[index] = begun, self._length
            self.sentence_alignments.append(
                Alignment(change.start, change.end, begun, self._length)
            )
