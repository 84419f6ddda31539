"""What lies around the solvers: waiting, asking for a missing value, and a last try with tiny changes."""

import itertools
from dataclasses import replace

import numpy as np

from core.arrays import Array, Indices
from core.problem.problem import Problem
from core.solvers.options import PLANNING as OPTIONS
from core.solvers.proofs import contradiction
from core.solvers.selection import solve
from core.solvers.solver import Solution


def propose(problem: Problem, start: Array | None = None, robust_only: bool = False) -> Solution:
    """A point for each of some declined applicants, in the months that the problem gives them."""
    solution = _solve_or_wait(problem, start, robust_only, may_suffice=bool(problem.months.any()))
    for row in np.flatnonzero(problem.can_supply.any(1)).tolist():
        solution.accept(row, _with_supplied_values(problem.take([row]), solution.point(row), robust_only))
    return solution


def soonest(one: Problem, latest: Array | None) -> tuple[Problem, Array | None]:
    """The problem with the fewest months that give robust advice, and that advice.

    `latest` is the proposal for all of the months, which stands where no time gives robust advice.
    """
    best, longest = (one, latest), int(one.months[0])
    # Without aging, more time only adds room, so bisection finds the first month. Aging can also hurt.
    is_monotone = not one.schema.ages_by.any()
    low, high, previous = 0, longest if _is_robust(one, latest) or not is_monotone else 0, None
    may_ask = latest is None or not _is_robust(one, latest) or one.supplies(latest[None])[0]
    while low < high and not one.expired():
        months = (low + high) // 2 if is_monotone else low
        sooner = one.starting_at(one.baseline, np.array([months]))
        state = np.stack([sooner.origin, sooner.floor, sooner.ceiling]).tobytes()
        point = None if state == previous else propose(sooner, robust_only=True).point()
        if point is not None and _is_robust(sooner, point) and (may_ask or not one.supplies(point[None])[0]):
            best, high = (sooner, point), months
        else:
            low, previous = months + 1, state
    return best


def _is_robust(one: Problem, point: Array | None) -> bool:
    return point is not None and bool(one.margin(point[None])[0] >= 0)


def _solve_or_wait(problem: Problem, start: Array | None, robust_only: bool, may_suffice: bool) -> Solution:
    """Run the solvers. An origin that has aged, or has been supplied with values, `may_suffice` as it is."""
    solution = Solution.empty(problem)
    is_open = np.array([not contradiction(problem.schema, origin) for origin in problem.origin])
    if may_suffice:
        is_approved = problem.is_feasible(problem.origin) & (problem.with_tau(1).margin(problem.origin) >= 0)
        solution.accept(is_approved, problem.origin[is_approved])
        rows = np.flatnonzero(is_approved)
        is_open[rows] &= problem.take(rows).margin(problem.origin[rows]) < 0
    if len(rows := np.flatnonzero(is_open & problem.movable.any(1))):
        part = solve(problem.among(rows), None if start is None else start[rows], robust_only)
        solution.accept(rows[part.found], part.points[part.found])
    # Changes too small to advise are better than no advice.
    for row in np.flatnonzero(is_open & ~solution.found).tolist():
        if (finest := problem.take([row]).finest()).has_room_beyond(
            problem.take([row])
        ) and not finest.expired():
            solution.accept(row, solve(finest, robust_only=robust_only).point())
    return solution


def _with_supplied_values(one: Problem, best: Array | None, robust_only: bool) -> Array | None:
    """The better of `best` and the plans that ask for missing values. These never beat a robust plan."""
    if _is_robust(one, best):
        return best
    askable = np.flatnonzero(one.can_supply[0]).tolist()
    sizes = sorted({1, 2, len(askable)} & {*range(len(askable) + 1)})
    subsets = [
        list(itertools.islice(itertools.combinations(askable, size), OPTIONS.subsets)) for size in sizes
    ]
    for columns in map(np.array, itertools.chain(*subsets)):
        price = float(one.norm(one.unit_cost[columns] * one.schema.unit[columns]))
        if best is not None and _is_robust(one, best) and price >= one.cost(best[None])[0]:
            continue
        if one.expired():
            break
        if (filled := _supplying(one, columns, price)) is None:
            continue
        point = _solve_or_wait(filled, None, robust_only, may_suffice=True).point()
        if point is not None and one.is_feasible(point[None])[0]:
            plans = [each for each in (best, point) if each is not None]
            best = min(plans, key=lambda each: (not _is_robust(one, each), one.cost(each[None])[0]))
    return best


def _supplying(one: Problem, columns: Indices, price: float) -> Problem | None:
    """The problem that is left once these values are supplied, at this price. None if that passes a cap."""
    changes, cost, power = one.settings.max_changes, one.settings.max_cost, one.norm.power
    if (changes is not None and len(columns) > changes) or (cost is not None and price > cost):
        return None
    point, baseline = one.origin[0].copy(), one.baseline.copy()
    for column in columns:
        point = _with_best_value(one, point, column)
    baseline[0, columns] = point[columns]
    filled = one.starting_at(one.schema.derive(baseline, one.baseline), one.months)
    # A supplied value is that at the plan's end, so it does not age. Nor does it move any further.
    filled.origin = point[None]
    filled = filled.freezing(~one.movable[0])
    filled.settings = replace(
        one.settings,
        max_changes=changes if changes is None else changes - len(columns),
        max_cost=cost if cost is None or one.norm.is_maximum else (cost**power - price**power) ** (1 / power),
    )
    return filled


def _with_best_value(one: Problem, point: Array, column: int) -> Array:
    """The point with a value supplied: the middle one of those that suffice, or else that come nearest."""
    low, high, step = one.floor[0, column], one.ceiling[0, column], one.schema.step[column]
    shares = np.concatenate([np.linspace(0, 1, OPTIONS.values), np.geomspace(1e-4, 1, OPTIONS.values)])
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
    margins = np.minimum(one.estimate(points, OPTIONS.samples), OPTIONS.ample_margin)
    best = points[margins >= margins.max() - 1e-9]
    return best[len(best) // 2]
