"""Links between features that advice must respect.

A rule that the applicant already breaks may not be broken further, so each is judged against the origin.
The lender's policy has the same form, but has to hold outright.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import and_
from typing import Any, ClassVar

import numpy as np

from core.arrays import Array, Mask
from core.errors import InputError, inside, require
from core.features.feature import BOOLEAN, Feature, FeatureList, is_number

# A sum may miss its limit by this share of the size of its terms, which allows for rounding in float64.
ROUNDING = 1e-11


@dataclass(frozen=True)
class Linear:
    """The rule `low ≤ Σ coefficient · amount ≤ high`, or the same for that sum's change from the origin.

    The amount of a level is its number where the levels are numbers, and else its rank from 0. `amounts`
    holds those by column. A rule over the amounts does not apply while one of them is missing.
    """

    columns: list[int]
    coefficients: Array
    amounts: dict[int, Array]
    low: float
    high: float
    of_change: bool

    def terms(self, points: Array) -> Array:
        values = points.take(self.columns, -1)
        for column, levels in self.amounts.items():
            term = self.columns.index(column)
            values[..., term] = np.interp(values[..., term], np.arange(len(levels)), levels)
        return values * self.coefficients

    def room(self, origin: Array) -> tuple[Array, Array]:
        """Return how far the sum may fall (0 or less) and rise (0 or more) from its value at the origin."""
        total = np.zeros(origin.shape[:-1]) if self.of_change else self.terms(origin).sum(-1)
        return np.fmax(np.minimum(self.low - total, 0), -np.inf), np.fmin(
            np.maximum(self.high - total, 0), np.inf
        )

    def holds(self, points: Array, origin: Array) -> Mask:
        before = self.terms(origin)
        moves = self.terms(points) - before
        shift = np.add.reduce(moves, -1, where=moves == moves)
        slack = ROUNDING * (np.add.reduce(np.fmax(np.abs(before), 0), -1) + np.abs(shift))
        fall, rise = self.room(origin)
        return (shift >= fall - slack) & (shift <= rise + slack)

    def holds_between(self, low: Array, high: Array, origin: Array) -> Mask:
        """Return whether the rule holds at every point between `[n, F]` corners that differ in no level."""
        rises = np.zeros(low.shape[1], dtype=bool)
        rises[self.columns] = self.coefficients > 0
        return self.holds(np.where(rises, low, high), origin) & self.holds(np.where(rises, high, low), origin)


@dataclass(frozen=True)
class Condition:
    """The condition that a position lies in `[low, high]`, and among `positions` if given."""

    column: int
    low: float
    high: float
    positions: Sequence[float] | None
    # These positions fail the condition even if they lie in the interval.
    excluded: Sequence[float] = ()

    def holds(self, points: Array) -> Mask:
        return self.admits(points[..., self.column])

    def admits(self, values: Array) -> Mask:
        within = (values >= self.low) & (values <= self.high)
        if self.excluded:
            within &= (values[..., None] != self.excluded).all(-1)
        return within if self.positions is None else within & (values[..., None] == self.positions).any(-1)

    def admits_all(self, low: Array, high: Array) -> Mask:
        """Return whether every position from `low` to `high` meets the condition."""
        return self.admits(low) & self.admits(high) & ((low == high) | (self.positions is None))

    def admits_some(self, low: Array, high: Array) -> Mask:
        """Return whether some position from `low` to `high` may meet the condition."""
        if self.positions is None:
            return np.where(low < high, (low <= self.high) & (high >= self.low), self.admits(low))
        return np.any(self.admits(np.clip(self.positions, low[:, None], high[:, None])), axis=1)

    def eased(self, origin: Array) -> "Condition":
        """Return the condition that `no_worse` tests, for one applicant whose value is known."""
        before = float(origin[self.column])
        if self.positions is None:
            return Condition(self.column, min(self.low, before), max(self.high, before), None)
        admitted = [position for position in self.positions if self.low <= position <= self.high]
        return Condition(self.column, -math.inf, math.inf, sorted({*admitted, before}))

    def no_worse(self, points: Array, origin: Array) -> Mask:
        """Return whether the points are at least as near to meeting the condition as the origin is."""
        values, before = points[..., self.column], origin[..., self.column]
        if self.positions is not None:
            return self.holds(points) | (values == before) | np.isnan(before)
        return ~((values < np.minimum(self.low, before)) | (values > np.maximum(self.high, before)))


@dataclass(frozen=True)
class Implies:
    """The rule that where all conditions of `when` hold, all conditions of `then` must hold too."""

    when: list[Condition]
    then: list[Condition]
    # A strict rule makes no allowance for an applicant who already breaks it.
    is_strict: ClassVar[bool] = False

    @cached_property
    def columns(self) -> list[int]:
        return list(dict.fromkeys(condition.column for condition in self.when + self.then))

    def applies(self, points: Array) -> Mask:
        return reduce(and_, [condition.holds(points) for condition in self.when], np.array(True))

    def excuses(self, origin: Array) -> Mask:
        """Return whether the rule is eased for an applicant, because it already applies to them.

        Their advice then only has to move no further from `then` than they are.
        """
        return self.applies(origin) & (not self.is_strict)

    def holds(self, points: Array, origin: Array) -> Mask:
        met = ~self.applies(points) | reduce(and_, [condition.holds(points) for condition in self.then])
        if self.is_strict or np.count_nonzero(met) == met.size:
            return met
        no_worse = reduce(and_, [condition.no_worse(points, origin) for condition in self.then])
        return met | (self.excuses(origin) & no_worse)

    def holds_between(self, low: Array, high: Array, origin: Array) -> Mask:
        """Return whether the rule is sure to hold at every point between `[n, F]` corners."""
        may_apply, is_met = np.ones((2, len(low)), dtype=bool)
        is_excused, ends = self.excuses(origin), {c: (low[:, c], high[:, c]) for c in self.columns}
        for condition in self.when:
            least, most = ends[condition.column]
            may_apply &= condition.admits_some(least, most)
            ends[condition.column] = np.maximum(least, condition.low), np.minimum(most, condition.high)
        for condition in self.then:
            is_met &= condition.admits_all(*ends[condition.column])
            is_excused = is_excused & condition.no_worse(low, origin) & condition.no_worse(high, origin)
        return ~may_apply | is_met | is_excused


@dataclass(frozen=True)
class PolicyRule(Implies):
    """A condition for approval. Its `when` may be empty. `translations` are `{language: {"text": …}}`."""

    code: str
    text: str | None
    translations: Mapping[str, Mapping[str, str]]
    is_strict: ClassVar[bool] = True


Rule = Linear | Implies


def rule_from_json(fields: Mapping[str, Any], schema: FeatureList) -> Rule:
    kind = fields.get("kind")
    require(
        kind in ("linear", "linear_change", "implies"), "kind", "Must be linear, linear_change or implies."
    )
    allowed = ("when", "then") if kind == "implies" else ("terms", "min", "max")
    for name, value in fields.items():
        fits = value is None or name == "kind" or name in allowed
        require(fits, name, f"A rule of kind {kind} has only {', '.join(allowed)}.")
    if kind == "implies":
        return Implies(
            conditions_from_json(fields, "when", schema), conditions_from_json(fields, "then", schema)
        )
    return _linear(fields, schema)


def _linear(fields: Mapping[str, Any], schema: FeatureList) -> Linear:
    terms = fields.get("terms") or {}
    require(terms, "terms", f"Name at least one feature of: {', '.join(schema.names)}.")
    columns, amounts = [], {}
    for name, coefficient in terms.items():
        with inside(f"terms.{name}"):
            columns.append(column := schema.column(name))
            feature = schema.features[column]
            require(is_number(coefficient), "", "The coefficient must be a finite number.")
            summable = feature.kind != "category" or feature.numbers
            require(summable, "", "A category of text has no amount to add up. Use a rule of kind implies.")
        if feature.has_levels:
            amounts[column] = np.array(feature.numbers or range(len(feature.values)), dtype=float)
    low, high = _interval(fields, None)
    require(low > -math.inf or high < math.inf, "", "Give a min, a max or both.")
    coefficients = np.array(list(terms.values()), dtype=float)
    return Linear(columns, coefficients, amounts, low, high, of_change=fields["kind"] == "linear_change")


def conditions_from_json(fields: Mapping[str, Any], side: str, schema: FeatureList) -> list[Condition]:
    require(fields.get(side), side, f"Name at least one feature of: {', '.join(schema.names)}.")
    conditions = []
    for name, limits in fields[side].items():
        with inside(f"{side}.{name}"):
            given = any(limits.get(limit) is not None for limit in ("min", "max", "values"))
            require(given, "", "Give a min, a max or values.")
            conditions.append(condition_from_json(name, limits, schema))
    return conditions


def condition_from_json(name: str, limits: Mapping[str, Any], schema: FeatureList) -> Condition:
    """Read `min`, `max` and `values`. The min and max of an ordinal are levels."""
    column = schema.column(name)
    feature = schema.features[column]
    positions = None
    if limits.get("values") is not None:
        with inside("values"):
            positions = sorted({feature.position(value) for value in limits["values"]})
    return Condition(column, *_interval(limits, feature), positions)


def _interval(limits: Mapping[str, Any], feature: Feature | None) -> tuple[float, float]:
    ends = {"min": -math.inf, "max": math.inf}
    for end in ends:
        if (value := limits.get(end)) is None:
            continue
        with inside(end):
            if feature and feature.has_levels:
                require(feature.kind == "ordinal", "", "A category has no order. Give its values instead.")
                ends[end] = feature.position(value)
            elif feature and isinstance(value, BOOLEAN):
                ends[end] = feature.position(value)
            elif is_number(value):
                ends[end] = float(value)
            else:
                raise InputError("", "Must be a finite number.")
    require(ends["min"] <= ends["max"], "min", "Is above the max.")
    return ends["min"], ends["max"]
