"""Carries a document's translated paragraphs over to a new version of its source.

The earlier output is read as if it were a source, which gives its paragraphs in order. Paragraph n
of it translates the source that record n has the hash of.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract, Segment
from tsuyaku.files.tracking.lock import NOTHING, Record, Records, digest
from tsuyaku.files.tracking.tracker import UNTRANSLATED, Finding, Status, Tracker

WHOLE_FILE = "file"  # the id of the record with the hashes of both files, and of the layout
QUOTED_CHARACTERS = 40

_TAG = re.compile(r"<[^<>]*>")
# Links' anchors, and the ids for them, change with the headings of other files.
_ANCHOR = re.compile(r"""(?<=\S)#[^\s"'<>()]+|<a id="[^"]*"></a>""")

ReadOutput = Callable[[bytes], Extract | None]  # None if it cannot be read


class DocumentUpdate:
    def __init__(
        self,
        source: bytes,
        extract: Extract,
        earlier: bytes | None,
        read: ReadOutput,
        tracker: Tracker,
    ) -> None:
        """Raises if the source has changed, and an edit of the earlier output would be lost."""
        self._source, self._extract, self._read = source, extract, read
        self._records = (tracker.records or {}) if earlier is not None else {}
        self._carried: dict[int, tuple[str, Record]] = {}  # by the index of the source's segment
        self._texts: list[str] = []
        whole = self._records.get(WHOLE_FILE)
        is_edited = bool(whole and earlier and whole.written != digest(earlier))
        has_gaps = any(UNTRANSLATED in each.remark for each in self._records.values())
        is_same = bool(whole and whole.source == digest(source))
        lost: list[str] = []
        if whole and earlier and (has_gaps or not is_same):
            output = read(earlier)
            if output and (not is_edited or _layout(output) == whole.remark != NOTHING):
                lost = self._carry_over(output)
            elif is_edited and not is_same:
                raise InvalidRequestError(
                    "the source has changed, and its translation has an edit that cannot be "
                    "carried over, such as a new paragraph: add --overwrite to replace it"
                )
            else:
                has_gaps = has_gaps and not is_edited
        self.is_current = is_same and not has_gaps

        gone = max(len(self._records) - 1 - len(self._carried), 0)
        for index, segment in enumerate(extract.segments):
            status = Status.KEPT
            if not self.is_current and index not in self._carried:
                status = (
                    Status.UNTRANSLATED if is_same else Status.STALE if gone else Status.MISSING
                )
                gone -= bool(gone)
            tracker.findings.append(Finding(status, _describe(segment)))
        if whole and not is_same and len(self._carried) == len(extract.segments):
            tracker.findings.append(Finding(Status.STALE, "its layout"))
        tracker.findings += [Finding(Status.KEPT, "", _TAG.sub("", text)) for text in lost]

    def remaining(self) -> Extract:
        """The segments that need the model. Its `rebuild` writes the whole document."""

        def rebuild(translations: Sequence[str]) -> str | bytes:
            new = iter(translations)
            self._texts = [
                self._carried[index][0] if index in self._carried else next(new)
                for index in range(len(self._extract.segments))
            ]
            return self._extract.rebuild(self._texts)

        segments = [each for i, each in enumerate(self._extract.segments) if i not in self._carried]
        return replace(self._extract, segments=segments, rebuild=rebuild)

    def new_records(self, content: bytes, untranslated: set[str]) -> Records:
        """`untranslated` has the texts that got no translation."""
        output, sources = self._read(content), self._extract.segments
        if output is None or len(output.segments) != len(sources):
            return {WHOLE_FILE: Record(digest(self._source), digest(content))}
        records = {WHOLE_FILE: Record(digest(self._source), digest(content), _layout(output))}
        for index, (source, written) in enumerate(zip(sources, output.segments, strict=True)):
            remark = _tag_order(source, self._texts[index], written)
            remark += f";{UNTRANSLATED}" * (source.text in untranslated)
            old = (
                self._carried[index][1].written if index in self._carried else digest(written.text)
            )
            records[f"{index:05}"] = Record(digest(source.text), old, remark)
        return records

    def _carry_over(self, output: Extract) -> list[str]:
        """Returns what people wrote for sources that are gone or have changed."""
        earlier: dict[str, list[tuple[Segment, Record]]] = {}
        is_aligned = len(output.segments) == len(self._records) - 1
        for index, segment in enumerate(output.segments if is_aligned else ()):
            if record := self._records.get(f"{index:05}"):
                earlier.setdefault(record.source, []).insert(0, (segment, record))
        lost = []
        for index, source in enumerate(self._extract.segments):
            if same := earlier.get(digest(source.text)):
                written, record = same.pop()
                order, _, gap = record.remark.partition(";")
                is_edited = record.written != digest(written.text)
                text = _with_source_tags(written, source, order)
                if text is not None and (is_edited or not gap):
                    self._carried[index] = text, record
                elif is_edited:
                    lost.append(written.text)
        unused = (each for same in earlier.values() for each in same)
        return lost + [each.text for each, record in unused if record.written != digest(each.text)]


def _tags(segment: Segment, text: str | None = None) -> list[str]:
    return [] if segment.format == "text" else _TAG.findall(segment.text if text is None else text)


def _tag_order(source: Segment, translation: str, written: Segment) -> str:
    """Which of the source's tags each of the output's is, where a format numbers them anew."""
    given, used = _tags(source), _tags(source, translation)
    if used == _tags(written):
        return NOTHING
    return ",".join(str(given.index(tag)) if tag in given else "?" for tag in used) or "?"


def _with_source_tags(written: Segment, source: Segment, order: str) -> str | None:
    if order == NOTHING:
        return written.text
    given, places = _tags(source), order.split(",")
    if len(places) != len(_tags(written)) or not all(map(str.isdecimal, places)):
        return None
    tags = (given[int(place) % len(given)] for place in places)
    return _TAG.sub(lambda _: next(tags), written.text)


def _layout(output: Extract) -> str:
    """A hash of all that the document holds besides its words."""
    try:
        blank = output.rebuild(["x".join(["", *_tags(each), ""]) for each in output.segments])
    except InvalidRequestError:
        return NOTHING
    return digest(" ".join(_ANCHOR.sub("", blank).split()) if isinstance(blank, str) else blank)


def _describe(segment: Segment) -> str:
    place = f"line {segment.line}" if segment.line else segment.key
    return f"{place}: {' '.join(_TAG.sub('', segment.text).split())[:QUOTED_CHARACTERS]}"
