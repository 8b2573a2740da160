"""One text of a request: taken apart into sentences, and put together from their translations."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tsuyaku.concurrency.threads import raise_if_cancelled
from tsuyaku.text.alignment import WordAlignment
from tsuyaku.text.assembly import Assembly, Change
from tsuyaku.text.glossary import Glossary, check_growth
from tsuyaku.text.languages import IDEOGRAPHIC_SPACE, uses_spaces
from tsuyaku.text.markup.icu import split_choices
from tsuyaku.text.markup.passages import read_passages
from tsuyaku.text.passage import OBJECT, WRAP, Count, Edit, Passage, Range
from tsuyaku.text.protection.access_keys import lift_access_keys
from tsuyaku.text.protection.alphabet import Alphabet
from tsuyaku.text.protection.drop_caps import with_drop_cap
from tsuyaku.text.protection.masking import Masked, mask
from tsuyaku.text.protection.numbers import AMBIGUOUS_SEPARATOR, mend_separators
from tsuyaku.text.protection.restoring import (
    Piece,
    complete,
    curl_apostrophes,
    lower_opening,
    mend_opening,
    restore,
    unchanged,
)
from tsuyaku.text.protection.spans import (
    drop_reading_aids,
    hide_placeholders,
    hide_unreadable,
    needs_no_hiding,
)
from tsuyaku.text.sentences import (
    cut_in_two,
    find_sentences,
    has_word,
    is_repetitive,
    is_simple_sentence,
    split_sections,
)
from tsuyaku.text.wrapping.line_ends import join_broken_words, mark_wraps

_MAX_TOKEN_LENGTH = 16  # SentencePiece's default, in characters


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
    plural_count: int | None = None
    is_message: bool = False  # of a program, which has more kinds of placeholder than prose


@dataclass(slots=True)
class Sentence:
    start: int  # the range of the source that its translation replaces
    end: int
    passage: Passage
    terms: Sequence[Edit]  # glossary terms, by their ranges in the source
    masked: Masked
    foreign_text: str | None = None  # its words, if the model can read none of them

    @property
    def sole_term(self) -> str | None:
        """The target term, if the sentence is just one term, as a label or a heading may be."""
        if not self.terms or any(tag.needs_alignment for tag in self.passage.tags):
            return None
        if self.terms[0][:2] != self.passage.source_range(0, len(self.passage.text)):
            return None
        term = self.terms[0][2]
        if self.masked.is_all_capitals:
            return term.upper()
        return term.capitalize() if term.islower() and self.passage.text[0].isupper() else term


class Document:
    def __init__(self, source: str, options: ParseOptions) -> None:
        self.source = source
        self.sentences: list[Sentence] = []
        self._options = options
        self._spacing: list[Change] = []  # spaces between sentences that the target adds or drops
        self._term_length = 0  # of all target terms so far
        if sentence := self._as_one_plain_sentence():
            self.sentences.append(sentence)
            return
        for passage in self._read_passages():
            follows_sentence = False
            for section in split_sections(passage):
                raise_if_cancelled()
                follows_sentence = self._add_section(section, follows_sentence)
        self.sentences.sort(key=lambda sentence: sentence.start)

    def mask(
        self,
        sentence: Sentence,
        *,
        inline_target_terms: bool = False,
        numbers: Sequence[Range] = (),
    ) -> Masked:
        """The sentence masked anew, for a second search."""
        return mask(
            sentence.passage,
            self.source,
            self._options.alphabet,
            self._options.source_language,
            sentence.terms,
            inline_target_terms=inline_target_terms,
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
        options = self._options
        raise_if_cancelled()
        if sentence.terms and (term := sentence.sole_term):
            pieces = restore(Masked(sentence.passage, []), term, None)
            return [piece._replace(aligned=sentence.terms[0][:2]) for piece in pieces]
        target = complete(masked, target.strip())
        if target == masked.passage.text and not sentence.terms:
            return self.untranslated(sentence)
        target = mend_opening(masked, target)
        is_open_ended = "…" in self.source[sentence.end - 1 : sentence.end + 1]
        if is_open_ended and not masked.passage.text.endswith("."):
            target = target.removesuffix(".") or target  # or it would end in ".…"
        if sentence.start and not sentence.terms and self._is_fragment(sentence):
            target = lower_opening(target, options.alphabet.target)
        pieces = restore(masked, target, align(target) if align else None)
        if AMBIGUOUS_SEPARATOR.search(self.source, sentence.start, sentence.end):
            languages = options.source_language, options.target_language
            pieces = mend_separators(pieces, masked, self.source, *languages)
        if len(pieces) > 1 and "'" in target:
            syntax = ("{", "<") if options.format == "text" else ("{",)
            pieces = curl_apostrophes(pieces, self.source, syntax)
        return pieces

    def untranslated(self, sentence: Sentence) -> list[Piece]:
        return unchanged(sentence.passage, sentence.start, sentence.end)

    def assemble(self, translations: Sequence[Sequence[Piece]]) -> Assembly:
        """`translations` has the pieces of each sentence."""
        changes = [
            (sentence.start, sentence.end, pieces)
            for sentence, pieces in zip(self.sentences, translations, strict=True)
        ]
        return Assembly(self.source, changes, self._spacing)

    def _is_fragment(self, sentence: Sentence) -> bool:
        """Whether it is a branch of a message or a template, in the middle of a sentence."""
        before = self.source[max(sentence.start - 2, 0) : sentence.start]
        return sentence.passage.text[0].islower() and before.rstrip().endswith(("{", "}"))

    def _as_one_plain_sentence(self) -> Sentence | None:
        """The commonest text by far, for which every step below would change nothing."""
        text, options, alphabet = self.source, self._options, self._options.alphabet
        if (
            options.glossary
            or options.format != "text"
            or len(text) > _MAX_TOKEN_LENGTH * options.max_tokens
            or not is_simple_sentence(text, options.source_language)
            or not needs_no_hiding(text, alphabet, options.is_message)
            or not has_word(text, 0, len(text), alphabet.spaced)
        ):
            return None
        passage = Passage.verbatim(text)
        masked = mask(passage, text, alphabet, options.source_language)
        return Sentence(0, len(text), passage, (), masked) if self._fits(masked) else None

    def _fits(self, masked: Masked) -> bool:
        return len(masked.tokens) <= self._options.max_tokens and not (
            self._options.split_sentences and is_repetitive(masked.passage.text, masked.tokens)
        )

    def _read_passages(self) -> Iterator[Passage]:
        text, options = self.source, self._options
        if options.format == "text" and options.split_sentences:
            text = mark_wraps(text, options.source_language)
        for passage in read_passages(text, options.format, options.max_markup_depth):
            passage.count = None if options.plural_count is None else Count(options.plural_count)
            yield from split_choices(passage, options.target_language)

    def _add_section(self, passage: Passage, follows_sentence: bool) -> bool:
        """Returns whether a sentence reaches the end, so that the next section follows one."""
        options, alphabet = self._options, self._options.alphabet
        passage = drop_reading_aids(passage)
        if WRAP in passage.text:
            passage = join_broken_words(passage, alphabet)
        if "&" in passage.text or "_" in passage.text:
            passage = lift_access_keys(passage, alphabet)
        terms = self._find_terms(passage, options.glossary) if options.glossary else []
        words = hide_placeholders(passage, options.is_message)
        passage = hide_unreadable(words, alphabet)
        previous_end = 0 if follows_sentence else None
        for found in find_sentences(passage.text, options.source_language, options.split_sentences):
            raise_if_cancelled()
            if not has_word(passage.text, *found, alphabet.spaced):
                self._add_if_foreign(passage.slice(*found), words)
                continue
            for (start, end), sentence in self._fitting(passage, found, terms):
                if previous_end is not None:
                    self._adjust_spacing(passage, previous_end, start, sentence)
                self.sentences.append(sentence)
                previous_end = end
        return previous_end == len(passage.text)

    def _find_terms(self, passage: Passage, glossary: Glossary) -> list[Edit]:
        found = glossary.find(passage.text)
        self._term_length += sum(len(target) for _, _, target in found)
        check_growth(len(self.source), self._term_length)
        return [(*passage.source_range(start, end), target) for start, end, target in found]

    def _add_if_foreign(self, part: Passage, words: Passage) -> None:
        start, end = part.source_range(0, len(part.text))
        text = words.text[words.position(start) : words.position(end)].replace(OBJECT, "")
        if has_word(text, 0, len(text)):
            self.sentences.append(Sentence(start, end, part, (), Masked(part, []), text))

    def _fitting(
        self, passage: Passage, at: Range, terms: list[Edit]
    ) -> Iterator[tuple[Range, Sentence]]:
        """The sentence, in as many parts as it takes for the model to translate all of each."""
        start, end = at
        options = self._options
        if end - start <= _MAX_TOKEN_LENGTH * options.max_tokens:
            sentence = self._sentence(passage, start, end, terms)
            if self._fits(sentence.masked) or end - start == 1:
                yield at, sentence
                return
        for first, last in cut_in_two(passage.text[start:end]):
            raise_if_cancelled()
            if first < last:
                yield from self._fitting(passage, (start + first, start + last), terms)

    def _sentence(self, passage: Passage, start: int, end: int, terms: list[Edit]) -> Sentence:
        part = passage.slice(start, end)
        source_start, source_end = passage.source_range(start, end)
        if terms:
            terms = terms[bisect_left(terms, (source_start,)) : bisect_left(terms, (source_end,))]
            terms = [term for term in terms if _is_intact(part, term)]
        if passage.tags and (tags := passage.tags_with_edges(start, end)):
            part = with_drop_cap(replace(part, tags=tags))
            source_start = min(source_start, tags[0].start)
            source_end = max(source_end, tags[-1].end)
        options = self._options
        masked = mask(part, self.source, options.alphabet, options.source_language, terms)
        return Sentence(source_start, source_end, part, terms, masked)

    def _adjust_spacing(self, passage: Passage, end: int, start: int, following: Sentence) -> None:
        between, spaced = passage.text[end:start], self._options.alphabet.spaced
        if spaced == uses_spaces(self._options.target_language):
            return
        if between == " ":
            first, last = passage.source_range(end, start)
            is_outside = self.sentences[-1].end <= first < following.start
            if is_outside and self.source[first:last] in (" ", IDEOGRAPHIC_SPACE):
                self._spacing.append((first, last, [Piece("" if spaced else " ")]))
        elif not spaced and not any(map(str.isspace, between)):
            self._spacing.append((following.start, following.start, [Piece(" ")]))


def _is_intact(sentence: Passage, term: Edit) -> bool:
    """Whether the term is neither inside an object, such as a URL, nor cut by a sentence's end."""
    start, end = sentence.position(term[0]), sentence.position(term[1])
    return start < end and sentence.source_range(start, end) == term[:2]
