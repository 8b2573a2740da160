"""SubRip and WebVTT. Only the text of the cues changes."""

import re
from collections.abc import Iterator, Sequence

from tsuyaku.files.extract import Extract, Segment, SourceFile, find_lines, line_end, splice
from tsuyaku.text.languages import UNSPACED
from tsuyaku.text.passage import malformed

_TIME = r"(?:\d+:)?\d{1,2}:\d{1,2}(?:[.,:]\d{1,3})?"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_MEANT_AS_TIMING = re.compile(rf"\s*(?:{_TIME}\s*(?:-+ ?>|-+\s*\d+:)|\S{{0,20}}\d\S{{0,20}}\s*-->)")
_VTT_BLOCK = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")
_TAG = re.compile(r"<[^<>]*>|\{\\[^{}]*\}")
_NEW_VOICE = re.compile(r"\s*(?:[-–—♪\[(]|>>|&gt;&gt;|[A-Z][A-Z ]+:)")
_SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bDr)[.!?…。！？♪\])]['\"”」]?\s*$")
_SETTINGS = re.compile(r"(?:\s|\{\\[^{}]*\}|<v[ .][^<>]*>)*")  # position and speaker
# A visible character or a tag, and behind it any place where a line may end.
_STEP = re.compile(rf"(?:{_TAG.pattern}|(?P<visible>.))(?P<gap> +|(?<=[、。]))?")
_MAX_WRAPPED_LINES = 4

Lines = list[re.Match[str]]


def extract(file: SourceFile) -> Extract:
    """A sentence that is wrapped over lines is translated whole, and wrapped again."""
    source, is_vtt = file.read_text(), file.format == "vtt"
    if is_vtt and not source.lstrip().startswith("WEBVTT"):
        raise malformed(source, 0, "a WebVTT file begins with WEBVTT")
    runs = [run for cue in _read_cues(source, is_vtt) for run in _group_wrapped(cue)]
    starts = [match.end() for run in runs if (match := _SETTINGS.match(source, *run[0].span(1)))]
    ends = [run[-1].start() + len(run[-1][1].rstrip()) for run in runs]
    texts = [_unwrap(source[start:end]) for start, end in zip(starts, ends, strict=True)]
    newline = line_end(source)

    def rebuild(translations: Sequence[str]) -> str:
        edits = [
            (start, end, newline.join(_wrap(translation, len(run))))
            for run, start, end, text, translation in zip(
                runs, starts, ends, texts, translations, strict=True
            )
            if translation != text
        ]
        return splice(source, edits)

    return Extract([Segment(text, "html" if is_vtt else "text") for text in texts], rebuild)


def _read_cues(source: str, is_vtt: bool) -> list[Lines]:
    """The lines of each cue's text. A blank line too many or too few is forgiven."""
    lines = list(find_lines(source))
    cues: list[Lines] = []
    skipping, after_blank = False, True
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        text = line[1].strip()
        is_number = text.isdecimal()
        may_name_cue = is_number or (after_blank and (is_vtt or not cues))
        if _TIMING.fullmatch(text):
            cues.append([])
            skipping = False
        elif _MEANT_AS_TIMING.match(text) and not skipping:
            raise malformed(source, line.start(), f"{text[:40]!r} is not a valid timing line")
        elif after_blank and is_vtt and _VTT_BLOCK.match(text):
            skipping = True
        elif not text or skipping:
            skipping = skipping and bool(text)
        elif may_name_cue and following and _MEANT_AS_TIMING.match(following[1]):
            continue
        elif not cues or (after_blank and (is_number or is_vtt)):
            place = following if following and is_number else line
            raise malformed(
                source, place.start(), "expected a timing line, with --> between two times"
            )
        else:
            cues[-1].append(line)
        after_blank = not text
    return cues


def _group_wrapped(cue: Lines) -> Iterator[Lines]:
    run: Lines = []
    for line in cue:
        if run and (
            len(run) == _MAX_WRAPPED_LINES
            or line.start() != run[-1].end()
            or line[1].lstrip().startswith("<v")
            or _NEW_VOICE.match(_TAG.sub("", line[1]))
            or _SENTENCE_END.search(_TAG.sub("", run[-1][1]))
        ):
            yield run
            run = []
        run.append(line)
    if run:
        yield run


def _unwrap(text: str) -> str:
    text = re.sub(rf"(?<=[{UNSPACED}、])[\r\n]+(?=[{UNSPACED}])", "", text)
    # Italics that are closed at the end of one line and opened on the next are one stretch.
    text = re.sub(r"</(\w+)>[ \t]*[\r\n]+[ \t]*<\1>", " ", text)
    return " ".join(line.strip() for line in text.splitlines() if line.strip())


def _wrap(text: str, lines: int) -> list[str]:
    """Into so many lines of about one length, or fewer if there are too few words."""
    if lines == 1:
        return [text]
    gaps, width = [], 0  # for each gap, the width of the text before it, and its range
    for step in _STEP.finditer(text):
        width += bool(step["visible"])
        if step["gap"] is not None and step.end() < len(text):
            gaps.append((width, *step.span("gap")))
    if not gaps:
        return [text]
    _, start, end = min(gaps, key=lambda gap: abs(gap[0] - width / lines))
    return [text[:start], *_wrap(text[end:], lines - 1)]
