"""The parts of a text that belong to a program or a network, and so must come through unchanged."""

import re
from functools import cache

from tsuyaku.text.languages import UNSPACED
from tsuyaku.text.passage import OBJECT

_LETTER = rf"[^\W{UNSPACED}]"
_NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
_WORD_START = rf"(?<!{_LETTER})"
_ADDRESS_CHARACTER = rf"[^\s<>\"“”«»()\[\]{OBJECT}\u3001-\u30ff\uff01-\uff65\U0001f000-\U0001faff]"
# Brackets belong to an address in pairs, and punctuation at its end belongs to the sentence.
_ADDRESS = (
    rf"(?:{_ADDRESS_CHARACTER}|\({_ADDRESS_CHARACTER}*+\)|\[{_ADDRESS_CHARACTER}*+\])+"
    r"(?<![.,;:!?'’…*])"
)
_PRINTF_TYPE = r"[-+#0',]{0,4}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?(?:hh|ll|[hlLzjt])?[A-Za-z@]"
_DATE_FIELD = r"(?:\b(?:y+|Y+|M+|L+|d+|E+|c+|H+|h+|m+|s+|S+|a|z+|Z+)\b|'[^']{1,12}')"

_KINDS = (
    # addresses
    rf"(?<![A-Za-z0-9])(?i:[a-z][a-z0-9+]{{1,15}}://|www\.|mailto:){_ADDRESS}",
    rf"(?<![.%+'-]){_WORD_START}(?:{_LETTER}|[.%+'-]){{1,64}}+@{_LETTER}(?:[.-]*+{_LETTER})*+",
    rf"(?<![&#]){_WORD_START}[@#](?:[A-Za-z_]{_LETTER}*+)(?:[./-]{_LETTER}++)*+",
    # templates: {{name}}, {% tag %}, ${name}, %{name}, {0}, {n, number}, [[name]], <%= x %>
    r"\$?\{\{\{?[^{}\n]{0,200}+\}?\}\}|\{%[^\n]{0,200}?%\}|<%[^\n]{0,200}?%>",
    r"[$%#]?\{(?:[^{}\n]|\{[^{}\n]{0,40}+\}){0,100}+\}|\[\[[^\[\]\n]{1,100}+\]\]",
    r"\$t\([^()\n]{1,200}+\)",
    rf"\$\([\w.:-]{{1,100}}+\)|\${_NAME}\$?|@:[\w.]+\w|(?<![\w:]):[a-z][a-z0-9_+-]*[a-z0-9]:?",
    # printf and its relatives: %s, %1$s, %(name)d, %NAME%, %1, %%
    rf"%#@\w+@|%[A-Za-z_]\w{{2,40}}+%|%(?:\d{{1,2}}\$|\([\w.]+\)|<\w+>){_PRINTF_TYPE}|%<\w+>",
    rf"(?<!\d)%{_PRINTF_TYPE}|%[sd](?![a-z])|%%|(?<!\d)%L?\d{{1,2}}",
    # markup and escapes that are written out
    r"</?[A-Za-z0-9][^<>\n]{0,200}+(?<! )>|&(?:#\w{1,8}|[A-Za-z]{2,31});|\x1b\[[\d;]*+[A-Za-z]",
    r"`[^`\n]{1,200}+`",
    # paths, options, file and host names, identifiers
    rf"(?<![^\s(\"'“=])(?:[A-Za-z]:\\|\\\\|(?:~|\.{{0,2}})/(?=[A-Za-z_.])){_ADDRESS}",
    r"(?P<escape>(?:\\[nrt])+)|(?<![^\s(\"'“\[,])--[a-z][a-z0-9-]*+(?:=[\w./-]*\w)?",
    rf"(?<![./-]){_WORD_START}(?:[A-Za-z0-9_-]{{1,64}}+/){{0,8}}"
    r"(?:[A-Za-z0-9_-]{2,64}+|[A-Za-z](?=\.(?:com?|org|net|io)\b))"
    rf"(?:\.[A-Za-z0-9_-]{{1,64}}(?=\.[a-z]))*\.[a-z][a-z0-9_]++(?:\(\)|(?::\d+)?/{_ADDRESS}|:\d+)?",
    rf"{_WORD_START}(?:(?=_*+[A-Za-z0-9]++_++[A-Za-z0-9]|__\w){_NAME}(?:\(\))?|{_NAME}\(\))",
    # patterns of dates, and codes such as hashes
    rf"^(?=.{{0,40}}(?:EEE|MMM|yyyy|[Hh]:mm))(?:{_DATE_FIELD}[-/.:, ]*+){{1,12}}$",
    r"\b(?:(?:[YyMDdHhms]{2,4})[-/.:]){1,5}[YyMDdHhms]{2,4}\b",
    r"(?<![A-Za-z0-9-])(?=[A-Za-z0-9-]{0,40}?\d[A-Za-z]{1,8}\d)[A-Za-z0-9-]{6,80}[A-Za-z0-9]",
)
# Only in a program's messages: in prose, $1 is money. The others are Apple's.
_MESSAGE_KINDS = (
    r"\$\d{1,2}(?![\d]|[.,]\d)",
    rf"%(?:\d{{1,2}}\$)?(?:#@\w+@|\(\w+\){_PRINTF_TYPE})|%arg\b",
)
# A quick test for any of them. It begins with one class, so that `re` can skip other characters.
_MAY_HOLD_ANY = re.compile(
    r"[%${@#<&\\/_`\x1b.:\-\[(0-9](?:(?<=[^.:\-\[(0-9%])|(?<=%)(?! )|(?<=[.:])[a-z]"
    r"|(?<=--)[a-z]|(?<=\[)\[|(?<=\()\)"
    r"|(?<=\d)[A-Za-z]{1,8}\d|(?<=[Ww]{3}\.)|(?<=[YyMDdHhms]{2}[-.:])[YyMDdHhms]{2})"
)

# A count gives the noun after it a plural, so the model sees it as a number.
_COUNT = re.compile(
    r"#|%(?:\d+\$|\(\w+\)|<\w+>)?[-+#0-9.',]*[hlzj]*[diuf]|[<>~≈≤≥±−$€£¥]?[\d.,]*\d\S{0,2}"
    r"|[$%#]?[{(]+\s*(?:n|\w*?(?:count|num|number|total|amount|days|hours|minutes|seconds))\s*[})]+s?"
    r"|\{\s*\w+\s*,\s*number\b.*",
    re.IGNORECASE,
)
# These take their arguments by position, so a translation must keep their order.
_POSITIONAL = re.compile(rf"(?<!%)%{_PRINTF_TYPE}|\{{(?:[:!][^{{}}]*)?\}}")


@cache
def _pattern(is_message: bool) -> re.Pattern[str]:
    return re.compile("|".join(_MESSAGE_KINDS * is_message + _KINDS))


def find_placeholders(text: str, is_message: bool = False) -> list[re.Match[str]]:
    """A match of the group `escape` is a line break or a tab that is written out."""
    may_hold_any = _MAY_HOLD_ANY.search(text) or "MMM" in text or "EEE" in text or "yyyy" in text
    return list(_pattern(is_message).finditer(text)) if may_hold_any else []


def is_count(original: str) -> bool:
    return len(original) < 50 and _COUNT.fullmatch(original) is not None


def is_variable(original: str) -> bool:
    """Whether a program fills it in, unlike a number, a name or an address."""
    return original == "#" or original.lstrip("$#").startswith(("%", "{", "("))


def is_positional(original: str) -> bool:
    return _POSITIONAL.search(original) is not None and "://" not in original
