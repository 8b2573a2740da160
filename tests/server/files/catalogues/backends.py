"""A backend whose output shows what was translated, and for which count."""

from concurrent.futures import Future
from dataclasses import replace

from tests.server.text.fakes import copying
from tests.support.files import TextBackend, translated
from tsuyaku.messages import Translation

PAIRS = tuple(
    ("en", language) for language in ("de", "fr", "ru", "ar", "ja", "ro", "pt", "no", "pl")
)


class Marking(TextBackend):
    """Writes "Open" as "«Open»", and "%d days" for a count of 3 as "«3:%d days»".

    Each text first goes through the real text layer, around a model that copies.
    """

    def __init__(self):
        super().__init__(None, PAIRS)

    def submit(self, texts, options, progress=None):
        self.texts += texts
        count = "" if options.plural_count is None else f"{options.plural_count}:"
        copies = copying().submit(texts, replace(options, target_language="de")).result()
        future = Future()
        future.set_result([Translation(f"«{count}{each.text}»") for each in copies])
        return future


def marked(source, name, to="de", **options):
    """The translated catalogue. A second run, which finds it there, must leave it as it is."""
    options["target_language"] = to
    first = translated(Marking(), source, name, **options)
    assert translated(Marking(), source, name, **options | {"existing": first}) == first
    return first
