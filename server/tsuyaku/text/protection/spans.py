"""Takes out of a passage whatever the model would damage, to be put back after translation."""

import re
import unicodedata

from tsuyaku.text.languages import IDEOGRAPHIC_SPACE, UNSPACED
from tsuyaku.text.passage import LINE_BREAKS, OBJECT, WRAP, Edit, Passage, Role, Tag
from tsuyaku.text.protection.alphabet import Alphabet, spells
from tsuyaku.text.protection.placeholders import find_placeholders, is_variable

_DECOMPOSED = re.compile(
    "[^\\W\\d][\u0300-\u036f\u3099\u309a\uff9e\uff9f]{1,3}|[\u1100-\u11ff]{2,3}"
)
_READING_AID = re.compile("\xad|(?<=[\u3400-\u9fff々])《[\u3041-\u30ff]{1,30}》")
_ORDINAL_ENDING = re.compile(r"(?:st|nd|rd|th)\b")  # of "{count}th", which is English alone
_OVERLONG_WORD = rf"(?<!\S)[^\s{UNSPACED}]{{80,}}+"
_SHORT_WORDS = re.compile(r"(?:.{0,79} )*+.{0,79}")
_OPENERS, _CLOSERS = frozenset(" (\"'“"), frozenset(" )\"'”.,")
_UNUSUAL_SPACE = re.compile(rf"[^\S{LINE_BREAKS}]{{2,}}|[^\S {LINE_BREAKS}]")
_NEIGHBOURS = re.compile(rf"{OBJECT}(?:[ /:_.|=+-]?{OBJECT})+")

# These match Alphabet.classes.
_WORD = "[aA12O]"
_UNKNOWN_WORD = re.compile(rf"(?<!{_WORD})(?={_WORD}*?A){_WORD}++(?:-1++)*")  # Dvořák, Ω-7
_NUMBER = r"1++(?:\.1++)*+"
_FORMULA = re.compile(
    rf"(?<!{_WORD}){_WORD}++(?:G++[aA12O-]++)+"  # a^b
    rf"|(?<![aA1])(?<!1\.){_NUMBER}(?:S{_NUMBER})+"  # 3×4
    rf"|(?<![aA1SG])[SG]{_NUMBER}"  # ¥500, <5
    r"|(?<![aA1])a[a1]*+(?<=1)2++"  # log10²
    rf"|(?<![aA1])(?<!1\.)(?:{_NUMBER})?[a1]{{0,2}}(?:[2O]++[a1]{{0,2}})+(?![a1])"  # m³, H₂O, {0}px
)
_SYMBOLS = re.compile(r"(?P<spaces>(?<! ) ++)?(?P<symbols>[SG2Z]++(?: [SG2Z]++)*+)")
_WORD_AHEAD = re.compile(r" +[aA1uO]")


def drop_reading_aids(passage: Passage) -> Passage:
    """Soft hyphens and furigana belong to the source's words, and mean nothing in a translation."""
    found = () if passage.text.isascii() else _READING_AID.finditer(passage.text)
    return passage.replace(
        [(*at, "") for each in found for at in passage.between_tags(*each.span())]
    )


def hide_placeholders(passage: Passage, is_message: bool = False) -> Passage:
    text, edits = passage.text, []
    for match in find_placeholders(text, is_message):
        # A written-out \n ends a line, unless it stands between spaces, as a word does.
        shown = "\n" if match["escape"] and not _is_spaced(text, *match.span()) else OBJECT
        edits += [(*part, shown) for part in passage.between_tags(*match.span())]
        if is_variable(match[0]) and (ending := _ORDINAL_ENDING.match(text, match.end())):
            edits += [(*part, "") for part in passage.between_tags(*ending.span())]
    passage = passage.replace(edits)
    if _may_hold_overlong_word(text):
        passage = passage.hide(match.span() for match in re.finditer(_OVERLONG_WORD, passage.text))
    return passage


def hide_unreadable(passage: Passage, alphabet: Alphabet) -> Passage:
    """Leaves a text that holds only characters the model can read, objects and line breaks."""
    if not alphabet.is_ordinary(passage.text):
        passage = _compose(passage)
        passage = _hide_damaged_words(passage, alphabet)
        passage = _lift_symbols(passage, alphabet)
        passage = passage.hide(match.span() for match in _NEIGHBOURS.finditer(passage.text))
    elif "  " not in passage.text:
        return passage
    return _plain_spaces(passage, usual=" " if alphabet.spaced else IDEOGRAPHIC_SPACE)


def needs_no_hiding(text: str, alphabet: Alphabet, is_message: bool = False) -> bool:
    """If so, none of the functions above would change it."""
    return (
        alphabet.is_ordinary(text)
        and "  " not in text
        and not find_placeholders(text, is_message)
        and (text.isascii() or not _READING_AID.search(text))
        and not _may_hold_overlong_word(text)
    )


def _may_hold_overlong_word(text: str) -> bool:
    return len(text) >= 80 and not _SHORT_WORDS.fullmatch(text)


def _is_spaced(text: str, start: int, end: int) -> bool:
    return text[start - 1 : start] in _OPENERS and text[end : end + 1] in _CLOSERS


def _compose(passage: Passage) -> Passage:
    return passage.replace([
        (start, end, unicodedata.normalize("NFKC", passage.text[start:end]))
        for match in _DECOMPOSED.finditer(passage.text)
        for start, end in passage.between_tags(*match.span())
    ])  # fmt: skip


def _hide_damaged_words(passage: Passage, alphabet: Alphabet) -> Passage:
    """A vocabulary may lack a letter, and yet have a piece for a word that holds it."""
    text, classes = passage.text, alphabet.classes(passage.text)
    words = [match.span() for match in _UNKNOWN_WORD.finditer(classes)]
    damaged = [at for at in words if not spells(alphabet.source, text[slice(*at)])]
    if "U" in classes:
        damaged += [match.span() for match in re.finditer("U+", alphabet.classes_in_context(text))]
    passage = passage.hide(sorted(damaged))
    formulas = _FORMULA.finditer(alphabet.classes(passage.text))
    return passage.hide(match.span() for match in formulas if match[0] != "O")


def _lift_symbols(passage: Passage, alphabet: Alphabet) -> Passage:
    """A symbol among words acts as a word. Any other decorates its neighbour, and becomes a tag."""
    classes = alphabet.classes(passage.text)
    edits: list[Edit] = []
    tags = []
    for match in _SYMBOLS.finditer(classes):
        start, end = match.span("symbols")
        before, after = classes[match.start() - 1 : match.start()], classes[end : end + 1]
        is_visible = bool(match["symbols"].strip("Z"))
        if match["spaces"] and is_visible and before.isalnum() and _WORD_AHEAD.match(classes, end):
            edits += [(*part, OBJECT) for part in passage.between_tags(start, end)]
            continue
        if match["spaces"] and not after.isalnum():
            start, role = match.start(), Role.TRAILER  # with its spaces, so that none is left over
        elif match["spaces"] or before in ("", "\n"):
            role = Role.LEADER
        else:
            role = Role.SPACE if is_visible and before in "a1" and after.isalnum() else Role.TRAILER
        for part in passage.between_tags(start, end):
            edits.append((*part, " " if role is Role.SPACE else ""))
            tags.append(Tag(*passage.source_range(*part), role))
    return passage.replace(edits, tags)


def _plain_spaces(passage: Passage, usual: str) -> Passage:
    """One plain space for each run. Of a run that tags divide, it is the part outside them."""
    edits: list[Edit] = []
    tags = []
    for match in _UNUSUAL_SPACE.finditer(passage.text):
        first, last = passage.source_range(*match.span())
        closing = (tag for tag in passage.tags_between(first, last) if 0 <= tag.partner < first)
        closed = [passage.position(tag.start) for tag in closing]
        kept = max([match.start(), *closed])
        for start, end in passage.between_tags(*match.span()):
            role = Role.TRAILER if start < kept else Role.SPACE if start == kept else Role.LEADER
            edits.append((start, end, " " if role is Role.SPACE else ""))
            if role is not Role.SPACE or passage.text[start:end] not in (" ", usual):
                is_line_end = role is Role.SPACE and WRAP in passage.text[start:end]
                tags.append(
                    Tag(*passage.source_range(start, end), Role.LINE_END if is_line_end else role)
                )
    return passage.replace(edits, tags)
