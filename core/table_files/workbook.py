"""Read the sheets of an Excel workbook (.xlsx) row by row, with openpyxl."""

import pickle
import re
import warnings
import weakref
from collections.abc import Generator, Iterator
from datetime import datetime
from itertools import count, islice
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from zipfile import ZipFile

from openpyxl import load_workbook

from core.errors import InputError, require
from core.table_files.cells import (
    MAX_COLUMNS,
    THREE_DECIMALS,
    Line,
    Percentage,
    Worksheet,
    check_size,
    refusing_damage,
)

DAMAGED = "The file is a zip archive, and not a readable workbook. Save it as .xlsx or as CSV."
# A sheet has at most as many rows as in Excel itself.
MAX_ROWS = 1_048_576
MAX_SHEETS = 100
BATCH_ROWS = 200
SPOOL_BYTES = 2**22

_THREE_DECIMALS = re.compile(THREE_DECIMALS)
# In a number format, a percent sign that is quoted or escaped is only a label, and does not scale the number.
_LITERALS = re.compile(r'"[^"]*"|[\\_*].')


def open_workbook(stream: IO[bytes]) -> list[Worksheet]:
    """Return the visible sheets. A formula gives the value that was saved with it."""
    with refusing_damage(DAMAGED), warnings.catch_warnings(action="ignore"):
        with ZipFile(stream) as archive:
            # zipfile never unpacks more than the size that an entry declares.
            check_size(sum(entry.file_size for entry in archive.infolist()))
            contents = archive.read("xl/workbook.xml")
        sheets = len(re.findall(rb"<(?:\w+:)?sheet\s", contents))
        require(sheets <= MAX_SHEETS, "", f"The workbook has more than {MAX_SHEETS} sheets.")
        # A program that writes formulas without computing them says so, and saves nothing or 0 as the value.
        is_computed = b'fullCalcOnLoad="1"' not in contents
        book = load_workbook(stream, read_only=True, data_only=is_computed, keep_links=False)
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return [Worksheet(sheet.title, _Replay(_rows(sheet)).rows) for sheet in visible]


def _rows(sheet: Any) -> Iterator[Line]:
    # Some programs declare a wrong size for a sheet, at which openpyxl would stop.
    sheet.reset_dimensions()
    size = cells = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > MAX_ROWS:
            raise InputError("", f"A sheet has more than {MAX_ROWS:,} rows.")
        texts = ["" if cell.value is None else _text(cell) for cell in row[: MAX_COLUMNS + 1]]
        # Cells can share one long text, so the size of the archive does not bound the size of the table.
        size, cells = size + sum(map(len, texts)), cells + len(row)
        check_size(size, cells)
        if any(map(str.strip, texts)):
            yield Line(number, texts)


def _text(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "f":
        cause = f"Cell {cell.coordinate} has a formula that was never computed"
        raise InputError("", f"{cause}. Open the workbook in a spreadsheet, and save it again.")
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, int | float):
        text = repr(value)
        text += "0" if _THREE_DECIMALS.match(text) else ""
        is_percentage = "%" in (format := cell.number_format) and "%" in _LITERALS.sub("", format)
        return Percentage(text) if is_percentage else text
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


class _Replay:
    """Keeps rows in a nameless temporary file, since a table is read several times and parsing is slow."""

    def __init__(self, source: Iterator[Line]) -> None:
        self._source = source
        self._file = SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets = [0]
        self._error: Exception | None = None

    def rows(self) -> Generator[Line]:
        for index in count():
            if index == len(self._offsets) - 1:
                self._parse_batch()
            self._file.seek(self._offsets[index])
            # These bytes were written by `_parse_batch`, and hold only numbers and text.
            if not (batch := pickle.load(self._file)):
                return
            yield from batch

    def _parse_batch(self) -> None:
        # After an error the source gives no more rows, which must not pass for the end of the sheet.
        if self._error:
            raise self._error
        try:
            # openpyxl's warnings quote cells, whose values must not reach a log.
            with refusing_damage(DAMAGED), warnings.catch_warnings(action="ignore"):
                batch = list(islice(self._source, BATCH_ROWS))
        except Exception as error:
            self._error = error
            raise
        self._file.seek(self._offsets[-1])
        pickle.dump(batch, self._file)
        self._offsets.append(self._file.tell())
