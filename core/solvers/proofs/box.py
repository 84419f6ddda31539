"""A range for each feature, narrowed by interval arithmetic."""

from dataclasses import dataclass, replace
from typing import Self, assert_never

import numpy as np

from core.arrays import Array
from core.features.feature import Derived
from core.features.rules import ROUNDING, Condition, Implies, Linear
from core.problem.grid import ON_GRID
from core.problem.problem import Problem

PASSES = 3


@dataclass(frozen=True)
class Box:
    """Some of one applicant's points: those from `low` to `high`. Both are NaN for a missing value."""

    problem: Problem
    low: Array
    high: Array
    # How far float64 may carry a rule's sum past its limit, relative to the size of its terms.
    rounding: float = 4 * ROUNDING

    @classmethod
    def around(cls, problem: Problem) -> Self:
        """Return a box that holds every feasible point, including changes that are too small to advise."""
        origin, floor, ceiling = problem.origin[0], problem.floor[0], problem.ceiling[0]
        is_free = (problem.schema.step == 0) & (floor <= ceiling)
        low = np.where(is_free, np.minimum(floor, origin), problem.low[0])
        return cls(problem, low, np.where(is_free, np.maximum(ceiling, origin), problem.high[0]))

    @property
    def origin(self) -> Array:
        return self.problem.origin[0]

    def levels(self, column: int) -> Array:
        """Return the levels of a feature that lie in the box and are not barred."""
        if np.isnan(self.origin[column]):
            return self.origin[[column]]
        barred = set(self.problem.barred.get(column, ())) - {self.origin[column]}
        levels = range(int(np.ceil(self.low[column])), int(np.floor(self.high[column])) + 1)
        return np.array([level for level in levels if level not in barred], dtype=float)

    def narrowed(self) -> Self | None:
        """Return a smaller box with the same feasible points, or None where there are none."""
        box, schema = replace(self, low=self.low.copy(), high=self.high.copy()), self.problem.schema
        for _ in range(PASSES if schema.rules else 1):
            widths = box.high - box.low
            box._keep_grid()
            if not box._keep_caps():
                return None
            for column, formula, sources in schema.derivations:
                box._follow(column, formula, sources)
            for rule in schema.rules:
                if (box.low > box.high).any():
                    return None
                # Doing nothing for a rule is sound, since the box only stays larger.
                match rule:
                    case Linear():
                        box._keep_sum(rule)
                    case Implies():
                        box._keep_implication(rule)
                    case _:
                        assert_never(rule)
            if not (box.high - box.low < widths).any():
                break
        box._keep_grid()
        return None if (box.low > box.high).any() else box

    def _cut(self, column: int, low: float, high: float) -> None:
        """Narrow one feature's range. An end that is NaN changes nothing."""
        if low > self.low[column]:
            self.low[column] = low
        if high < self.high[column]:
            self.high[column] = high

    def _keep_grid(self) -> None:
        top, bottom = self.problem.schema.step_ratio
        low = np.ceil(self.low * bottom / top - ON_GRID) * top / bottom
        high = np.floor(self.high * bottom / top + ON_GRID) * top / bottom
        stays = (self.low <= self.origin) & (self.origin <= self.high)
        np.copyto(self.low, np.where(stays, np.minimum(low, self.origin), low), where=top > 0)
        np.copyto(self.high, np.where(stays, np.maximum(high, self.origin), high), where=top > 0)

    def _keep_caps(self) -> bool:
        """Narrow the box to what `max_changes` and `max_cost` allow, and return False if that is nothing.

        The changes that every point of the box makes are counted first.
        """
        problem, settings, schema = self.problem, self.problem.settings, self.problem.schema
        nearest = self.origin.clip(self.low, self.high)[None]
        forced, efforts = problem.changed(nearest)[0], problem.efforts(nearest)[0]
        reach = np.full(len(forced), np.inf)
        if settings.max_cost is not None:
            cap, power = settings.max_cost * (1 + 1e-9), problem.norm.power
            if problem.cost(nearest)[0] > cap:
                return False
            others = 0 if problem.norm.is_maximum else (efforts**power).sum() - efforts**power
            reach = np.maximum(cap**power - others, 0) ** (1 / power) / problem.unit_cost
            reach = np.where(schema.is_category, np.where(reach >= schema.unit, np.inf, 0), reach)
        if settings.max_changes is not None:
            if forced.sum() > settings.max_changes:
                return False
            reach = np.where(forced | (forced.sum() < settings.max_changes), reach, 0)
        np.maximum(self.low, self.origin - reach, out=self.low, where=~schema.is_derived)
        np.minimum(self.high, self.origin + reach, out=self.high, where=~schema.is_derived)
        return True

    def _follow(self, column: int, formula: Derived, sources: list[int]) -> None:
        """Narrow a derived feature to what its sources allow.

        While they stay, it keeps the value that the client sent.
        """
        low, high, origin = self.low[sources], self.high[sources], self.origin[sources]
        if not ((low < origin) | (high > origin)).any():
            self._cut(column, self.origin[column], self.origin[column])
            return
        least, most = formula.span(low, high)
        if ((low <= origin) & (origin <= high)).all():
            least, most = np.minimum(least, self.origin[column]), np.maximum(most, self.origin[column])
        self._cut(column, float(least - ROUNDING * abs(least)), float(most + ROUNDING * abs(most)))

    def _keep_sum(self, rule: Linear) -> None:
        before = rule.terms(self.problem.baseline[0])
        ends = np.stack([self.low[rule.columns], self.high[rule.columns]])
        for term, column in enumerate(rule.columns):
            if column in rule.amounts and not np.isnan(before[term]):
                amounts = rule.amounts[column][self.levels(column).astype(np.intp)]
                ends[:, term] = (amounts.min(), amounts.max()) if len(amounts) else np.nan
        shifts = ends * rule.coefficients - before
        least, most = np.sort(np.where(shifts == shifts, shifts, 0), axis=0)
        fall, rise = map(float, rule.room(self.problem.baseline[0]))
        slack = self.rounding * (np.nansum(np.abs(before)) + min(-fall, rise, 1e300))
        for term, (column, coefficient) in enumerate(zip(rule.columns, rule.coefficients, strict=True)):
            if not coefficient or np.isnan(before[term]):
                continue
            room = np.array([fall - np.delete(most, term).sum(), rise - np.delete(least, term).sum()])
            room += (slack + self.rounding * np.abs(room)) * np.array([-1, 1])
            low, high = np.sort((before[term] + room) / coefficient)
            if column in rule.amounts:
                fitting = np.flatnonzero((rule.amounts[column] >= low) & (rule.amounts[column] <= high))
                low, high = (fitting[0], fitting[-1]) if len(fitting) else (np.inf, -np.inf)
            self._cut(column, low, high)

    def _keep_implication(self, rule: Implies) -> None:
        if not all(map(self._always_meets, rule.when)):
            return
        is_excused = bool(rule.excuses(self.problem.baseline[0]))
        for condition in rule.then:
            low, high, start = condition.low, condition.high, self.problem.baseline[0, condition.column]
            if condition.positions:
                low, high = max(low, min(condition.positions)), min(high, max(condition.positions))
            if is_excused:
                low, high = min(low, start), max(high, start)
            self._cut(condition.column, low, high)

    def _always_meets(self, condition: Condition) -> bool:
        if self.problem.schema.has_levels[condition.column]:
            return bool(condition.admits(self.levels(condition.column)).all())
        ends = np.stack([self.low, self.high])
        is_interval = condition.positions is None or self.low[condition.column] == self.high[condition.column]
        return is_interval and bool(condition.holds(ends).all())
