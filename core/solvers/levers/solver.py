"""The lever solver, and the order of its grids."""

import numpy as np

from core.arrays import Array, Mask
from core.features.rules import Linear
from core.problem.problem import Problem
from core.solvers.compromise import price_of_cost
from core.solvers.levers.grids import Candidates, Grid, Grids, scored
from core.solvers.levers.options import OPTIONS
from core.solvers.levers.screening import Screen
from core.solvers.solver import Solution, Solver


def has_few_levers(problem: Problem) -> bool:
    """Return whether a grid of the levers is small enough to try. No grid meets an equation on them."""
    equations = [rule for rule in problem.schema.rules if isinstance(rule, Linear) and rule.low == rule.high]
    if any(problem.movable[:, problem.schema.driving(rule.columns)].any() for rule in equations):
        return False
    return Grid(Grids(problem), 0, len(problem)).count(OPTIONS.least_values) <= OPTIONS.most_points


class LeverSolver(Solver):
    """A solver that tries round values in order of cost. The package's docstring describes its method."""

    def solve(self, problem: Problem, start: Array | None = None) -> Solution:
        solution = Solution.empty(problem)
        for row in range(len(problem)):
            one = problem.among([row])
            search = GridSearch(one, Grids(one))
            point, is_cheapest = search.on_fine_grid(0)
            solution.accept(row, point if point is None or is_cheapest else search.improved(0, point))
        return solution

    def compromise(self, one: Problem, closest: Array) -> Array:
        """Like the function `compromise`, from a single grid: lower the risk as far as is worth the cost."""
        grid = Grid(Grids(one), 0, 1)
        points, _, margins = grid.candidates(one, grid.size_for(OPTIONS.fine_points, OPTIONS.least_values))
        # Only an approved point whose score is better than that of every cheaper point is worth a try.
        points = points[_is_record(margins, 0)]
        count = one.clock.affordable(
            min(len(points), OPTIONS.compromises), one.source.estimate_runs(OPTIONS.samples)
        )
        points = np.vstack([closest, points[np.linspace(len(points) - 1, 0, count).round().astype(np.intp)]])
        risks, costs = one.source.estimate(points, OPTIONS.samples), one.cost(points)
        losses = risks + price_of_cost(one, risks[0], costs[0]) * costs
        order, zeros = np.argsort(losses, kind="stable"), np.zeros(len(points), dtype=np.intp)
        # The closest point is known to be approved, so only those that are better need a check.
        better = Candidates(
            points[order[: order.argmin()]], zeros[: order.argmin()], np.zeros(order.argmin())
        )
        found = Screen(one.with_tau(1)).first(better)
        return closest if found is None else better.points[found]


class GridSearch:
    """The search of one applicant's grids. A `time` is a row of the problem."""

    def __init__(self, problem: Problem, grids: Grids) -> None:
        self._problem, self._grids, self.screen = problem, grids, Screen(problem)

    def on_fine_grid(self, time: int, cost: float = np.inf) -> tuple[Array | None, bool]:
        """Return a grid's cheapest point that passes below a cost, and whether the grid had every value."""
        problem, grid = self._problem, Grid(self._grids, time, time + 1, cost)
        # Most combinations of steps that are each below the cost are above it together.
        size = grid.size_for(OPTIONS.fine_points * (1 if cost == np.inf else 2), OPTIONS.least_values)
        # Trees can approve a narrow band that a grid steps over. It is of use only where any risk will do.
        is_complete = grid.is_complete(size)
        if problem.settings.tau == 1 and problem.model.rounding.has_steps and not is_complete:
            candidates = scored(problem, grid.points(size, self._best_moves(time, grid, size)))
        else:
            candidates = grid.candidates(problem, size)
        found = self.screen.first(candidates)
        return None if found is None else candidates.points[found], is_complete

    def _best_moves(self, time: int, grid: Grid, count: int) -> Array:
        """Return up to `count` moves of each single lever that score better than every cheaper move of it."""
        one, (points, _, margins) = self.screen.at(time), scored(self._problem, grid.lines(), -np.inf)
        is_changed, best = one.changed(points), [one.origin]
        for lever in np.flatnonzero(is_changed.any(0)):
            rows = np.flatnonzero(is_changed[:, lever])
            best.append(points[rows[_is_record(margins[rows], -np.inf)][-count:]])
        return np.concatenate(best)

    def on_coarse_grids(self) -> tuple[int, Array | None]:
        """Return the first time after today at which a point of a coarse grid passes, with that point.

        Where none does, it returns the last time and None.
        """
        times = len(self._problem)
        last = Grid(self._grids, times - 1, times)
        size = last.size_for(OPTIONS.coarse_points, 2)
        count = max(1, int(OPTIONS.block_points / last.count(size)))
        for first in range(1, times, count):
            if self._problem.clock.expired():
                break
            candidates = Grid(self._grids, first, first + count).candidates(self._problem, size)
            if (found := self.screen.first(candidates)) is not None:
                return int(candidates.times[found]), candidates.points[found]
        return times - 1, None

    def improved(self, time: int, point: Array) -> Array:
        """Return the cheapest point that passes near this one, or on a finer grid of what costs less."""
        one = self.screen.at(time)
        cost, cost_of_grid = float(one.cost(point[None])[0]), np.inf
        for _ in range(OPTIONS.rounds):
            if not cost or one.clock.expired():
                break
            before = cost
            if cost < cost_of_grid * (1 - 10 * OPTIONS.least_saving):
                (cheaper, is_complete), cost_of_grid = self.on_fine_grid(time, cost), cost
                if cheaper is not None:
                    point, cost = cheaper, float(one.cost(cheaper[None])[0])
                if is_complete:
                    break
            candidates = scored(one, self._grids.nearby(time, point, cost))
            if (found := self.screen.first(candidates)) is not None:
                point = candidates.points[found]
                cost = float(one.cost(point[None])[0])
            if cost > before * (1 - OPTIONS.least_saving):
                break
        return point


def _is_record(values: Array, least: float) -> Mask:
    """Return which values are above `least` and above all that come before them."""
    return values > np.maximum.accumulate(np.append(least, values))[:-1]
