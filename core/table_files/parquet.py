"""Read a Parquet file in small batches, with pyarrow."""

from collections.abc import Generator
from functools import partial
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from core.errors import require
from core.table_files.cells import MAX_COLUMNS, THREE_DECIMALS, Line, Worksheet, check_size, refusing_damage

DAMAGED = "The file is not a readable Parquet file. Write it again, or save it as CSV."
BATCH_CELLS = 30_000
BUFFER_BYTES = 2**16
# What stands in each cell of a column that has no form as text, such as a column of lists.
NO_TEXT = "(not a number or text)"


def open_parquet(stream: IO[bytes]) -> Worksheet:
    """Return the file as a sheet whose first line has the columns' names."""
    with refusing_damage(DAMAGED):
        file = ParquetFile(stream)
        meta, schema = file.metadata, file.schema_arrow
        require(meta.num_columns <= MAX_COLUMNS, "", f"The file has more than {MAX_COLUMNS:,} columns.")
        size = sum(meta.row_group(index).total_byte_size for index in range(meta.num_row_groups))
        check_size(size, meta.num_rows * meta.num_columns)
        # Text is read as a dictionary, so that a long text that repeats is measured before it is copied.
        texts = [field.name for field in schema if _is_text(field.type)]
        file = ParquetFile(
            stream, metadata=meta, read_dictionary=texts, buffer_size=BUFFER_BYTES, pre_buffer=False
        )
    return Worksheet("", partial(_rows, file), starts_with_header=True)


def _rows(file: ParquetFile) -> Generator[Line]:
    with refusing_damage(DAMAGED):
        schema = file.schema_arrow
        # pandas saves an index without a name under one of its own making.
        fields = [field for field in schema if not field.name.startswith("__index_level_")]
        require(fields, "", "The file has no columns.")
        yield Line(1, [field.name for field in fields])
        names = [field.name for field in fields if _has_text_form(field.type)]
        number, size = 2, 0
        for batch in file.iter_batches(max(1, BATCH_CELLS // len(fields)), columns=names, use_threads=False):
            size += sum(map(_text_bytes, batch.columns))
            check_size(size, (number - 2 + len(batch)) * len(fields))
            columns = [
                _texts(batch[field.name]) if _has_text_form(field.type) else [NO_TEXT] * len(batch)
                for field in fields
            ]
            for cells in zip(*columns, strict=True):
                if any(map(str.strip, cells)):
                    yield Line(number, list(cells))
                number += 1


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def _has_text_form(kind: pa.DataType) -> bool:
    is_opaque = isinstance(kind, pa.BaseExtensionType) or pa.types.is_fixed_size_binary(kind)
    return not (pa.types.is_nested(kind) or is_opaque)


def _text_bytes(column: pa.Array) -> int:
    if not (pa.types.is_dictionary(column.type) and _is_text(column.type.value_type)):
        return 0
    return pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0


def _texts(column: pa.Array) -> list[str]:
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    texts = column.cast(pa.string())
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        texts = pc.replace_substring_regex(texts, THREE_DECIMALS, r"\10")
    elif pa.types.is_timestamp(column.type):
        texts = pc.replace_substring_regex(texts, r"( 00:00:00)?\.0+$", "")
    elif pa.types.is_boolean(column.type):
        texts = pc.utf8_capitalize(texts)
    return texts.fill_null("").to_pylist()
