"""Backends that stand in for a model in tests of file formats."""

import re
from concurrent.futures import Future

from tsuyaku.files.translation import translate_bytes
from tsuyaku.messages import ModelInfo, Translation

# What ends or opens something in one format or another.
HOSTILE = (
    """=1+1 "a" 'b' \\ \\n <i> </p> & &amp; ]]> --> */ // # : ; , | * _ ` [x](y) {z} %s @ é雨"""
)
_TAG_OR_TEXT = re.compile(r"(<[^<>]*>)|[^<]+")


class TextBackend:
    """Answers each text with `write(text, format)`. Neither the text layer nor a model runs."""

    def __init__(self, write, pairs=(("en", "de"),), version=""):
        self.write, self.pairs, self.version = write, pairs, version
        self.texts = []  # all that it was sent

    def submit(self, texts, options, progress=None):
        self.texts += texts
        future = Future()
        future.set_result([Translation(self.write(text, options.format)) for text in texts])
        return future

    def list_models(self):
        return [ModelInfo("stand-in", tuple(self.pairs), "cpu", "fp32", version=self.version)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


def identity(**settings):
    return TextBackend(lambda text, _: text, **settings)


def upper_case(**settings):
    return TextBackend(lambda text, _: text.upper(), **settings)


def hostile(text=HOSTILE, **settings):
    """Writes `text` for every text. In markup it escapes it, and keeps the tags."""

    def write(source, format):
        if format not in ("html", "xml"):
            return text if source.strip() else source
        escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        return _TAG_OR_TEXT.sub(
            lambda run: run[1] or (escaped if run[0].strip() else run[0]), source
        )

    return TextBackend(write, **settings)


def translated(backend, source, name, **options):
    """The translation of a file's content: a string for a string, and bytes for bytes."""
    if isinstance(existing := options.get("existing"), str):
        options["existing"] = existing.encode()
    if isinstance(source, bytes):
        return translate_bytes(backend, source, name, **options)[0]
    return translate_bytes(backend, source.encode(), name, **options)[0].decode()
