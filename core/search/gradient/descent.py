"""Sequential linearization inside the features' ranges, for a batch on one device."""

from typing import NamedTuple

import numpy as np
import torch

from core.features import Array
from core.goal import Goal
from core.problem import Problem
from core.risk.surrogate import Surrogate
from core.search.gradient.box_step import BoxStep

# The first and the last damping of the steps after the opening one.
DAMPING = {"l1": (1.0, 4.0), "l2": (0.3, 2.0), "linf": (0.7, 8.0)}
# The newest gradient's share in the running mean. The mean follows a ridge that single gradients zigzag across.
FRESH_SHARE = 0.6
# How much a step that fell short, relative to the first deficit, damps all later ones.
CAUTION = 5.0


class Relaxed(NamedTuple):
    """`[B, F]` points at which the surrogate's margin is about 0, and its gradient there by their positions."""

    points: Array
    gradient: Array


def descend(problem: Problem, goal: Goal, surrogate: Surrogate) -> Relaxed:
    """Levels stay as they are, and steps and rules are ignored. The loop never waits for the device."""
    count, norm = len(problem.schema), problem.settings.norm
    is_free = problem.movable & ~problem.schema.has_levels
    effort = np.where(problem.effort > 0, problem.effort, 1)
    low, high, unit = (
        surrogate.tensor(values)
        for values in (
            np.where(is_free, (problem.low - problem.origin) * effort, 0),
            np.where(is_free, (problem.high - problem.origin) * effort, 0),
            1 / effort,
        )
    )
    origin = surrogate.tensor(surrogate.design.encode(problem.origin))
    linearize = goal.source.linearizer(problem.tau)

    # An opening step in ℓ1 would stake everything on one feature's slope, far from where it is needed.
    margin, gradient = linearize(origin)
    mean, first = gradient[:, :count] * unit, margin.clamp_max(-1e-9)
    efforts = BoxStep(low, high, "l2")(torch.zeros_like(low), mean, -margin, 0.0)

    step, vectors, caution = BoxStep(low, high, norm), origin.clone(), torch.ones_like(margin)
    least, most = DAMPING[norm]
    for index in range(surrogate.iterations):
        torch.addcmul(origin[:, :count], efforts, unit, out=vectors[:, :count])
        margin, gradient = linearize(vectors)
        mean = mean.lerp_(gradient[:, :count] * unit, FRESH_SHARE if index else 1.0)
        if index:
            caution.addcmul_(caution, (margin / first).clamp_(0, 0.5), value=CAUTION)
        damping = caution * (least * (most / least) ** (index / (surrogate.iterations - 1)))
        efforts = step(efforts, mean, -margin, damping)
        if goal.expired():
            break
    moves, slopes = torch.stack([efforts, mean]).nan_to_num_(0, 0, 0).cpu().numpy()
    return Relaxed(problem.origin + moves / effort, slopes * effort * is_free)
