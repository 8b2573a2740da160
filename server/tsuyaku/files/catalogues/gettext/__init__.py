"""gettext catalogues. Empty translations are filled in and marked fuzzy, and all else stays."""

import re
from collections.abc import Sequence
from functools import partial

from tsuyaku.files.catalogues.common.language_fields import check_target, is_language
from tsuyaku.files.catalogues.common.merging import add_missing
from tsuyaku.files.catalogues.common.messages import Message, Rewrite, extract_rewrites
from tsuyaku.files.catalogues.common.plurals import NumberedForm, numbered_forms
from tsuyaku.files.catalogues.gettext.header import choose_formula, stated_language, update_header
from tsuyaku.files.catalogues.gettext.left_over import drop_left_over, mark_fuzzy
from tsuyaku.files.catalogues.gettext.parsing import PoEntry, PoFile, parse_po, read_po, write_field
from tsuyaku.files.extract import Extract, SourceFile, line_end, line_finder, splice
from tsuyaku.files.tracking.tracker import Action, ReviewState, Unit

# Where translators put their names in GNOME and KDE, and the direction of the text in GTK.
_NOT_MESSAGES = (
    "translator-credits",
    "translator_credits",
    "NAME OF TRANSLATORS",
    "EMAIL OF TRANSLATORS",
    "default:LTR",
)
_PRINTF_FLAG = re.compile(r"(?<!\S)(?:c|objc|python|php|perl|ruby|java-printf|javascript)-format")
_OBSOLETE_MARK = re.compile(r"^#~(?:(\|)| ?)", re.MULTILINE)


def extract(file: SourceFile) -> Extract:
    po = read_po(file)
    language, stated = file.target_language, stated_language(po)
    # A catalogue of the source language is a template, whose msgstr may hold the real text.
    is_template = is_language(stated, file.source_language)
    if stated and not is_template:
        if not file.existing and _is_complete(po):  # it gains nothing, so it keeps its language
            language = stated
        check_target(stated, language)
    source_texts = {entry.identity: entry.forms for entry in po.entries if is_template}
    to_replace = set(source_texts)
    left_over: list[Unit] = []
    if file.existing:
        with file.existing.naming_errors():
            existing = read_po(file.existing)
            if not is_language(stated_language(existing), file.source_language):
                check_target(stated_language(existing), language)
            to_replace -= {entry.identity for entry in existing.entries}
            wanted = {entry.identity for entry in po.entries if not entry.fields.obsolete}
            po, left_over = drop_left_over(_merge(existing, po), wanted, file.tracker.prunes)

    formula = choose_formula(po, language, bool(file.existing) or not is_template)
    plural_forms = numbered_forms(formula, language)
    line_at, newline = line_finder(po.text), line_end(po.text)
    edits = update_header(po, language, formula)
    rewrites, gone = [], {unit.identity for unit in left_over}
    entries = [each for each in po.entries if each.fields.msgid and not each.fields.obsolete]
    entries = [each for each in entries if each.identity not in gone]
    units = [
        _unit(each, source_texts.get(each.identity, {}), each.identity in to_replace)
        for each in entries
        if not _is_left_out(each, file)
    ]
    decisions = zip(units, file.tracker.decide(units, left_over), strict=True)
    actions = {unit.identity: (decision.action, unit) for unit, decision in decisions}
    for entry in entries:
        action, unit = actions.get(entry.identity, (Action.KEEP, None))
        is_stale = action is Action.TRANSLATE and unit and unit.translation is not None
        kept = {} if entry.identity in to_replace or is_stale else entry.forms
        forms = plural_forms if entry.fields.msgid_plural else (None,)
        is_wanted = not _is_left_out(entry, file)
        blanks = [index for index in range(len(forms)) if is_wanted and not kept.get(index)]
        line = None if file.existing else line_at(entry.fields_start)
        texts = source_texts.get(entry.identity, {})
        messages = [_message(po, entry, texts, forms[index], line) for index in blanks]
        # An entry that stays empty still needs the language's number of forms.
        if blanks or (not any(kept.values()) and len(entry.forms) != len(forms)):
            write = partial(_write_forms, entry, kept, len(forms), blanks, newline)
            rewrites.append(Rewrite(*entry.translations, messages, write))
        if blanks or action is Action.MARK_FOR_REVIEW:
            edits += mark_fuzzy(po.text, entry, newline)
    return extract_rewrites(po.text, rewrites, language, edits)


def _unit(entry: PoEntry, texts: dict[int, str], is_source: bool) -> Unit:
    """`texts` are the source language's own msgstr. With `is_source`, so are the entry's."""
    fields = entry.fields
    source = "\0".join(
        filter(None, [texts.get(0) or fields.msgid, texts.get(1) or fields.msgid_plural])
    )
    translation = (
        None if is_source or not all(entry.forms.values()) else "\0".join(entry.forms.values())
    )
    state = ReviewState.NEEDS_REVIEW if fields.fuzzy else ReviewState.REVIEWED
    return Unit(
        entry.identity, fields.msgid[:60], source, translation, state, bool(fields.msgid_plural)
    )


def _is_complete(po: PoFile) -> bool:
    return all(entry.fields.obsolete or all(entry.forms.values()) for entry in po.entries)


def _merge(existing: PoFile, source: PoFile) -> PoFile:
    """As msgmerge would, revives obsolete entries and adds a plural that a message has gained."""
    wanted = {entry.identity: entry for entry in source.entries if not entry.fields.obsolete}
    newline = line_end(existing.text)
    edits = []
    for entry in existing.entries:
        if not (current := wanted.get(entry.identity)):
            continue
        if entry.fields.obsolete:
            edits.append((entry.start, entry.end, _revive(existing.text[entry.start : entry.end])))
        elif current.fields.msgid_plural and not entry.fields.msgid_plural:
            plural = write_field("msgid_plural", current.fields.msgid_plural, newline)
            first_form = write_field("msgstr[0]", entry.fields.msgstr, newline)
            edits.append((*entry.translations, plural + newline + first_form))
    if edits:
        existing = parse_po(splice(existing.text, edits))
    trees = existing.as_tree(), source.as_tree()
    return parse_po(add_missing(existing.text, trees[0], source.text, trees[1], blank_lines=1))


def _revive(entry: str) -> str:
    return _OBSOLETE_MARK.sub(lambda match: "#|" if match[1] else "", entry)


def _is_left_out(entry: PoEntry, file: SourceFile) -> bool:
    keys = filter(None, [entry.fields.msgid, entry.fields.msgctxt])
    return any(key in _NOT_MESSAGES or file.excludes(key) for key in keys)


def _message(
    po: PoFile, entry: PoEntry, texts: dict[int, str], form: NumberedForm | None, line: int | None
) -> Message:
    """`texts` are the source language's own msgstr, where there are any."""
    text = texts.get(0) or entry.fields.msgid
    if form:
        text = form.choose_source(text, texts.get(1) or entry.fields.msgid_plural)
    is_printf = bool(_PRINTF_FLAG.search(po.text, entry.start, entry.fields_start))
    count = form.count if form else None
    return Message(text, entry.fields.msgid[:60], line, count=count, is_printf=is_printf)


def _write_forms(
    entry: PoEntry,
    kept: dict[int, str],
    form_count: int,
    blanks: Sequence[int],
    newline: str,
    *translations: str,
) -> str:
    forms = dict.fromkeys(range(form_count), "") | {n: text for n, text in kept.items() if text}
    forms.update(zip(blanks, translations, strict=True))
    keyword = "msgstr[{}]" if entry.fields.msgid_plural else "msgstr"
    return newline.join(write_field(keyword.format(n), text, newline) for n, text in forms.items())
