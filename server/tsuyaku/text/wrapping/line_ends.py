"""Takes line ends out of a sentence, and finds their places in its translation."""

import re
from collections.abc import Container, Sequence

from tsuyaku.concurrency.threads import raise_if_cancelled
from tsuyaku.text.languages import UNSPACED
from tsuyaku.text.passage import WRAP, Edit, Passage, Role, Tag
from tsuyaku.text.protection.alphabet import Alphabet
from tsuyaku.text.wrapping.detection import MARGIN, find_continued

_LINE_END = re.compile(r"(\r?\n|\r)")
_OR_WRITTEN_OUT = re.compile(r"(\r?\n|\r|\\n)")
_OTHER_BACKSLASH = re.compile(r"\\[^nt\"']|:\\")  # then \n is more likely part of a path

# Patterns that are slow to compile stay strings, for `re` to compile when a text needs them.
_WRAPS = rf" *+{WRAP}[\s]*+"
_BROKEN_WORD = (
    rf"(?<![^\W_])(?P<first>[^\W_]++)(?P<hyphen>[-\u00ad])(?P<end>{_WRAPS})"
    r"(?=(?P<second>[^\W_]++))(?!(?:and|or|to|und|oder|bis|en|of)\b)"  # but "pre- and post-war"
)
_BROKEN_UNSPACED = rf"(?<=[{UNSPACED}、，]){_WRAPS}(?=[{UNSPACED}「（])"

# A line may end at a space, or between two letters of a script that has none.
_GAP = rf" |(?<=[{UNSPACED}、，])(?=[{UNSPACED}「（])(?![ぁぃぅぇぉっゃゅょァィゥェォッャュョー々])"
# A line that began so would read as a list, or with punctuation or an ending cut from its word.
_BAD_START = re.compile(r" (?:[-–—*+>#=|:;!?%»]|\d{1,2}[.)] )|[ぁ-ん]")
_BAD_START_COST, _CLAUSE_GAIN = 12, 8  # in characters


def mark_wraps(source: str, language: str) -> str:
    """Overwrites each line end inside a sentence, and the margin behind it. No offset moves."""
    is_written_out = "\\n" in source and not _OTHER_BACKSLASH.search(source)
    if not (is_written_out or "\n" in source or "\r" in source):
        return source
    parts = (_OR_WRITTEN_OUT if is_written_out else _LINE_END).split(source)
    for index, is_continued in enumerate(find_continued(parts[::2], language)):
        raise_if_cancelled()
        if is_continued:
            end, following = parts[2 * index + 1 : 2 * index + 3]
            parts[2 * index + 1] = WRAP * len(end)
            parts[2 * index + 2] = following.lstrip(MARGIN).rjust(len(following), WRAP)
    return "".join(parts)


def join_broken_words(passage: Passage, alphabet: Alphabet) -> Passage:
    """Removes the line ends that stand for no space: behind a hyphen, and in unspaced scripts."""
    found = [
        (match.start(), *match.span()) for match in re.finditer(_BROKEN_UNSPACED, passage.text)
    ]
    for match in re.finditer(_BROKEN_WORD, passage.text):
        is_soft = match["hyphen"] != "-" or _is_one_word(match["first"], match["second"], alphabet)
        found.append((match.start("hyphen" if is_soft else "end"), *match.span("end")))
    edits: list[Edit] = []
    tags = []
    for start, line_end, end in sorted(found):
        if not passage.tags_between(*passage.source_range(start, end)):
            edits.append((start, end, ""))
            tags.append(Tag(*passage.source_range(line_end, end), Role.LINE_END))
    return passage.replace(edits, tags)


def _is_one_word(first: str, second: str, alphabet: Alphabet) -> bool:
    """Tells "trans-lation" from "well-known". Leaving out the hyphen saves one token anyway."""
    return (
        second.islower()
        and alphabet.tokens_saved(first, " ", second) > 0
        and alphabet.tokens_saved(first, "-", second) > 1
    )


def place_line_ends(sentence: Passage, target: str, taken: Container[int]) -> list[tuple[int, Tag]]:
    """Each line end with its offset in the target, so that every line keeps its share of the text.

    Those that find no gap between words go behind the last word.
    """
    tags = [tag for tag in sentence.tags if tag.role is Role.LINE_END]
    gaps = [match.start() for match in re.finditer(_GAP, target) if match.start() not in taken]
    placed = []
    for index, tag in enumerate(tags):
        position = sentence.position(tag.start)
        ideal = position * len(target) / len(sentence.text)
        ends_clause = sentence.text[position - 1] in ",;:、，"
        # Each later line end needs a gap too.
        open_gaps = gaps[: max(len(gaps) - (len(tags) - index - 1), 1)]
        gap = _best_gap(target, open_gaps, ideal, ends_clause) if gaps else len(target)
        gaps = [each for each in gaps if each > gap]
        placed.append((gap, tag))
    return placed


def _best_gap(target: str, gaps: Sequence[int], ideal: float, ends_clause: bool) -> int:
    def cost(gap: int) -> float:
        is_bad_start = _BAD_START.match(target, gap) is not None
        follows_clause = ends_clause and target[gap - 1] in ",;:、，"
        return abs(gap - ideal) + _BAD_START_COST * is_bad_start - _CLAUSE_GAIN * follows_clause

    return min(gaps, key=cost)
