"""Gradient descent by sequential linearization inside the features' ranges, for a batch on one device."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Indices, Mask
from core.problem.cost import NORMS, BoxStep
from core.problem.problem import Problem
from core.risk.surrogate import Surrogate
from core.solvers.gradient.options import OPTIONS


class Descent(NamedTuple):
    """`[B, F]` points at which the surrogate's margin is about 0, and its gradient by their positions."""

    points: Array
    gradient: Array
    # True where a point may lie well off the optimum, because the steps still crossed a kink or θ was
    # softened.
    is_unconverged: Mask

    def among(self, rows: Indices) -> "Descent":
        if len(rows) == len(self.points):
            return self
        return Descent(self.points[rows], self.gradient[rows], self.is_unconverged[rows])


def descend(problem: Problem, surrogate: Surrogate) -> Descent:
    """Step towards a margin of 0. Levels stay as they are, and steps and rules are ignored."""
    device, count, norm = surrogate.device, len(problem.schema), problem.norm
    is_free = problem.movable & ~problem.schema.has_levels
    effort = problem.unit_cost + problem.schema.is_derived
    low, high = (
        device.put(np.where(is_free, (end - problem.origin) * effort, 0))
        for end in (problem.low, problem.high)
    )
    unit, origin = device.put(is_free / effort), surrogate.vectors(problem.origin)
    linearize = problem.source.linearizer(problem.tau)

    # An opening step in ℓ1 would stake everything on one feature's slope, far from where it is needed.
    margin, gradient = linearize(origin)
    mean, first_deficit = gradient[:, :count] * unit, abs(margin) + 1e-9
    box = BoxStep(low, high, device)
    efforts = NORMS["l2"].step(box, 0 * low, mean, -margin, 0.0)

    vectors, caution = origin + 0, 0 * margin + 1
    has_kinks = problem.is_closest or not surrogate.is_smooth
    least, most = (OPTIONS.damping | OPTIONS.kinked_damping if has_kinks else OPTIONS.damping)[norm.name]
    shrink, growth = OPTIONS.damping_update
    iterations = OPTIONS.kinked_steps if has_kinks else OPTIONS.smooth_steps
    for index in range(iterations):
        vectors[:, :count] = origin[:, :count] + efforts * unit
        margin, gradient = linearize(vectors)
        mean = mean + (gradient[:, :count] * unit - mean) * (OPTIONS.fresh_share if index else 1)
        if index:
            factor = shrink + abs(margin) * (growth / first_deficit)
            caution = (caution * factor).clip(1 / OPTIONS.damping_range, OPTIONS.damping_range)
        damping = caution * (least * (most / least) ** (index / (iterations - 1)))
        efforts = norm.step(box, efforts, mean, (mean * efforts).sum(1, keepdims=True) - margin, damping)
        if index < iterations - 1 and problem.clock.expired():
            break
    moves, slopes = (device.fetch(device.finite(values)) for values in (efforts, mean))
    is_unconverged = np.zeros(len(problem), dtype=bool)
    if has_kinks:
        is_unconverged = device.fetch(abs(margin) / first_deficit)[:, 0] > OPTIONS.convergence
        is_unconverged |= surrogate.steering_theta(problem.tau) < surrogate.theta
    return Descent(problem.origin + moves / effort, slopes * effort, is_unconverged)
