"""The output of `translate --json`: one object for each text, in place of the translated file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import TypeVar

from tsuyaku.files.extract import Segment
from tsuyaku.files.tables.json_lines import json_line
from tsuyaku.messages import Alignment, Alternative, SentenceWarning, Translation
from tsuyaku.text.passage import Range

Ranged = TypeVar("Ranged", Alignment, Alternative, SentenceWarning)

_LINE_END = re.compile(r"\r?\n|\r")


def json_records(
    segments: Iterable[Segment], translations: Iterable[Translation], *, by_line: bool
) -> str:
    """`by_line` gives each line of a wrapped sentence an object, so that lines and objects pair."""
    pairs: Iterable[tuple[Segment, Translation]] = zip(segments, translations, strict=True)
    if by_line:
        pairs = [line for pair in pairs for line in _divide_into_lines(*pair)]
    return "".join(_record(*pair) for pair in pairs)


def _record(segment: Segment, translation: Translation) -> str:
    place = {name: value for name in ("line", "key") if (value := getattr(segment, name))}
    fields = {"source": segment.text} | asdict(translation) | place
    shown = {name: value for name, value in fields.items() if value or "alignments" not in name}
    return json_line(shown) + "\n"


def _divide_into_lines(
    segment: Segment, whole: Translation
) -> Iterator[tuple[Segment, Translation]]:
    """Each line has the score of the whole, and what lies within it of everything else."""
    sources, targets = _line_ranges(segment.text), _line_ranges(whole.text)
    if len(sources) == 1 or len(sources) != len(targets):
        yield segment, whole
        return
    alternatives = [(each, _line_ranges(each.text)) for each in whole.alternatives]
    for index, (source, target) in enumerate(zip(sources, targets, strict=True)):
        warnings = _clip(whole.sentence_warnings, source, target)
        translation = replace(
            whole,
            text=whole.text[slice(*target)],
            alternatives=tuple(
                replace(clipped, text=each.text[slice(*lines[index])])
                for each, lines in alternatives
                if len(lines) == len(sources)
                for clipped in _clip([each], source, lines[index])
            ),
            warnings=tuple(dict.fromkeys(each.warning for each in warnings)),
            sentence_warnings=warnings,
            sentence_alignments=_clip(whole.sentence_alignments, source, target),
            word_alignments=_clip(whole.word_alignments, source, target),
        )
        line = segment.line and segment.line + index
        yield segment._replace(text=segment.text[slice(*source)], line=line), translation


def _line_ranges(text: str) -> list[Range]:
    ends = [match.span() for match in _LINE_END.finditer(text)]
    starts = [0, *(end for _, end in ends)]
    return list(zip(starts, [*(start for start, _ in ends), len(text)], strict=True))


def _clip(items: Sequence[Ranged], source: Range, target: Range) -> tuple[Ranged, ...]:
    """Those that overlap the line on both sides, with offsets from its start."""

    def within(offset: int, line: Range) -> int:
        return min(max(offset, line[0]), line[1]) - line[0]

    clipped = (
        replace(
            each,
            source_start=within(each.source_start, source),
            source_end=within(each.source_end, source),
            target_start=within(each.target_start, target),
            target_end=within(each.target_end, target),
        )
        for each in items
    )
    return tuple(
        each
        for each in clipped
        if each.source_start < each.source_end and each.target_start < each.target_end
    )
