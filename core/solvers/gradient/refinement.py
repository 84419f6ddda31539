"""Solve one applicant's whole problem, by branch and bound over successive linearizations of the margin."""

import numpy as np

from core.arrays import Array
from core.models.networks.design import Design
from core.problem.problem import Problem
from core.risk.surrogate import Surrogate
from core.solvers.gradient.branching import Branching
from core.solvers.gradient.options import OPTIONS
from core.solvers.gradient.relaxation import Relaxation
from core.solvers.gradient.working_set import working_set


class TangentPlanes:
    """The margin's tangent planes at the points seen so far. Together they keep the search from cycling."""

    def __init__(self) -> None:
        self.vectors: list[Array] = []
        self.margins: list[float] = []
        self.gradients: list[Array] = []

    def add(self, vector: Array, margin: float, gradient: Array) -> None:
        self.vectors.append(vector)
        self.margins.append(margin)
        self.gradients.append(gradient)

    def constraints(self, aim: float) -> tuple[Array, Array]:
        """Return the rows and right-hand sides that ask for a margin of `aim`.

        They are the planes of the newest point and of the points that fell short.

        The margin need not be concave, so an older plane is lifted until no point seen lies above it.
        """
        kept = [index for index, margin in enumerate(self.margins[:-1]) if margin < 0]
        gradients = np.array([self.gradients[index] for index in [*kept, -1]])
        heights = np.array(self.margins) - gradients @ np.array(self.vectors).T
        return gradients, aim - np.append(heights[:-1].max(1), heights[-1, -1])


def refine(problem: Problem, surrogate: Surrogate, start: Array) -> Array | None:
    """Return the cheapest `[F]` point with a margin of 0 or more that is found from `start`."""
    device, linearize = surrogate.device, problem.source.linearizer(problem.tau, softened=False)
    master, point = MasterProblem(problem, surrogate.design), problem.complete(start[None].copy())[0]
    best, least_cost = None, np.inf
    for attempt in range(OPTIONS.rounds):
        margin = problem.margin(point[None])[0] - OPTIONS.least_margin
        if margin >= 0 and problem.is_feasible(point[None])[0] and (attempt or _is_tidy(problem, point)):
            best, least_cost = point, problem.cost(point[None])[0]
        if problem.clock.expired():
            break
        gradient = device.fetch(device.finite(linearize(surrogate.vectors(point[None]))[1][0]))
        following = master.next_point(point, margin, gradient, (1 - OPTIONS.least_saving) * least_cost)
        if following is None:
            break
        point = following
    return best


class MasterProblem:
    """The problem with the margin replaced by its tangent planes. Its optimum is the next point to try."""

    def __init__(self, problem: Problem, design: Design) -> None:
        self._problem, self._design, self._origin = problem, design, design.encode(problem.origin[0])
        self._planes, self._stalls = TangentPlanes(), 0
        self._open = np.zeros(design.width, dtype=bool)
        self._relaxation: Relaxation | None = None

    def next_point(self, point: Array, margin: float, gradient: Array, budget: float) -> Array | None:
        """Add the plane at `point`, and return the next point.

        It is None if no point within the budget seems to pass.
        """
        planes, vector = self._planes, self._design.encode(point)
        is_nearer = margin > max(planes.margins[1:], default=-np.inf) + 0.02 * abs(margin)
        damping = OPTIONS.round_damping[0] * OPTIONS.round_damping[1] ** len(planes.margins)
        planes.add(vector, margin, gradient)
        failures = sum(seen < 0 for seen in planes.margins)
        aim = OPTIONS.aim[0] * OPTIONS.aim[1] ** failures * abs(float(gradient @ (vector - self._origin)))
        fresh = working_set(self._problem, self._design, point, gradient)
        wanted = self._open | fresh if (self._open & ~fresh).sum() <= OPTIONS.stale_entries else fresh
        if self._relaxation is None or (wanted != self._open).any():
            self._open, self._relaxation = wanted, Relaxation(self._problem, self._design, wanted)
        self._relaxation.linearize(point, *planes.constraints(aim), damping)
        incumbent = Branching(self._relaxation).best(gradient, self._problem.clock.expired)
        if incumbent is None or self._problem.cost(incumbent.point[None])[0] > budget:
            return None
        self._stalls = self._stalls + 1 if incumbent.shortfall > 2 * aim and not is_nearer else 0
        return None if self._stalls == OPTIONS.patience else incumbent.point


def _is_tidy(problem: Problem, point: Array) -> bool:
    """Return whether a point is on the grid. A start may not be, if it comes from the relaxed problem."""
    return np.array_equal(problem.snap(point[None])[0], point, equal_nan=True)
