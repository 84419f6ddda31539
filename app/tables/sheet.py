"""Find the header of a table, and read the rows below it as cells of text."""

import csv
import io
import math
from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from typing import IO, NamedTuple

from app.tables.spelling import is_number, read_number
from app.tables.worksheets import choose_worksheet, top_rows
from core.columns import fold
from core.errors import InputError, require
from core.table_files import NOT_TEXT, Line, open_worksheets, text_encoding
from core.table_files.cells import MAX_COLUMNS

DELIMITERS = ",;\t|"
MAX_LINE = 1_000_000
# The header is looked for in so many rows from the top.
TOP_ROWS = 100
BLOCK_CELLS = 30_000
TOTALS = ("total", "totals", "grand total", "sum")


class Block(NamedTuple):
    """A block holds some rows, by column. `faults` gives the reason for each row that cannot be trusted."""

    lines: list[int]
    columns: list[tuple[str, ...]]
    faults: dict[int, str]

    def refuse_nul(self, column: int) -> None:
        """Refuse a NUL character in a column of levels or classes, since no request could name that level."""
        for index, cell in enumerate(self.columns[column]):
            if "\0" in cell and index not in self.faults:
                where = f"Line {self.lines[index]}, column {column + 1}"
                raise InputError("", f"{where} holds a NUL character. Remove it, or save the file again.")


class Sheet:
    """A sheet finds a file's table and its header, which is the row with most of the `expected` names.

    Without such a row, the header is told by its looks. The names in `described` are those that a data
    dictionary lists in a column. They only choose among the sheets of a workbook.

    `names` has an empty string for a column without a name.
    """

    def __init__(
        self, stream: IO[bytes], expected: Collection[str] = (), described: Collection[str] = ()
    ) -> None:
        self._stream, self._worksheet = stream, None
        wanted = {fold(name) for name in expected}
        if (sheets := open_worksheets(stream)) is not None:
            sought = wanted or {fold(name) for name in described}
            self._worksheet = choose_worksheet(sheets, TOP_ROWS, sought, is_dictionary=bool(described))
            # Stored numbers are written with decimal points, as in a comma-separated file.
            self.delimiter, top = ",", top_rows(self._worksheet, TOP_ROWS)
        else:
            self._encoding = text_encoding(stream)
            tops = {delimiter: self._top(delimiter) for delimiter in self._delimiters()}
            self.delimiter = max(tops, key=lambda delimiter: _fit(tops[delimiter], wanted))
            top = tops[self.delimiter] or list(islice(self._rows(self.delimiter), TOP_ROWS))
        require(top, "", "The file is empty.")
        header = max(top, key=lambda line: _matches(line, wanted))
        if self._worksheet and self._worksheet.starts_with_header:
            header = top[0]
        elif not _matches(header, wanted):
            header = _likely_header(top)
        self.header_line, self._header_cells = header
        self.names = _names(header)
        below = [line for line in top if line.number > header.number]
        self._most_cells = max(len(header.cells), _usual_length(below))
        self._units_line = below[0].number if _begins_with_units(below) else None

    def _delimiters(self) -> str:
        """Return the separator that Excel's `sep=` line names, or else all the usual separators."""
        with closing(self._lines()) as lines:
            first = next(lines, "").strip('\r\n"')
        return first[4] if _is_sep_line(first) and first[4] != '"' else DELIMITERS

    def _top(self, delimiter: str) -> list[Line]:
        """Return the first rows, as far as they can be read with this separator."""
        top = []
        with closing(self._rows(delimiter)) as rows, suppress(InputError):
            for line in islice(rows, TOP_ROWS):
                top.append(line)  # One at a time, to keep those above a fault.
        return top

    def _lines(self) -> Generator[str]:
        self._stream.seek(0)
        text = io.TextIOWrapper(self._stream, encoding=self._encoding, newline="")
        try:
            while line := text.readline(MAX_LINE + 1):
                if len(line) > MAX_LINE:
                    raise InputError("", f"A line is longer than {MAX_LINE:,} characters.")
                # Each of several files that were joined brings its own byte order mark.
                yield line.lstrip("\ufeff")
        except UnicodeError:
            raise InputError("", NOT_TEXT) from None
        finally:
            if not self._stream.closed:
                text.detach()

    def _rows(self, delimiter: str) -> Generator[Line]:
        """Yield the rows of a text file that are not empty, each with the line that it starts on."""
        source: list[str] = []
        number = 1
        with closing(self._lines()) as lines:
            try:
                for cells in csv.reader(_tapped(lines, source), delimiter=delimiter, skipinitialspace=True):
                    if len(source) > 1:
                        # A stray quote swallows the rows below it. Strict reading tells it from a line break.
                        next(csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True))
                    if len(cells) > MAX_COLUMNS:
                        # A spreadsheet may pad rows to its own width. One cell tells whether that is all.
                        cells[MAX_COLUMNS:] = ["".join(cells[MAX_COLUMNS:])]
                    if any(map(str.strip, cells)) and not _is_sep_line(source[0]):
                        yield Line(number, cells)
                    number += len(source)
                    source.clear()
            except csv.Error:
                cause = f"a quote is not closed, or a cell has over {csv.field_size_limit():,} characters"
                raise InputError("", f"Line {number}: {cause}.") from None

    def blocks(self) -> Generator[Block]:
        """Yield the rows below the header. Each call starts the file again, so finish one at a time."""
        totals = 0
        with closing(self._body()) as rows:
            lines = self._take(rows)
            while lines:
                following = self._take(rows)
                block = self._block(lines)
                is_total = [cell.strip(" :").casefold() in TOTALS for cell in block.columns[0]]
                totals += sum(is_total)
                if not following and is_total[-1] and totals == 1:
                    block.faults[len(lines) - 1] = "A row of totals, not an applicant."
                yield block
                lines = following

    def _body(self) -> Generator[Line]:
        """Yield the rows below the header. Joined files repeat it, perhaps in another order of columns."""
        known = {spelling for name in self.names if name for spelling in (name.casefold(), fold(name))}
        order = None
        with closing(self._worksheet.rows() if self._worksheet else self._rows(self.delimiter)) as rows:
            for line in rows:
                number, cells = line
                if self._worksheet:
                    # A sheet's cells cannot slip into another column, so a row's length says nothing.
                    cells[:] = (cells + [""] * (len(self.names) - len(cells)))[: len(self.names)]
                if number <= self.header_line:
                    continue
                first = cells[0].strip() or "".join(cells[1:2]).strip()
                if cells == self._header_cells:
                    order = None
                elif first.casefold() in known and self._is_header(line):
                    order = self._order(line)
                elif order and len(cells) >= len(order):
                    yield Line(number, [*(cells[source] for source in order), *cells[len(order) :]])
                else:
                    yield line

    def _is_header(self, line: Line) -> bool:
        return _matches(line, {fold(name) for name in self.names if name}) > max(1, len(self.names) / 2)

    def _order(self, header: Line) -> list[int]:
        """Return the position of each column in the rows below a later header."""
        own, later = list(map(fold, self.names)), list(map(fold, _names(header)))
        if later == own:
            return list(range(len(own)))
        cause = f"Line {header.number} is another header, with other columns than line {self.header_line}."
        is_same = sorted(later) == sorted(set(own)) == sorted(own)
        require(is_same, "", f"{cause} Give joined files the same columns.")
        return list(map(later.index, own))

    def _take(self, rows: Iterator[Line]) -> list[Line]:
        """Return as many of the next rows as fill a block."""
        lines, size, width = [], 0, len(self.names)
        for line in rows:
            lines.append(line)
            size += max(len(line.cells), width)
            if size >= BLOCK_CELLS:
                break
        return lines

    def _block(self, lines: Sequence[Line]) -> Block:
        width = len(self.names)
        faults = {}
        for index, (number, cells) in enumerate(lines):
            if number == self._units_line:
                faults[index] = "Has no number at all, like a row of units, so it is not an applicant."
            if len(cells) < width:
                faults[index] = f"Has {len(cells)} cells, and the header has {width}."
                cells += [""] * (width - len(cells))
            elif len(cells) > width:
                if len(cells) > self._most_cells or any(map(str.strip, cells[width:])):
                    faults[index] = (
                        f"Has {len(cells)} cells, and the header names {width}. "
                        "Put quotes around a cell that holds the separator."
                    )
                del cells[width:]
        numbers, rows = zip(*lines, strict=True)
        return Block(list(numbers), list(zip(*rows, strict=True)), faults)


def _tapped(lines: Iterable[str], seen: list[str]) -> Iterator[str]:
    for line in lines:
        seen.append(line)
        yield line


def _is_sep_line(line: str) -> bool:
    text = line.strip('\r\n"')
    return text[:4].lower() == "sep=" and len(text) > 4 and not text[5:].strip(DELIMITERS + ' "')


def _matches(line: Line, wanted: set[str]) -> int:
    return len(wanted.intersection(map(fold, line.cells))) if wanted else 0


def _usual_length(lines: Sequence[Line]) -> int:
    """Return the number of cells in the rows that make up most of the table."""
    lengths = Counter(len(line.cells) for line in lines)
    return max(lengths, key=lambda length: (lengths[length] * min(length, 3), -length), default=0)


def _fit(top: Sequence[Line], wanted: set[str]) -> tuple[int, int, int]:
    """Rate a separator by the known names that it gives, and then by the width of header and rows."""
    matches = max((_matches(line, wanted) for line in top), default=0)
    usual = _usual_length(top)
    named = max((len(_filled(line)) for line in top if _is_words(line)), default=0)
    return matches, min(named, usual) if usual > 1 else 0, usual * (named == 0)


def _filled(line: Line) -> list[str]:
    return [cell for cell in map(str.strip, line.cells) if cell]


def _is_words(line: Line) -> bool:
    return not any(map(is_number, _filled(line)))


def _begins_with_units(rows: Sequence[Line]) -> bool:
    """Return whether the first row has no number, and has text above at least two columns of numbers."""
    if len(rows) < 3 or not _is_words(rows[0]):
        return False
    headings = 0
    for column, cell in enumerate(rows[0].cells):
        if math.isinf(read_number(cell, ".")):
            below = [row.cells[column] for row in rows[1:] if column < len(row.cells)]
            headings += sum(map(is_number, below)) > len(rows) / 2
    return headings > 1


def _likely_header(top: Sequence[Line]) -> Line:
    """Return the first of the fullest rows of words. A title or a row of group names fills fewer cells."""
    usual = _usual_length(top)
    fullest = max(len(_filled(line)) for line in top if len(line.cells) == usual)
    wide = [line for line in top if len(_filled(line)) > fullest / 2 or line is top[-1]]
    words = [line for line in wide if _is_words(line)]
    # An index column has no name, and a row of words far down is an applicant whose numbers are missing.
    words = [line for line in words if sum(other.number < line.number for other in wide) <= 2 * len(words)]
    if words:
        return max(words, key=lambda line: min(len(_filled(line)) + (not line.cells[0].strip()), fullest))
    names = _filled(wide[0])
    counted = names[:3] == ["0", "1", "2"]
    is_header = counted or sum(map(is_number, names)) < sum(map(is_number, _filled(wide[-1]))) / 2
    require(is_header, "", f"Line {wide[0].number} holds numbers. Add a header that names the columns.")
    return wide[0]


def _names(header: Line) -> list[str]:
    names = [cell.strip() for cell in header.cells]
    require(any(names), "", f"The header on line {header.number} names no column.")
    while not names[-1]:
        names.pop()
    require(not any("\0" in name for name in names), "", NOT_TEXT)
    require(len(names) <= MAX_COLUMNS, "", f"The file has more than {MAX_COLUMNS:,} columns.")
    first: dict[str, int] = {}
    for column, name in enumerate(names, 1):
        if name and first.setdefault(name, column) != column:
            where = f"Line {header.number}: columns {first[name]} and {column}"
            raise InputError("", f"{where} of the header have the same name. Rename or remove one.")
    return names
