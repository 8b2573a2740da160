"""Backends whose output shows what was translated, and for which count."""

import re

from tests.support.files import TextBackend, translated

PAIRS = [("en", language) for language in ("de", "fr", "ru", "ar", "ja", "ro", "pt", "no")]


def marking():
    """Writes "Open" as "«Open»", and "%d days" for a count of 3 as "«3:%d days»"."""

    def write(text, _):
        marker = re.match(r"<\?count (\d+)\?>", text)
        return f"{marker[0]}«{marker[1]}:{text[marker.end() :]}»" if marker else f"«{text}»"

    return TextBackend(write, PAIRS)


def marked(source, name, to="de", **options):
    return translated(marking(), source, name, target_language=to, **options)
