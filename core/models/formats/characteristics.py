"""Read the rows that a scorecard has for one feature, which together are called a characteristic."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from core.columns import fold
from core.errors import InputError, require
from core.features.feature import FLOAT32_MAX, Level, level_key
from core.models.formats.bins import (
    CUT,
    MISSING_WORDS,
    OPENING,
    OTHER_WORDS,
    Mark,
    comparison_ends,
    decimal_mark,
    has_words,
    interval_ends,
    looks_like_range,
    members,
    read_number,
)
from core.models.formats.builder import Number
from core.models.formats.card_rows import CardLine
from core.models.formats.fields import Field, plain
from core.models.formats.matching import Source
from core.models.formats.piecewise import (
    Interval,
    StepFunction,
    bin_of,
    constant,
    scored_range,
)

MISSING, OTHER, SPECIAL = "missing", "*", "special"


class Numerals(NamedTuple):
    """This holds a card's decimal `mark`, and the numbers and the cells' `separator` that showed it."""

    mark: Mark
    samples: Sequence[str]
    separator: str


class Characteristic(NamedTuple):
    """A characteristic has one feature's points. In `bins`, single values come before intervals."""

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

    def in_units(self, scale: int | None, levels: Sequence[Level]) -> StepFunction:
        """Return the function from a value to its points, in whole multiples of `1 / scale` if given."""
        bins = [(held, scaled(points, scale)) for held, points in self.bins]
        other, missing = (None if p is None else scaled(p, scale) for p in (self.other, self.missing))
        # Data in which gaps were filled in has a level of this name.
        filled_in = [(str(level), missing) for level in levels if str(level).casefold() == MISSING]
        return StepFunction([*bins, *filled_in], other, missing)


def scaled(points: float, scale: int | None) -> float:
    return float(round(points * scale)) if scale else points


def points_of(line: CardLine, mark: Mark) -> float:
    points = read_number(line.points, mark)
    if points is None or abs(points) > FLOAT32_MAX:
        raise InputError("file_id", f"Row {line.number}: the points of '{line.feature}' are not a number.")
    return points


def read_characteristic(
    lines: Sequence[CardLine],
    numerals: Numerals,
    levels: Sequence[Level],
    special_codes: Sequence[float] = (),
) -> Characteristic:
    """Read one feature's rows. A bin such as `< 5` is a level only if it is among the feature's `levels`.

    `special_codes` are the numbers that get the points of a row named Special.
    """
    known = {
        fold(str(plain(key) if isinstance(key := level_key(level), float) else level)) for level in levels
    }
    special = None if SPECIAL in known else special_row(lines)
    lines = _single_bins([line for line in lines if line is not special], numerals.mark, known)
    intervals = [line.bin for line in lines if interval_ends(line.bin) and fold(line.bin) not in known]
    if special:
        taken = {read_number(line.bin, numerals.mark) for line in lines}
        codes = [str(plain(code)) for code in dict.fromkeys(special_codes) if code not in taken]
        is_numeric = intervals or any(comparison_ends(line.bin) for line in lines)
        codes = [code.replace(".", numerals.mark) for code in codes if is_numeric or code in known]
        lines += [special._replace(bin=code) for code in codes]
    # An interval with a comma settles that the feature is a number. Any other range may still name a level.
    if any(re.search("[,;]", text) for text in intervals):
        return _characteristic(lines, numerals.mark, is_numeric=True)
    texts = [line for line in lines if read_number(line.bin, numerals.mark) is None]
    ranges = [line for line in texts if looks_like_range(line.bin) or comparison_ends(line.bin)]
    has_names = any(fold(line.bin) in known and fold(line.bin) != MISSING for line in texts)
    # With no levels to go by, a bin in words, such as `0 to 200 DM`, is the name of one.
    is_worded = (
        not known and not intervals and any(has_words(r.bin) and not comparison_ends(r.bin) for r in ranges)
    )
    # Where the levels are all numbers and no bin is one, the bins can only be meant as ranges.
    are_numbers = bool(levels) and not any(isinstance(level_key(level), str) for level in levels)
    misses_numbers = are_numbers and all(isinstance(constant(line.bin), str) for line in lines)
    misses_numbers &= any(line.bin.casefold() not in (MISSING, OTHER) for line in lines)
    if has_names or is_worded or not (ranges or intervals or misses_numbers):
        return _characteristic(lines, numerals.mark, is_numeric=False)
    ends = [end for line in lines if (found := comparison_ends(line.bin)) for end in found[:2]]
    try:
        mark = decimal_mark([*numerals.samples, *ends], numerals.separator)
        return _characteristic(lines, mark, is_numeric=True)
    except InputError as error:
        doubt = f"{error.faults[0].message} If these bins are names of levels, give a table that has them."
    return _characteristic(lines, numerals.mark, is_numeric=False)._replace(doubt=doubt)


def special_row(lines: Sequence[CardLine]) -> CardLine | None:
    """Return the row named Special, in which optbinning gives the points of codes that it does not list."""
    is_binned = any(line.bin.startswith((*OPENING, "<", ">")) for line in lines)
    return next((line for line in lines if is_binned and fold(line.bin) == SPECIAL), None)


def _single_bins(lines: Sequence[CardLine], mark: Mark, known: Collection[str]) -> list[CardLine]:
    """Give each member of a bin a line of its own, with one spelling for missing and for all other values."""
    found = []
    for line in lines:
        is_decimal = mark == "," and read_number(line.bin, mark) is not None
        parts = [line.bin] if is_decimal else members(line.bin, known)
        message = (
            f"Row {line.number}: the list of levels of '{line.feature}' is cut short. Write all of them."
        )
        require(CUT not in parts or len(parts) == 1, "file_id", message)
        found += [line._replace(bin=part) for part in parts]
    for name, words in {MISSING: MISSING_WORDS, OTHER: OTHER_WORDS}.items():
        own = [at for at, line in enumerate(found) if fold(line.bin) in words and fold(line.bin) not in known]
        if own and all(line.bin.casefold() != name for line in found):
            found[own[0]] = found[own[0]]._replace(bin=name)
    return found


def _in_steps(by_bin: dict[Interval | str, CardLine]) -> dict[Interval | str, CardLine]:
    """Read comparisons that lie inside each other as steps, so that `< 9` after `< 5` begins at 5."""
    spans = [
        held for held, line in by_bin.items() if isinstance(held, Interval) and comparison_ends(line.bin)
    ]
    below = sorted((held for held in spans if held.low == -math.inf), key=lambda held: held.last)
    above = sorted((held for held in spans if held.high == math.inf), key=lambda held: held.first)
    steps: dict[Interval | str, Interval] = {
        wide: wide._replace(low=narrow.high, low_is_open=not narrow.high_is_open)
        for narrow, wide in pairwise(below)
    }
    for wide, narrow in pairwise(above):
        steps[wide] = wide._replace(high=narrow.low, high_is_open=not narrow.low_is_open)
    moved = {steps.get(held, held): line for held, line in by_bin.items()}
    return moved if len(moved) == len(by_bin) else by_bin


def _characteristic(lines: Sequence[CardLine], mark: Mark, is_numeric: bool) -> Characteristic:
    name = lines[0].feature
    by_bin: dict[Interval | str, CardLine] = {}
    for line in lines:
        held = _bin(line, mark, is_numeric)
        if held in by_bin:
            raise InputError("file_id", _between("overlap", by_bin[held], line))
        by_bin[held] = line
    by_bin = _in_steps(by_bin)
    other, missing = (points_of(by_bin.pop(key), mark) if key in by_bin else None for key in (OTHER, MISSING))
    spans = {held: line for held, line in by_bin.items() if isinstance(held, Interval)}
    intervals = {held: line for held, line in spans.items() if held.low < held.high}
    numbers = [held.low for held in spans if held not in intervals]
    gap = _check_neighbours(intervals, set(numbers), allow_gaps=other is not None)
    bins = [(held, points_of(by_bin[held], mark)) for held in sorted(by_bin, key=intervals.__contains__)]

    field = Field(
        name,
        takes_missing=missing is not None or other is not None,
        reason_code=next((line.reason_code for line in lines if line.reason_code), None),
    )
    if intervals or (other is not None and len(numbers) == len(bins)):
        low, high = scored_range(
            StepFunction([(held, 0.0) for held in intervals], other, None).of_number(Number(0))
        )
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


def _bin(line: CardLine, mark: Mark, is_numeric: bool) -> Interval | str:
    """Return the numbers or the level in a row's bin. `is_numeric` says whether its feature has ranges."""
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
            "has ranges of numbers. Write a range as an interval of plain numbers, without a unit. "
            "Give each special value a row of its own, with its number as the bin.",
        )
    is_empty = interval.first > interval.last or interval.low == math.inf or interval.high == -math.inf
    require(not is_empty, "file_id", f"{where}, {line.bin}, holds no number.")
    return interval


def _check_neighbours(
    intervals: dict[Interval, CardLine], numbers: set[float], allow_gaps: bool
) -> str | None:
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


def _between(fault: str, first: CardLine, second: CardLine) -> str:
    return (
        f"The bins of '{first.feature}' {fault}: {first.bin} in row {first.number} and {second.bin} in row "
        f"{second.number}."
    )
