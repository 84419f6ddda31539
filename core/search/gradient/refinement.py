"""Solve one applicant's whole problem, by branch and bound over successive linearizations of the margin."""

import numpy as np

from core.features import Array
from core.goal import Goal
from core.problem import Problem
from core.risk.surrogate import Surrogate
from core.search.gradient.branching import Branching
from core.search.gradient.landing import LEAST_MARGIN, TOLERANCE
from core.search.gradient.relaxation import Relaxation

ROUNDS = 14
# The pull starts weak, so that it does not decide between levels, and then makes the steps settle.
FIRST_DAMPING, DAMPING_GROWTH = 0.15, 1.7
# The search ends when the next point promises less than this share of the cost.
LEAST_SAVING = 0.015
# The search gives up after this many linearizations in a row that cannot reach the margin and do not near it.
PATIENCE = 2


class Cuts:
    """The margin's tangent planes at the points seen so far. Together they keep the search from cycling."""

    def __init__(self) -> None:
        self.vectors: list[Array] = []
        self.margins: list[float] = []
        self.gradients: list[Array] = []

    def add(self, vector: Array, margin: float, gradient: Array) -> None:
        self.vectors.append(vector)
        self.margins.append(margin)
        self.gradients.append(gradient)

    def demanding(self, aim: float) -> tuple[Array, Array]:
        """Rows and right-hand sides for a margin of `aim`, from the newest point and those that fell short.

        The margin need not be concave, so an older plane is lifted until no point seen lies above it.
        """
        kept = [index for index, margin in enumerate(self.margins[:-1]) if margin < 0]
        gradients = np.array([self.gradients[index] for index in [*kept, -1]])
        heights = np.array(self.margins) - gradients @ np.array(self.vectors).T
        return gradients, aim - np.append(heights[:-1].max(1), heights[-1, -1])


def refine(problem: Problem, goal: Goal, surrogate: Surrogate, start: Array) -> Array:
    """The cheapest `[F]` point found from `start` that passes the check, or NaN throughout."""
    relaxation, device = Relaxation(problem, surrogate.design), surrogate.device
    branching, cuts, linearize = (
        Branching(relaxation),
        Cuts(),
        goal.source.linearizer(problem.tau, softened=False),
    )
    point = problem.complete(start[None].copy())[0]
    best, least_cost, failures, stalls = np.full_like(point, np.nan), np.inf, 0, 0
    for attempt in range(ROUNDS):
        vector, cost = surrogate.design.encode(point), problem.cost(point[None])[0]
        margin = goal.margin(point[None], problem.tau)[0] - LEAST_MARGIN
        if (
            margin >= 0
            and cost < least_cost
            and problem.permits(point[None])[0]
            and _is_tidy(problem, point, attempt)
        ):
            best, least_cost = point, cost
        if goal.expired():
            break
        gradient = device.fetch(device.finite(linearize(device.put(vector[None]))[1][0]))
        is_nearer = margin > max(cuts.margins[1:], default=-np.inf) + 0.02 * abs(margin)
        cuts.add(vector, margin, gradient)
        failures += margin < 0
        aim = TOLERANCE / 4 * 1.6**failures * abs(gradient @ (vector - relaxation.origin))
        relaxation.linearize(point, *cuts.demanding(aim), FIRST_DAMPING * DAMPING_GROWTH**attempt)
        leaf = branching.best(gradient)
        if leaf is None or problem.cost(leaf.point[None])[0] > (1 - LEAST_SAVING) * least_cost:
            break
        stalls = stalls + 1 if leaf.shortfall > 2 * aim and not is_nearer else 0
        if stalls == PATIENCE:
            break
        point = leaf.point
    return best


def _is_tidy(problem: Problem, point: Array, attempt: int) -> bool:
    """Only the first point can be a relaxed one, with needless digits and changes too small to advise."""
    return attempt > 0 or np.array_equal(problem.snap(point[None])[0], point, equal_nan=True)
