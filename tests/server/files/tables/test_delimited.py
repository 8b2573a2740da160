import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.server.text.fakes import shouting
from tests.support.files import HOSTILE, TextBackend, hostile, identity, translated, upper_case
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files import decoding

CELLS = st.text("ab1 ,;\t\"'\n\r=é", max_size=6)
TABLES = st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=5)


def upper(source, name="a.csv", columns=("text",)):
    return translated(upper_case(), source, name, columns=columns)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    TABLES,
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([HOSTILE, '"a', "a\nb\r", "a\tb", "+1", " @a"]),
)
def test_identity_changes_nothing_and_hostile_text_only_its_column(rows, delimiter, quoting, text):
    def parse(source):
        return list(csv.reader(io.StringIO(source, newline=""), delimiter=delimiter, strict=True))

    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, quoting=quoting)
    writer.writerows([("id", "text", "note"), *rows])
    source, name = buffer.getvalue(), "a.tsv" if delimiter == "\t" else "a.csv"
    assert translated(identity(), source, name, columns=["text"]) == source
    output = translated(hostile(text), source, name, columns=["text"])
    for before, after in zip(parse(source), parse(output), strict=True):
        assert after[::2] == before[::2]
        if after[1] != before[1] and not before[1].lstrip().startswith("="):
            assert after[1].lstrip("' ").split() == text.split()
            assert not after[1].lstrip().startswith(tuple("=+-@"))


def test_only_the_named_cells_change():
    source = 'sku,title,text,price\r\n"red-chair",Red chair,"Small, and ""red""",120.50\r\n'
    expected = source.replace("Red chair", "RED CHAIR").replace(
        'Small, and ""red', 'SMALL, AND ""RED'
    )
    assert upper(source, columns=["title", "text"]) == expected


@pytest.mark.parametrize(
    "form",
    [
        "id;text\n1;{}\n",
        "id|text\n1|{}",
        "id,text\r1,{}\r",
        "sep=;\nid;text\n1;{}\n",
        "text\n\n,,\n, ID , Text \n\n,1, {}\n",
        'Export of "today", 2\nid,text\n1,{}\n2\nid,text\n',
        'id, note, text\n1, "a, b", {}\n',
        "text\n{}\n",
    ],
)
def test_tables_as_people_save_them(form):
    assert upper(form.format("the dog")) == form.format("THE DOG")


def test_one_column_needs_no_quotes_for_its_commas():
    assert upper("text\nyes, a dog\n") == 'text\n"YES, A DOG"\n'


def test_a_corpus_has_no_heading_and_no_quoting():
    source = '"Stop," he said\tHalt\n"So\tAlso\nit goes\tgeht es\n'
    expected = '"STOP," HE SAID\tHalt\n"SO\tAlso\nIT GOES\tgeht es\n'
    assert upper(source, "a.tsv", ["1"]) == expected


def test_a_number_is_a_position_unless_the_heading_is_numbers():
    assert upper("2,a,b\n1,c,d\n", columns=["2"]) == "2,A,b\n1,C,d\n"
    assert upper("0,1,2\na,b,c\n", columns=["2"]) == "0,1,2\na,b,C\n"


def test_an_open_quote_in_a_tsv_does_not_swallow_rows():
    source = 'text\tid\tnote\n"one\t1\ta\ntwo\t2\tb"\n'
    assert upper(source, "a.tsv") == 'text\tid\tnote\n"ONE\t1\ta\nTWO\t2\tb"\n'


def test_rows_are_whole_wherever_a_chunk_ends(monkeypatch):
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 7)
    source = "id,text\r\n" + "".join(f'{n},"a\r\ndog"\r\n' for n in range(1100))
    assert upper(source) == source.replace("a\r\ndog", "A\r\nDOG")


def test_html_in_a_cell_stays_html():
    source = 'text,id\n"<p class=""a"">salt &amp; pepper</p>",1\nsalt & pepper,2\n'
    expected = source.replace("salt", "SALT").replace("pepper", "PEPPER")
    assert translated(shouting(), source, "a.csv", columns=["text"]) == expected


def test_formulas_are_neither_made_nor_translated():
    backend = TextBackend(lambda text, _: "- Hund")
    source = "text,id\ndog,1\n- dog,2\n=sum(a1),3\n"
    expected = "text,id\n'- Hund,1\n- Hund,2\n=sum(a1),3\n"
    assert translated(backend, source, "a.csv", columns=["text"]) == expected


@pytest.mark.parametrize(
    ("source", "columns", "message"),
    [
        (
            "Report\nid;text\n1;a, b\n",
            [],
            r"--column on the command line\); the columns are: id, text$",
        ),
        ("id,text\n1,a\n", ["id", "txt"], "no column 'txt'; the columns are: id, text$"),
        ("id,text\n1,a\n2,a, b\n", ["text"], "line 3: this row has 3 cells, and the heading has 2"),
        ('id,text\n1,"a\n2,b\n', ["text"], "line 2: a quoted cell"),
    ],
)
def test_errors_name_their_cause(source, columns, message):
    with pytest.raises(InvalidRequestError, match=message):
        upper(source, columns=columns)
