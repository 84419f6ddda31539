"""Undo every change that the advice does not need."""

import numpy as np

from core.features import Array, Indices, Mask
from core.goal import Goal, risk_margin
from core.problem import Problem

SCREEN_SAMPLES = 12
# On a smooth model, a few samples tell a needed change once it takes this much from the margin twice over.
SCREEN_SLACK = 0.02
# A risk that rests on less than this share of its samples cannot be judged on a few.
SCREEN_TRUST = 0.2


def prune(problem: Problem, goal: Goal, points: Array) -> Array:
    """`[B, F]` points that pass the check, in which undoing any one change fails it or breaks a rule."""
    points, is_open = points.copy(), np.ones((len(points), 1), dtype=bool)
    while True:
        changed = problem.changed(points) & is_open
        owners, columns = np.nonzero(changed & (changed.sum(1, keepdims=True) > 1))
        trials, origins = points[owners], problem.origin[owners]
        trials[np.arange(len(owners)), columns] = problem.origin[owners, columns]
        problem.schema.derive(trials, origins)
        if len(owners) and goal.source.surrogate and (problem.tau < 1).all():
            is_doubtful = _might_pass(problem, goal, points, owners, trials)
            owners, trials = owners[is_doubtful], trials[is_doubtful]
        if not len(owners):
            return points
        part = problem.take(owners)
        works = part.permits(trials)
        works[works] = goal.margin(trials[works], part.tau[works]) >= 0
        # The cheapest trial of each applicant is written last.
        for trial in sorted(np.flatnonzero(works), key=(-part.cost(trials)).__getitem__):
            points[owners[trial]] = trials[trial]
        is_open = np.isin(np.arange(len(points)), owners[works])[:, None]


def _might_pass(problem: Problem, goal: Goal, points: Array, owners: Indices, trials: Array) -> Mask:
    """Whether the risk of each trial, judged by how far it rises on a few samples, could still be below τ."""
    tau = problem.tau[owners]
    risks = goal.source.estimate(np.concatenate([points, trials]), SCREEN_SAMPLES)
    rises = risk_margin(risks[owners], tau) - risk_margin(risks[len(points) :], tau)
    checked = goal.check(points)
    rests_on_few = checked.effective_samples < SCREEN_TRUST * problem.settings.samples
    return rests_on_few[owners] | (rises / 2 <= risk_margin(checked.risk[owners], tau) + SCREEN_SLACK)
