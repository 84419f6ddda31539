"""Turns a program's exact points into advice, which has few digits and keeps clear of the cutoff."""

import numpy as np

from core.arrays import Array
from core.problem.problem import Problem
from core.solvers.exact.options import OPTIONS
from core.solvers.pruning import finish
from core.solvers.solver import Solution


def as_advice(one: Problem, point: Array) -> Array | None:
    """Return the cheapest rounding of a program's point that is feasible and has a margin of 0 or more."""
    origin, is_real = one.origin[0], one.schema.step == 0
    moves = np.nan_to_num(point - origin)
    # The program may make a change of next to nothing, as that costs next to nothing.
    moves = np.stack([np.where(np.abs(moves) < 1e-4 * one.grid[0], 0, moves), moves])
    targets = np.where(moves == 0, origin, point)
    tried = [targets + moves * is_real * share for share in OPTIONS.overshoots]
    tried.append(targets + np.sign(moves) * is_real * one.grid)
    candidates = np.concatenate([*(_outward(one, each) for each in tried), one.snap(targets)])
    candidates = one.complete(np.where(one.can_supply, _supplied(one, point), candidates))
    candidates = np.unique(candidates[one.is_feasible(candidates)], axis=0)
    for candidate in candidates[np.argsort(one.cost(candidates), kind="stable")]:
        if one.margin(candidate[None])[0] >= 0:
            return finish(one, Solution.empty(one).accept(0, candidate)).point()
    return None


def _outward(one: Problem, points: Array) -> Array:
    """Round the points away from the origin, to the first values that advice may have."""
    ways = np.sign(np.nan_to_num(points - one.origin))
    snapped = one.snap(points, ways)
    is_short = ((snapped - points) * ways < 0) & (one.schema.step == 0)
    return one.snap(np.where(is_short, points + ways * one.grid / 2, points), ways)


def _supplied(one: Problem, point: Array) -> Array:
    """Return the point with each number that has no step rounded to four digits."""
    return np.where(one.schema.step > 0, point, [float(f"{value:.4g}") for value in point])


def is_proved(one: Problem, point: Array, lower_bound: float) -> bool:
    """Return whether advice is the cheapest, apart from our own safety margins and rounding."""
    return unrounded_cost(one, point) <= lower_bound * (1 + OPTIONS.proved_gap)


def unrounded_cost(one: Problem, point: Array) -> float:
    """Return the cost of advice, less what the grid, the least change and the clearance may have added."""
    model, origin, is_real = one.model.additive, one.origin[0], one.schema.step == 0
    assert model
    added = np.where(is_real, one.grid[0] + 1e-6 * np.abs(point), 0)
    least = np.where(point > origin, one.above[0] - origin, origin - one.below[0])
    is_least = (np.abs(point - origin) <= least) & (is_real | (least > 1.5 * one.schema.step))
    added = np.nan_to_num(np.where(is_least & ~one.schema.has_levels, least - one.schema.step, added))
    efforts = (one.efforts(point[None])[0] - added * one.unit_cost * ~np.isnan(origin)).clip(min=0)
    if not model.trees:
        gain = np.diff(one.decision.logit(one.model.predict(np.stack([origin, point]))))[0]
        clearance = one.decision.clearance + 2 * model.error
        efforts *= 1 - (is_real & ~np.isnan(origin)) * clearance / max(gain, clearance)
    return float(one.norm(efforts))
