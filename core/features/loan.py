"""The loan in an applicant's row: how to read its amount, term and down payment, and how to write others.

Models hold a loan in many ways. The term may be a number, a category, one-hot columns or absent. The amount
may stand alone, or be what the down payment leaves of a price. `Loan` hides these differences.
"""

import math
import re

import numpy as np

from core.arrays import Array
from core.features.feature import Feature
from core.features.schema import Schema

YEARS = re.compile(r"year|yrs?\b|\d\s*y\b|año|jahr", re.IGNORECASE)
# A rate without a unit is a percentage if its range goes above this.
LARGEST_SHARE = 1.5


class Loan:
    """The columns of a model's loan. A part that the model lacks, or has only as bands of text, is None."""

    def __init__(self, schema: Schema) -> None:
        self._schema, parts = schema, schema.money.loan
        self.amount, self.price, self.down_payment = (
            column if (column := parts.get(part)) is not None and not schema.has_levels[column] else None
            for part in ("amount", "price", "down_payment")
        )
        self.has_amount = self.amount is not None or None not in (self.price, self.down_payment)
        rate = parts.get("rate")
        is_readable = rate is not None and (not schema.has_levels[rate] or schema.features[rate].numbers)
        self.rate = rate if is_readable and not schema.is_dependent[rate] else None

        terms = {
            column: feature
            for column, feature in enumerate(schema.features)
            if feature.meaning_entry and feature.meaning_entry.loan == "term"
            if not schema.is_dependent[column]
        }
        # The one-hot columns of the term, by the months that their names give.
        self._flags = {m: column for column, f in terms.items() if f.yes_no and (m := _months_in(f.name))}
        self._term = None if self._flags else next(iter(terms), None)
        self.has_term = bool(terms)

    @property
    def named_terms(self) -> list[int]:
        """The terms that the model's levels or one-hot columns name, in months."""
        if self._term is None:
            return sorted(self._flags)
        feature = self._schema.features[self._term]
        months = [amount * _months_per_unit(feature) for amount in feature.level_amounts or ()]
        return sorted({int(each) for each in months if each >= 1 and each.is_integer()})

    @property
    def is_one_hot(self) -> bool:
        return bool(self._flags)

    def term_positions(self, months: int) -> dict[int, float] | None:
        """Return what a term puts in each of its columns, or None if the model cannot be given that term.

        A term without a one-hot column is the level that was dropped, for which all columns are 0.
        """
        features = self._schema.features
        if self._term is None:
            return {column: features[column].yes_no[own == months] for own, column in self._flags.items()}
        feature = features[self._term]
        position = _position_of(feature, months / _months_per_unit(feature))
        return None if position is None else {self._term: position}

    def rate_position(self, apr: float) -> float | None:
        """Return a yearly rate as the model takes it, or None if that is none of the feature's values."""
        assert self.rate is not None
        feature = self._schema.features[self.rate]
        is_large = max(feature.numbers or [feature.bounds[1]]) > LARGEST_SHARE
        is_percent = feature.unit == "percent" or (feature.unit != "share" and is_large)
        return _position_of(feature, round(apr * (100 if is_percent else 1), 9))

    def amounts(self, points: Array) -> Array:
        """Return the amount that is borrowed at each point, or NaN where it is not known."""
        if self.amount is None:
            return self._read(points, self.price) - self._read(points, self.down_payment)
        return self._read(points, self.amount)

    def down_payments(self, points: Array) -> Array:
        """Return the down payment at each point, or NaN. What is not borrowed of a price is put down."""
        if self.down_payment is None:
            return np.maximum(self._read(points, self.price) - self.amounts(points), 0)
        return self._read(points, self.down_payment)

    def months(self, point: Array) -> float:
        """Return the term at one point in months, or NaN where it is not known."""
        features = self._schema.features
        if self._term is None:
            chosen = (months for months, c in self._flags.items() if point[c] == features[c].yes_no[True])
            return next(chosen, math.nan)
        return float(self._read(point, self._term)) * _months_per_unit(features[self._term])

    def down_payment_line(self, own: Array) -> tuple[float, float] | None:
        """Return the amount as `intercept + slope * down payment`, for an applicant where it is so.

        That is where the amount has a formula that reads the down payment, or where the two add up to the
        price. Otherwise they are chosen apart from each other, and the result is None.
        """
        schema, column = self._schema, self.down_payment
        if (
            column is None
            or schema.is_dependent[column]
            or math.isnan(down := float(self._read(own, column)))
        ):
            return None
        asked = float(self.amounts(own))
        if self.amount is not None and schema.is_dependent[self.amount]:
            probes = np.tile(own, (2, 1))
            probes[:, column] += (step := math.ceil(asked / 8)), 2 * step
            first, second = self.amounts(schema.follow(probes, own)).tolist()
            slope = (second - first) / step
            return (first - slope * (down + step), slope) if slope < 0 else None
        adds_up = schema.agrees(np.array(asked + down), self._read(own, self.price))
        return (asked + down, -1.0) if adds_up else None

    def _read(self, points: Array, column: int | None) -> Array:
        if column is None:
            return np.full(points.shape[:-1], np.nan)
        return self._schema.features[column].amounts(points[..., column])


def _months_in(name: str) -> int | None:
    """Return the term that the name of a one-hot column gives, such as 60 for `term_60`."""
    numbers = re.findall(r"\d+", name)
    return int(numbers[-1]) * (12 if YEARS.search(name) else 1) if numbers else None


def _months_per_unit(feature: Feature) -> int:
    return 12 if feature.unit == "years" or any(YEARS.search(str(each)) for each in feature.values) else 1


def _position_of(feature: Feature, amount: float) -> float | None:
    """Return the position that stands for a number, or None if the feature has none."""
    if feature.has_levels:
        levels = feature.level_amounts or []
        return float(levels.index(amount)) if amount in levels else None
    return None if feature.kind == "integer" and not amount.is_integer() else amount
