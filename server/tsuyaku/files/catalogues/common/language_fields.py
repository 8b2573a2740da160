"""The field in which a catalogue states its language."""

import re

from tsuyaku.errors import InvalidRequestError
from tsuyaku.text.languages import same_language, standard_tag

_SCRIPTS = {"latin": ["Latn"], "cyrillic": ["Cyrl"]}  # by the modifier of a gettext locale


def language_tag(language: str, separator: str = "-") -> str:
    """As catalogues write it: `deu` is de, and `pt-br` is pt-BR or pt_BR."""
    return standard_tag(language).replace("-", separator)


def is_language(stated: str | None, language: str | None) -> bool:
    """gettext's `sr@latin` and `de_DE.UTF-8` are understood too."""
    if not stated or not language:
        return False
    return same_language(_as_tag(stated), _as_tag(language))


def is_same_locale(stated: str, language: str) -> bool:
    """Unlike `is_language`, it tells pt from pt-BR."""
    regions = (re.findall(r"-(?:[A-Z]{2}|\d{3})\b", _as_tag(each)) for each in (stated, language))
    return is_language(stated, language) and next(regions) == next(regions)


def _as_tag(locale: str) -> str:
    name, _, modifier = locale.partition("@")
    language, *region = re.split("[-_]", name.partition(".")[0])
    return standard_tag("-".join([language, *_SCRIPTS.get(modifier.lower(), ()), *region]))


def check_source(stated: str | None, language: str | None) -> None:
    if stated and language and not is_language(stated, language):
        raise InvalidRequestError(
            f"the catalogue says that its source language is {stated!r:.40}, not {language!r}"
        )


def check_target(stated: str | None, language: str) -> None:
    if stated and not is_language(stated, language):
        raise InvalidRequestError(
            f"this is a catalogue for {stated!r:.40}, so it cannot take translations "
            f"into {language!r}"
        )
