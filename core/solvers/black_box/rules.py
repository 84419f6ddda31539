"""How the black-box solver can mend each kind of rule. `repair.py` tries these ways, and keeps the best."""

from collections.abc import Iterator
from typing import NamedTuple, assert_never

import numpy as np

from core.arrays import Array, Indices
from core.features.rules import Condition, Implies, Linear, Rule
from core.problem.problem import Problem
from core.solvers.black_box.options import OPTIONS


class RepairMove(NamedTuple):
    """One way to repair some rows: take a feature to a target, or past it in a direction."""

    rows: Indices
    column: int
    target: Array | float
    toward: Array | int


def ways_to_mend(problem: Problem, rule: Rule, points: Array, rows: Indices) -> Iterator[RepairMove]:
    """Return the changes of a single feature that could mend a rule, which these rows of `points` break."""
    match rule:
        case Linear():
            return _for_sum(problem, rule, points, rows)
        case Implies():
            return _for_implication(problem, rule, points, rows)
        case _:
            assert_never(rule)


def _for_sum(problem: Problem, rule: Linear, points: Array, rows: Indices) -> Iterator[RepairMove]:
    """Yield, for each term, the value at which that term alone brings the sum back within its limits."""
    terms = rule.terms(points[rows])
    shift = np.nansum(terms - rule.terms(problem.baseline), -1)
    lack = shift.clip(*rule.room(problem.baseline)) - shift
    for term, (column, coefficient) in enumerate(zip(rule.columns, rule.coefficients, strict=True)):
        if not coefficient:
            continue
        target, toward = (terms[:, term] + lack) / coefficient, np.sign(lack / coefficient)
        if column in rule.amounts:
            past = (rule.amounts[column] - target[:, None]) * toward[:, None]
            level = np.where(past >= -1e-9, past, 1e9 - past).argmin(1).astype(float)
            yield RepairMove(rows, column, level, 0)
        else:
            yield RepairMove(rows, column, target, toward)


def _for_implication(problem: Problem, rule: Implies, points: Array, rows: Indices) -> Iterator[RepairMove]:
    """Yield the ways to meet each condition of `then`, and the ways to leave each condition of `when`."""
    for condition in rule.then:
        failing = rows[~condition.holds(points[rows])]
        yield RepairMove(failing, condition.column, problem.origin[0, condition.column], 0)
        if condition.positions is None:
            values = points[failing, condition.column]
            target = values.clip(condition.low, condition.high)
            yield RepairMove(failing, condition.column, target, np.sign(target - values))
        else:
            yield from _for_positions(problem, failing, condition.column, np.array(condition.positions))
    for condition in rule.when:
        yield from _to_leave(problem, condition, rows)


def _to_leave(problem: Problem, condition: Condition, rows: Indices) -> Iterator[RepairMove]:
    column = condition.column
    yield RepairMove(rows, column, problem.origin[0, column], 0)
    for end, toward in ((condition.low, -1), (condition.high, 1)):
        if np.isfinite(end):
            yield RepairMove(rows, column, end + toward * problem.grid[0, column] / 2, toward)
    if condition.positions is not None and problem.schema.has_levels[column]:
        others = np.setdiff1d(np.arange(problem.schema.high[column] + 1), condition.positions)
        yield from _for_positions(problem, rows, column, others)


def _for_positions(problem: Problem, rows: Indices, column: int, positions: Array) -> Iterator[RepairMove]:
    positions = np.setdiff1d(positions, problem.barred.get(column, []))
    positions = positions[(positions >= problem.low[0, column]) & (positions <= problem.high[0, column])]
    for position in positions[
        np.argsort(np.abs(positions - problem.origin[0, column]))[: OPTIONS.repair_ways]
    ]:
        yield RepairMove(rows, column, position, 0)
