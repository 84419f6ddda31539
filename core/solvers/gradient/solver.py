"""The gradient solver: descent, then a line search or, for what is discrete, branch and bound."""

import numpy as np

from core.arrays import Array, Mask
from core.compiling import Matrix, for_gradients
from core.problem.problem import Problem
from core.solvers.gradient.descent import Descent, descend
from core.solvers.gradient.line_search import line_search
from core.solvers.gradient.options import OPTIONS
from core.solvers.gradient.refinement import refine
from core.solvers.gradient.restart import restart_point
from core.solvers.pruning import finish
from core.solvers.solver import Solution, Solver


class GradientSolver(Solver):
    """Runs gradient descent on the whole batch, as if only the features' ranges held.

    A line search then moves each result to where its margin is just above 0. Where levels, rules or coarse
    steps matter, or the descent did not converge, refinement takes over for that applicant. In a small
    discrete problem the gradient says little, so `polisher` improves the result by local search.
    """

    def __init__(self, polisher: Solver) -> None:
        self._polisher = polisher

    def solve(self, problem: Problem, start: Array | None = None) -> Solution:
        if problem.is_closest or not (lowered := problem.source.lowered):
            return self._solve(problem, start)
        # The search runs on the quicker lowered networks, and onnxruntime checks only its result. Where that
        # check fails, the search is repeated with onnxruntime throughout.
        solution = self._solve(problem.with_source(lowered), start)
        found = np.flatnonzero(solution.found)
        if len(found) and len(rows := found[problem.among(found).margin(solution.points[found]) < 0]):
            solution.merge(rows, self._solve(problem.among(rows), None if start is None else start[rows]))
        return solution

    def _solve(self, problem: Problem, start: Array | None) -> Solution:
        uncapped = problem.without("max_cost")
        solution = _follow_gradient(uncapped, start)
        # Below τ = 1 each point that is tried is expensive, and with fine steps a local search gains little.
        is_small = (problem.choices <= OPTIONS.few_choices) & (problem.is_discrete | problem.is_closest)
        for row in np.flatnonzero(solution.found & is_small).tolist():
            solution.accept(row, self._polisher.solve(uncapped.take([row]), solution.points[[row]]).point())
        return finish(problem, solution)


def _follow_gradient(problem: Problem, start: Array | None) -> Solution:
    surrogate = problem.source.surrogate
    assert surrogate
    descent, solution = descend(problem, surrogate), Solution.empty(problem)
    if len(rows := np.flatnonzero(_needs_only_rounding(problem, descent))):
        solution.merge(rows, line_search(problem.among(rows), descent.among(rows)))

    def improve(row: int, point: Array | None) -> None:
        if point is not None:
            one = problem.among([row])
            solution.accept(row, one.cheapest([solution.point(row), refine(one, surrogate, point)]))

    for row in np.flatnonzero(~solution.found | descent.is_unconverged).tolist():
        improve(row, descent.points[row])
        if (incumbent := solution.point(row)) is not None:
            improve(row, restart_point(problem.among([row]), incumbent))
    for row, point in enumerate(() if start is None else start):
        improve(row, point)
    return solution


def _needs_only_rounding(problem: Problem, descent: Descent) -> Mask:
    """Return whether each result of the descent only needs rounding, with no change of level cheaper."""
    is_enough = np.ones(len(problem), dtype=bool)
    if np.count_nonzero(problem.schema.has_levels):
        level_cost = np.where(problem.movable & problem.schema.has_levels, problem.unit_cost, np.inf).min(1)
        is_enough = problem.cost(descent.points) <= level_cost
    room = problem.origin, problem.below, problem.above, problem.grid
    is_enough &= _rounding_shares(descent.points, descent.gradient, *room) < OPTIONS.harmless_rounding
    has_more = problem.schema.rules or problem.schema.derivations or problem.settings.max_changes is not None
    if has_more and is_enough.any():
        is_enough &= problem.is_feasible(problem.snap(descent.points))
    return is_enough


@for_gradients
def _rounding_shares(
    points: Matrix, gradient: Matrix, origin: Matrix, below: Matrix, above: Matrix, grid: Matrix
) -> Array:
    """Return the most by which rounding each point can change its gain, as a share of that gain."""
    shares = np.empty(len(points))
    for row in range(len(points)):
        rounding = gain = 0.0
        for c in range(points.shape[1]):
            move = abs(points[row, c] - origin[row, c])
            if move > 0:
                # A value outside its range has a gap to cross before its first allowed one.
                first = above[row, c] if points[row, c] > origin[row, c] else below[row, c]
                gap = abs(first - origin[row, c])
                rounding += max(grid[row, c] / 2, min(move, gap - move)) * abs(gradient[row, c])
                gain += move * abs(gradient[row, c])
        shares[row] = rounding / gain
    return shares
