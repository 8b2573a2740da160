"""Finds the text of each cue in SubRip and WebVTT.

Subtitle libraries write a file anew from its cues, which loses comments, settings and spacing.
"""

import re
from dataclasses import dataclass, field

from tsuyaku.files.extract import find_lines
from tsuyaku.text.passage import malformed

TAG = re.compile(r"<(?P<slash>/)?(?P<name>[A-Za-z]+|\d)[^<>]*>|\{\\[^{}]*\}")

_TIME = r"(?:\d{1,4}:)?\d{1,2}:\d{1,2}(?:[.,:]\d{1,3})?"
_TIMING = re.compile(rf"\s*({_TIME})\s*-->\s*({_TIME})(?:\s.*)?")
# A broken timing line. Where one is due, less is needed than among a cue's text.
_BROKEN_TIMING = re.compile(rf"\s*(?:{_TIME}\s*-+ ?>|\d+:\d+:\d+[.,]\d+\s*-+\s*\d+:)")
_BROKEN_WHERE_DUE = re.compile(rf"\s*(?:{_TIME}\s*-+ ?\s*[>\d]|\S{{0,20}}\d\S{{0,20}}\s*-->)")
_VTT_BLOCK = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")


@dataclass
class Cue:
    start: float  # in seconds
    end: float
    lines: list[re.Match[str]] = field(default_factory=list)  # as from find_lines


def read_cues(source: str, is_vtt: bool) -> list[Cue]:
    """A blank line too many or too few is forgiven."""
    if is_vtt and not source.lstrip().startswith("WEBVTT"):
        raise malformed(source, 0, "a WebVTT file begins with WEBVTT")
    lines = list(find_lines(source))
    cues: list[Cue] = []
    skipping, after_blank, after_empty = False, True, True  # YouTube's cues hold lines of one space
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        text = line[1].strip()
        is_number = text.isdecimal()
        may_name_cue = is_number or (after_blank and (is_vtt or not cues))
        broken = _BROKEN_WHERE_DUE if after_empty else _BROKEN_TIMING
        if timing := _TIMING.fullmatch(text):
            start, end = map(_seconds, timing.groups())
            cues.append(Cue(start, end))
            skipping = False
        elif broken.match(text) and not skipping:
            raise _invalid_timing(source, line)
        elif after_blank and is_vtt and _VTT_BLOCK.match(text):
            skipping = True
        elif not text or skipping:
            skipping = skipping and bool(text)
        elif may_name_cue and following and _TIMING.fullmatch(following[1]):
            continue
        elif may_name_cue and following and broken.match(following[1]):
            raise _invalid_timing(source, following)
        elif not cues or (after_empty and (is_number or is_vtt)):
            place = following if following and is_number else line
            raise malformed(
                source, place.start(), "expected a timing line, with --> between two times"
            )
        else:
            cues[-1].lines.append(line)
        after_blank, after_empty = not text, not (line[1] if is_vtt else text)
    return cues


def _invalid_timing(source: str, line: re.Match[str]) -> Exception:
    return malformed(source, line.start(), f"{line[1].strip()[:40]!r} is not a valid timing line")


def _seconds(time: str) -> float:
    whole, _, fraction = time.replace(",", ".").partition(".")
    parts = [int(part) for part in whole.split(":")][:3]
    return sum(part * 60**power for power, part in enumerate(parts[::-1])) + float(f"0.{fraction}")
