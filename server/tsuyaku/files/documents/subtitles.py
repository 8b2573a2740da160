"""SubRip and WebVTT. Only the text of the cues changes.

The lines that a sentence runs over, in one cue or in several, make one segment in "html" format.
The text layer gives back each line end at its share of the translation.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from tsuyaku.files.documents.subtitle_cues import TAG, Cue, read_cues
from tsuyaku.files.extract import Extract, Segment, SourceFile, line_finder, splice
from tsuyaku.text.languages import standard_tag
from tsuyaku.text.passage import Edit
from tsuyaku.text.wrapping.detection import ends_sentence, first_word, last_word, opens_sentence
from tsuyaku.text.wrapping.function_words import function_words

MAX_PAUSE = 2.0  # in seconds, between two cues of one sentence
MAX_JOINED_LINES = 40

_NEW_VOICE = re.compile(
    r"[-–—♪♫\[（]|\((?![a-z\d][^()]*\)[ ,.;])|>>|&gt;&gt;|[A-Z][A-Z ]+:|\d{1,2}:\d\d - "
)
_STATED_LANGUAGE = re.compile(r"WEBVTT.*\n(?:.*\S.*\n){0,9}?Language: *([\w-]+)")
_SPEAKER = re.compile(r"<v[ .][^<>]*>")
_WORD_TIME = re.compile(r"<\d+:\d")  # when the next word is spoken
_FULL_STOP = re.compile(r"(?<!\.)\.(?![.\w])|[。।]")
_WORD = re.compile(r"\w+")


class _Line(NamedTuple):
    cue: Cue
    start: int  # of its text, inside the tags that wrap whole lines
    end: int
    whole: str
    words: str  # without any tag


def extract(file: SourceFile) -> Extract:
    source, is_vtt = file.read_text(), file.format == "vtt"
    lines = [line for cue in read_cues(source, is_vtt) for line in _read_lines(source, cue)]
    runs = [[line] for line in lines]
    if file.split_sentences:
        runs = list(_group_sentences(lines, file.source_language))
    texts = [_join(source, run) for run in runs]

    def rebuild(translations: Sequence[str]) -> str:
        stated = _STATED_LANGUAGE.match(source) if is_vtt else None
        edits: list[Edit] = (
            [(*stated.span(1), standard_tag(file.target_language))] if stated else []
        )
        for run, text, translation in zip(runs, texts, translations, strict=True):
            if translation != text:
                written = translation if is_vtt else _unescape_as_in(text, translation)
                edits += _share(source, run, written)
        return splice(source, edits)

    line_at = line_finder(source)
    segments = [
        Segment(text, "html", line=line_at(run[0].start))
        for run, text in zip(runs, texts, strict=True)
    ]
    return Extract(segments, rebuild)


def _join(source: str, run: Sequence[_Line]) -> str:
    """With a line feed for each line of the file, timings too, so that warnings name their line."""
    text = source[run[0].start : run[0].end]
    for line, following in pairwise(run):
        skipped = max(source.count("\n", line.end, following.start), 1)
        text += "\n" * skipped + source[following.start : following.end]
    return text


def _read_lines(source: str, cue: Cue) -> Iterator[_Line]:
    """Tags at the ends of lines stay there, unless they pair with a tag among the words."""
    tags = [list(TAG.finditer(source, *line.span(1))) for line in cue.lines]
    inner = set()  # by their offsets
    for line, line_tags in zip(cue.lines, tags, strict=True):
        start, end = _strip_tags(line)
        inner |= {tag.start() for tag in line_tags if start < tag.start() < end}
    for opening, closing in _pair_tags([tag for each in tags for tag in each]):
        if not inner.isdisjoint((opening.start(), closing.start())):
            inner |= {opening.start(), closing.start()}
    for line, line_tags in zip(cue.lines, tags, strict=True):
        if words := TAG.sub("", line[1]).strip():
            start, end = _strip_tags(line)
            kept = [tag for tag in line_tags if tag.start() in inner]
            if kept:
                start, end = min(start, kept[0].start()), max(end, kept[-1].end())
            yield _Line(cue, start, end, line[1], words)


def _strip_tags(line: re.Match[str]) -> tuple[int, int]:
    """The line's range without the tags and spaces at its ends."""
    blanked = TAG.sub(lambda tag: " " * len(tag[0]), line[1])
    return line.end(1) - len(blanked.lstrip()), line.start() + len(blanked.rstrip())


def _pair_tags(tags: Sequence[re.Match[str]]) -> list[tuple[re.Match[str], re.Match[str]]]:
    pairs = []
    opened: dict[str, list[re.Match[str]]] = {}
    for tag in (tag for tag in tags if tag["name"]):
        stack = opened.setdefault(tag["name"].lower(), [])
        if not tag["slash"]:
            stack.append(tag)
        elif stack:
            pairs.append((stack.pop(), tag))
    return pairs


def _group_sentences(lines: Sequence[_Line], language: str | None) -> Iterator[list[_Line]]:
    words = function_words(language)
    vocabulary = {word for line in lines for word in _WORD.findall(line.words)}
    # Speech recognition and Japanese subtitles do without full stops, so their lack says nothing.
    is_punctuated = 20 * sum(bool(_FULL_STOP.search(line.words)) for line in lines) >= len(lines)

    def goes_on(line: _Line, following: _Line) -> bool:
        last, first = last_word(line.words), first_word(following.words)
        if not _may_join(line, following):
            return False
        if ends_sentence(line.words):  # as "U.S." seems to: the sentence splitter decides
            return first.islower() and line.words[-2:-1].isupper() and not line.words.isupper()
        if line.cue is following.cue or last in words.never_last:
            return True
        if not is_punctuated or opens_sentence(first, words):
            return False
        if last in words.seldom_last or not first.istitle() or last.endswith(","):
            return line.words.isupper() <= following.words.isupper() or first[:1].islower()
        if line.words.isupper() or line.words.istitle() or line.words.count(" ") < 2:
            return False  # a sign or a title
        # The capital is a name's if the name has begun, or the file never has it in small letters.
        return last[:1].isupper() or first.lower().strip(".,!?") not in vocabulary

    run = list(lines[:1])
    for line, following in pairwise(lines):
        if len(run) == MAX_JOINED_LINES or not goes_on(line, following):
            yield run
            run = []
        run.append(following)
    if run:
        yield run


def _may_join(line: _Line, following: _Line) -> bool:
    cue, next_cue = line.cue, following.cue
    speaker = _SPEAKER.search(following.whole)
    return not (
        (cue is not next_cue and not -0.5 < next_cue.start - cue.end <= MAX_PAUSE)
        or _NEW_VOICE.match(following.words)
        or (speaker and speaker[0] not in cue.lines[0][1] + line.whole)
        or line.words.endswith(("♪", "♫", "]", "）"))
        or (line.words.endswith(("--", "—")) and not following.words[0].islower())
        or (line.words.startswith("(") and line.words.endswith(")"))
        or _WORD_TIME.search(line.whole + following.whole)
        or line.words == following.words  # rolling captions repeat the line before
    )


def _unescape_as_in(source: str, translation: str) -> str:
    """SubRip has no escapes, though some files use HTML's."""
    if "&gt;" not in source:
        translation = re.sub("(?<!-)&gt;", ">", translation)
    return translation if "&amp;" in source else translation.replace("&amp;", "&")


def _share(source: str, run: Sequence[_Line], translation: str) -> Iterator[Edit]:
    """One edit for each cue. A cue that gets no word goes on showing the text before it."""
    parts = [part for part in translation.splitlines() if part]
    parts[len(run) - 1 :] = [" ".join(parts[len(run) - 1 :])]
    shares = iter(_close_tags_at_cue_ends(parts, run))
    shown = source[run[0].start : run[0].end]
    for _, group in groupby(run, key=lambda line: id(line.cue)):
        lines = list(group)
        texts = [text for _ in lines if TAG.sub("", text := next(shares, "")).strip()] or [shown]
        written = texts[0]
        for index, (line, following) in enumerate(pairwise(lines), 1):
            between = source[line.end : following.start]
            is_used = index < len(texts)
            written += between + texts[index] if is_used else "".join(between.splitlines())
        shown = " ".join(texts)
        yield lines[0].start, lines[-1].end, written


def _close_tags_at_cue_ends(texts: Sequence[str], run: Sequence[_Line]) -> Iterator[str]:
    """A pair of tags whose words now lie in two cues is closed in one and opened in the next."""
    whole = "\n".join(texts)
    pairs = sorted(_pair_tags(list(TAG.finditer(whole))), key=lambda pair: pair[0].start())
    end, reopened = -1, ""
    for text, line, following in zip(texts, run, [*run[1:], run[-1]], strict=False):
        end += len(text) + 1
        cut = [pair for pair in pairs if pair[0].start() < end < pair[1].end()]
        cut = [] if line.cue is following.cue else cut
        yield reopened + text.strip() + "".join(closing[0] for _, closing in reversed(cut))
        reopened = "".join(opening[0] for opening, _ in cut)
