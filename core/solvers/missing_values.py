"""Plans that ask the applicant to supply a missing value.

A solver cannot move a missing value. So this module picks likely values, and lets the solvers find the rest
of the plan from there.
"""

import itertools
from collections.abc import Callable

import numpy as np

from core.arrays import Array, Indices
from core.problem.problem import Problem
from core.solvers.solver import Solution

# Missing values are asked for alone, in pairs and all together. This many subsets of each size are tried.
SUBSETS = 6
# For each feature, this many values are spread evenly over its range, and as many lie near its low end.
VALUES = 33
# Those values are judged on this many samples. A margin above `AMPLE_MARGIN` makes a value no better.
SAMPLES, AMPLE_MARGIN = 32, 0.3


def ask_for_values(one: Problem, best: Array | None, solve: Callable[[Problem], Solution]) -> Array | None:
    """Return the best of the point `best` and the plans that ask one applicant for missing values.

    A plan that asks is never robust, so it cannot replace a `best` that is. Among the others, a plan with a
    risk below τ wins, and then the cheaper one.
    """
    if not one.can_supply.any() or one.passes(best):
        return best
    askable = np.flatnonzero(one.can_supply[0]).tolist()
    sizes = sorted({1, 2, len(askable)} & {*range(len(askable) + 1)})
    subsets = [list(itertools.islice(itertools.combinations(askable, size), SUBSETS)) for size in sizes]
    for columns in map(np.array, itertools.chain(*subsets)):
        price = float(one.norm(one.unit_cost[columns] * one.schema.unit[columns]))
        if best is not None and one.passes(best) and price >= one.cost(best[None])[0]:
            continue
        if one.clock.expired():
            break
        if (filled := _supplying(one, columns, price)) is None:
            continue
        point = solve(filled).point()
        if point is not None and one.schema.followers:
            # A formula that reads a value which the applicant lacks today has no value.
            point = one.complete(point[None].copy())[0]
            point = point if one.with_tau(1).passes(point) else None
        if point is not None and one.is_feasible(point[None])[0]:
            plans = [each for each in (best, point) if each is not None]
            best = min(plans, key=lambda each: (not one.passes(each), one.cost(each[None])[0]))
    return best


def _supplying(one: Problem, columns: Indices, price: float) -> Problem | None:
    """Return the problem that is left once these values are supplied, or None if that exceeds a cap."""
    changes, cost, power = one.settings.max_changes, one.settings.max_cost, one.norm.power
    if (changes is not None and len(columns) > changes) or (cost is not None and price > cost):
        return None
    point, baseline = one.origin[0].copy(), one.baseline.copy()
    for column in columns:
        point = _with_best_value(one, point, column)
    baseline[0, columns] = point[columns]
    # A supplied value is the one at the end of the plan, so it neither ages nor moves any further.
    filled = one.starting_at(one.schema.derive(baseline, one.baseline), one.months).with_origin(point[None])
    return filled.freezing(~one.movable[0]).with_settings(
        max_changes=changes if changes is None else changes - len(columns),
        max_cost=cost if cost is None or one.norm.is_maximum else (cost**power - price**power) ** (1 / power),
    )


def _with_best_value(one: Problem, point: Array, column: int) -> Array:
    """Return the point with one value supplied: the middle one of those that suffice, or come nearest."""
    low, high, step = one.floor[0, column], one.ceiling[0, column], one.schema.step[column]
    shares = np.concatenate([np.linspace(0, 1, VALUES), np.geomspace(1e-4, 1, VALUES)])
    values = low + (high - low) * shares
    values = np.round(values / step) * step if step else np.array([float(f"{value:.3g}") for value in values])
    values = np.setdiff1d(np.round(values, 9), one.barred.get(column, []))
    values = values[(values >= low) & (values <= high)]
    if not len(values):
        return point
    points = np.tile(point, (len(values), 1))
    points[:, column] = values
    one.complete(points)
    broken = sum((~rule.holds(points, one.baseline) for rule in one.schema.rules), np.zeros(len(points)))
    broken += ((points < one.floor) | (points > one.ceiling))[:, one.schema.is_derived].sum(1)
    points = points[broken == broken.min()]
    margins = np.minimum(one.estimate(points, SAMPLES), AMPLE_MARGIN)
    best = points[margins >= margins.max() - 1e-9]
    return best[len(best) // 2]
