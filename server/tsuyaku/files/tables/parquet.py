"""Parquet. The strings of the named columns change; the schema and all other values stay."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from io import RawIOBase
from itertools import accumulate
from typing import Any

from tsuyaku.errors import InvalidRequestError, TsuyakuError
from tsuyaku.files.extract import Extract, Segment, SourceFile
from tsuyaku.files.tables import cells as table

try:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq
except ImportError as error:
    raise TsuyakuError("Parquet needs an extra: pip install 'tsuyaku[parquet]'") from error

ROW_GROUP_BYTES = 16 << 20
PART_BYTES = 8 << 20

_CODECS = {"UNCOMPRESSED": "NONE", "UNKNOWN": "SNAPPY"}  # pyarrow cannot write Hadoop's LZ4

# Takes a field's dotted name, its strings, and each one's row in the part. Returns new strings.
Visitor = Callable[[str, list[str | None], list[int]], list[str | None]]


def extract(file: SourceFile) -> Iterator[Extract]:
    if not file.stream.seekable():
        raise InvalidRequestError("Parquet is read from a file, not from a pipe")
    try:
        # Read as nanoseconds, Spark's INT96 times would overflow for a date such as 9999-12-31.
        reader = pq.ParquetFile(
            file.stream, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        _check_columns(reader.schema_arrow, file.columns)
        schema, columns = (
            reader.schema_arrow,
            [file.new_columns.get(each, each) for each in file.columns],
        )
        for name, new in file.new_columns.items():
            if name not in schema.names or new in schema.names:
                raise InvalidRequestError(
                    f"{new!r:.40} must be a new column, and {name!r:.40} a whole one"
                )
            schema = schema.append(schema.field(name).with_name(new))
        writer = _Writer(reader, schema)
        bytes_per_row = file.stream.seek(0, 2) / max(reader.metadata.num_rows, 1)
        first_row = 1
        for batch in reader.iter_batches(_rows_per_part(reader.metadata), use_threads=False):
            copies = [batch.column(name) for name in file.new_columns]
            batch = pa.RecordBatch.from_arrays([*batch.columns, *copies], schema=schema)
            segments = _segments(batch, columns, first_row)
            rebuild = partial(_rebuild, writer, batch, columns)
            yield Extract(segments, rebuild, round(bytes_per_row * batch.num_rows))
            first_row += batch.num_rows
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InvalidRequestError(f"this cannot be read as Parquet: {error}") from error
    yield Extract([], lambda _: writer.finish())


def _check_columns(schema: pa.Schema, columns: Sequence[str]) -> None:
    paths = [path for field in schema for path in _text_fields(field.type, field.name)]
    missing = [each for each in columns if not any(table.is_within(path, each) for path in paths)]
    if missing and missing[0] in schema.names:
        raise InvalidRequestError(
            f"the column {missing[0]!r} holds {schema.field(missing[0]).type}, not text"
        )
    if missing or not columns:
        raise table.column_error(missing, paths)


def _text_fields(kind: pa.DataType, path: str) -> Iterator[str]:
    if _is_string(kind):
        yield path
    elif _is_list(kind) or pa.types.is_dictionary(kind):
        yield from _text_fields(kind.value_type, path)
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from _text_fields(field.type, f"{path}.{field.name}")


def _is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _rows_per_part(metadata: pq.FileMetaData) -> int:
    """Fewer where rows are large, as with a picture in each."""
    size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    return max(1, min(table.PART_ROWS, PART_BYTES * metadata.num_rows // max(size, 1)))


def _segments(batch: pa.RecordBatch, columns: Sequence[str], first_row: int) -> list[Segment]:
    segments: list[Segment] = []

    def collect(path: str, texts: list[str | None], rows: list[int]) -> list[str | None]:
        segments.extend(
            table.cell_segment(text, None, f"row {first_row + row}, {path}")
            for text, row in zip(texts, rows, strict=True)
            if text and table.has_words(text)
        )
        return texts

    _visit_batch(batch, columns, collect)
    return segments


def _rebuild(
    writer: "_Writer", batch: pa.RecordBatch, columns: Sequence[str], translations: Sequence[str]
) -> bytes:
    remaining = iter(translations)

    def replace(_path: str, texts: list[str | None], _rows: list[int]) -> list[str | None]:
        return [next(remaining) if text and table.has_words(text) else text for text in texts]

    return writer.write(_visit_batch(batch, columns, replace))


def _visit_batch(batch: pa.RecordBatch, columns: Sequence[str], visitor: Visitor) -> pa.RecordBatch:
    def visit(array: pa.Array, path: str, rows: list[int]) -> pa.Array:
        kind = array.type
        fields = _text_fields(kind, path)
        if not any(table.is_within(field, column) for field in fields for column in columns):
            return array
        if _is_list(kind):
            lengths = pc.list_value_length(array).fill_null(0).to_pylist()
            parents = [
                row for row, length in zip(rows, lengths, strict=True) for _ in range(length)
            ]
            offsets = list(accumulate(lengths, initial=0))
            values = visit(array.flatten(), path, parents)
            return type(array).from_arrays(offsets, values, kind, mask=array.is_null())
        if pa.types.is_struct(kind):
            children = [
                visit(array.field(index), f"{path}.{field.name}", rows)
                for index, field in enumerate(kind)
            ]
            return pa.StructArray.from_arrays(children, fields=list(kind), mask=array.is_null())
        texts = visitor(path, array.to_pylist(), rows)
        if pa.types.is_dictionary(kind):
            return pa.array(texts, kind.value_type).dictionary_encode().cast(kind)
        return pa.array(texts, kind)

    rows = list(range(batch.num_rows))
    arrays = [visit(batch.column(i), name, rows) for i, name in enumerate(batch.schema.names)]
    return pa.RecordBatch.from_arrays(arrays, schema=batch.schema)


class _Sink(RawIOBase):
    """Collects what pyarrow writes, to be handed on in parts."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._chunks.append(bytes(data))
        return len(self._chunks[-1])

    def drain(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


class _Writer:
    """Gathers parts into row groups. Each method returns the file's next bytes."""

    def __init__(self, reader: pq.ParquetFile, schema: pa.Schema) -> None:
        metadata = reader.metadata
        codec = metadata.row_group(0).column(0).compression if metadata.num_row_groups else "SNAPPY"
        self._sink = _Sink()
        self._writer = pq.ParquetWriter(
            self._sink,
            schema,
            compression=_CODECS.get(codec, codec),
            use_deprecated_int96_timestamps=any(
                each.physical_type == "INT96" for each in reader.schema
            ),
        )
        self._batches: list[pa.RecordBatch] = []
        self._size = 0

    def write(self, batch: pa.RecordBatch) -> bytes:
        self._batches.append(batch)
        self._size += batch.nbytes
        if self._size >= ROW_GROUP_BYTES:
            self._write_row_group()
        return self._sink.drain()

    def finish(self) -> bytes:
        self._write_row_group()
        self._writer.close()
        return self._sink.drain()

    def _write_row_group(self) -> None:
        if self._batches:
            self._writer.write_table(pa.Table.from_batches(self._batches))
        self._batches, self._size = [], 0
