"""Decides what becomes of each text of an output, given the lock's records of it.

its source   the output              then
the same     as written, or edited   keep it
changed      as written              translate again
changed      edited                  keep it under a mark for review, or else translate again
unknown      has a translation       adopt it, unless its placeholders differ from the source's
gone                                 report it, and remove it if asked
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from tsuyaku.files.tracking.lock import NOTHING, Record, Records, digest
from tsuyaku.text.protection.placeholders import find_placeholders, is_variable

UNTRANSLATED = "untranslated"  # a record's remark: the model had no translation for it

_ARGUMENT_NUMBER = re.compile(r"(?<=%)\d+\$|\s")
_CHOICE = re.compile(r"\{\s*\w+\s*,\s*(?:plural|select|choice)|\|")


class ReviewState(Enum):
    NO_MARK = auto()  # the format has none
    NEEDS_REVIEW = auto()
    REVIEWED = auto()


class Action(Enum):
    KEEP = auto()
    TRANSLATE = auto()
    MARK_FOR_REVIEW = auto()


class Status(StrEnum):
    KEPT = "kept"
    MISSING = "missing"
    STALE = "stale"
    MISMATCHED = "placeholders differ"
    BADLY_EDITED = "placeholders changed by an edit"
    UNTRANSLATED = "untranslated"
    LEFT_OVER = "no longer in the source"


class Unit(NamedTuple):
    """One text of the source, and what the output has for it now."""

    identity: object  # its repr is the same in every run
    key: str  # for people
    source: str
    translation: str | None
    state: ReviewState = ReviewState.NO_MARK
    is_plural: bool = False  # a form may spell its count out
    earlier_source: str | None = None  # where the output itself holds what it was translated from


class Decision(NamedTuple):
    action: Action
    moved: str | None = None  # the translation that the same source had in another place


class Finding(NamedTuple):
    status: Status
    key: str
    replaced: str | None = None  # a person's wording that the output no longer has


@dataclass
class Tracker:
    records: Records | None = None  # None if no lock is kept; then every translation stays
    prunes: bool = False
    findings: list[Finding] = field(default_factory=list)
    units: list[Unit] = field(default_factory=list)
    left_over: list[Unit] = field(default_factory=list)
    _actions: dict[str, Action] = field(default_factory=dict)  # by id
    _moved: dict[str, Record] = field(default_factory=dict)

    def decide(
        self, units: Sequence[Unit], left_over: Sequence[Unit] = (), *, moves: bool = False
    ) -> list[Decision]:
        """With `moves`, a translation follows its source to another key or place in a list."""
        self.units += units
        self.left_over += left_over
        ids = [id_of(unit) for unit in units]
        records = self.records or {}
        displaced: dict[str, list[tuple[Unit, Record]]] = defaultdict(list)  # by their sources
        for unit in (*units, *left_over) if moves else ():
            record = records.get(id_of(unit))
            if record and unit.translation and record.source != digest(unit.source):
                displaced[record.source].append((unit, record))

        decisions, findings, taken = [], [], set()
        for id, unit in zip(ids, units, strict=True):
            status, action = self._judge(unit, records.get(id))
            moved = None
            if action is Action.TRANSLATE and (same := displaced.get(digest(unit.source))):
                origin, self._moved[id] = same.pop(0)
                moved = origin.translation
                taken.add(id_of(origin))
            self._actions[id] = action
            decisions.append(Decision(action, moved))
            findings.append(status)
        for id, unit, status in zip(ids, units, findings, strict=True):
            is_lost = self._actions[id] is Action.TRANSLATE and id not in taken
            is_persons = is_lost and unit.translation and _is_edited(unit, records.get(id))
            self.findings.append(
                Finding(status, unit.key, unit.translation if is_persons else None)
            )
        self.findings += [Finding(Status.LEFT_OVER, unit.key) for unit in left_over]
        return decisions

    def new_records(self, written: "Tracker", untranslated: set[str]) -> Records:
        """`written` has read the new output. `untranslated` has the keys that the model failed."""
        # A left-over text keeps its record, in case its key comes back with another source.
        left_over = set(map(id_of, written.left_over))
        records = {id: each for id, each in (self.records or {}).items() if id in left_over}
        for unit in (each for each in written.units if each.translation is not None):
            id, source = id_of(unit), digest(unit.source)
            old = self._moved.get(id) or (self.records or {}).get(id, Record(source, NOTHING))
            if self._actions.get(id) is Action.TRANSLATE and id not in self._moved:
                remark = UNTRANSLATED if unit.key in untranslated else NOTHING
                records[id] = Record(source, digest(unit.translation or ""), remark)
            else:
                records[id] = old._replace(source=source)
        return records

    def _judge(self, unit: Unit, record: Record | None) -> tuple[Status, Action]:
        if unit.translation is None:
            return Status.MISSING, Action.TRANSLATE
        has_changed = unit.earlier_source not in (None, unit.source) or (
            record is not None and record.source != digest(unit.source)
        )
        is_edited = _is_edited(unit, record)
        is_sound = self.records is None or not is_edited or _have_same_placeholders(unit)
        if has_changed:
            can_mark = is_edited and is_sound and unit.state is not ReviewState.NO_MARK
            return Status.STALE, Action.MARK_FOR_REVIEW if can_mark else Action.TRANSLATE
        if not is_sound and record:
            return Status.BADLY_EDITED, Action.KEEP
        if not is_sound:
            return Status.MISMATCHED, Action.TRANSLATE
        if record and record.remark == UNTRANSLATED and not is_edited:
            return Status.UNTRANSLATED, Action.TRANSLATE
        return Status.KEPT, Action.KEEP


def id_of(unit: Unit) -> str:
    return digest(repr(unit.identity))


def summarise(counts: Mapping[Status, int]) -> str:
    """Such as "12 added, 3 updated, 530 kept, 9 no longer in the source"."""
    count = Counter(counts)
    parts = [
        f"{count[Status.MISSING]:,} added",
        f"{count[Status.STALE] + count[Status.MISMATCHED]:,} updated",
        f"{count[Status.KEPT] + count[Status.UNTRANSLATED]:,} kept",
    ]
    if count[Status.BADLY_EDITED]:
        parts.append(f"{count[Status.BADLY_EDITED]:,} with {Status.BADLY_EDITED}")
    if count[Status.LEFT_OVER]:
        parts.append(f"{count[Status.LEFT_OVER]:,} {Status.LEFT_OVER}")
    return ", ".join(parts)


def _is_edited(unit: Unit, record: Record | None) -> bool:
    """Whether a person wrote or approved it."""
    if unit.state is ReviewState.REVIEWED:
        return True
    return record is None or record.written != digest(unit.translation or "")


def _have_same_placeholders(unit: Unit) -> bool:
    if _CHOICE.search(unit.source):  # its branches are words, and differ by language
        return True
    given, written = (
        {
            _ARGUMENT_NUMBER.sub("", match[0])
            for match in find_placeholders(text, is_message=True)
            if (is_variable(match[0]) or match[0][1:].isdecimal()) and match[0] not in ("%%", "#")
            if not match[0].startswith("#")
        }
        for text in (unit.source, unit.translation or "")
    )
    return written == given or (unit.is_plural and (written <= given or len(written - given) == 1))
