"""Hold what a file says about one input of its model, and draft a feature from that alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise
from typing import Any

from core.features.feature import FLOAT32_MAX, Level, level_key

# The level that is drafted for a bin that takes all other levels.
OTHER = "other"


@dataclass(frozen=True)
class Field:
    """A field is one input of a model. Its name is empty where the file has none."""

    name: str
    # Whether the model treats the input as a category, and the categories that the file names.
    is_category: bool = False
    levels: Sequence[Level] = ()
    is_ordered: bool = False
    # Whether levels that the file does not name get a score.
    takes_other_levels: bool = False
    takes_missing: bool = False
    is_integer: bool = False
    # The thresholds or bin edges, and the numbers that have a bin to themselves.
    edges: Sequence[float] = ()
    numbers: Sequence[float] = ()
    # The lowest and highest number that the file declares or has an interval for.
    low: float = -math.inf
    high: float = math.inf
    # Whether a bin holds only negative numbers, so that a drafted range must not stop at 0.
    has_negative_bin: bool = False
    # For a linear term, the change that moves the logit by 1.
    unit: float = 1
    reason_code: str | None = None

    @property
    def has_range(self) -> bool:
        """This is true if the file tells where the values lie. If not, a drafted range is a guess."""
        return bool(self.levels or self.edges or self.numbers) or math.isfinite(self.high - self.low)


def draft_feature(field: Field) -> dict[str, Any]:
    """Return the feature of a registration body that fits the field."""
    draft = {"name": field.name, **(_draft_levels(field) if field.levels else _draft_number(field))}
    if field.takes_missing:
        draft["nullable"] = True
    if field.reason_code:
        draft["reason_code"] = field.reason_code
    return draft


def _draft_levels(field: Field) -> dict[str, Any]:
    keys = [level_key(level) for level in field.levels]
    numbers = [plain(key) for key in keys if isinstance(key, float)]
    if len(numbers) == len(keys) and not field.takes_other_levels:
        return {"kind": "ordinal", "values": sorted(numbers), "encoding": "value"}
    values = [level if isinstance(level, str) else plain(level) for level in field.levels]
    if field.takes_other_levels:
        taken = {str(level).casefold() for level in values}
        values.append(f"any {OTHER}" if OTHER in taken else OTHER)
    return {"kind": "ordinal" if field.is_ordered else "category", "values": values}


def _draft_number(field: Field) -> dict[str, Any]:
    # XGBoost and LightGBM split missing values from all others at a huge threshold. No value of an
    # applicant is that large, so such numbers play no part in a draft.
    edges = sorted({edge for edge in field.edges if abs(edge) < FLOAT32_MAX / 4})
    low, high = (
        end if abs(end) < FLOAT32_MAX / 4 else side * math.inf
        for side, end in [(-1, field.low), (1, field.high)]
    )
    field = replace(field, low=low, high=high, numbers=[n for n in field.numbers if abs(n) < FLOAT32_MAX / 4])
    ordinary = _ordinary_numbers(
        field.numbers, edges or [b for b in (field.low, field.high) if math.isfinite(b)]
    )
    marks = sorted({*edges, *ordinary})
    low, high = _range(field, marks)
    # Numbers beside the intervals, as in 0, 1 and [2, inf), leave only whole values with a score.
    beside = [number for number in ordinary if not field.low - 0.5 < number < field.high + 0.5]
    low, high = min([low, *ordinary]), max([high, *ordinary])
    is_integer = field.is_integer or bool(beside)
    step = Decimal(1) if is_integer else _step(marks, high - low)
    first, last = math.ceil(Decimal(repr(low)) / step), math.floor(Decimal(repr(high)) / step)
    draft: dict[str, Any] = {"kind": "integer" if is_integer else "real"}
    draft |= {"min": plain(float(first * step)), "max": plain(float(max(first, last) * step))}
    if not is_integer:
        draft["step"] = plain(float(step))
    codes = [n for n in field.numbers if n not in ordinary and not (n == 0 and low <= 0 <= high)]
    return draft | ({"special_values": [plain(code) for code in sorted(set(codes))]} if codes else {})


def _ordinary_numbers(numbers: Sequence[float], edges: Sequence[float]) -> set[float]:
    """Return the numbers that are amounts and not codes. They lie among the edges, or count on from them."""
    if not edges:
        return {number for number in numbers if number >= 0}
    low, high = edges[0], edges[-1]
    for number in sorted(numbers):
        if number.is_integer() and high < number <= high + 1:
            high = number
    for number in sorted(numbers, reverse=True):
        if number.is_integer() and low - 1 <= number < low and (number >= 0 or low < 0):
            low = number
    return {number for number in numbers if low <= number <= high}


def _range(field: Field, marks: Sequence[float]) -> tuple[float, float]:
    """Return the field's own limits. Where it has none, take a round number well inside the outer bin."""
    known = sorted({*marks, *filter(math.isfinite, (field.low, field.high))}) or [0.0]
    first, last = known[0], known[-1]
    margin = (last - first) / 2 or abs(first) or (1 if marks else 4 * field.unit)
    margin = min(max(margin, 1e-12), FLOAT32_MAX)
    grid = Decimal(10) ** math.floor(math.log10(margin))
    low = float(math.floor(Decimal(first - margin) / grid) * grid)
    high = float(math.ceil(Decimal(last + margin) / grid) * grid)
    # Most of a lender's features are never negative.
    low = max(low, 0) if first >= 0 and not field.has_negative_bin else low
    low, high = field.low if field.low > -math.inf else low, field.high if field.high < math.inf else high
    return max(low, -FLOAT32_MAX / 2), min(high, FLOAT32_MAX / 2)


def _step(marks: Sequence[float], width: float) -> Decimal:
    """Return a power of ten that reaches every bin. It is 1 where the edges suit whole numbers."""
    narrowest = min((b - a for a, b in pairwise(marks)), default=math.inf)
    in_halves = marks and narrowest >= 1 and all((2 * mark) % 1 == 0 for mark in marks)
    if in_halves and marks[-1] > 1:
        return Decimal(1)
    finest = max(min(narrowest / 2, width / 100 or 1, 1), 1e-12)
    return Decimal(10) ** math.floor(math.log10(finest))


def plain(number: float) -> float:
    """Return a whole number as an `int`, so that JSON shows no decimals."""
    return int(number) if float(number).is_integer() and abs(number) < 2**53 else number
