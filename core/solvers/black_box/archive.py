"""Every point that a search has scored, and the incumbent: the cheapest one that is known to pass."""

import math

import numpy as np

from core.arrays import Array
from core.problem.problem import Problem
from core.solvers.black_box.options import OPTIONS

# Under ℓ∞ many points have the same cost. This share of the total effort is added to break such ties.
TIE_BREAK = 1e-9


class Archive:
    """Holds points with their estimated margins. Only the cheapest that seem to pass get the full risk.

    The gap between the two at the last such evaluation corrects all estimates. That one number is all that
    the search learns from the checking sample.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.points = np.empty((0, len(problem.schema)))
        self.costs, self._estimates, self._correction = np.empty(0), np.empty(0), 0.0
        self._numbers: dict[bytes, int] = {}
        self._evaluated: dict[int, float] = {}
        self.incumbent: Array | None = None
        self.incumbent_cost, self.incumbent_margin = math.inf, -math.inf

    @property
    def margins(self) -> Array:
        """Each point's real margin where it was evaluated, and else its corrected estimate."""
        margins = self._estimates + self._correction
        margins[list(self._evaluated)] = list(self._evaluated.values())
        return margins

    @property
    def budget(self) -> float:
        """The cost that a better point has to stay below."""
        cap = self.problem.settings.max_cost
        return min(self.incumbent_cost * (1 - 1e-6), math.inf if cap is None else cap * (1 + 1e-11))

    def cost(self, points: Array) -> Array:
        return self.problem.cost(points) + TIE_BREAK * self.problem.efforts(points).sum(-1)

    def score(self, points: Array) -> Array:
        """Add the points to the archive, and return their margins. An infeasible point gets −∞."""
        keys = [point.tobytes() for point in points]
        fresh = {key: row for row, key in enumerate(keys) if key not in self._numbers}
        new = points[list(fresh.values())]
        if len(new) and len(new := new[self.problem.is_feasible(new)]):
            self._numbers.update((point.tobytes(), len(self.costs) + row) for row, point in enumerate(new))
            self.points = np.concatenate([self.points, new])
            self.costs = np.append(self.costs, self.cost(new))
            estimates = self.problem.estimate(new, OPTIONS.margin_samples)
            self._estimates = np.append(self._estimates, estimates)
        return np.append(self.margins, -np.inf)[[self._numbers.get(key, -1) for key in keys]]

    def confirm(self) -> None:
        """Measure the full risk of the cheapest points that seem to pass, which may give a new incumbent."""
        for _ in range(OPTIONS.checks):
            hopeful = np.flatnonzero((self.margins >= 0) & (self.costs < self.incumbent_cost))
            if not len(hopeful):
                return
            self._evaluate(int(hopeful[self.costs[hopeful].argmin()]))
            if self.problem.clock.expired():
                break
        if self.incumbent is None:
            self.evaluate_safest()

    def evaluate_safest(self) -> None:
        if len(self.costs):
            self._evaluate(int(self.margins.argmax()))

    def evaluate(self, point: Array) -> None:
        if self.score(point[None])[0] > -np.inf:
            self._evaluate(self._numbers[point.tobytes()])

    def _evaluate(self, number: int) -> None:
        point = self.points[number]
        margin = self._evaluated[number] = float(self.problem.margin(point[None])[0])
        self._correction = margin - self._estimates[number]
        if margin >= 0 and self.costs[number] < self.incumbent_cost:
            self.incumbent, self.incumbent_cost, self.incumbent_margin = (
                point,
                float(self.costs[number]),
                margin,
            )
