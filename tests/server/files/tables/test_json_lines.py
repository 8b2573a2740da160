import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.files import hostile, identity, translated, upper_case
from tsuyaku.errors import InvalidRequestError

TEXTS = st.text('ab"\\\n\u2028é{:', max_size=5)
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)
ROWS = st.lists(st.fixed_dictionaries({"other": VALUES, "text": TEXTS}), min_size=1, max_size=3)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(ROWS, st.booleans())
def test_identity_changes_nothing_and_hostile_text_only_its_column(rows, ascii_only):
    source = "".join(json.dumps(row, ensure_ascii=ascii_only) + "\n" for row in rows)
    assert translated(identity(), source, "a.jsonl", columns=["text"]) == source
    text = '"}\n\\ é\u2028'
    output = translated(hostile(text), source, "a.jsonl", columns=["text"])
    assert [json.loads(line) for line in output.split("\n")[:-1]] == [
        row | {"text": text} if any(map(str.isalpha, row["text"])) else row for row in rows
    ]


def test_nested_and_sparse_fields_change_and_numbers_stay_as_written():
    source = (
        '{"price":120.50, "text":null}\r\n\r\n'
        '{"id": 12345678901234567890, "chat": [{"by": "me", "says": "a dog"}], "text": ["a dog"]}'
    )
    output = translated(upper_case(), source, "a.jsonl", columns=["text", "chat.says"])
    assert output == source.replace("a dog", "A DOG")


@pytest.mark.parametrize(
    ("source", "columns", "message"),
    [
        (
            '{"id": 1, "a": {"b": "c"}}\n',
            [],
            r"--column on the command line\); the columns are: id, a, a.b$",
        ),
        ('{"id": 1}\n' * 2000, ["text"], "no column 'text'; the columns are: id$"),
        ('{"text": "a"}\n\n{"text": }\n', ["text"], "line 3: this is not JSON"),
        ('["a"]\n', ["text"], "line 1: each line must hold one JSON object"),
        ('{"text":' + "[" * 5000, ["text"], "line 1: .*(nested too deeply|not JSON)"),
    ],
    ids=range(5),
)
def test_errors_name_their_cause(source, columns, message):
    with pytest.raises(InvalidRequestError, match=message):
        translated(identity(), source, "a.jsonl", columns=columns)
