"""The range in which each change of a verified plan works, with all of the ranges holding together.

A *side* is one way in which one number can go on from its advised value: a supplied value has two. The sides
start where the tolerance takes them. They grow together while their box is approved throughout, and then each
goes on alone as far as it can.
"""

from dataclasses import replace

import numpy as np

from core.answers import Change, Plan, Range
from core.arrays import Array, Mask
from core.features.rules import PolicyRule, Rule
from core.models.worst_case.bound import Bound, Boxes
from core.problem.problem import Problem
from core.problem.spans import derive_between
from core.problem.tolerance import advised_moves, count_approved, furthest, tolerated

# With more sides than this, they only grow together.
MAX_SINGLE_SIDES = 8
# The most batches of boxes that one stage of growth tries.
MAX_PASSES = 3
# Under a promise, the risk is measured at so many values of each side.
RISK_PROBES = 8


def with_ranges(plan: Plan, problem: Problem, row: int, is_promised: bool = False) -> Plan:
    """Return the plan with a range for each supplied number and, under a tolerance, for each changed one.

    The ranges of a plan that `is_promised` also end where the risk would rise. They would otherwise run up to
    the edge of today's approval, where a retrained model declines far more often.
    """
    is_asked = problem.settings.tolerance is not None or None in [c.before for c in plan.changes]
    if not (is_asked and plan.changes):
        return plan
    one, schema = problem.among([row]), problem.schema
    sides = Sides(one, schema.point(plan.counterfactual))
    if not len(sides.columns):
        return replace(plan, ranges_proved=True)
    bound, ends = sides.widest(is_promised)
    _, low, high = sides.boxes(ends[None])
    if schema.followers:
        low, high, _ = derive_between(schema, low, high, one.baseline)

    def ranged(change: Change) -> Change:
        column = schema.columns[change.feature]
        if not (column in sides.columns or low[0, column] < high[0, column]):
            return change
        least, most = (schema.features[column].value(float(end[0, column])) for end in (low, high))
        return replace(change, range=Range(least, most))  # type: ignore[arg-type]

    return replace(plan, changes=list(map(ranged, plan.changes)), ranges_proved=bound.is_proof)


class Sides:
    """The sides of one plan. *Ends* have a value for each, negated for a falling side so that all rise."""

    def __init__(self, one: Problem, point: Array) -> None:
        self._one, self._point, schema = one, point, one.schema
        moves = advised_moves(one, point[None])[0] * (one.settings.tolerance is not None)
        is_supplied = np.isnan(one.baseline[0]) & (point == point) & schema.is_own_number
        rising, self.columns = np.nonzero([(moves < 0) | is_supplied, (moves > 0) | is_supplied])
        self._signs, self._is_rising = 2.0 * rising - 1, rising > 0
        both_ways = np.repeat([[False], [True]], len(point), axis=1)
        limits = furthest(schema, point[None], both_ways, self.columns)[rising, self.columns]
        self._advised, self._limits = self._signs * point[self.columns], self._signs * limits
        self._tolerated = self._signs * tolerated(one, point[None])[0, self.columns]
        self._rules = [rule for rule in schema.rules if not isinstance(rule, PolicyRule)]

    def boxes(self, ends: Array) -> Boxes:
        """Return a box around the advice for each row of `[n, sides]` ends of its ranges."""
        point, low, high = np.full((3, len(ends), len(self._point)), self._point)
        low[:, self.columns[~self._is_rising]] = 0.0 - ends[:, ~self._is_rising]
        high[:, self.columns[self._is_rising]] = ends[:, self._is_rising]
        return Boxes(point, low, high)

    def widest(self, is_promised: bool) -> tuple[Bound, Array]:
        """Return the ends, by the surest bound that is tight enough to show what the tolerance asks for."""
        limits = self._limits_under_rules()
        if is_promised:
            limits = self._limits_under_risk(limits)
        for bound in self._one.model.bounds.for_ranges:
            is_verified = bound is self._one.model.bounds.for_search and bound.is_proof
            start = self._tolerated if is_verified else self._grow(bound, self._advised, self._tolerated, [])
            if (start == self._tolerated).all():
                break
        if not 1 < len(start) <= MAX_SINGLE_SIDES:
            ends = self._grow(bound, start, limits, self._rules)
        else:
            ends = self._grow(bound, start, limits, self._rules, passes=1)
            for side in np.flatnonzero(ends < limits):
                goal = np.where(np.arange(len(ends)) == side, limits, ends)
                ends = self._grow(bound, ends, goal, self._rules)
        if bound.retreat:
            kept = np.maximum(self._on_grid(ends - bound.retreat * (ends - start)), start)
            ends = np.where(ends < limits, kept, ends)
        if is_promised and (ends > start).any() and not self._is_as_safe(ends[None])[0]:
            return bound, start
        return bound, ends

    def _limits_under_risk(self, limits: Array) -> Array:
        """Return how far each side can go on alone before the risk rises."""
        way, count = self._spaced(self._tolerated, limits, RISK_PROBES), len(limits)
        alone = np.where(np.eye(count, dtype=bool), way[:, None], self._tolerated)
        is_safe = self._is_as_safe(alone.reshape(-1, count)).reshape(len(way), count)
        return way[np.cumprod(is_safe[1:], axis=0).sum(0), np.arange(count)]

    def _is_as_safe(self, ends: Array) -> Mask:
        """Return which `[n, sides]` ends are no riskier than the advice is within its tolerance."""
        points = np.tile(self._point, (len(ends) + 2, 1))
        points[:, self.columns] = self._signs * np.vstack([self._advised, self._tolerated, ends])
        self._one.complete(points)
        risks = self._one.source.risk(points)
        return risks[2:] <= risks[:2].max() + 1e-9

    def _limits_under_rules(self) -> Array:
        """Return how far each end may grow.

        The tolerance alone breaks a rule that ties two numbers together. Their ranges then stop at the
        tolerance.
        """
        if not self._rules:
            return self._limits
        schema, (_, low, high) = self._one.schema, self.boxes(self._tolerated[None])
        low, high, _ = derive_between(schema, low, high, self._one.baseline)
        broken = [rule for rule in self._rules if not rule.holds_between(low, high, self._one.baseline)[0]]
        self._rules = [rule for rule in self._rules if all(rule is not other for other in broken)]
        tied = schema.driving([column for rule in broken for column in rule.columns])
        return np.where(np.isin(self.columns, tied), self._tolerated, self._limits)

    def _grow(
        self, bound: Bound, start: Array, goal: Array, rules: list[Rule], passes: int = MAX_PASSES
    ) -> Array:
        """Widen the ranges' ends from `start` towards `goal`, and return the last that are approved."""
        reached, aim, cuts = start, goal, self._cuts(bound, start, goal)
        for _ in range(passes):
            is_owed = goal is self._tolerated
            if (reached == goal).all() or not (is_owed or self._one.clock.affordable(1, bound.runs)):
                break
            way = self._spaced(reached, aim, bound.probes) if cuts is None else cuts
            count = count_approved(self._one, self._one.decision, bound, self.boxes(way), rules)
            reached, aim = way[count - 1], goal if count == len(way) else way[count]
            if cuts is not None or (count < len(way) and not self._has_room(reached, aim)):
                break
        return reached

    def _spaced(self, start: Array, goal: Array, count: int) -> Array:
        """Ends from `start` to `goal`, whose distances from the advised values grow by a constant factor."""
        furthest = np.maximum(goal - self._advised, 1e-30)
        nearest = np.maximum(start - self._advised, self._one.grid[0, self.columns])
        distances = nearest * (furthest / nearest) ** np.linspace(0, 1, count)[:, None]
        way = np.vstack([start, self._on_grid(self._advised + distances[:-1]).clip(start, goal), goal])
        return way[np.append(True, (way[1:] > way[:-1]).any(1))]

    def _cuts(self, bound: Bound, start: Array, goal: Array) -> Array | None:
        """Ends from `start` to `goal` just short of each threshold, if one side grows and only those stop it.

        A threshold has two, since rounding may carry the nearer one across it.
        """
        schema, sides = self._one.schema, np.flatnonzero(start < goal)
        if bound.cuts is None or len(sides) != 1 or schema.is_linked[column := self.columns[sides[0]]]:
            return None
        side, cuts = sides[0], bound.cuts.get(column, np.empty((0, 2)))
        last = cuts[:, 0] if self._is_rising[side] else -cuts[:, 1]
        near = self._on_grid(last, side)
        values = np.append(near, self._on_grid(near - self._one.grid[0, column] / 2, side))
        values = np.sort(values[(values > start[side]) & (values < goal[side])])
        way = np.full((len(values) + 2, len(start)), start)
        way[1:-1, side], way[-1] = values, goal
        return way

    def _has_room(self, low: Array, high: Array) -> bool:
        return bool((high - low > 1.5 * self._one.grid[0, self.columns]).any())

    def _on_grid(self, ends: Array, sides: int | slice = slice(None)) -> Array:
        return self._one.round_down(ends, self.columns[sides])
