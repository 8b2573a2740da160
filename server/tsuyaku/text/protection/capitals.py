"""Text in capitals, which models copy instead of translating."""

import re
from collections.abc import Sequence

from tsuyaku.text.passage import Range
from tsuyaku_export.vocabulary import Vocabulary

_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_CAPITAL = "[A-ZÀ-ÖØ-ÞĀ-ſΑ-ΩЀ-Я]"
_RUN = rf"\b{_CAPITAL}{{2,}}+(?:(?:['’-]|,? ){_CAPITAL}++\b)*+(?!\w)"
_THREE_CAPITALS = re.compile(_CAPITAL * 3)
# Words of protocols and programming languages, and the English that shows a word to be one.
_KEYWORD = re.compile(
    "GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|CONNECT|TRACE|SELECT|INSERT|UPDATE|CREATE|ALTER|DROP"
    "|JOIN|WHERE|FROM|ORDER|GROUP|BY|INTO|TABLE|LIMIT|UNION|PATH|HOME|DEBUG|INFO|ERROR"
)
_CONSTANTS = frozenset(("NULL", "TRUE", "FALSE", "README"))
_BEFORE_KEYWORD = re.compile(r"\b(?:an?|the|[Uu]se[sd]?|using|via|with|by|or|only|HTTP|SQL) $")
_AFTER_KEYWORD = re.compile(
    r" (?:request|method|statement|clause|command|quer[yi]e?|keyword|operator|variable|header|flag"
    r"|instruction|directive|parameter|function|endpoint|call|signal|verb|constant|macro)s?\b"
)


def is_keyword(text: str, start: int, end: int) -> bool:
    """Whether a run of capitals is a name, as in "the GET request", rather than emphasis."""
    words = _WORD.findall(text, start, end)
    if _AFTER_KEYWORD.match(text, end) or _CONSTANTS.issuperset(words):
        return True
    return all(map(_KEYWORD.fullmatch, words)) and bool(
        _BEFORE_KEYWORD.search(text, max(start - 8, 0), start)
    )


def find_capitals(text: str, vocabulary: Vocabulary) -> list[Range]:
    """The whole text, or the runs of capitals in it that are more than acronyms."""
    if text.isupper() and all(each.isupper() for each in text if each.isalpha()):
        return [(0, len(text))]
    if not _THREE_CAPITALS.search(text):
        return []

    def is_ordinary(word: str) -> bool:
        if len(word) < 3 or not word.isupper():
            return False
        return len(vocabulary.encode(word.lower())) == 1 < len(vocabulary.encode(word))

    return [
        run.span()
        for run in re.finditer(_RUN, text)
        if any(map(is_ordinary, _WORD.findall(run[0])))
    ]


def in_usual_case(text: str, ranges: Sequence[Range], vocabulary: Vocabulary) -> str:
    """Writes each word of the ranges in the case that takes the fewest tokens. No offset moves."""
    if sum(map(str.isalpha, text)) < 3:  # US or IT, as likely as not
        return text
    opening = next(index for index, each in enumerate(text) if each.isalpha())

    def recase(match: re.Match[str]) -> str:
        word = match[0]
        if not any(start <= match.start() < end for start, end in ranges):
            return word
        forms = [word.lower(), word.capitalize(), word][match.start() == opening :]
        # A long word stays in capitals only if they win clearly, as they do for an acronym.
        return min(
            (form for form in forms if len(form) == len(word)),
            key=lambda form: len(vocabulary.encode(form)) + (form == word and len(word) > 3),
        )

    return _WORD.sub(recase, text)
