"""Read a column of dates, however a spreadsheet or a database has written them."""

import re
from collections.abc import Collection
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
_SPREADSHEET_ZERO, _NO_YEAR = date(1899, 12, 30).toordinal(), datetime(1, 1, 1)
_ADVICE = "Write the dates as 2024-01-31."


def read_days(column: Column, field: str) -> Array:
    """Return each row's date as `date.toordinal` gives it, or NaN where it is missing.

    A month or a year alone counts as its first day. Errors are raised on `field`.
    """
    is_known = np.isfinite(column.values)
    values, places = np.unique(column.values[is_known], return_inverse=True)
    cells = [column.levels[int(value)] if column.levels else _as_text(value) for value in values]
    cells = [_TIME.sub("", cell.strip()) for cell in cells]
    texts = {cell for cell in cells if not is_placeholder(cell)}
    require(texts, field, f"The column '{column.name}' is empty.")
    is_day_first = _is_day_first(texts, field)
    parsed = {text: _parse(text, is_day_first, field) for text in sorted(texts)}
    days = np.full(len(is_known), np.nan)
    days[is_known] = np.array([parsed.get(cell, np.nan) for cell in cells])[places]
    return days


def _as_text(number: float) -> str:
    """Rewrite a number such as 2024, 202401, 20240131 or a spreadsheet's serial number as a date."""
    digits = str(int(number))
    if len(digits) == 5 and number > 0:
        return date.fromordinal(_SPREADSHEET_ZERO + int(number)).isoformat()
    return (
        f"{digits[:4]}-{digits[4:6] or 1}-{digits[6:] or 1}" if len(digits) in (4, 6, 8) else f"{number:g}?"
    )


def _is_day_first(texts: Collection[str], field: str) -> bool:
    """Return whether 03/04/2024 is in April. The other dates of the column have to show that."""
    found = [match for text in texts if (match := _DAY_AND_MONTH.fullmatch(text))]
    if not found:
        return False
    first, second = ({int(match[part]) for match in found} for part in (1, 3))
    if (max(first) > 12) != (max(second) > 12):
        return max(first) > 12
    # Dates that stand for whole months all have the day 1, and those with dots begin with the day.
    is_clear = max(first) <= 12 and ({1} in (first, second) or found[0][2] == ".")
    require(is_clear, field, f"It is not clear whether the day or the month comes first. {_ADVICE}")
    return second != {1}


def _parse(text: str, is_day_first: bool, field: str) -> int:
    whole = f"1 {text}" if _MONTH_AND_YEAR.fullmatch(text) else text
    try:
        day = parser.parse(whole, default=_NO_YEAR, dayfirst=is_day_first and not text[:4].isdigit())
    except (ValueError, OverflowError):
        day = _NO_YEAR
    if not 1900 <= day.year < 2200:
        raise InputError(field, f"'{text[:40].rstrip('?')}' cannot be read as a date. {_ADVICE}")
    return day.toordinal()
