"""A PO file's header: its language, its charset, and the formula that chooses a plural form."""

import re

from tsuyaku.files.catalogues.common.language_fields import is_language, language_tag
from tsuyaku.files.catalogues.common.plurals import FORMULA, default_formula
from tsuyaku.files.catalogues.gettext.parsing import PoFile, write_field
from tsuyaku.files.extract import line_end
from tsuyaku.text.passage import Edit

_NEW_HEADER = {"MIME-Version": "1.0", "Content-Transfer-Encoding": "8bit"}


def stated_language(po: PoFile) -> str:
    language = po.metadata.get("Language", "")
    return "" if language.upper() in ("LANGUAGE", "LL", "LL_CC") else language


def choose_formula(po: PoFile, language: str, keeps_translations: bool) -> str:
    """The header's own formula, if it is for this language, and else the language's usual one."""
    stated = po.metadata.get("Plural-Forms", "")
    has_plurals = any(any(each.fields.msgstr_plural.values()) for each in po.entries)
    is_own = is_language(stated_language(po), language) or (keeps_translations and has_plurals)
    return stated if is_own and FORMULA.match(stated) else default_formula(language)


def update_header(po: PoFile, language: str, formula: str) -> list[Edit]:
    metadata = dict(po.metadata if po.header else _NEW_HEADER)
    if not is_language(stated_language(po), language):
        metadata["Language"] = language_tag(language, "_")
    if not re.search(r"(?i)charset=utf-8", metadata.get("Content-Type", "")):
        metadata["Content-Type"] = "text/plain; charset=UTF-8"
    if "Plural-Forms" in metadata or any(each.fields.msgid_plural for each in po.entries):
        metadata["Plural-Forms"] = formula
    if metadata == po.metadata:
        return []
    newline = line_end(po.text)
    lines = "".join(f"{name}: {value}\n" for name, value in metadata.items())
    field = write_field("msgstr", lines, newline)
    return [(*po.header, field) if po.header else (0, 0, f'msgid ""{newline}{field}{newline * 2}')]
