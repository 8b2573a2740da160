"""Turns the model's output for a sentence into the pieces that replace it in the source."""

import re
from collections import defaultdict
from typing import NamedTuple

from tsuyaku.text.alignment import WordAlignment, place_spaces, place_tags
from tsuyaku.text.languages import JOINING, UNIT
from tsuyaku.text.passage import Passage, Range
from tsuyaku.text.protection.masking import Masked

_WORD = re.compile(f"(?:{JOINING.pattern})+")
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


def match_opening_case(masked: Masked, target: str) -> str:
    """A model whose vocabulary lacks Ö, as T5's does, begins a sentence with ö."""
    first = target[:1]
    is_given = any(target.startswith(each.text) for each in masked.required)
    if masked.passage.text[0].isupper() and not (first.isascii() or is_given or first == "ß"):
        return first.upper() + target[1:]
    return target


def restore(masked: Masked, target: str, alignment: WordAlignment | None) -> list[Piece]:
    """`target` is complete. `alignment` is needed to place tags, and to say what aligns."""
    sentence = masked.passage
    swaps = _find_swaps(masked, target)
    all_capitals = masked.is_all_capitals

    def pieces(start: int, end: int, aligned: Range | None = None) -> list[Piece]:
        shouted = all_capitals or (
            aligned and any(first <= aligned[0] < last for first, last in masked.capitals)
        )
        contents: list[str | Range] = []
        for index in [*filter(swaps.__contains__, range(start, end)), end]:
            text = target[start:index]
            contents.append(sentence.escape(text.upper() if shouted else text))
            if index < end:
                swap = swaps[index]
                contents.append(sentence.escape(swap) if isinstance(swap, str) else swap)
            start = index + 1
        return [Piece(content, aligned) for content in contents if content]

    if alignment is None:
        return pieces(0, len(target))
    slots = defaultdict(list)
    for slot, tag in place_tags(sentence, alignment):
        slots[slot].append(Piece((tag.start, tag.end)))
    spaces = place_spaces(sentence, alignment)
    sources = [sentence.source_range(*unit) for unit in alignment.best_sources()]
    result: list[Piece] = []
    done = 0
    for index, (start, end) in enumerate([*alignment.target_units, (len(target), len(target))]):
        unusual = [Piece((tag.start, tag.end)) for tag in spaces.get(index, ())]
        result += [*slots[2 * index], *(unusual or pieces(done, start)), *slots[2 * index + 1]]
        result += pieces(start, end, sources[index]) if start < end else []
        done = end
    return result


def _find_swaps(masked: Masked, target: str) -> dict[int, str | Range]:
    """What replaces single characters of the target, by their offsets."""
    swaps: dict[int, str | Range] = {}
    stand_ins = {each.text.lower(): each for each in masked.required if each.restored is not None}
    # If the model has moved positional placeholders after all, they are filled in their order.
    ordered = (each for each in masked.required if each.ordered)
    seen = set()
    for match in _WORD.finditer(target) if stand_ins else ():
        start, word = match.start(), match[0].lower()
        if word in stand_ins:
            swaps |= dict.fromkeys(range(*match.span()), "")
            if word not in seen:
                required = next(ordered) if stand_ins[word].ordered else stand_ins[word]
                swaps[start] = required.restored or ""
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
