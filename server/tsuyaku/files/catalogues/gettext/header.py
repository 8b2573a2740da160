"""A PO file's header: its language, its charset, and the formula that chooses a plural form."""

import gettext
import re
from dataclasses import dataclass

from babel.messages.plurals import get_plural

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.catalogues.common.language_fields import is_language, language_tag
from tsuyaku.files.catalogues.common.plurals import cldr_locale
from tsuyaku.files.catalogues.gettext.parsing import PoFile, write_field
from tsuyaku.files.extract import line_end
from tsuyaku.text.passage import Edit
from tsuyaku.text.plurals import USUAL_COUNTS, plural_samples

_PLURAL_FORMS = re.compile(r"\s*nplurals\s*=\s*([1-9])\s*;\s*plural\s*=\s*([^;]+)")
_NEW_HEADER = {"MIME-Version": "1.0", "Content-Transfer-Encoding": "8bit"}


@dataclass(frozen=True)
class PluralForm:
    count: int  # a number that selects it
    takes_one: bool
    takes_more: bool


def stated_language(po: PoFile) -> str:
    language = po.metadata.get("Language", "")
    return "" if language.upper() in ("LANGUAGE", "LL", "LL_CC") else language


def choose_plural_forms(po: PoFile, language: str, keeps_translations: bool) -> str:
    """The header's own formula, if it is for this language, and else the one from CLDR."""
    stated = po.metadata.get("Plural-Forms", "")
    has_plurals = any(any(each.fields.msgstr_plural.values()) for each in po.entries)
    is_own = is_language(stated_language(po), language) or (keeps_translations and has_plurals)
    if is_own and _PLURAL_FORMS.match(stated):
        return stated
    return get_plural(cldr_locale(language) or "en").plural_forms


def read_plural_forms(formula: str, language: str) -> list[PluralForm]:
    match = _PLURAL_FORMS.match(formula)
    assert match
    candidates = [*plural_samples(language).values(), *range(1, 112), 0]  # the best first
    try:
        select = gettext.c2py(match[2])
        selected = {count: select(count) for count in candidates}
    except (ValueError, ArithmeticError) as error:
        raise InvalidRequestError(f"the header's Plural-Forms is wrong: {error}") from error
    forms = []
    for index in range(int(match[1])):
        counts = [count for count, form in selected.items() if form == index] or [USUAL_COUNTS[0]]
        takes_one = 1 in counts and len(counts) < len(selected)  # else there is no singular
        count = next(count for count in counts if takes_one or count != 1)
        forms.append(PluralForm(count, takes_one, takes_more=max(counts) > 1))
    return forms


def update_header(po: PoFile, language: str, plural_forms: str) -> list[Edit]:
    metadata = dict(po.metadata if po.header else _NEW_HEADER)
    if not is_language(stated_language(po), language):
        metadata["Language"] = language_tag(language, "_")
    if not re.search(r"(?i)charset=utf-8", metadata.get("Content-Type", "")):
        metadata["Content-Type"] = "text/plain; charset=UTF-8"
    if "Plural-Forms" in metadata or any(each.fields.msgid_plural for each in po.entries):
        metadata["Plural-Forms"] = plural_forms
    if metadata == po.metadata:
        return []
    newline = line_end(po.text)
    lines = "".join(f"{name}: {value}\n" for name, value in metadata.items())
    field = write_field("msgstr", lines, newline)
    return [(*po.header, field) if po.header else (0, 0, f'msgid ""{newline}{field}{newline * 2}')]
