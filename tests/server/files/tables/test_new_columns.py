"""Workbooks, and translations that go into a column of their own."""

import io

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from tests.server.text.fakes import shouting
from tests.support.files import translated, upper_case
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.translation import translate_file


def through_workbook(rows, backend=None, **options):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    output = translated(backend or upper_case(), content.getvalue(), "a.xlsx", **options)
    return [
        list(row)
        for row in openpyxl.load_workbook(io.BytesIO(output), rich_text=True).active.values
    ]


def test_only_the_named_columns_text_changes_in_a_workbook():
    rows = [["Title", None], [None, None], ["id", "Title "], ["dog", "dog"], [2, "=A5"], [3, 4.5]]
    assert through_workbook(rows, columns=["title"]) == [*rows[:3], ["dog", "DOG"], *rows[4:]]
    with pytest.raises(InvalidRequestError, match=r"no column 'name'.*id"):
        through_workbook(rows, columns=["name"])


def test_formatting_inside_a_cell_follows_its_words():
    cell = CellRichText("the ", TextBlock(InlineFont(b=True), "dog"))
    [_, [found]] = through_workbook([["title"], [cell]], shouting(), columns=["title"])
    assert str(found) == "THE DOG" and found[-1].font.b


def test_a_workbook_gains_a_column():
    found = through_workbook([["title", "id"], ["dog", 1], [7, 2]], columns=["title=title_de"])
    assert found == [["title", "id", "title_de"], ["dog", 1, "DOG"], [7, 2, 7]]


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        ("a.csv", 'title;id\r\n"a;b";1\r\ndog\r\n', 'title;id;de\r\n"a;b";1;"A;B"\r\ndog;;DOG\r\n'),
        ("a.csv", "title,de,id\ndog,,1\n", "title,de,id\ndog,DOG,1\n"),
        ("a.csv", "title\na, b\n", 'title,de\n"a, b","A, B"\n'),
        ("a.jsonl", '{"title": "dog"}\n{}\n', '{"title": "dog", "de": "DOG"}\n{}\n'),
    ],
)
def test_a_table_gains_a_column(name, source, expected):
    assert translated(upper_case(), source, name, columns=["title=de"]) == expected


def test_parquet_gains_a_column(tmp_path):
    pq.write_table(pa.table({"title": ["dog", None]}), tmp_path / "a.parquet")
    translate_file(upper_case(), tmp_path / "a.parquet", tmp_path / "b", columns=["title=de"])
    assert pq.read_table(tmp_path / "b").to_pydict() == {
        "title": ["dog", None],
        "de": ["DOG", None],
    }


def test_a_table_in_a_legacy_encoding_gets_the_mark_that_excel_needs():
    source = "title\nthe café is très chic and naïve\n".encode("cp1252")
    assert translated(upper_case(), source, "a.csv", columns=["title"]).startswith(b"\xef\xbb\xbf")
