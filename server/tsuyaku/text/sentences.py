"""Finds the sentences of a passage, and cuts those that are too long for the model."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import sentencex

from tsuyaku.text.languages import UNIT, UNSPACED, UNSPACED_LETTER, uses_spaces
from tsuyaku.text.passage import LINE_BREAKS, Passage, Range

_LINE = re.compile(f"[^{LINE_BREAKS}]+")
_CELL_BORDER = re.compile(r"(?<!\S)\|(?!\S)")
_MAY_END_SENTENCE = re.compile(r"[^a-z \w\s,'’\"“”()\-–—$%&/]\W{0,30}+\w")
# One whole sentence that needs no trimming. Most texts are such, so this is tried first.
_SIMPLE = re.compile(
    r"""(?![a-z]\))(?:(?=[^\W\d_])|"[A-Z][a-zA-Z\d ,'\-]++"(?=[ ,]))"""
    r"""(?:[a-zA-Z ,]++|[^\W_]++|['’\-、$%/]|[;:](?= )|(?<=\d)[.:](?=\d)"""
    r"""|\([a-zA-Z\d ,'\-]++\)|(?<= )"[a-zA-Z\d ,'\-]++")++(?<![ \-])[.!?。？！]?"""
)
_SEMICOLON_OR_COLON_ENDS = ("el", "hy")
_WINDOW = 2000  # characters that sentencex gets at a time: on Japanese, its time is quadratic
# sentencex never splits inside quotes or brackets, where models drop sentences as anywhere else.
_BRACKET = re.compile(r'["“”„«»()\[\]]')
_DIGIT = re.compile("[0-9０-９]")
_CLOSERS = "\"”“’'»«)]"
# Abbreviations that sentencex lacks, and those that it must not split in front of certain words.
_ABBREVIATION = re.compile(
    r"\b(?:(?:Ms|Mx|Ft|Wm|Atty|(?i:e\.g|i\.e|cf|vs|viz|resp|approx|incl|excl))\. "
    r"|(?i:ca|vol|ch|chap|eq|para|pp|est|max|min|tel|ext|ref)\. (?=[\d$€£]|[IVX]{2})"
    r"|[ap]\.m\. (?=\w+day\b|[A-Z]{1,2}T\b|UTC|Eastern|Central|Pacific|local))"
)
# Behind what may be an abbreviation ("me.", "no.", "May."), sentencex takes "I" for a numeral.
_STOP_BEFORE_I = re.compile(r"[a-z]\. (?=I(?: [a-z]|['’][a-z]))")
_ASIDE = re.compile(r"[-–—] ?[a-z]")
_QUOTING_PARTICLE = re.compile(
    "(?<=[」』）)])(?:と|って|の|を|が|に|で(?!も)|など|は(?!い))|(?<=[？！?!])(?:と[聞言思尋叫い]|って)"
)

# Bullets, numbers of a list, the marks of Markdown's headings and quotes, a speaker's dash.
_LIST_MARKS = re.compile(
    r"(?:\s+|[-–—*+•·>|=#]++(?=\s)|[-–—•·](?=[^\W\d])|\[[ xX]\]|\[\d+\]"
    r"|\((?:\d{1,3}|[a-z]|[ivx]{1,4})\)|(?:\d{1,3}(?:\.\d{1,3})*[.)]|[a-z]\))(?=\s|[A-Z]))*+"
)
_RULE = " -–—*+•·>|=#_"
_BRACKETS = {'"': '"', "“": "”", "(": ")", "[": "]", "«": "»"}
_WORD = re.compile(rf"[^\W\d_]{{2}}|[{UNSPACED}]|[^\W\d_\x00-\u052f]")
# Where to cut a long sentence, from the best kind of place to the worst.
_CUTS = [
    re.compile(r"[.!?;:] |[。！？；：]"),
    re.compile(r", |[、，]| (?=[-–—(])"),
    re.compile(r" (?=(?:and|but|or|because|und|aber|oder|et|mais|y|pero|и) )"),
    re.compile(" "),
]
_MIN_REPETITIVE_WORDS = 14

SECTION_LENGTH = 20_000
_SECTION_ENDS = [
    re.compile(r"(?=[\r\n])"),
    re.compile(r"[^\W\d]{5}[.!?](?=\s+[^\Wa-z])|。(?=\w)"),
    re.compile(r"[.!?。！？](?=\s)"),
    re.compile(r"\S(?=\s)"),
]


def find_sentences(text: str, language: str, split: bool) -> Iterator[Range]:
    """The ranges of the sentences, less list marks and quotes. Line breaks always divide them."""
    if is_simple_sentence(text, language):
        yield 0, len(text)
        return
    spaced = uses_spaces(language)
    for line in _LINE.finditer(text):
        inner = _boundaries(line[0], language, spaced) if split else []
        for start, end in pairwise([0, *inner, len(line[0])]):
            start, end = _trim(text, line.start() + start, line.start() + end, split)
            if start < end:
                yield start, end


def is_simple_sentence(text: str, language: str) -> bool:
    """If so, `find_sentences` would find just the whole text."""
    return _SIMPLE.fullmatch(text) is not None and not language.startswith(_SEMICOLON_OR_COLON_ENDS)


def has_word(text: str, start: int, end: int, spaced: bool = True) -> bool:
    """If the language is not `spaced`, only its own script counts."""
    return (_WORD if spaced else UNSPACED_LETTER).search(text, start, end) is not None


def is_repetitive(text: str, tokens: Sequence[int]) -> bool:
    """Models lose their place in such a sentence, and then drop its ending."""
    if len(tokens) < _MIN_REPETITIVE_WORDS or 2 * len(set(tokens)) > len(tokens):
        return False
    words = UNIT.findall(text)
    pairs = set(pairwise(words))
    return len(words) >= _MIN_REPETITIVE_WORDS and 3 * len(pairs) <= 2 * len(words)


def split_sections(passage: Passage) -> Iterator[Passage]:
    """Cuts a long text between sentences, so that no later step works on more than a section."""
    text, start = passage.text, 0
    while len(text) - start > SECTION_LENGTH:
        window = start + SECTION_LENGTH // 2, start + SECTION_LENGTH
        ends = (match.end() for each in _SECTION_ENDS if (match := each.search(text, *window)))
        end = next(ends, window[1])
        yield passage.slice(start, end)
        start = end
    yield passage.slice(start, len(text)) if start else passage


def _boundaries(line: str, language: str, spaced: bool) -> list[int]:
    borders = [match.start() for match in _CELL_BORDER.finditer(line)] if "|" in line else []
    if not _MAY_END_SENTENCE.search(line):
        return borders
    plain = _BRACKET.sub(" ", line) if spaced else _DIGIT.sub("n", line)
    offsets = set(borders)
    before_i = (match.end() for match in _STOP_BEFORE_I.finditer(plain))
    for offset in chain(_candidates(plain, language.lower()[:2]), before_i):
        if spaced:
            offset = _after_closers(line, offset)
        if _is_boundary(line, offset):
            offsets.add(offset)
    return sorted(offsets)


def _candidates(line: str, language: str) -> Iterator[int]:
    start = 0
    while start < len(line):
        found = sentencex.get_sentence_boundaries(language, line[start : start + _WINDOW])
        offsets = [start + each["start_index"] for each in found[1:]]
        if start + _WINDOW >= len(line):
            yield from offsets
            return
        # What follows the last boundary is cut short, so the next window judges that one again.
        yield from offsets[:-1] or offsets
        start = (offsets[:-1] or offsets or [start + _WINDOW - 100])[-1]


def _after_closers(line: str, offset: int) -> int:
    """Moves a boundary to the start of the word that follows the punctuation and its quotes."""
    while offset and line[offset - 1] in ' "“”„«»()[]':
        offset -= 1
    while offset < len(line) and line[offset] in _CLOSERS:
        offset += 1
    return offset + (line[offset : offset + 1] == " ")


def _is_boundary(line: str, offset: int) -> bool:
    before, following = line[max(offset - 10, 0) : offset], line[offset : offset + 1]
    if not before or not following or following in ",;:" or _QUOTING_PARTICLE.match(line, offset):
        return False
    if not before.endswith(" "):
        return not (before[-1] + following).isascii() and before[-1] != "."
    if following.islower() and before.rstrip().endswith((*_CLOSERS, "..")):
        return False
    if _ASIDE.match(line, offset):
        return False
    abbreviations = _ABBREVIATION.finditer(line, max(offset - 10, 0), offset + 12)
    return all(match.end() != offset for match in abbreviations)


def _trim(text: str, start: int, end: int, split: bool) -> Range:
    marks = _LIST_MARKS.match(text, start, end)
    start = marks.end() if marks else start
    sentence = text[start:end].rstrip()
    if sentence.endswith(("-", "*", "|", "=", "#", ">")):
        sentence = sentence[: len(sentence.rstrip(_RULE))]
    # Models copy a sentence in quotes as if it were a title, and mend a quote that has no partner.
    if split and sentence:
        closer = _BRACKETS.get(sentence[0])
        if closer and closer not in sentence[1:-1]:
            start, sentence = start + 1, sentence[1:]
        for opener, closer in _BRACKETS.items() if sentence[-1:] in _CLOSERS else ():
            if sentence.endswith(closer) and opener not in sentence[:-1]:
                sentence = sentence[:-1]
    stripped = sentence.lstrip()
    start += len(sentence) - len(stripped)
    return start, start + len(stripped.rstrip())


def cut_in_two(text: str) -> tuple[Range, Range]:
    """Cuts at the best place in the middle half."""
    middle = len(text) // 2
    for pattern in _CUTS:
        places = [match.end() for match in pattern.finditer(text, middle // 2, middle * 3 // 2 + 1)]
        if places := [place for place in places if place < len(text)]:
            break
    cut = min(places, key=lambda place: abs(place - middle), default=middle)
    return (0, len(text[:cut].rstrip())), (len(text) - len(text[cut:].lstrip()), len(text))
