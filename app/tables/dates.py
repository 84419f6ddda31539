"""Read dates, however a spreadsheet or a database has written them."""

import re
from collections.abc import Iterable
from datetime import date, datetime

import numpy as np
from dateutil import parser

from core.arrays import Array
from core.columns import Column, is_placeholder
from core.errors import InputError, require

_TIME = re.compile(r",?[ Tt]\d\d?:\d\d.*")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)[-/.] ?\d+")
# As in Dec-11, whose number is a year and not a day.
_MONTH_AND_YEAR = re.compile(r"[^\W\d_]+[-/ ']+\d\d")
_SPREADSHEET_ZERO = date(1899, 12, 30).toordinal()
# A date that lacks a part takes it from a default, and so differs between these two.
_FIRST_DAY, _OTHER_DAY = datetime(1, 1, 1), datetime(1, 3, 2)
_ADVICE = "Write the dates as 2024-01-31."


def read_days(column: Column, field: str) -> Array:
    """Return each row's date as `date.toordinal` gives it, or NaN where it is missing.

    A month or a year alone counts as its first day. Errors are raised on `field`.
    """
    is_known = np.isfinite(column.values)
    values, places = np.unique(column.values[is_known], return_inverse=True)
    cells = [column.levels[int(value)] if column.levels else _as_text(value) for value in values]
    cells = list(map(_without_time, cells))
    texts = {cell for cell in cells if not is_placeholder(cell)}
    require(texts, field, f"The column '{column.name}' is empty.")
    day_first, parsed = begins_with_day(texts, field), dict[str, int]()
    for text in sorted(texts):
        if (day := _parse(text, day_first, _FIRST_DAY)) is None:
            raise InputError(field, f"'{text[:40].rstrip('?')}' cannot be read as a date. {_ADVICE}")
        parsed[text] = day.toordinal()
    days = np.full(len(is_known), np.nan)
    days[is_known] = np.array([parsed.get(cell, np.nan) for cell in cells])[places]
    return days


def read_whole_date(cell: str, day_first: bool, field: str) -> date:
    """Return the date in one cell, which must have its day, its month and its year."""
    text = _without_time(cell)
    text = _as_text(int(text)) if re.fullmatch("[0-9]{5}", text) else text
    day = _parse(text, day_first, _FIRST_DAY)
    if day is None or day != _parse(text, day_first, _OTHER_DAY) or _MONTH_AND_YEAR.fullmatch(text):
        raise InputError(field, f"Not a whole date. {_ADVICE}")
    return day


def _without_time(cell: str) -> str:
    return _TIME.sub("", cell.strip())


def _as_text(number: float) -> str:
    """Rewrite a number such as 2024, 202401, 20240131 or a spreadsheet's serial number as a date."""
    digits = str(int(number))
    if len(digits) == 5 and number > 0:
        return date.fromordinal(_SPREADSHEET_ZERO + int(number)).isoformat()
    return (
        f"{digits[:4]}-{digits[4:6] or 1}-{digits[6:] or 1}" if len(digits) in (4, 6, 8) else f"{number:g}?"
    )


def begins_with_day(cells: Iterable[str], field: str, usual: bool | None = None) -> bool:
    """Return whether 03/04/2024 is in April. Where none of the cells shows it, the `usual` order holds."""
    found = [match for cell in cells if (match := _DAY_AND_MONTH.match(cell.strip()))]
    if not found:
        return False
    first, second = ({int(match[part]) for match in found} for part in (1, 3))
    message = f"Some dates begin with the day, and others with the month. {_ADVICE}"
    require(max(first) <= 12 or max(second) <= 12, field, message)
    if max(first | second) > 12:
        return max(first) > 12
    has_dots = any(match[2] == "." for match in found)
    if usual is not None:
        return usual or has_dots
    # Dates that stand for whole months all have the day 1.
    is_clear = {1} in (first, second) or has_dots
    require(is_clear, field, f"It is not clear whether the day or the month comes first. {_ADVICE}")
    return second != {1}


def _parse(text: str, day_first: bool, default: datetime) -> date | None:
    whole = f"1 {text}" if _MONTH_AND_YEAR.fullmatch(text) else text
    try:
        day = parser.parse(
            whole, default=default, dayfirst=day_first and not text[:4].isdigit(), ignoretz=True
        )
    except (ValueError, OverflowError):
        return None
    return day.date() if 1900 <= day.year < 2200 else None
