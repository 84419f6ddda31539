"""Find the header of a scorecard in a file, and read the rows below it as text."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import NamedTuple

from core.columns import fold
from core.errors import InputError, inside, require
from core.models.formats.bins import (
    CLOSING,
    OPENING,
    interval_ends,
    signed,
)
from core.models.formats.recognition import CARD_COLUMNS, NO_CARD_HEADER
from core.table_files import NOT_TEXT, Worksheet, open_worksheets, text_encoding

MAX_BYTES = 5_000_000
MAX_ROWS = 20_000
# A bin may list many levels, so it may be longer than another cell.
MAX_CELL, MAX_BIN = 500, 10_000
# The header is looked for in so many rows from the top.
TOP_ROWS = 100
SEPARATORS = ",;\t|"
TOTALS = ("total", "totals", "sum")
# The last two columns are optional.
COLUMNS = (*CARD_COLUMNS, ("reason code",), ("count",))


class CardLine(NamedTuple):
    """A line is a row of the card, as text. Rows are numbered from 1, as a spreadsheet shows them."""

    number: int
    feature: str
    bin: str
    points: str
    reason_code: str
    # How many rows of the training data the bin held, as scorecard libraries write it.
    size: str


def read_lines(content: bytes) -> tuple[list[CardLine], str]:
    """Return the rows of a card in a CSV file, a workbook or a Parquet file, and the cells' separator."""
    require(len(content) <= MAX_BYTES, "file_id", f"A card may have up to {MAX_BYTES:,} bytes.")
    with inside("file_id"):
        sheets = open_worksheets(io.BytesIO(content))
        encoding = "" if sheets is not None else text_encoding(io.BytesIO(content))
    if sheets is not None:
        return list(_lines(_card_sheet(sheets))), ","
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
        for separator in SEPARATORS:
            if any(map(_header, islice(_rows(text, separator), TOP_ROWS))):
                return list(_lines(_rows(text, separator))), separator
    except UnicodeError:
        raise InputError("file_id", NOT_TEXT) from None
    except csv.Error:
        raise InputError("file_id", "A quote in the file is not closed, or a cell is too long.") from None
    raise InputError("file_id", NO_CARD_HEADER)


def _card_sheet(sheets: Sequence[Worksheet]) -> Iterator[list[str]]:
    """Yield the rows of the one sheet that has a card's header, with the empty ones, which are counted."""
    with inside("file_id"):
        cards = [s for s in sheets if any(_header(line.cells) for line in islice(s.rows(), TOP_ROWS))]
        require(cards, "", NO_CARD_HEADER)
        names = ", ".join(f"'{sheet.name}'" for sheet in cards)
        require(len(cards) == 1, "", f"Each of these sheets has a card: {names}. Hide all but one.")
        last = 0
        for number, cells in cards[0].rows():
            yield from repeat([], number - last - 1)
            yield cells
            last = number


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _header(cells: Sequence[str]) -> list[int | None] | None:
    """Return where each of `COLUMNS` is, if these cells are the header."""
    names = list(map(fold, cells))
    places = [next((names.index(name) for name in aliases if name in names), None) for aliases in COLUMNS]
    return None if None in places[:3] else places


def _lines(rows: Iterable[Sequence[str]]) -> Iterator[CardLine]:
    numbered = enumerate(rows, 1)
    header = next((cells for _, cells in islice(numbered, TOP_ROWS) if _header(cells)), [])
    places, feature = _header(header), ""
    if not places:
        raise InputError("file_id", NO_CARD_HEADER)
    width = max(index for index, name in enumerate(header) if name.strip()) + 1
    for number, row in numbered:
        require(number <= MAX_ROWS, "file_id", f"A card may have up to {MAX_ROWS:,} rows.")
        cells = _with_interval_joined([" ".join(cell.split()) for cell in row], places[1] or 0)
        own = [cells[place] if place is not None and place < len(cells) else "" for place in places]
        if not any(own) or _header(cells) or (fold(own[0]) in TOTALS and not own[1]):
            continue
        fits = len(own[1]) <= MAX_BIN and max(map(len, [own[0], *own[2:]])) <= MAX_CELL
        require(fits, "file_id", f"Row {number} has a cell that is too long.")
        # A spreadsheet with merged cells names a feature on its first row only.
        feature = unicodedata.normalize("NFC", own[0]) or feature
        require(feature, "file_id", f"Row {number} names no feature.")
        message = f"Row {number}, of '{feature}', has more cells than the header. Quote a cell with a comma."
        require(not any(cells[width:]), "file_id", message)
        yield CardLine(number, feature, own[1], signed(own[2]), *own[3:])


def _with_interval_joined(cells: list[str], place: int) -> list[str]:
    """Put an interval together again that had no quotes, and so was cut in two at its separator."""
    halves = cells[place : place + 2]
    if len(halves) == 2 and halves[0].startswith(OPENING) and halves[1].endswith(CLOSING):
        joined = ("; " if "," in "".join(halves) else ", ").join(halves)
        if interval_ends(joined):
            return [*cells[:place], joined, *cells[place + 2 :]]
    return cells
