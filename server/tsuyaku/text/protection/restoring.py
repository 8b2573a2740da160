"""Turns the model's output for a sentence into the pieces that replace it in the source."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tsuyaku.text.alignment import WordAlignment, place_spaces, place_tags
from tsuyaku.text.languages import JOINING, UNIT
from tsuyaku.text.passage import Passage, Range, Role
from tsuyaku.text.protection.access_keys import place_access_key
from tsuyaku.text.protection.masking import Masked
from tsuyaku.text.wrapping.line_ends import place_line_ends
from tsuyaku_export.vocabulary import Vocabulary

_WORD = f"(?:{JOINING.pattern})+"
_ALWAYS_CAPITAL = re.compile(r"I|Sie|Ih[nr]\w*|\w\d+")  # "I", the polite "you", and stand-ins
_STRAY_OPENING = re.compile(r"^(?:-|, )(?=[^\W\d])")
_STRAY_SPACE = re.compile(r" [.,](?!\S)")


class Piece(NamedTuple):
    content: str | Range  # new text, or a range of the source to copy
    aligned: Range | None = None  # the word of the source that it translates


def unchanged(sentence: Passage, start: int, end: int) -> list[Piece]:
    """The source itself, word by word, for a sentence that the model has left as it was."""
    pieces: list[Piece] = []
    for word in (sentence.source_range(*match.span()) for match in UNIT.finditer(sentence.text)):
        if word[0] >= start:
            pieces += Piece((start, word[0])), Piece(word, word)
            start = word[1]
    return [*pieces, Piece((start, end))]


def complete(masked: Masked, target: str) -> str:
    """Adds whatever is required and still missing, in front of the final punctuation."""
    missing = [each.text for each in masked.required if not each.count_in(target)]
    if not missing:
        return target or masked.passage.text
    body = target.rstrip(" .!?。！？")
    return " ".join([body, *missing]).lstrip() + target[len(body) :]


def mend_opening(masked: Masked, target: str) -> str:
    """T5 may begin a fragment with a hyphen or a comma, and writes ö for the Ö that it lacks."""
    if target[0] in "-," and masked.passage.text[0].isalpha():
        target = _STRAY_OPENING.sub("", target)
    first = target[:1]
    if first.isascii() or first == "ß" or not masked.passage.text[0].isupper():
        return target
    is_given = any(target.startswith(each.text) for each in masked.required)
    return target if is_given else first.upper() + target[1:]


def lower_opening(target: str, vocabulary: Vocabulary) -> str:
    """Takes back the capital that a model gives to a fragment, unless the word always has one."""
    word = re.match(_WORD, target)
    if not word or not word[0].istitle() or _ALWAYS_CAPITAL.fullmatch(word[0]):
        return target
    is_common = len(vocabulary.encode(word[0].lower())) == 1
    return word[0].lower() + target[word.end() :] if is_common else target


def restore(
    masked: Masked,
    target: str,
    alignment: WordAlignment | None,
) -> list[Piece]:
    """`target` is complete. `alignment` is needed to place tags, and to say what aligns."""
    sentence = masked.passage
    if not (alignment or masked.required or masked.respelt or masked.capitals or sentence.tags):
        return [Piece(sentence.escape(target))]
    spaces = place_spaces(sentence, alignment) if alignment else {}
    # These take the place of the plain space in front of their unit.
    taken = [alignment.target_units[unit - 1][1] for unit in spaces] if alignment else []
    writer = _Writer(masked, target, taken)
    if alignment is None:
        return writer.pieces(0, len(target), masked.is_all_capitals) + writer.leftovers()
    slots = defaultdict(list)
    for slot, tag in place_tags(sentence, alignment):
        slots[slot].append(Piece((tag.start, tag.end)))
    sources = [sentence.source_range(*unit) for unit in alignment.best_sources()]
    capitals = _units_in_capitals(masked, alignment, sources)
    result: list[Piece] = []
    done = 0
    for index, (start, end) in enumerate([*alignment.target_units, (len(target), len(target))]):
        unusual = [Piece((tag.start, tag.end)) for tag in spaces.get(index, ())]
        result += [
            *slots[2 * index],
            *(unusual or writer.pieces(done, start)),
            *slots[2 * index + 1],
        ]
        result += (
            writer.pieces(start, end, index in capitals, sources[index]) if start < end else []
        )
        done = end
    return result + writer.leftovers()


class _Writer:
    """Cuts the target into pieces, with stand-ins, line ends and access keys put back."""

    def __init__(self, masked: Masked, target: str, taken: Sequence[int]) -> None:
        self._target, self._escape = target, masked.passage.escape
        self._swaps = _find_swaps(masked, target)
        self._insertions: dict[int, list[str | Range]] = defaultdict(list)
        sentence = masked.passage
        if not sentence.tags:
            return
        for offset, tag in place_line_ends(sentence, target, {*self._swaps, *taken}):
            self._insertions[offset].append((tag.start, tag.end))
            if target[offset : offset + 1] == " ":
                self._swaps[offset] = ""
        if drop_cap := [(tag.start, tag.end) for tag in sentence.tags if tag.role is Role.DROP_CAP]:
            self._insertions[0] += [drop_cap[0], self._swaps.get(0, target[0]), drop_cap[1]]
            self._swaps[0] = ""
        for tag in (tag for tag in sentence.tags if tag.role is Role.ACCESS_KEY):
            letter, mark = sentence.text[sentence.position(tag.start)], (tag.start, tag.end)
            if (place := place_access_key(letter, target, self._swaps)) is not None:
                self._insertions[place].append(mark)
            else:  # as Japanese and Chinese menus do: 開く(&O)
                self._insertions[len(target.rstrip(".:…"))] += ["(", mark, f"{letter.upper()})"]

    def pieces(
        self, start: int, end: int, in_capitals: bool = False, aligned: Range | None = None
    ) -> list[Piece]:
        contents: list[str | Range] = []
        marked = [at for at in range(start, end) if at in self._swaps or at in self._insertions]
        for index in [*marked, end]:
            text = self._target[start:index]
            contents.append(text.upper() if in_capitals else text)
            start = index
            if index < end:
                contents += self._insertions.pop(index, ())
                if index in self._swaps:
                    contents.append(self._swaps[index])
                    start += 1
        return [self._piece(content, aligned) for content in contents if content]

    def leftovers(self) -> list[Piece]:
        return [self._piece(each, None) for rest in self._insertions.values() for each in rest]

    def _piece(self, content: str | Range, aligned: Range | None) -> Piece:
        return Piece(self._escape(content) if isinstance(content, str) else content, aligned)


def _units_in_capitals(
    masked: Masked, alignment: WordAlignment, sources: Sequence[Range]
) -> set[int]:
    """The target units that translate capitals. One word in capitals gives just one."""
    if masked.is_all_capitals:
        return set(range(len(sources)))
    units: set[int] = set()
    for start, end in masked.capitals:
        inside = [index for index, source in enumerate(sources) if start <= source[0] < end]
        if len(inside) > 1 and sources[inside[0]] == (start, end):
            inside = [max(inside, key=lambda index: alignment.weights[index].max())]
        units.update(inside)
    return units


def curl_apostrophes(pieces: Sequence[Piece], source: str, syntax: tuple[str, ...]) -> list[Piece]:
    """In an ICU message, the apostrophe of l'{name} or l'<b> would quote what follows it."""
    result = list(pieces)
    for index, ((text, aligned), (following, _)) in enumerate(pairwise(pieces)):
        if isinstance(text, str) and text.endswith("'") and not isinstance(following, str):
            before = text[:-1] or (pieces[index - 1].content if index else "")
            is_elision = isinstance(before, str) and before[-1:].isalpha()
            if is_elision and source.startswith(syntax, following[0]):
                result[index] = Piece(text[:-1] + "’", aligned)
    return result


def _find_swaps(masked: Masked, target: str) -> dict[int, str | Range]:
    """What replaces single characters of the target, by their offsets."""
    swaps: dict[int, str | Range] = {}
    stand_ins = {each.text.lower(): each for each in masked.required if each.restored is not None}
    # If the model has moved positional placeholders after all, they are filled in their order.
    ordered = (each for each in masked.required if each.ordered)
    seen = set()
    for match in re.finditer(_WORD, target) if stand_ins else ():
        start, word = match.start(), match[0].lower()
        if word in stand_ins:
            swaps |= dict.fromkeys(range(*match.span()), "")
            if word not in seen:
                required = next(ordered) if stand_ins[word].ordered else stand_ins[word]
                swaps[start] = required.restored or ""
                for is_padded, space in zip(
                    required.padding, (start - 1, match.end()), strict=True
                ):
                    if is_padded and target[space : space + 1] == " ":
                        swaps[space] = ""
            elif target[start - 1] == " ":
                swaps[start - 1] = ""
            seen.add(word)
            if _STRAY_SPACE.match(target, match.end()) and not _STRAY_SPACE.search(
                masked.passage.text
            ):
                swaps[match.end()] = ""
    for form, original in masked.respelt:
        start = target.find(form)
        while start in swaps:
            start = target.find(form, start + 1)
        if start >= 0:
            swaps |= dict.fromkeys(range(start, start + len(form)), "") | {start: original}
    return swaps
