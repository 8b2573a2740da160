"""A small catalogue in each format, and a reader for each that shares no code with the product.

A sample is built from a list of texts, so that tests can put any text in it.
"""

import json
import re
from collections.abc import Callable
from typing import NamedTuple
from xml.sax.saxutils import escape

import javaproperties
import polib
import yaml
from lxml import etree


class Sample(NamedTuple):
    name: str
    write: Callable  # a file from a mapping of keys to texts
    read: Callable  # the mapping from keys to a file's translations


def quote(text):
    return json.dumps(text, ensure_ascii=False)


def write_android(texts):
    def quoted(text):
        return '"' + re.sub(r'[\\"]', r"\\\g<0>", escape(text)).replace("\n", r"\n") + '"'

    strings = "".join(f'  <string name="{k}">{quoted(v)}</string>\n' for k, v in texts.items())
    return f"<resources>\n{strings}</resources>\n"


def read_android(text):
    def unescape(written):
        bare = re.sub(r"\\.", "", written)
        if written.startswith('"'):
            written = written[1:-1]
        else:
            assert not re.search(r"""['"]|  |^ | $""", re.sub(r"\\.", "_", written))
            assert not (written[:1] in "@?" and bare)
        letters = {"n": "\n", "t": "\t"}
        return re.sub(
            r"\\(?:u(....)|(.))",
            lambda match: chr(int(match[1], 16)) if match[1] else letters.get(match[2], match[2]),
            written,
        )

    return {each.get("name"): unescape(each.text) for each in etree.XML(text.encode())}


def write_xliff_1(texts):
    units = "".join(
        f'  <trans-unit id="{k}" xml:space="preserve">\n    <source>{escape(v)}</source>\n'
        "  </trans-unit>\n"
        for k, v in texts.items()
    )
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">\n'
        f'<file source-language="en" original="app"><body>\n{units}</body></file></xliff>'
    )


def write_xliff_2(texts):
    units = "".join(
        f'  <unit id="{k}" xml:space="preserve"><segment><source>{escape(v)}</source></segment>'
        "</unit>\n"
        for k, v in texts.items()
    )
    return (
        '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en">\n'
        f'<file id="app">\n{units}</file></xliff>'
    )


def read_xliff(text):
    units = etree.XML(text.encode()).iter("{*}unit", "{*}trans-unit")
    return {unit.get("id"): unit.findtext(".//{*}target") for unit in units}


def read_strings(text):
    string = r'("(?:[^"\\]|\\.)*")'
    entry = rf"\s*(?:/\*.*?\*/\s*)?{string} = {string};\s*"
    assert re.fullmatch(f"(?:{entry})*", text)
    return {json.loads(key): json.loads(value) for key, value in re.findall(entry, text)}


def write_xcstrings(texts):
    strings = {
        key: {"localizations": {"en": {"stringUnit": {"state": "translated", "value": text}}}}
        for key, text in texts.items()
    }
    return json.dumps({"sourceLanguage": "en", "strings": strings, "version": "1.0"})


def read_xcstrings(text):
    strings = json.loads(text)["strings"].items()
    units = {
        key: each["localizations"].get("de", {}).get("stringUnit", {}) for key, each in strings
    }
    return {key: unit.get("value") for key, unit in units.items()}


def write_yaml(style):
    def write(texts):
        text = yaml.safe_dump({"en": {"app": texts}}, allow_unicode=True, default_style=style)
        return re.sub(r'(?m)^( *)"(\w+)":', r"\1\2:", text)

    return write


def write_po(texts):
    return "".join(
        f'msgctxt "{key}"\nmsgid "{polib.escape(text)}"\nmsgstr ""\n\n'
        for key, text in texts.items()
    )


def read_yaml(text):
    return yaml.safe_load(text)["de"]["app"]


SAMPLES = {
    "android": Sample("strings.xml", write_android, read_android),
    "json": Sample("en.json", lambda texts: json.dumps(texts, indent=2), json.loads),
    "json on one line": Sample("en.json", quote, json.loads),
    "po": Sample(
        "app.pot", write_po, lambda text: {e.msgctxt: e.msgstr or None for e in polib.pofile(text)}
    ),
    "properties": Sample(
        "app.properties",
        lambda texts: javaproperties.dumps(texts, timestamp=False),
        javaproperties.loads,
    ),
    "strings": Sample(
        "app.strings",
        lambda texts: "".join(f"/* note */\n{quote(k)} = {quote(v)};\n" for k, v in texts.items()),
        read_strings,
    ),
    "xcstrings": Sample("app.xcstrings", write_xcstrings, read_xcstrings),
    "xliff 1.2": Sample("app.xlf", write_xliff_1, read_xliff),
    "xliff 2.0": Sample("app.xlf", write_xliff_2, read_xliff),
    "yaml": Sample("en.yml", write_yaml(None), read_yaml),
    "yaml in single quotes": Sample("en.yml", write_yaml("'"), read_yaml),
    "yaml, literal": Sample("en.yml", write_yaml("|"), read_yaml),
    "yaml, folded": Sample("en.yml", write_yaml(">"), read_yaml),
    "yaml in flow style": Sample(
        "en.yml",
        lambda texts: f"en: {{app: {yaml.safe_dump(texts, default_flow_style=True)}}}",
        read_yaml,
    ),
}
