from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.files import HOSTILE, hostile, identity, translated, upper_case
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.tables import cells, parquet
from tsuyaku.files.translation import translate_file

COLUMNS = ["text", "large", "kind", "pair.en", "chat.says"]


def table(word):
    """Ten rows, with nulls at every level. `word` is in each place that COLUMNS names."""
    chat = [{"role": "user", "says": word}, None, {"role": "bot", "says": None}]
    columns = {
        "time": pa.array(range(0, 10_000, 1000), pa.timestamp("ns", "UTC")),
        "text": [word, None, "", "12", word] * 2,
        "large": pa.array([word] * 10, pa.large_string()),
        "kind": pa.array([word, None] * 5, pa.dictionary(pa.int8(), pa.string())),
        "pair": [{"en": word, "de": "Hund"}, None] * 5,
        "chat": [chat, None, [], chat[:1], chat] * 2,
        "other": ["a dog"] * 10,
    }
    return pa.table(columns, metadata={"origin": "a test"})


@pytest.mark.parametrize(
    ("backend", "word"), [(identity(), "a dog"), (upper_case(), "A DOG"), (hostile(), HOSTILE)]
)
def test_only_the_named_strings_change(tmp_path, monkeypatch, backend, word):
    monkeypatch.setattr(cells, "PART_ROWS", 3)
    monkeypatch.setattr(parquet, "ROW_GROUP_BYTES", 600)
    source, output = tmp_path / "a.parquet", tmp_path / "b.parquet"
    pq.write_table(table("a dog"), source, compression="zstd", row_group_size=4)
    translate_file(backend, source, output, columns=COLUMNS)
    assert pq.read_table(output).to_pylist() == table(word).to_pylist()
    assert pq.read_schema(output).equals(pq.read_schema(source), check_metadata=True)
    metadata = pq.read_metadata(output)
    assert metadata.num_row_groups > 1 and metadata.row_group(0).column(0).compression == "ZSTD"


def test_sparks_far_dates_keep_their_value_and_type(tmp_path):
    source, output = tmp_path / "a.parquet", tmp_path / "b.parquet"
    rows = pa.table({"until": [datetime(9999, 12, 31)], "text": ["a dog"]})
    pq.write_table(rows, source, use_deprecated_int96_timestamps=True, store_schema=False)
    translate_file(identity(), source, output, columns=["text"])
    assert pq.read_table(output, coerce_int96_timestamp_unit="us").equals(rows)
    assert pq.read_metadata(output).schema.column(0).physical_type == "INT96"


def test_a_table_with_no_rows_keeps_its_schema(tmp_path):
    pq.write_table(table("a").schema.empty_table(), tmp_path / "a.parquet")
    translate_file(identity(), tmp_path / "a.parquet", tmp_path / "b.parquet", columns=COLUMNS)
    assert pq.read_table(tmp_path / "b.parquet").equals(pq.read_table(tmp_path / "a.parquet"))


@pytest.mark.parametrize(
    ("columns", "cut", "message"),
    [
        ([], None, "the columns are: text, large, kind, pair.en, pair.de, chat.role"),
        (["time"], None, "the column 'time' holds timestamp"),
        (["text"], -20, "cannot be read as Parquet"),
    ],
)
def test_errors_name_their_cause(tmp_path, columns, cut, message):
    pq.write_table(table("a"), source := tmp_path / "a.parquet")
    source.write_bytes(source.read_bytes()[:cut])
    with pytest.raises(InvalidRequestError, match=message):
        translate_file(identity(), source, tmp_path / "b.parquet", columns=columns)


def test_bytes_of_unknown_origin_are_not_unpacked():
    with pytest.raises(InvalidRequestError, match="only from a file on disk"):
        translated(identity(), b"PAR1", "a.parquet", columns=["text"])
