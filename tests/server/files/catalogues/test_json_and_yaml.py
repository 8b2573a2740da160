import json

import pytest
import yaml

from tests.server.files.catalogues.backends import marked
from tsuyaku.errors import InvalidRequestError


def test_json_changes_only_in_its_messages():
    source = """{ "a key":["One // two", 1.0, null], // "a": "comment"
        "@a": {"b": "a note"}, /* more */ "align": "left", "type": "Type",
        "c": {"message": "Hi", "description": "a note"},}"""
    expected = source
    for text in ("One // two", "Type", "Hi"):
        expected = expected.replace(f'"{text}"', f'"«{text}»"')
    assert marked(source, "en.json") == expected


def test_beside_the_messages_of_an_extension_every_key_is_a_note():
    source = {key: {"message": "Hi", "description": "a note"} for key in "abc"}
    source["a"]["context"] = "another note"
    text = json.dumps(source)
    assert marked(text, "messages.json") == text.replace("Hi", "«Hi»")


def test_arb_gets_the_locale_and_its_plural_forms():
    source = '{"@@locale": "en", "a": "{n, plural, one{# day} other{# days}}"}'
    output = json.loads(marked(source, "en.arb", to="pt-BR"))
    assert output["@@locale"] == "pt_BR"
    assert "many{# days}" in output["a"]


def test_an_output_with_the_sources_locale_is_mended_and_one_with_another_is_refused():
    source = '{"@@locale": "en", "a": "Open"}'
    existing = source.replace("Open", "Auf")
    assert marked(source, "en.arb", existing=existing) == existing.replace('"en"', '"de"')
    with pytest.raises(InvalidRequestError, match="for 'fr'"):
        marked(source, "en.arb", existing='{"@@locale": "fr"}')


def test_i18next_keys_get_the_plural_forms():
    source = {"day_one": "{{count}} day", "day_other": "{{count}} days", "account_other": "Account"}
    assert json.loads(marked(json.dumps(source), "en.json", to="ro")) == {
        "day_one": "«1:{{count}} day»",
        "day_few": "«3:{{count}} days»",
        "day_other": "«27:{{count}} days»",
        "account_other": "«Account»",
    }


def test_merging_keeps_comments_and_fills_empty_values():
    source = '{\n  "a": "A",\n  "b": "B",\n  "c": {\n    "d": "D"\n  },\n  "e": "E"\n}'
    existing = '{\n\t"a": "Eins", // kurz\n\t"c": {},\n\t"e": ""\n}'
    assert marked(source, "en.json", existing=existing) == (
        '{\n\t"a": "Eins", // kurz\n\t"b": "«B»",\n\t"c": {\n\t  "d": "«D»"\n\t},\n\t"e": "«E»"\n}'
    )


RAILS = """# a note
en:
  base: &base
    door: &door 'Door' # short
  alias: *door
  numbers: [1, true, 2020-01-01, ~]
  symbol: :door
  date:
    order: [year, month]
  help: |
    Read it.

    Then go.
  errors:
    one: One error
    other: "%{count} errors"
"""


def test_yaml_keeps_its_comments_styles_and_other_values():
    expected = RAILS.replace("en:", "de:").replace("'Door'", "'«Door»'")
    expected = expected.replace("One error", '"«1:One error»"')
    expected = expected.replace("%{count} errors", "«27:%{count} errors»")
    expected = expected.replace("|\n    Read it.\n\n    Then go.", r'"«Read it.\n\nThen go.\n»"')
    assert marked(RAILS, "en.yml") == expected


def test_yaml_gets_the_plural_forms_and_a_root_key_that_stays_a_string():
    errors = yaml.safe_load(marked(RAILS, "en.yml", to="ru"))["ru"]["errors"]
    assert list(errors) == ["one", "few", "many", "other"]
    assert errors["one"] == "«1:%{count} errors»"  # 21 takes it too
    assert list(yaml.safe_load(marked(RAILS, "en.yml", to="no"))) == ["no"]


def test_yaml_merges_into_another_indentation_and_lists_merge_by_id():
    source = "en:\n  list:\n  - id: a\n    text: A\n  - id: b\n    text: B\n  deep:\n    c: C\n"
    existing = "de:\n    list:\n        - id: b\n          text: Zwei  # kurz\n"
    assert yaml.safe_load(marked(source, "en.yml", existing=existing))["de"] == {
        "list": [{"id": "b", "text": "Zwei"}, {"id": "a", "text": "«A»"}],
        "deep": {"c": "«C»"},
    }


def test_yaml_that_cannot_take_the_missing_entries_is_refused():
    with pytest.raises(InvalidRequestError, match="cannot be updated"):
        marked("a: A\nb:\n  - B\n  - |\n    C\n", "en.yml", existing="{a: Eins}")


def test_a_message_whose_key_is_a_language_code_is_no_root():
    assert marked('{"hi": {"message": "Hi"}}', "messages.json") == '{"hi": {"message": "«Hi»"}}'


def test_i18next_forms_need_no_count_but_numbered_keys_are_no_forms():
    keys = ["file_one", "file_other", "step_one", "step_two", "step_other"]
    output = json.loads(marked(json.dumps(dict.fromkeys(keys, "Go")), "en.json", to="ro"))
    assert output.keys() - set(keys) == {"file_few"}


def test_yaml_merges_into_a_file_whose_aliases_were_written_out():
    source = "en:\n  base: &base\n    a: A\n  old:\n    <<: *base\n  new:\n    <<: *base\n"
    existing = "de:\n  base:\n    a: Eins\n  old:\n    a: Alt\n"
    expected = existing.replace("base:", "base: &base") + "  new:\n    <<: *base\n"
    assert marked(source, "en.yml", existing=existing) == expected


def test_a_new_first_anchor_stays_before_its_aliases():
    source = "name: &name Door\na: A\ncopy: *name\nb: B\n"
    output = marked(source, "en.yml", existing="a: Eins\nb: Zwei\n")
    assert yaml.safe_load(output) == {"a": "Eins", "name": "«Door»", "copy": "«Door»", "b": "Zwei"}
