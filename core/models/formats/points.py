"""A scorecard as a table with the columns `feature`, `bin` and `points`."""

import csv
import io
import math
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise, repeat
from typing import Any, NamedTuple

from core.columns import fold
from core.errors import InputError, inside, require
from core.features.feature import FLOAT32_MAX, Level, level_key
from core.features.schema import Schema
from core.models.formats.bins import (
    CLOSING,
    OPENING,
    Mark,
    comparison_ends,
    decimal_mark,
    has_words,
    interval_ends,
    looks_like_range,
    members,
    read_number,
)
from core.models.formats.builder import GraphBuilder, Number
from core.models.formats.fields import Field, plain
from core.models.formats.file import ModelFile
from core.models.formats.matching import Source, match_by_name, needs_levels
from core.models.formats.piecewise import (
    Bins,
    Combiner,
    Interval,
    bin_of,
    constant,
    input_value,
    scored_range,
)
from core.models.formats.sums import Term, add_sum
from core.table_files import NOT_TEXT, Worksheet, open_worksheets, text_encoding

MAX_BYTES = 5_000_000
MAX_ROWS = 20_000
MAX_CELL = 500
# The header is looked for in so many rows from the top.
TOP_ROWS = 100
SEPARATORS = ",;\t|"
# Points with up to so many decimals are added as whole numbers, so that 0.1 + 0.2 reaches a cutoff of 0.3.
MAX_DECIMALS = 6
MISSING, OTHER = "missing", "*"
# The names of the row whose points everyone gets, as `fold` spells them.
BASE = ("base", "basepoints", "base points")
# The names that each column may have. The last column is optional.
COLUMNS = (
    ("feature", "variable", "characteristic"),
    ("bin", "attribute"),
    ("points", "score"),
    ("reason code", "reason_code"),
)
NO_HEADER = "The file has no header with the columns feature, bin and points."


class Line(NamedTuple):
    """A row of the card, as text. Rows are numbered from 1, as a spreadsheet shows them."""

    number: int
    feature: str
    bin: str
    points: str
    reason_code: str


class Numerals(NamedTuple):
    """The card's decimal `mark`, with the `samples` of numbers and the cells' `separator` that showed it."""

    mark: Mark
    samples: Sequence[str]
    separator: str


class Characteristic(NamedTuple):
    """One feature's points. In `bins`, single values come before the intervals that they are taken out of."""

    field: Field
    bins: list[tuple[Interval | str, float]]
    other: float | None
    missing: float | None
    # Where intervals such as [18, 25] and [26, 35] leave out only fractions: the error for a real feature.
    fractional_gap: str | None
    # Where a bin was read as a level but may stand for numbers: the error unless the feature has that level.
    doubt: str | None = None

    def check_kind(self, source: Source) -> None:
        """Refuse a feature whose values the intervals cannot take."""
        feature, field = source.feature, f"features.{source.column}.kind"
        if self.fractional_gap and feature.kind == "real":
            raise InputError(field, f"{self.fractional_gap} Close it, or make the feature an integer.")
        is_text = feature.has_levels and not feature.numbers and source.dummy is None
        require(
            not (is_text and self.field.edges) or feature.encoding == "index",
            field,
            f"The card has intervals for '{feature.name}', whose levels are text. Make it a number, or set "
            "its encoding to index if the intervals hold the levels' positions.",
        )

    def in_units(self, scale: int | None, levels: Sequence[Level]) -> Bins:
        """The function from a value to its points, as whole multiples of `1 / scale` if that is given."""
        bins = [(held, _scaled(points, scale)) for held, points in self.bins]
        other, missing = (None if p is None else _scaled(p, scale) for p in (self.other, self.missing))
        # Data in which gaps were filled in has a level of this name.
        filled_in = [(str(level), missing) for level in levels if str(level).casefold() == MISSING]
        return Bins([*bins, *filled_in], other, missing)


@dataclass(kw_only=True)
class Card(ModelFile):
    # The rows of each feature. How their bins are read can depend on the feature's levels.
    lines: Sequence[Sequence[Line]]
    numerals: Numerals
    base: float
    # The power of ten that makes all points whole, if there is a small one.
    scale: int | None

    def draft_features(self) -> list[dict[str, Any]]:
        for lines in self.lines:
            _refuse_doubt(_read(lines, self.numerals, ()))
        return super().draft_features()

    def fields_for(self, levels: Mapping[str, Sequence[Level]]) -> Sequence[Field]:
        read = [_read(lines, self.numerals, levels.get(lines[0].feature, ())) for lines in self.lines]
        return [_refuse_doubt(characteristic).field for characteristic in read]

    def fault_for(self, schema: Schema) -> InputError | None:
        for source, own in self._characteristics(schema):
            if own.doubt:
                return InputError("file_id", own.doubt)
            if not source.feature.has_levels and any(isinstance(held, str) for held, _ in own.bins):
                return needs_levels(source, own.field.levels)
        return None

    def _characteristics(self, schema: Schema) -> Iterator[tuple[Source, Characteristic]]:
        sources = match_by_name([field.name for field in self.fields], schema, allow_unused=True)
        for source, lines in zip(sources, self.lines, strict=True):
            yield source, _read(lines, self.numerals, source.feature.values if source.dummy is None else ())

    def _add_scores(self, graph: GraphBuilder) -> str:
        terms = []
        for source, characteristic in self._characteristics(graph.schema):
            characteristic.check_kind(source)
            value = input_value(graph, source, characteristic.field)
            bins = characteristic.in_units(self.scale, source.feature.values)
            terms.append(Term(Combiner().binned(bins, value)))
        total = add_sum(graph, terms, [_scaled(self.base, self.scale)], as_trees=True)
        return graph.add("Div", total, float(self.scale)) if self.scale and self.scale > 1 else total


def _scaled(points: float, scale: int | None) -> float:
    return float(round(points * scale)) if scale else points


def parse(content: bytes) -> Card:
    """Read a card from the bytes of a CSV file, a workbook or a Parquet file."""
    require(len(content) <= MAX_BYTES, "file_id", f"A card may have up to {MAX_BYTES:,} bytes.")
    with inside("file_id"):
        sheets = open_worksheets(io.BytesIO(content))
        encoding = "" if sheets is not None else text_encoding(io.BytesIO(content))
    if sheets is not None:
        return card_from_rows(_card_sheet(sheets))
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
        for separator in SEPARATORS:
            if any(map(_header, islice(_rows(text, separator), TOP_ROWS))):
                return card_from_rows(_rows(text, separator), separator)
    except UnicodeError:
        raise InputError("file_id", NOT_TEXT) from None
    except csv.Error:
        raise InputError("file_id", "A quote in the file is not closed, or a cell is too long.") from None
    raise InputError("file_id", NO_HEADER)


def _card_sheet(sheets: Sequence[Worksheet]) -> Iterator[list[str]]:
    """Yield the rows of the one sheet that has a card's header, with the empty ones, which are counted."""
    with inside("file_id"):
        cards = [s for s in sheets if any(_header(line.cells) for line in islice(s.rows(), TOP_ROWS))]
        require(cards, "", NO_HEADER)
        names = ", ".join(f"'{sheet.name}'" for sheet in cards)
        require(len(cards) == 1, "", f"Each of these sheets has a card: {names}. Hide all but one.")
        last = 0
        for number, cells in cards[0].rows():
            yield from repeat([], number - last - 1)
            yield cells
            last = number


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def card_from_rows(rows: Iterable[Sequence[str]], separator: str = ",") -> Card:
    """Read a card from rows of text cells, with the header among the first.

    `separator` is the one that the file had between its cells. It helps to tell what `1.500` means.
    """
    lines = list(_lines(rows))
    parts = [(line.feature, part) for line in lines for part in members(line.bin, ())]
    ends = [end for _, part in parts if (found := interval_ends(part)) for end in found[:2]]
    numeric = {feature for feature, part in parts if interval_ends(part)}
    singles = [part.lstrip("<>=≤≥") for feature, part in parts if feature in numeric]
    samples = list(dict.fromkeys([*(line.points for line in lines), *ends, *singles]))
    mark = decimal_mark(samples, separator)
    numerals = Numerals(mark, samples, separator)
    by_feature: dict[str, list[Line]] = {}
    for line in lines:
        by_feature.setdefault(line.feature.casefold(), []).append(line)
    base = [line for name in list(by_feature) if fold(name) in BASE for line in by_feature.pop(name)]
    require(len(base) < 2, "file_id", "The card has more than one row of base points.")
    require(by_feature, "file_id", "The card has no bins below its header.")
    characteristics = [_read(own, numerals, ()) for own in by_feature.values()]
    points = [_points(line, mark) for line in lines]
    exact = (d for d in range(MAX_DECIMALS + 1) if all(round(p, d) == p and abs(p) < 1e6 for p in points))
    return Card(
        format="points",
        fields=[characteristic.field for characteristic in characteristics],
        lines=list(by_feature.values()),
        numerals=numerals,
        base=_points(base[0], mark) if base else 0.0,
        scale=next((10**decimals for decimals in exact), None),
    )


def _header(cells: Sequence[str]) -> list[int | None] | None:
    """Where each of `COLUMNS` is, if these cells are the header."""
    names = [cell.strip().casefold() for cell in cells]
    places = [next((names.index(name) for name in aliases if name in names), None) for aliases in COLUMNS]
    return None if None in places[:3] else places


def _lines(rows: Iterable[Sequence[str]]) -> Iterator[Line]:
    numbered = enumerate(rows, 1)
    header = next((cells for _, cells in islice(numbered, TOP_ROWS) if _header(cells)), [])
    places, feature = _header(header), ""
    if not places:
        raise InputError("file_id", NO_HEADER)
    width = max(index for index, name in enumerate(header) if name.strip()) + 1
    for number, row in numbered:
        require(number <= MAX_ROWS, "file_id", f"A card may have up to {MAX_ROWS:,} rows.")
        cells = _with_interval_joined([" ".join(cell.split()) for cell in row], places[1] or 0)
        own = [cells[place] if place is not None and place < len(cells) else "" for place in places]
        if not any(own) or _header(cells):
            continue
        require(max(map(len, own)) <= MAX_CELL, "file_id", f"Row {number} has a cell that is too long.")
        # A spreadsheet with merged cells names a feature on its first row only.
        feature = unicodedata.normalize("NFC", own[0]) or feature
        require(feature, "file_id", f"Row {number} names no feature.")
        message = f"Row {number}, of '{feature}', has more cells than the header. Quote a cell with a comma."
        require(not any(cells[width:]), "file_id", message)
        yield Line(number, feature, *own[1:])


def _with_interval_joined(cells: list[str], place: int) -> list[str]:
    """Put an interval together again that had no quotes, and so was cut in two at its separator."""
    halves = cells[place : place + 2]
    if len(halves) == 2 and halves[0].startswith(OPENING) and halves[1].endswith(CLOSING):
        joined = ("; " if "," in "".join(halves) else ", ").join(halves)
        if interval_ends(joined):
            return [*cells[:place], joined, *cells[place + 2 :]]
    return cells


def _points(line: Line, mark: Mark) -> float:
    points = read_number(line.points, mark)
    if points is None or abs(points) > FLOAT32_MAX:
        raise InputError("file_id", f"Row {line.number}: the points of '{line.feature}' are not a number.")
    return points


def _refuse_doubt(characteristic: Characteristic) -> Characteristic:
    require(not characteristic.doubt, "file_id", characteristic.doubt or "")
    return characteristic


def _read(lines: Sequence[Line], numerals: Numerals, levels: Sequence[Level]) -> Characteristic:
    """Read one feature's rows. A bin such as `< 5` is a level only if it is among the feature's `levels`."""
    known = {
        fold(str(plain(key) if isinstance(key := level_key(level), float) else level)) for level in levels
    }
    lines = [line._replace(bin=part) for line in lines for part in members(line.bin, known)]
    if any(interval_ends(line.bin) for line in lines):
        return _characteristic(lines, numerals.mark, is_numeric=True)
    texts = [line for line in lines if read_number(line.bin, numerals.mark) is None]
    ranges = [line for line in texts if looks_like_range(line.bin)]
    has_names = any(fold(line.bin) in known - {MISSING} for line in texts)
    # With no levels to go by, a bin in words, such as `0 to 200 DM`, is the name of one.
    is_worded = not known and any(has_words(line.bin) for line in ranges)
    # Where the levels are all numbers and no bin is one, the bins can only be meant as ranges.
    are_numbers = bool(levels) and not any(isinstance(level_key(level), str) for level in levels)
    misses_numbers = are_numbers and all(isinstance(constant(line.bin), str) for line in lines)
    misses_numbers &= any(line.bin.casefold() not in (MISSING, OTHER) for line in lines)
    if has_names or is_worded or not (ranges or misses_numbers):
        return _characteristic(lines, numerals.mark, is_numeric=False)
    ends = [end for line in lines if (found := comparison_ends(line.bin)) for end in found[:2]]
    try:
        mark = decimal_mark([*numerals.samples, *ends], numerals.separator)
        return _characteristic(lines, mark, is_numeric=True)
    except InputError as error:
        doubt = f"{error.faults[0].message} If these bins are names of levels, give a table that has them."
    return _characteristic(lines, numerals.mark, is_numeric=False)._replace(doubt=doubt)


def _characteristic(lines: Sequence[Line], mark: Mark, is_numeric: bool) -> Characteristic:
    name = lines[0].feature
    by_bin: dict[Interval | str, Line] = {}
    for line in lines:
        held = _bin(line, mark, is_numeric)
        if held in by_bin:
            raise InputError("file_id", _between("overlap", by_bin[held], line))
        by_bin[held] = line
    other, missing = (_points(by_bin.pop(key), mark) if key in by_bin else None for key in (OTHER, MISSING))
    spans = {held: line for held, line in by_bin.items() if isinstance(held, Interval)}
    intervals = {held: line for held, line in spans.items() if held.low < held.high}
    numbers = [held.low for held in spans if held not in intervals]
    gap = _check_neighbours(intervals, set(numbers), allow_gaps=other is not None)
    bins = [(held, _points(by_bin[held], mark)) for held in sorted(by_bin, key=intervals.__contains__)]

    field = Field(
        name,
        takes_missing=missing is not None or other is not None,
        reason_code=next((line.reason_code for line in lines if line.reason_code), None),
    )
    if intervals or (other is not None and len(numbers) == len(bins)):
        low, high = scored_range(Bins([(held, 0.0) for held in intervals], other, None).of_number(Number(0)))
        edges = sorted({end for held in intervals for end in held[:2] if math.isfinite(end)})
        is_integer = gap is not None or (not intervals and all(n.is_integer() for n in numbers))
        field = replace(
            field,
            edges=edges,
            numbers=numbers,
            low=low,
            high=high,
            is_integer=is_integer,
            has_negative_bin=any(held.last < 0 for held in intervals),
        )
    else:
        levels = [
            line.bin if isinstance(held, str) or read_number(line.bin, mark) is None else held.low
            for held, line in by_bin.items()
        ]
        field = replace(field, is_category=True, levels=levels, takes_other_levels=other is not None)
    return Characteristic(field, bins, other, other if missing is None else missing, gap)


def _bin(line: Line, mark: Mark, is_numeric: bool) -> Interval | str:
    """What a row's bin holds. `is_numeric` says whether its feature has any interval."""
    where = f"Row {line.number}: the bin of '{line.feature}'"
    require(line.bin, "file_id", f"{where} is empty. Write Missing for missing values, or * for all else.")
    if line.bin.casefold() in (MISSING, OTHER):
        return line.bin.casefold()
    number = read_number(line.bin, mark)
    if number is not None and math.isfinite(number):
        return Interval.of(number)
    if not is_numeric:
        return bin_of(constant(line.bin))
    ends = interval_ends(line.bin) or comparison_ends(line.bin)
    if not ends or not (interval := ends.interval(mark)):
        raise InputError(
            "file_id",
            f"{where}, {line.bin}, is neither an interval such as [1, 5) nor a number, though the feature "
            "has ranges of numbers. Write a range as an interval, which shows whether it holds its ends. "
            "Give each special value a row of its own, with its number as the bin.",
        )
    is_empty = interval.first > interval.last or interval.low == math.inf or interval.high == -math.inf
    require(not is_empty, "file_id", f"{where}, {line.bin}, holds no number.")
    return interval


def _check_neighbours(intervals: dict[Interval, Line], numbers: set[float], allow_gaps: bool) -> str | None:
    """Refuse overlaps and gaps. Returns the message for a gap that only fractions fall into, if any does."""
    fractional = None
    for lower, upper in pairwise(sorted(intervals)):
        lines = intervals[lower], intervals[upper]
        require(lower.last < upper.first, "file_id", _between("overlap", *lines))
        first, last = math.nextafter(lower.last, math.inf), math.nextafter(upper.first, -math.inf)
        if allow_gaps or first > last or (first == last and first in numbers):
            continue
        whole = range(math.ceil(first), math.floor(last) + 1)
        counts_on = lower.high.is_integer() and upper.low.is_integer()
        gap = _between("leave a gap", *lines)
        require(counts_on and all(number in numbers for number in whole), "file_id", gap)
        fractional = fractional or gap
    return fractional


def _between(fault: str, first: Line, second: Line) -> str:
    return (
        f"The bins of '{first.feature}' {fault}: {first.bin} in row {first.number} and {second.bin} in row "
        f"{second.number}."
    )
