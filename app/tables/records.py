"""Read the rows of a table as applicants of a model."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import IO, NamedTuple

import numpy as np

from app.tables.doubts import doubtful_numbers
from app.tables.levels import cell_codes, text_column
from app.tables.percentages import in_own_unit
from app.tables.sheet import Block, Sheet
from app.tables.spelling import Mark, read_number, read_numbers, why_unreadable
from app.tables.survey import Survey
from core.answers import Notice
from core.arrays import Array
from core.columns import BOOLEANS, Column, find_name, fold
from core.errors import Fault, InputError, require
from core.extremes import ALL_BLANK, FAR_OUT, Extremes, is_blank
from core.features.feature import FLOAT32_MAX, Feature, Row, Value, yes_or_no
from core.features.schema import Schema

# A sample refuses a file with a larger share of bad rows, since what is left may not stand for the rest.
MAX_BAD_SHARE = 0.2


class Record(NamedTuple):
    """A record is one row, numbered from 0. It has a valid `row`, or an `error` that names the columns.

    `extras` holds the columns that are not features, as text without its padding.
    """

    number: int
    line: int
    row: Row | None
    error: InputError | None
    extras: dict[str, str]


class Sample(NamedTuple):
    """A sample has valid rows as `points`, their `numbers`, and `notices` that count the bad rows."""

    points: Array
    numbers: list[int]
    notices: list[Notice]


class Records:
    """Records are the rows of a file, read against a schema. Memory does not grow with the file.

    Making one reads the whole file once, so whatever refuses the file is raised here and `len` is known.
    Iterating reads it again, and raises nothing. `extra_names` are the columns that are not features.
    With `extremes`, a row with a value far outside its range is a bad row. The file's survey, if there is
    one already, can be given in its place.
    """

    def __init__(self, file: IO[bytes] | Survey, schema: Schema, extremes: Extremes | None = None) -> None:
        self._schema, self._extremes = schema, extremes
        self._sheet = file.sheet if isinstance(file, Survey) else Sheet(file, schema.names)
        self._sources = _sources(self._sheet, schema)
        survey = self._survey = file if isinstance(file, Survey) else Survey(self._sheet)
        require(survey.rows, "", f"The file has no rows below its header on line {self._sheet.header_line}.")
        self._count = survey.rows
        self._numeric = [source for column, source in self._sources.items() if _takes_numbers(schema, column)]
        self._mark = survey.decimal_mark(self._numeric)
        taken = set(self._sources.values())
        self._extras = {source: name for source, name in survey.names().items() if source not in taken}
        self.extra_names = list(self._extras.values())

    def __len__(self) -> int:
        return self._count

    def extra_name(self, name: str, field: str) -> str:
        """Return the key in `extras` for a name that a user typed, or raise an error on `field`."""
        return find_name(name, self.extra_names, field)

    def __iter__(self) -> Iterator[Record]:
        number = 0
        features = {column: self._schema.features[column] for column in self._sources}
        names = [feature.name for feature in features.values()]
        for block in self._sheet.blocks():
            points, errors = self._read(block)
            values = [_values(feature, points[:, column]) for column, feature in features.items()]
            for index, (line, row) in enumerate(zip(block.lines, zip(*values, strict=True), strict=True)):
                extras = {name: block.columns[source][index].strip() for source, name in self._extras.items()}
                error = errors.get(index)
                yield Record(
                    number, line, None if error else dict(zip(names, row, strict=True)), error, extras
                )
                number += 1

    def parts(self) -> Iterator[Sample]:
        """Yield the valid rows, a block at a time. At the last block, too many bad rows raise an error."""
        start, bad, first = 0, 0, ""
        for block in self._sheet.blocks():
            points, errors = self._read(block)
            if errors and not first:
                first = f"The first is on line {block.lines[min(errors)]}. {errors[min(errors)]}"
            numbers = np.delete(start + np.arange(len(points)), list(errors)).tolist()
            start, bad, notices = start + len(points), bad + len(errors), []
            if bad and start == len(self):
                usable = bad < len(self) and bad <= max(1, MAX_BAD_SHARE * len(self))
                require(usable, "", f"{bad:,} of {len(self):,} rows cannot be used. {first}")
                notices = [Notice("rows_left_out", f"Left out {bad:,} of {len(self):,} rows. {first}")]
            yield Sample(np.delete(points, list(errors), axis=0), numbers, notices)

    def sample(self, limit: int | None = None, seed: int = 0) -> Sample:
        """Return all valid rows, or a uniform sample of `limit` of them, in the file's order."""
        tickets = np.random.default_rng(seed).random(len(self))
        kept: list[Array] = []
        notices = []
        for part in self.parts():
            kept.append(np.column_stack([tickets[part.numbers], part.numbers, part.points]))
            notices += part.notices
            if limit and sum(map(len, kept)) > 2 * limit:
                kept = [_lowest_tickets(kept, limit)]
        chosen = _lowest_tickets(kept, limit)
        return Sample(chosen[:, 2:].copy(), chosen[:, 1].astype(int).tolist(), notices)

    def extra_column(self, name: str) -> Column:
        """Return one of the `extra_names` columns as numbers or levels, with a value for every row."""
        source = list(self._extras)[self.extra_names.index(name)]
        if self._survey.holds_numbers(source):
            mark = self._survey.decimal_mark([*self._numeric, source])
            numbers = [read_numbers(block.columns[source], mark) for block in self._sheet.blocks()]
            return Column(name, np.concatenate(numbers))
        cells: dict[str, int] = {}
        codes = []
        for block in self._sheet.blocks():
            block.refuse_nul(source)
            codes.append(cell_codes(block.columns[source], cells))
        return text_column(name, np.concatenate(codes).astype(int), list(cells), [])

    def with_numbers(self, name: str, field: str) -> Iterator[tuple[Array, Array, Array]]:
        """Yield, block by block, the valid rows' points, their values in the column `name`, and their lines.

        An empty cell is NaN, and 8% is 0.08. A cell that is no number is an error on `field`.
        """
        source = list(self._extras)[self.extra_names.index(self.extra_name(name, field))]
        mark = self._survey.decimal_mark([*self._numeric, source])
        for block in self._sheet.blocks():
            (points, errors), cells = self._read(block), block.columns[source]
            numbers, is_valid = read_numbers(cells, mark), np.ones(len(points), dtype=bool)
            is_valid[list(errors)] = False
            for index in np.flatnonzero(is_valid & ~np.isfinite(numbers)):
                text = cells[index].strip()
                numbers[index] = read_number(text.removesuffix("%"), mark) / (
                    100 if text.endswith("%") else 1
                )
                if np.isinf(numbers[index]):
                    raise InputError(
                        field, f"Line {block.lines[index]}: {why_unreadable(cells[index], mark)}"
                    )
            yield points[is_valid], numbers[is_valid], np.array(block.lines)[is_valid]

    def _read(self, block: Block) -> tuple[Array, dict[int, InputError]]:
        points = np.full((len(block.lines), len(self._schema)), np.nan)
        faults = defaultdict(list)
        for column, source in self._sources.items():
            feature = self._schema.features[column]
            cells = in_own_unit(feature, block.columns[source], self._mark)
            points[:, column], messages = _positions(feature, cells, self._mark)
            if not feature.has_levels and self._survey.has_two_readings(source):
                messages |= doubtful_numbers(feature, cells, self._mark)
            for index, message in messages.items():
                faults[index].append(Fault(feature.name, message))
        errors = {index: InputError(*first, *more) for index, (first, *more) in faults.items()}
        for index in np.flatnonzero(is_blank(points)).tolist():
            # A cell that could not be read has no position either, and keeps its own message.
            if all(
                math.isnan(read_number(block.columns[s][index], self._mark)) for s in self._sources.values()
            ):
                errors[index] = InputError("", ALL_BLANK)
        for index, column in np.argwhere(self._extremes.find(points)).tolist() if self._extremes else ():
            errors.setdefault(index, InputError(self._schema.names[column], FAR_OUT))
        errors |= {index: InputError("", message) for index, message in block.faults.items()}
        if self._schema.derivations:
            for index in set(range(len(points))).difference(errors):
                try:
                    points[index] = self._schema.point(self._schema.row(points[index]))
                except InputError as error:
                    errors[index] = error
        return points, errors


def read_points(stream: IO[bytes], schema: Schema, limit: int | None = None, seed: int = 0) -> Array:
    """Return a file's valid rows as points [n, F], or a seeded uniform sample of `limit` of them."""
    return Records(stream, schema).sample(limit, seed).points


def _lowest_tickets(parts: Sequence[Array], limit: int | None) -> Array:
    """Return the `limit` rows whose first column is lowest, in their present order."""
    rows = np.concatenate(parts)
    return rows[np.sort(np.argsort(rows[:, 0])[:limit])]


def _sources(sheet: Sheet, schema: Schema) -> dict[int, int]:
    """Return each feature's column in the file. A header with a feature's exact name belongs to no other."""
    alike = defaultdict(list)
    for source, name in enumerate(sheet.names):
        alike[fold(name)].append(source)
    sources: dict[int, int] = {}
    absent = []
    for column, feature in enumerate(schema.features):
        name = feature.name
        found = [
            s for s in alike[fold(name)] if sheet.names[s] == name or sheet.names[s] not in schema.columns
        ]
        if len(found) > 1 or (found and found[0] in sources.values()):
            numbers = " and ".join(str(source + 1) for source in found)
            cause = f"Line {sheet.header_line}: the header is ambiguous in column {numbers}"
            raise InputError(name, f"{cause}. Give each feature one column, with its exact name.")
        if found:
            sources[column] = found[0]
        elif not feature.derived:
            absent.append(Fault(name, f"The header on line {sheet.header_line} has no such column."))
    if absent:
        raise InputError(*absent[0], *absent[1:])
    return sources


def _takes_numbers(schema: Schema, column: int) -> bool:
    feature = schema.features[column]
    return not feature.has_levels or feature.numbers is not None


def _positions(feature: Feature, cells: Sequence[str], mark: Mark) -> tuple[Array, dict[int, str]]:
    """Return a column's cells as the coordinates of points, and a message for the index of each bad cell."""
    positions = np.full(len(cells), np.nan) if feature.has_levels else read_numbers(cells, mark)
    plain = np.abs(positions) <= FLOAT32_MAX
    if feature.kind == "integer":
        plain &= positions == np.round(positions)
    others = list(compress(cells, (~plain).tolist()))
    known, messages = {}, {}
    for cell in set(others):
        try:
            known[cell] = _position(feature, cell, mark)
        except InputError as error:
            known[cell], messages[cell] = math.nan, error.faults[0].message
    positions[~plain] = [known[cell] for cell in others]
    if not messages:
        return positions, {}
    return positions, {index: messages[cell] for index, cell in enumerate(cells) if cell in messages}


def _position(feature: Feature, cell: str, mark: Mark) -> float:
    if feature.has_levels:
        exact = [level for level in feature.values if level == cell.strip()]
        alike = exact or [v for v in feature.values if isinstance(v, str) and fold(v) == fold(cell)]
        require(len(alike) < 2, "", f"Could be any of {', '.join(map(str, alike))}. Write it exactly.")
        if alike:
            return feature.position(alike[0])
    number = read_number(cell, mark)
    if math.isnan(number):
        require(feature.nullable or feature.derived, "", "Has no value, and the feature is not nullable.")
        return number
    if feature.yes_no and (answer := yes_or_no(cell)) is not None:
        return feature.yes_no[answer]
    if set(feature.bounds) <= {0, 1}:
        number = BOOLEANS.get(fold(cell), number)
    require(feature.has_levels or math.isfinite(number), "", why_unreadable(cell, mark))
    return feature.position(number)


def _values(feature: Feature, positions: Array) -> list[Value]:
    if feature.kind == "integer" and (np.abs(positions) < 2**53).all() and not (positions % 1).any():
        return positions.astype(np.int64).tolist()
    distinct, inverse = np.unique(positions, return_inverse=True)
    return np.array(list(map(feature.value, distinct.tolist())), dtype=object)[inverse].tolist()
