"""Undo every change that the advice does not need."""

import numpy as np

from core.arrays import Array, Indices, Mask
from core.problem.problem import Problem
from core.risk.entropic import risk_margin
from core.solvers.solver import Solution

# For a smooth model, this many samples are enough to show that a change is needed: undoing it must lose
# more than twice the margin that the point has to spare, to which `SLACK` is added.
SAMPLES, SLACK = 12, 0.003
# A risk that rests on less than this share of its samples cannot be judged on a few of them.
LEAST_EFFECTIVE_SHARE = 0.2


def finish(problem: Problem, solution: Solution) -> Solution:
    """Take a solver's last step: undo needless changes under a sparse norm, and enforce `max_cost`."""
    if problem.norm.is_sparse and len(rows := np.flatnonzero(solution.found)):
        solution.accept(rows, _prune(problem.among(rows).without("max_cost"), solution.points[rows]))
    if problem.settings.max_cost is not None:
        solution.keep(problem.is_feasible(solution.points), problem)
    return solution


def _prune(problem: Problem, points: Array) -> Array:
    """Undo changes of `[B, F]` points until undoing any other would lose the margin or break a rule."""
    points, is_open = points.copy(), np.ones((len(points), 1), dtype=bool)
    while True:
        changed = problem.changed(points) & is_open
        owners, columns = np.nonzero(changed & (changed.sum(1, keepdims=True) > 1))
        if not len(owners):
            return points
        trials = points[owners]
        trials[np.arange(len(owners)), columns] = problem.origin[owners, columns]
        problem.take(owners).complete(trials)
        if problem.source.surrogate and not problem.is_closest:
            is_doubtful = _might_pass(problem, points, owners, trials)
            owners, trials = owners[is_doubtful], trials[is_doubtful]
        if not len(owners):
            return points
        part = problem.take(owners)
        works = part.is_feasible(trials)
        works[works] = part.take(np.flatnonzero(works)).margin(trials[works]) >= 0
        # The cheapest trial of each applicant is written last.
        for trial in sorted(np.flatnonzero(works), key=(-part.cost(trials)).__getitem__):
            points[owners[trial]] = trials[trial]
        if not np.count_nonzero(works):
            return points
        is_open = np.bincount(owners[works], minlength=len(points))[:, None] > 0


def _might_pass(problem: Problem, points: Array, owners: Indices, trials: Array) -> Mask:
    """Return whether each trial's risk could still be below τ, judged by its rise on a few samples."""
    tau = problem.tau[owners]
    risks = problem.source.estimate(np.concatenate([points, trials]), SAMPLES)
    rises = risk_margin(risks[owners], tau) - risk_margin(risks[len(points) :], tau)
    checked = problem.evaluator.evaluate(points)
    rests_on_few = checked.effective_samples < LEAST_EFFECTIVE_SHARE * problem.settings.samples
    return rests_on_few[owners] | (rises / 2 <= risk_margin(checked.risk[owners], tau) + SLACK)
