"""The lever solver, and the order of its grids."""

import numpy as np

from core.arrays import Array, Mask, differs
from core.features.rules import Linear
from core.problem.problem import Problem
from core.solvers.compromise import risk_and_price
from core.solvers.levers.grids import Candidates, Grid, nearby
from core.solvers.levers.options import OPTIONS
from core.solvers.levers.screening import Screen, live_margins
from core.solvers.solver import Solution, Solver


def has_few_levers(problem: Problem) -> bool:
    """Return whether a grid of the levers is small enough to try. No grid meets an equation on them."""
    equations = [rule for rule in problem.schema.rules if isinstance(rule, Linear) and rule.low == rule.high]
    if any(problem.movable[:, problem.schema.driving(rule.columns)].any() for rule in equations):
        return False
    return Grid(problem).count(OPTIONS.least_values) <= OPTIONS.most_points


class LeverSolver(Solver):
    """A solver that tries round values in order of cost. The package's docstring describes its method."""

    def solve(self, problem: Problem, start: Array | None = None) -> Solution:
        solution = Solution.empty(problem)
        for row in range(len(problem)):
            one, screen = problem.among([row]), Screen()
            point, is_cheapest = _on_fine_grid(one, screen)
            solution.accept(row, point if point is None or is_cheapest else _improved(one, screen, point))
        return solution

    def has_plan(self, one: Problem) -> bool:
        """Return whether a point passes in the problem's full time. It is a quick test before `soonest`."""
        return _on_fine_grid(one, Screen())[0] is not None

    def compromise(self, one: Problem, closest: Array) -> Array:
        """Like the function `compromise`, from a single grid: lower the risk as far as is worth the cost."""
        grid, (_, price) = Grid(one), risk_and_price(one, closest)
        points, _ = grid.candidates(grid.size_for(OPTIONS.fine_points, OPTIONS.least_values))
        # Only an approved point whose score is better than that of every cheaper point is worth a try.
        points = points[_is_record(live_margins(one, points), 0)]
        count = one.clock.affordable(
            min(len(points), OPTIONS.compromises), one.source.estimate_runs(OPTIONS.samples)
        )
        points = np.vstack([closest, points[np.linspace(len(points) - 1, 0, count).round().astype(np.intp)]])
        losses = one.source.estimate(points, OPTIONS.samples) + price * one.cost(points)
        points = points[np.argsort(losses, kind="stable")]
        found = Screen().first(one.with_tau(1), Candidates(points, np.zeros(len(points), dtype=np.intp)))
        return closest if found is None else points[found]

    def soonest(self, one: Problem) -> tuple[Problem, Array] | None:
        """Return the problem with the fewest months in which a point passes, and the cheapest such point."""
        times, screen = distinct_times(one), Screen()
        point, is_cheapest = _on_fine_grid(times.take([0]), screen)
        failed, best = 0, 0
        if point is None and len(times) > 1:
            best, point = _on_coarse_grids(times, screen)
            is_cheapest = False
            if point is None:
                point, is_cheapest = _on_fine_grid(times.take([best]), screen)
        if point is None:
            return None
        # A fine grid may pass sooner than the coarse ones did. The first strides back are short.
        stride = 1
        while best - failed > 1 and not one.clock.expired():
            time = max(best - stride, (best + failed) // 2)
            sooner, is_exact = _on_fine_grid(times.take([time]), screen)
            if sooner is None:
                failed = time
            else:
                best, point, is_cheapest, stride = time, sooner, is_exact, 2 * stride
        then = times.take([best])
        return then, point if is_cheapest else _improved(then, screen, point)


def distinct_times(one: Problem) -> Problem:
    """Return an applicant at each of their months that gives them another origin, more room or more money."""
    times = one.over(np.arange(one.months[0] + 1))
    states = np.column_stack([times.origin, times.low, times.high, times.budget])
    return times.among(np.flatnonzero(np.append(True, differs(states[1:], states[:-1]).any(1))))


def _on_fine_grid(one: Problem, screen: Screen, cost: float = np.inf) -> tuple[Array | None, bool]:
    """Return the cheapest point of a grid that passes below a cost, and whether the grid had every value."""
    grid = Grid(one, cost)
    # Most combinations of steps that are each below the cost are above it together.
    size = grid.size_for(OPTIONS.fine_points * (1 if cost == np.inf else 2), OPTIONS.least_values)
    # Trees can approve a narrow band that a grid steps over. It is of use only where any risk will do.
    is_complete = grid.is_complete(size)
    seeks_bands = one.settings.tau == 1 and one.model.rounding.has_steps and not is_complete
    candidates = grid.candidates(size, _best_moves(one, grid, size) if seeks_bands else None)
    found = screen.first(one, candidates)
    return None if found is None else candidates.points[found], is_complete


def _best_moves(one: Problem, grid: Grid, count: int) -> Array:
    """Return up to `count` moves of each single lever that score better than every cheaper move of it."""
    points, _ = grid.lines()
    margins, is_changed, best = live_margins(one, points), one.changed(points), [one.origin]
    for lever in np.flatnonzero(is_changed.any(0)):
        rows = np.flatnonzero(is_changed[:, lever])
        best.append(points[rows[_is_record(margins[rows], -np.inf)][-count:]])
    return np.concatenate(best)


def _is_record(values: Array, least: float) -> Mask:
    """Return which values are above `least` and above all that come before them."""
    return values > np.maximum.accumulate(np.append(least, values))[:-1]


def _on_coarse_grids(times: Problem, screen: Screen) -> tuple[int, Array | None]:
    """Return the first time after today at which a point of a coarse grid passes, with that point.

    Where none does, it returns the last time and None.
    """
    last = Grid(times.take([len(times) - 1]))
    size = last.size_for(OPTIONS.coarse_points, 2)
    count = max(1, int(OPTIONS.block_points / last.count(size)))
    for first in range(1, len(times), count):
        if times.clock.expired():
            break
        block = times.take(np.arange(first, min(first + count, len(times))))
        candidates = Grid(block).candidates(size)
        if (found := screen.first(block, candidates)) is not None:
            return first + int(candidates.times[found]), candidates.points[found]
    return len(times) - 1, None


def _improved(one: Problem, screen: Screen, point: Array) -> Array:
    """Return the cheapest point that passes near this one, or on the finer grid of all that costs less."""
    cost, cost_of_grid = float(one.cost(point[None])[0]), np.inf
    for _ in range(OPTIONS.rounds):
        if not cost or one.clock.expired():
            break
        before = cost
        if cost < cost_of_grid * (1 - 10 * OPTIONS.least_saving):
            (cheaper, is_complete), cost_of_grid = _on_fine_grid(one, screen, cost), cost
            point = point if cheaper is None else cheaper
            if is_complete:
                break
        candidates = nearby(one, point)
        if (found := screen.first(one, candidates)) is not None:
            point = candidates.points[found]
        if (cost := float(one.cost(point[None])[0])) > before * (1 - OPTIONS.least_saving):
            break
    return point
