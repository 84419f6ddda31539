"""The paper's algorithm: from a counterfactual, walk down the risk on fresh samples until it is below τ."""

from collections.abc import Callable

import numpy as np

from core.arrays import Array, Mask, differs
from core.problem.problem import Problem
from core.solvers.solver import Solution, Solver

# The paper's step size η, for features that are scaled to [0, 1].
STEP_SIZE = 0.01
MAX_STEPS = 2000


class StepwiseSolver(Solver):
    """Walks from `start` where that is feasible and approved, and else from what `closest` finds.

    Unlike other solvers, it also gives an approved point where it did not get below τ, as the paper's does.
    """

    def __init__(self, closest: Callable[[Problem, Array | None], Array | None]) -> None:
        self._closest = closest

    def solve(self, problem: Problem, start: Array | None = None) -> Solution:
        solution = Solution.empty(problem)
        if start is not None:
            is_usable = problem.is_feasible(start) & (problem.with_tau(1).margin(start) >= 0)
            solution.accept(is_usable, start[is_usable])
        for row in np.flatnonzero(~solution.found).tolist():
            solution.accept(row, self._closest(problem.take([row]), None if start is None else start[[row]]))
        if len(rows := np.flatnonzero(solution.found & (problem.tau < 1))):
            solution.accept(rows, _walk(problem.take(rows), solution.points[rows]))
        return solution


def _walk(problem: Problem, start: Array) -> Array:
    """Return where each `[B, F]` start ends up.

    A walk that never gets below τ ends at its last approved point.

    Cost plays no part, and levels stay. A step that would break a rule is taken without the rules' features.
    """
    source, surrogate, count = problem.source, problem.source.surrogate, len(problem.schema)
    assert surrogate
    rates = STEP_SIZE * problem.schema.unit**2 * _may_walk(problem, start)
    points, ends, rows = start.copy(), start.copy(), np.arange(len(start))
    tau = source.surrogate_tau(problem.tau)
    for step in range(MAX_STEPS):
        # A step with its gradient takes about three runs of a model for each of the risk's.
        if problem.take(rows).clock.affordable(len(rows), 3 * source.check_runs) < len(rows):
            break
        fresh = source.resampled(step)
        risk, gradient = map(source.device.fetch, fresh.risk(surrogate.vectors(points[rows])))
        part = problem.take(rows)
        snapped = part.snap(points[rows])
        is_usable = part.is_feasible(snapped) & (part.with_tau(1).estimate(snapped, 0) >= 0)
        ends[rows[is_usable]] = snapped[is_usable]
        is_done = is_usable & (risk[:, 0] < tau[rows])
        if is_done.any():
            is_done[is_done] = part.take(np.flatnonzero(is_done)).margin(snapped[is_done]) >= 0
        moves = rates[rows] * np.nan_to_num(gradient[:, :count], posinf=0, neginf=0)
        following = _stepped(part, points[rows], moves)
        if problem.schema.rules:
            held = _stepped(part, points[rows], moves * ~problem.schema.is_ruled)
            following = np.where(
                part.without("max_cost").is_feasible(part.snap(following))[:, None], following, held
            )
        is_done |= ~differs(following, points[rows]).any(1)
        points[rows] = following
        rows = rows[~is_done]
        if not len(rows) or problem.take(rows).clock.expired():
            break
    return ends


def _stepped(problem: Problem, points: Array, moves: Array) -> Array:
    return problem.complete(np.where(moves == 0, points, (points - moves).clip(problem.low, problem.high)))


def _may_walk(problem: Problem, start: Array) -> Mask:
    free = problem.movable & ~problem.schema.has_levels
    return free if problem.settings.max_changes is None else free & problem.changed(start)
