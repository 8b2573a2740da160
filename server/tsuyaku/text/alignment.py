"""Which word translates which, by cross-attention, and so where each tag belongs.

A translation of n units has 2n + 2 slots for tags: slot 2i is right behind unit i - 1, and slot
2i + 1 is right in front of unit i, with any space between the two.

    ₀₁Schalten₂ ₃Sie₄ ₅aus₆₇.₈₉
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from tsuyaku.concurrency.threads import raise_if_cancelled
from tsuyaku.text.languages import UNIT
from tsuyaku.text.passage import Passage, Range, Role, Tag
from tsuyaku_export.vocabulary import Vocabulary

Matrix = NDArray[np.floating]

_INSIDE = 0.54  # the share of a word's attention that puts it inside a pair of tags
_LENGTH_COST = 0.3  # of a pair that wraps more or less of the text than it did in the source
_UNIT_COST = 0.2  # the same, counted in units
_NO_WORD_COST = 100.0  # of a pair that wrapped a word, and would wrap only punctuation
_SAME_SPELLING = 1.0  # the attention that is added between equal words, such as names


def token_ends(vocabulary: Vocabulary, tokens: Sequence[int]) -> list[int]:
    """Where in the decoded text each token ends."""
    ends = list(accumulate((len(vocabulary.pieces[token]) for token in tokens), initial=-1))[1:]
    if ends and ends[-1] == len(vocabulary.decode(tokens)):  # the first "▁" is not decoded
        return ends
    # Some pieces stand for bytes, or for nothing.
    return [len(vocabulary.decode(tokens[: index + 1])) for index in range(len(tokens))]


def _membership(units: Sequence[Range], ends: Sequence[int]) -> Matrix:
    """[units, tokens]: 1 where they overlap. A lone "▁" token belongs to the word after it."""
    unit_starts, unit_ends = np.array(units).reshape(-1, 2).T[:, :, None]
    starts, stops = np.array([0, *ends[:-1]]), np.array(ends)
    return ((starts < unit_ends) & (stops > unit_starts)).astype(np.float32)


class WordAlignment:
    """`weights` [target units, source units]: how much of each target unit each source explains."""

    def __init__(
        self,
        source: str,
        source_ends: Sequence[int],
        target: str,
        target_ends: Sequence[int],
        attention: Matrix,  # [target tokens, source tokens]
    ) -> None:
        self.source_units = [match.span() for match in UNIT.finditer(source)]
        self.target_units = [match.span() for match in UNIT.finditer(target)]
        self.source_words = [source[start:end].lower() for start, end in self.source_units]
        self.target_words = [target[start:end].lower() for start, end in self.target_units]
        targets = _membership(self.target_units, target_ends)
        targets /= np.maximum(targets.sum(axis=1, keepdims=True), 1)
        weights = targets @ attention @ _membership(self.source_units, source_ends).T + 1e-6
        same = np.array(self.target_words)[:, None] == np.array(self.source_words)
        # Equal words attract each other, and where there are several, attention tells them apart.
        is_unique = same.sum(axis=1) == 1
        weights += same * _SAME_SPELLING * np.where(is_unique[:, None], 1, weights)
        has_digit = np.array([word[-1].isdecimal() for word in self.target_words])
        self.certain = is_unique & has_digit  # numbers and stand-ins
        weights[self.certain] *= same[self.certain]
        weights /= weights.sum(axis=0) + 0.5  # down-weight attention sinks
        self.weights: Matrix = weights / weights.sum(axis=1, keepdims=True)

    def best_sources(self) -> list[Range]:
        return [self.source_units[index] for index in self.weights.argmax(axis=1)]


@dataclass
class _Element:
    """A pair of tags, a single tag, or the half of a pair whose other half lies outside."""

    first: int  # its source units are first..last - 1
    last: int
    opening: Tag | None = None
    closing: Tag | None = None
    children: list["_Element"] = field(default_factory=list)
    slots: Range = (0, 0)


def place_tags(sentence: Passage, alignment: WordAlignment) -> list[tuple[int, Tag]]:
    """The tags that follow words, in order and with its slot. The nesting is that of the source."""
    root = _build_tree(sentence, alignment.source_units)
    root.slots = (1, 2 * len(alignment.target_units))
    placed = []
    stack: list[_Element | tuple[int, Tag]] = [root]
    while stack:
        item = stack.pop()
        if isinstance(item, tuple):
            placed.append(item)
            continue
        if item.children:
            raise_if_cancelled()
            _place_children(item, alignment)
        stack += [(item.slots[1], item.closing)] if item.closing else []
        stack += sorted(item.children, key=lambda child: child.slots)[::-1]
        stack += [(item.slots[0], item.opening)] if item.opening else []
    return placed


def place_spaces(sentence: Passage, alignment: WordAlignment) -> dict[int, list[Tag]]:
    """Each unusual space, by the target unit that it stands in front of."""
    units, weights = alignment.target_units, alignment.weights
    has_space = [False, *(a[1] < b[0] for a, b in pairwise(units)), False]
    penalties = np.where(has_space, 0.0, 100.0)
    penalties[0] = np.inf
    starts = [start for start, _ in alignment.source_units]
    placed: dict[int, list[Tag]] = {}
    for tag in (tag for tag in sentence.tags if tag.role is Role.SPACE):
        following = min(bisect_left(starts, sentence.position(tag.start)), len(starts) - 1)
        # The cut that best divides the sentence as the source is, and keeps the same neighbours.
        agreement = np.cumsum([0, *(2 * weights[:, :following].sum(axis=1) - 1)]) / 4
        agreement[1:] += weights[:, following - 1]
        agreement[:-1] += weights[:, following]
        unit = int((agreement - penalties).argmax())
        penalties[unit] += 50
        placed.setdefault(unit, []).append(tag)
    return placed


def _build_tree(sentence: Passage, units: Sequence[Range]) -> _Element:
    starts, ends = [start for start, _ in units], [end for _, end in units]
    root = _Element(0, len(units))
    stack = [root]
    for tag in (tag for tag in sentence.tags if tag.needs_alignment and tag.role is not Role.SPACE):
        position = sentence.position(tag.start)
        # A tag inside a word moves out to the word's edge.
        before, behind = bisect_right(ends, position), bisect_left(starts, position)
        if tag.role is Role.OPEN:
            stack[-1].children.append(_Element(before, len(units), opening=tag))
            stack.append(stack[-1].children[-1])
        elif tag.role is Role.CLOSE and len(stack) > 1:
            element = stack.pop()
            element.closing, element.last = tag, behind
        elif tag.role is Role.CLOSE:
            root.children = [_Element(0, behind, closing=tag, children=root.children)]
        else:
            unit = before if tag.role is Role.LEADER else behind
            stack[-1].children.append(_Element(unit, unit, opening=tag))
    return root


def _place_children(parent: _Element, alignment: WordAlignment) -> None:
    low, high = parent.slots
    free = np.zeros(len(alignment.target_units), bool)
    free[low // 2 : high // 2] = True
    wide = [
        (child, _gains(child, alignment)) for child in parent.children if child.first < child.last
    ]
    # Half pairs are tied to an end of the sentence, so they go first; then the best aligned.
    wide.sort(key=lambda each: (bool(each[0].opening and each[0].closing), -each[1].max()))
    taken: dict[int, Range] = {}  # for each slot inside a child, that child's slots
    for child, gains in wide:
        if not free.any():
            child.slots = (high, high) if child.opening else (low, low)
            continue
        if (child.first, child.last) == (parent.first, parent.last) and len(wide) == 1:
            child.slots = parent.slots
        else:
            best = _best_slots(child, np.where(free, gains, -1e4), alignment)
            child.slots = _whole_words(best, free, alignment)
        free[child.slots[0] // 2 : child.slots[1] // 2] = False
        # Nothing may lie between a half pair and its end of the sentence: it would be inside.
        low, high = (
            low if child.opening else child.slots[1],
            high if child.closing else child.slots[0],
        )
        taken |= dict.fromkeys(range(child.slots[0] + 1, child.slots[1]), child.slots)
    known: dict[object, int] = {}  # a sentence may hold thousands of tags, but few places
    for child in (child for child in parent.children if child.first >= child.last):
        kind = (child.first, child.opening and child.opening.role, bool(child.closing))
        if kind not in known:
            known[kind] = _single_slot(child, parent, (low, high), alignment)
        slot = known[kind]
        slot = taken[slot][slot % 2 == 0] if slot in taken else slot
        child.slots = (slot, slot)


def _gains(element: _Element, alignment: WordAlignment) -> Matrix:
    """For each target unit, how much better it fits inside the element than outside."""
    gains = alignment.weights[:, element.first : element.last].sum(axis=1) - _INSIDE
    gains[alignment.certain] *= 10
    if all(word[0].isalnum() for word in alignment.source_words[element.first : element.last]):
        punctuation = [-0.1 if word == "-" else -_INSIDE for word in alignment.target_words]
        gains = np.where([word[0].isalnum() for word in alignment.target_words], gains, punctuation)
    return gains


def _best_slots(element: _Element, gains: Matrix, alignment: WordAlignment) -> Range:
    """Around the run of units that has the most gain, for a length like that of the source's."""
    source_starts, source_ends = np.array(alignment.source_units).T
    starts, ends = np.array(alignment.target_units).T
    share = (source_ends[element.last - 1] - source_starts[element.first]) / source_ends[-1]
    source_count = element.last - element.first
    # From here on, arrays are [first unit, last unit].
    counts = np.arange(len(starts)) + 1 - np.arange(len(starts))[:, None]
    lengths = np.maximum(ends - starts[:, None], 0)
    costs = _LENGTH_COST * np.abs(np.log((lengths + 10) / (share * ends[-1] + 10)))
    costs += _UNIT_COST * np.abs(counts - source_count) / source_count**0.5
    totals = np.cumsum(gains, dtype=float)
    scores = np.where(counts > 0, totals - (totals - gains)[:, None] - costs, -np.inf)
    if any(word[0].isalnum() for word in alignment.source_words[element.first : element.last]):
        scores -= _NO_WORD_COST * _has_no_word(alignment.target_words)
    if not element.opening:
        scores[1:] = -np.inf
    if not element.closing:
        scores[:, :-1] = -np.inf
    first, last = np.unravel_index(scores.argmax(), scores.shape)
    return 2 * int(first) + 1, 2 * int(last) + 2


def _has_no_word(words: Sequence[str]) -> NDArray[np.bool_]:
    """[first unit, last unit]: whether that run is punctuation alone."""
    is_word = np.array([word[0].isalnum() for word in words])
    counts = np.cumsum(is_word)
    return counts == (counts - is_word)[:, None]


def _whole_words(slots: Range, free: NDArray[np.bool_], alignment: WordAlignment) -> Range:
    """Widens a pair of tags that would divide a word at its apostrophe, as in d'exemple."""
    units, words = alignment.target_units, alignment.target_words

    def is_inner_apostrophe(index: int) -> bool:
        return (
            0 < index < len(units) - 1
            and words[index] in "'’"
            and units[index - 1][1] == units[index][0] == units[index + 1][0] - 1
            and (words[index - 1][0] + words[index + 1][0]).isalnum()
        )

    def is_joined(index: int) -> bool:
        """To the unit before it."""
        return is_inner_apostrophe(index) or is_inner_apostrophe(index - 1)

    first, end = slots[0] // 2, slots[1] // 2
    while is_joined(first) and free[first - 1]:
        first -= 1
    while is_joined(end) and free[end]:
        end += 1
    return 2 * first + 1, 2 * end


def _single_slot(element: _Element, parent: _Element, room: Range, alignment: WordAlignment) -> int:
    """For an element that holds no word: beside the translation of its neighbour."""
    low, high = room
    tag = element.opening
    if tag is None:
        return low
    if tag.role is Role.OPEN and not element.closing:
        return high
    if element.first <= parent.first:
        return low
    if element.first >= parent.last or low // 2 >= high // 2:
        return high
    trails = tag.role is Role.TRAILER
    column = alignment.weights[low // 2 : high // 2, element.first - trails]
    unit = low // 2 + int(column.argmax())
    return 2 * unit + 2 if trails else 2 * unit + 1
