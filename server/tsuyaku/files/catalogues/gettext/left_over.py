"""Entries whose msgid the source no longer has, which is also how a changed text shows in PO."""

import re
from collections.abc import Container
from difflib import get_close_matches

from tsuyaku.files.catalogues.common.pruning import removals
from tsuyaku.files.catalogues.gettext.parsing import PoEntry, PoFile, parse_po
from tsuyaku.files.extract import line_end, splice
from tsuyaku.files.tracking.tracker import Unit
from tsuyaku.text.passage import Edit

MIN_LIKENESS = 0.85  # of two msgids, for one to be taken for a new version of the other
MAX_COMPARISONS = 2_000_000

_FLAGS = re.compile(r"^[ \t]*#,(.*)", re.MULTILINE)
_PREVIOUS_FIELD = re.compile(r"^#\|", re.MULTILINE)


def drop_left_over(
    po: PoFile, wanted: Container[tuple[str, str]], prunes: bool
) -> tuple[PoFile, list[Unit]]:
    """As msgmerge does, gives a reviewed translation to a like new msgid, and marks it fuzzy.

    Also returns the other entries that are left over. With `prunes`, the file has them no more.
    """
    live = [each for each in po.entries if each.fields.msgid and not each.fields.obsolete]
    left_over = {each.identity: each for each in live if each.identity not in wanted}
    reviewed = {
        _likeness_key(each): each for each in left_over.values() if each.fields.translated()
    }
    new = [each for each in live if each.identity in wanted and not any(each.forms.values())]
    edits: list[Edit] = []
    gone = set(left_over) if prunes else set()
    for entry in new if len(new) * len(reviewed) <= MAX_COMPARISONS else ():
        for key in get_close_matches(_likeness_key(entry), reviewed, 1, MIN_LIKENESS):
            if bool(reviewed[key].fields.msgid_plural) == bool(entry.fields.msgid_plural):
                old = reviewed.pop(key)
                edits.append((*entry.translations, po.text[slice(*old.translations)]))
                edits += mark_fuzzy(po.text, entry, line_end(po.text))
                gone.add(left_over.pop(old.identity).identity)
    tree = po.as_tree()
    edits += removals(po.text, tree, [each for each in tree.children if each.identity in gone])
    units = [Unit(each.identity, each.fields.msgid[:60], "", "") for each in left_over.values()]
    return parse_po(splice(po.text, edits)) if edits else po, units


def _likeness_key(entry: PoEntry) -> str:
    return entry.fields.msgid + (entry.fields.msgctxt or "")[:10]


def mark_fuzzy(text: str, entry: PoEntry, newline: str) -> list[Edit]:
    flags = list(_FLAGS.finditer(text, entry.start, entry.fields_start))
    if any("fuzzy" in re.split(r"[\s,]+", match[1]) for match in flags):
        return []
    if flags:
        return [(flags[-1].start(1), flags[-1].start(1), " fuzzy,")]
    previous = _PREVIOUS_FIELD.search(text, entry.start, entry.fields_start)
    place = previous.start() if previous else entry.fields_start
    return [(place, place, f"#, fuzzy{newline}")]
