"""YAML catalogues, as Rails, Symfony and Hugo use them. A string keeps its style where it can."""

from functools import partial

from tsuyaku.files.catalogues.common.conventions import apply_conventions
from tsuyaku.files.catalogues.common.entries import walk
from tsuyaku.files.catalogues.common.monolingual import Catalogue, Syntax, extract_monolingual
from tsuyaku.files.catalogues.common.yaml_text import YamlReader, encode_scalar
from tsuyaku.files.extract import Extract, SourceFile, splice
from tsuyaku.text.passage import malformed


def extract(file: SourceFile) -> Extract:
    # Rails' default backend asks for the form "one" in every language.
    syntax = Syntax(_parse, keeps_unused_plural_forms=True, declare_missing=_declare_anchors)
    return extract_monolingual(file, syntax)


def _parse(text: str) -> Catalogue:
    reader = YamlReader(text)
    catalogue = _read_catalogue(reader)
    if reader.unknown_aliases:
        name, offset = next(iter(reader.unknown_aliases.items()))
        raise malformed(text, offset, f"*{name:.40} has no anchor")
    return catalogue


def _declare_anchors(merged: str, source: str) -> str:
    """Translation tools drop anchors. Those that copied aliases need go where the source's are."""
    merged_reader, source_reader = YamlReader(merged), YamlReader(source)
    entries = dict(walk(_read_catalogue(merged_reader).root))
    keys = {id(entry): key for key, entry in walk(_read_catalogue(source_reader).root)}
    edits = []
    for name in merged_reader.unknown_aliases:
        entry = entries.get(keys.get(id(source_reader.anchors.get(name)), ""))
        if entry and entry.key_range != (0, 0):
            place = merged.index(":", entry.key_range[1]) + 1
            edits.append((place, place, f" &{name}"))
    return splice(merged, edits)


def _read_catalogue(reader: YamlReader) -> Catalogue:
    return apply_conventions(reader.text, reader.read(), partial(encode_scalar, "", "", False))
