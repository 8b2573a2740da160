"""Tells a sentence that is wrapped over lines from a list, an address, a chat log or a corpus.

No one sign is enough, so each line end collects points, and the lines are joined at four:

    2  the sentence began with a capital, and the next line begins with a small letter
    2  a later line ends the sentence with a full stop or a colon (1 for ? or !)
    1  the next word would not have fitted on the line
    1  and other lines are filled to the same, usual width
    1  the line ends with a comma, or a word that seldom ends a sentence
    4  it ends with a hyphen, or a word that never ends one (2 in front of a capital)
   -1  several lines nearby stop short for no reason, as in a chat
   -3  the next line begins as sentences do, with "The" or "We"
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tsuyaku.text.languages import UNSPACED, UNSPACED_LETTER
from tsuyaku.text.wrapping.function_words import FunctionWords, function_words

# A decision depends on no lines further away than these.
LINES_BEHIND = 5
LINES_AHEAD = 20
MAX_JOINED_LINES = 100

_POINTS_TO_JOIN = 4
_MAX_LINE_LENGTH = 400
_WIDTHS = range(28, 133)  # that text is wrapped to
_USUAL_WIDTHS = range(58, 101)

MARGIN = " \t>"  # an indent, and the quote marks of e-mail
_CLOSERS = "\"'”“’»«)]」』）*_"
_OPENERS = "\"'“„‘«([¿¡*_`-"
_FULL_STOPS = ".。।۔"
_FINAL = (*_FULL_STOPS, *"!?…！？؟")
_INNER_END = re.compile(r"[^\W\d_]{2}[.!?][\"'”’)]* +[\"'“(]*(?P<next>[^\W\d_])|。")
_ABBREVIATED = re.compile(r"\b(?:Mrs?|Ms|Dr|Prof|St|Gen|Gov|Sen|Rep|Lt|Sgt|Rev|vs|e\.g|i\.e)\.$")
_HYPHENATED = re.compile(r"[^\W_][-\u00ad]$")
_NEGATED_VERB = re.compile(r"\b(?:do|does|did|will|must|should|shall|can|could|would) not$")
_FIRST_WORD = rf"[{UNSPACED}]|\S+"
_ITEM = re.compile(
    r"[-–—*+•·◦▪] |[•·]|\[[ xX\d]+\] |\(?(?:\d{1,2}(?:\.\d{1,2})*|[a-z]|[ivx]{2,4})[.)] "
    r"|\[?\d{1,2}:\d\d(?::\d\d)?\]|\[?\d{4}-\d\d-\d\d|<[\w-]+> (?!.*</)|--?[a-z][\w=-]*+(?:, -|  )"
)
_DASH = re.compile("[-–—] [a-z]")
_LABEL = re.compile(r"\[?\d{1,2}[:/.]\d|[^\s:]{1,20}(?: [^\s:]{1,20})?: ")  # of a speaker or field
_NOT_PROSE = re.compile(r"^(?:#|```|~~~|\||//|\$ )|\t| \| |[{}]$(?<!\w\})|^[\W_]*$")


class _Line(NamedTuple):
    margin: str
    text: str
    width: int  # in columns, with the margin
    is_open: bool  # it has text, and no sentence ends at its end


def find_continued(lines: Sequence[str], language: str | None, start: int = 0) -> Iterator[bool]:
    """For each line from `start` on, whether its last sentence goes on in the next line."""
    scorer = None
    joined, capitalised = 0, False
    for index in range(start, len(lines)):
        line = lines[index]
        following = lines[index + 1] if index + 1 < len(lines) else ""
        if (
            not following
            or (line[-1:] in "!?。" and not following[0].islower())
            or len(line) > _MAX_LINE_LENGTH
            or joined + 1 == MAX_JOINED_LINES
        ):
            joined = 0
        else:
            scorer = scorer or _Scorer(lines, function_words(language))
            capitalised = (joined and capitalised) or scorer.has_capital_start(index)
            joined = joined + 1 if scorer.is_continued(index, capitalised) else 0
        yield bool(joined)


def ends_sentence(text: str) -> bool:
    return text.rstrip(_CLOSERS).endswith(_FINAL) and not _ABBREVIATED.search(text[-6:])


def first_word(text: str) -> str:
    match = re.search(_FIRST_WORD, text)
    return match[0].lstrip(_OPENERS) if match else ""


def last_word(text: str) -> str:
    word = text.rpartition(" ")[2].lstrip(_OPENERS).replace("’", "'")
    return word[-1] if UNSPACED_LETTER.match(word[-1:]) else word


def opens_sentence(word: str, words: FunctionWords) -> bool:
    if word in ("i", "i'm", "im", "ok", "lol") and "the" in words.openers:  # as only chat does
        return True
    return word.istitle() and word.lower().rstrip(",") in words.openers


def _is_dash(line: _Line, following: _Line) -> bool:
    """Whether the next line begins with a dash in mid-sentence, rather than with a bullet."""
    return (
        _DASH.match(following.text) is not None
        and line.width in _USUAL_WIDTHS
        and line.margin == following.margin
        and line.text[-1].isalnum()
        and not _ITEM.match(line.text)
    )


class _Scorer:
    def __init__(self, lines: Sequence[str], words: FunctionWords) -> None:
        self._lines, self._words = lines, words
        self._parsed: dict[int, _Line] = {}
        # The line where the last search for the sentence's end stopped, and its points.
        self._ending = (0, 0)

    def has_capital_start(self, index: int) -> bool:
        text = self._line(index).text
        if item := _ITEM.match(text):
            text = text[item.end() :]
        inner = _INNER_END.search(text)
        return first_word(text)[:1].isupper() or bool(inner and (inner["next"] or "").isupper())

    def is_continued(self, index: int, capitalised: bool) -> bool:
        self._parsed.pop(index - LINES_BEHIND - 1, None)
        line, word = self._line(index), first_word(self._line(index + 1).text)
        is_small = word[:1].islower()
        if not line.is_open and not (is_small and capitalised):
            return False
        if not self._may_continue(index):
            return False
        points = self._points_for_last_word(line.text, is_small)
        if word[:1].isalpha() and word[0].lower() == word[0].upper():
            points *= 2  # a script without case gives fewer signs
        for_width = self._points_for_width(index)
        points += for_width
        if not line.is_open:  # as "U.S." does: the sentence splitter then decides
            return points > 0
        # A line that is much shorter than the next was not ended for lack of room.
        if points <= 0 and 5 * (line.width + len(word)) < 3 * self._line(index + 1).width:
            return False
        for_ending = self._points_for_ending(index)
        # With no other sign of prose, this may be a chat in which only some people use capitals.
        for_case = (is_small and capitalised) * (2 if for_ending or for_width == 2 else 1)
        points += for_ending + for_case - 3 * opens_sentence(word, self._words)
        return points >= _POINTS_TO_JOIN

    def _line(self, index: int) -> _Line:
        if index not in self._parsed:
            whole = self._lines[index].rstrip() if 0 <= index < len(self._lines) else ""
            text = whole.lstrip(MARGIN)
            wide = 0 if whole.isascii() else len(UNSPACED_LETTER.findall(whole))
            margin, is_open = whole.removesuffix(text), bool(text) and not ends_sentence(text)
            self._parsed[index] = _Line(margin, text, len(whole) + wide, is_open)
        return self._parsed[index]

    def _may_continue(self, index: int) -> bool:
        """Whether the two lines are prose of one paragraph, and the first is more than a label."""
        line, following = self._line(index), self._line(index + 1)
        return not (
            line.margin.count(">") != following.margin.count(">")
            or _NOT_PROSE.search(line.text)
            or _NOT_PROSE.search(following.text)
            or "   " in following.text
            or (_ITEM.match(following.text) and not _is_dash(line, following))
            or (_LABEL.match(line.text) and _LABEL.match(following.text))
            or (
                line.text.count(" ") < 2
                and line.width < 20
                and self._points_for_last_word(line.text.rstrip(","), True) == 0
            )
        )

    def _points_for_last_word(self, text: str, before_small_letter: bool) -> int:
        word = last_word(text)
        if (
            word in self._words.never_last
            or _HYPHENATED.search(word)
            or _ABBREVIATED.search(word)
            or (word == "not" and _NEGATED_VERB.search(text))
        ):
            return 4 if before_small_letter else 2
        return word in self._words.seldom_last or word.endswith((",", "、", "，"))

    def _points_for_width(self, index: int) -> int:
        around = range(max(index - LINES_BEHIND, 0), min(index + LINES_BEHIND, len(self._lines)))
        # A line of one word, such as an address, may be wider than the text was wrapped to.
        widths = [
            line.width
            for line in map(self._line, around)
            if " " in line.text or line.width > len(line.margin + line.text)
        ]
        width = max([self._line(index).width, *widths])
        unended = [
            each for each in around if self._line(each).is_open and self._line(each + 1).text
        ]
        if width not in _WIDTHS or not self._is_full(index, width):
            short = (self._line(each) for each in unended if 4 * self._line(each).width < 3 * width)
            unexplained = sum(not self._points_for_last_word(each.text, True) for each in short)
            return -1 if unexplained > 2 else 0
        full = sum(self._is_full(each, width) for each in unended)
        if width not in _USUAL_WIDTHS:
            return 2 if full == len(unended) >= 3 else int(width >= 40)
        is_alone = len(unended) == 1 and len(widths) > LINES_BEHIND
        return 1 + (3 * full >= 2 * len(unended) and not is_alone)

    def _is_full(self, index: int, width: int) -> bool:
        match = re.match(_FIRST_WORD, self._line(index + 1).text)
        # Wrapping by eye, or by a program that evens the margin, leaves a little more room.
        return self._line(index).width + 1 + (match.end() if match else 0) > width - 3

    def _points_for_ending(self, index: int) -> int:
        if index >= self._ending[0]:
            self._ending = self._find_ending(index + 1)
        return self._ending[1]

    def _find_ending(self, start: int) -> tuple[int, int]:
        for index in range(start, start + LINES_AHEAD - LINES_BEHIND):
            line = self._line(index)
            if _INNER_END.search(line.text) or line.text.rstrip(_CLOSERS)[-1:] in (
                *_FULL_STOPS,
                ":",
            ):
                return index, 2
            if ends_sentence(line.text):
                return index, 1
            if not self._may_continue(index) or not (
                self._points_for_last_word(line.text, True)
                or 4 * line.width >= 3 * self._line(index - 1).width
            ):
                break
        return index, 0
