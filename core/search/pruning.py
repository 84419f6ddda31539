"""Undo every change that the advice does not need."""

import numpy as np

from core.features import Array, Mask
from core.goal import Goal
from core.problem import Problem

SCREEN_SAMPLES = 16
# On a smooth model, a few samples tell a needed change once it takes this much from the margin twice over.
SCREEN_SLACK = 0.02


def prune(problem: Problem, goal: Goal, points: Array) -> Array:
    """`[B, F]` points that pass the check, such that undoing any one change left would fail it or break a rule."""
    points, rows = points.copy(), np.arange(len(points))
    while len(rows):
        changed = problem.changed(points)[rows]
        owners, columns = np.nonzero(changed & (changed.sum(1, keepdims=True) > 1))
        if not len(owners):
            break
        owners = rows[owners]
        part, trials = problem.take(owners), points[owners]
        trials[np.arange(len(owners)), columns] = problem.origin[owners, columns]
        works = part.permits(part.complete(trials)) & _might_pass(problem, goal, points, owners, trials)
        if works.any():
            works[works] = goal.margin(trials[works], part.tau[works]) >= 0
        # The cheapest trial of each applicant is written last.
        for trial in sorted(np.flatnonzero(works), key=(-part.cost(trials)).__getitem__):
            points[owners[trial]] = trials[trial]
        rows = np.unique(owners[works])
    return points


def _might_pass(problem: Problem, goal: Goal, points: Array, owners: Array, trials: Array) -> Mask:
    if not goal.source.surrogate:
        return np.ones(len(trials), dtype=bool)
    rows, index = np.unique(owners, return_inverse=True)
    tau = problem.tau[np.append(rows, owners)]
    estimates = goal.estimate(np.concatenate([points[rows], trials]), tau, SCREEN_SAMPLES)
    losses = estimates[index] - estimates[len(rows) :]
    return losses / 2 <= goal.margin(points[rows], problem.tau[rows])[index] + SCREEN_SLACK
