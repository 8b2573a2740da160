"""Takes out of a passage whatever the model would damage, to be put back after translation."""

import re
import unicodedata

from tsuyaku.text.alphabet import Alphabet, spells
from tsuyaku.text.languages import UNSPACED
from tsuyaku.text.passage import OBJECT, Edit, Passage, Role, Tag
from tsuyaku.text.placeholders import find_placeholders

LINE_BREAKS = "\n\r\t\v\f\x1c\x1d\x1e\x85\u2028\u2029"  # and the tab, which ends a table's cell

_DECOMPOSED = re.compile(
    "[^\\W\\d][\u0300-\u036f\u3099\u309a\uff9e\uff9f]{1,3}|[\u1100-\u11ff]{2,3}"
)
_OVERLONG_WORD = re.compile(rf"(?<!\S)[^\s{UNSPACED}]{{80,}}+")
_ACCESS_KEY = re.compile(r"(?<!\S)[&_](?=[A-Z][a-z]+(?![\w;]*[_;]))|(?<=^[A-Z])[&_](?=[a-z]+\b)")
_UNUSUAL_SPACE = re.compile(rf"[^\S{LINE_BREAKS}]{{2,}}|[^\S {LINE_BREAKS}]")
_NEIGHBOURS = re.compile(rf"{OBJECT}(?:[ /:_.|=+-]?{OBJECT})+")

# These match Alphabet.classes.
_WORD = "[aA12O]"
_DAMAGED = re.compile(
    "|".join((
        rf"(?<!{_WORD})(?={_WORD}*?A){_WORD}++S*(?:(?<=S)A)?(?<!S)(?:-1++)*",  # Dvořák, Ω-7
        r"1S+A|U+",  # a keycap; rare kanji
        rf"(?<!{_WORD}){_WORD}++(?:G++[aA12O-]++)+",  # a^b, dir\file
        r"(?<![aA1])[SG]?1++(?:\.1++)*+(?:(?<=1)S1++(?:\.1++)*+)+",  # 3×4
        r"(?<![aA1SG])[SG]1++(?:\.1++)*+",  # ¥500, <5
        r"(?<![a1])(?:1++(?:\.1++)*+)?[a1]{0,2}(?:[2O]++[a1]{0,2})+(?![a1])",  # m³, H₂O, {0}px
    ))
)  # fmt: skip
_SYMBOLS = re.compile(r"[SG2Z][SG2ZA]*+(?: [SG2Z]++)*+")


def protect(passage: Passage, alphabet: Alphabet) -> Passage:
    """Leaves a text that holds only characters the model can read, objects and line breaks."""
    passage = passage.hide(find_placeholders(passage.text))
    if len(passage.text) >= 80:
        passage = passage.hide(match.span() for match in _OVERLONG_WORD.finditer(passage.text))
    if "&" in passage.text or "_" in passage.text:
        passage = _lift_access_keys(passage)
    if not alphabet.is_ordinary(passage.text):
        passage = _compose(passage)
        passage = _hide_damaged_words(passage, alphabet)
        passage = _lift_symbols(passage, alphabet)
        passage = passage.hide(match.span() for match in _NEIGHBOURS.finditer(passage.text))
    elif "  " not in passage.text:
        return passage
    return _plain_spaces(passage)


def _lift_access_keys(passage: Passage) -> Passage:
    """The marks of a menu's keyboard shortcuts, as in "&Open"."""
    found = [match.span() for match in _ACCESS_KEY.finditer(passage.text)]
    tags = [Tag(*passage.source_range(*at), Role.LEADER) for at in found]
    return passage.replace([(*at, "") for at in found], tags)


def _compose(passage: Passage) -> Passage:
    return passage.replace([
        (start, end, unicodedata.normalize("NFKC", passage.text[start:end]))
        for match in _DECOMPOSED.finditer(passage.text)
        for start, end in passage.between_tags(*match.span())
    ])  # fmt: skip


def _hide_damaged_words(passage: Passage, alphabet: Alphabet) -> Passage:
    # A vocabulary may lack a letter, and yet have a piece for a word that holds it.
    return passage.hide(
        match.span()
        for match in _DAMAGED.finditer(alphabet.classes(passage.text))
        if match[0] != "O" and not spells(alphabet.source, passage.text[slice(*match.span())])
    )


def _lift_symbols(passage: Passage, alphabet: Alphabet) -> Passage:
    """A symbol among words acts as a word. Any other decorates its neighbour, and becomes a tag."""
    classes = alphabet.classes(passage.text)
    edits: list[Edit] = []
    tags = []
    for match in _SYMBOLS.finditer(classes):
        for start, end in passage.between_tags(*match.span()):
            before, after = classes[max(start - 2, 0) : start], classes[end : end + 2]
            around = passage.text[max(start - 1, 0) : end + 1]
            is_visible = classes[start:end].strip("Z")
            spaced_out = around[0] == around[-1] == " " and after[1:] not in ("", ".", " ")
            if is_visible and spaced_out and before[0] in "a1uO":
                edits.append((start, end, OBJECT))
                continue
            follows_word = before[-1:] not in ("", " ") or after[:1] in ("", ".")
            joins_words = is_visible and before[-1:] in ("a", "1") and after[:1] in ("a", "1")
            # It takes one of the spaces beside it along, so that none is doubled or left over.
            if start and passage.text[start - 1] == " " and after[:1] in ("", " ", "."):
                is_free = not edits or edits[-1][1] < start
                if is_free and passage.ends[start - 1] == passage.starts[start]:
                    start, follows_word = start - 1, True
            edits.append((start, end, " " if joins_words else ""))
            role = Role.SPACE if joins_words else Role.TRAILER if follows_word else Role.LEADER
            tags.append(Tag(*passage.source_range(start, end), role))
    return passage.replace(edits, tags)


def _plain_spaces(passage: Passage) -> Passage:
    """One plain space for each run. Of a run that tags divide, it is the part outside them."""
    edits: list[Edit] = []
    tags = []
    for match in _UNUSUAL_SPACE.finditer(passage.text):
        inside = passage.tags_between(*passage.source_range(*match.span()))
        closed = [passage.position(tag.start) for tag in inside if tag.role is Role.CLOSE]
        kept = max([match.start(), *closed])
        for start, end in passage.between_tags(*match.span()):
            role = Role.TRAILER if start < kept else Role.SPACE if start == kept else Role.LEADER
            if role is not Role.SPACE or passage.text[start:end] != " ":
                edits.append((start, end, " " if role is Role.SPACE else ""))
                tags.append(Tag(*passage.source_range(start, end), role))
    return passage.replace(edits, tags)
