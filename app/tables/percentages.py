"""Read cells such as `31%` in the unit of their feature."""

import math
from collections.abc import Sequence
from decimal import Decimal

from app.tables.spelling import TWO_READINGS, Mark, read_number
from core.features.feature import Feature
from core.table_files import Percentage

# A feature whose range ends between these numbers may well be in percent, though it has no unit.
PERCENT_MAXIMA = 10, 200


def in_own_unit(feature: Feature, cells: Sequence[str], mark: Mark) -> Sequence[str]:
    """Return the cells with each percentage as a plain number: 31 for `percent`, and 0.31 for `share`.

    A percentage that the unit does not settle keeps its sign, so that it is refused. In a workbook, a cell
    that is shown as 31% holds 0.31, which is read unless the unit or the range speaks against it.
    """
    if feature.has_levels:
        return cells
    is_percent = feature.unit in ("percent", "%")
    may_be_percent = not feature.unit and PERCENT_MAXIMA[0] <= (feature.max or 0) <= PERCENT_MAXIMA[1]
    if (is_percent or may_be_percent) and Percentage in set(map(type, cells)):
        sign = "%" if may_be_percent else ""
        cells = [_shifted(float(c), 2, mark) + sign if isinstance(c, Percentage) else c for c in cells]
    if (is_percent or feature.unit == "share") and "%" in "".join(cells):
        cells = [_without_sign(cell, 0 if is_percent else -2, mark) for cell in cells]
    return cells


def _without_sign(cell: str, places: int, mark: Mark) -> str:
    text = cell.strip()
    if not (text.endswith(("%", "%)")) and text.count("%") == 1):
        return cell
    text = text.replace("%", "")
    if (match := TWO_READINGS.fullmatch(text)) and match[1] != mark:
        return cell
    # Percentages have no say in the file's decimal mark, so the other mark is tried too.
    numbers = (read_number(text, each) for each in (mark, ".", ","))
    return next((_shifted(number, places, mark) for number in numbers if math.isfinite(number)), cell)


def _shifted(number: float, places: int, mark: Mark) -> str:
    """Move the decimal mark exactly. The exponent keeps the result from looking like 1.234."""
    return f"{Decimal(repr(number)).scaleb(places):e}".replace(".", mark)
