"""One round of the search: measure the single moves around a center, and try the plans that they suggest."""

import numpy as np

from core.arrays import Array
from core.solvers.black_box.archive import Archive
from core.solvers.black_box.candidates import CandidateMoves
from core.solvers.black_box.gains import GainEstimator
from core.solvers.black_box.knapsack import Completions, Knapsack, Selections
from core.solvers.black_box.options import OPTIONS
from core.solvers.black_box.repair import Repair


class LocalSearch:
    def __init__(
        self, archive: Archive, candidates: CandidateMoves, estimator: GainEstimator, repair: Repair
    ) -> None:
        self.archive, self.candidates, self.estimator, self.repair = archive, candidates, estimator, repair
        self.problem = archive.problem
        sides = 2 * max(1, self.problem.movable.sum())
        self._count = int(
            np.clip(OPTIONS.moves[estimator.reads_leaves, estimator.is_expensive] // sides, 3, 48)
        )
        self._plans = OPTIONS.plans[estimator.is_expensive]
        self._slope = 1.0

    def explore(self, center: Array) -> None:
        archive = self.archive
        knapsack, gain_at_center = self._knapsack(center)
        path = knapsack.path()
        path = path[: np.flatnonzero(knapsack.cost(path) <= archive.budget).max() + 2]
        need = gain_at_center + self._lacking_gain(center, knapsack, path, gain_at_center)
        last_short = int(np.flatnonzero(knapsack.gain(path) < need).max(initial=0))
        plan = knapsack.within(self.problem.efforts(center[None])[0])
        varied = [knapsack.variations(base, archive.budget) for base in (plan, path[last_short])]
        bases = np.concatenate([plan[None], path[max(0, last_short - 4) : last_short + 3], *varied])
        table = Completions(knapsack, bases, archive.budget)
        for _ in range(OPTIONS.tries):
            plans = table.cheapest(need, self._plans)
            if not len(plans) or self.problem.clock.expired():
                break
            margins = self._score(knapsack, plans)
            if margins.max() >= 0:
                break
            # Gains overlap, so plans tend to fall short. The next are asked for that much more.
            need = max(need, knapsack.gain(plans).min()) + min(-margins.max() / self._slope, 0.25) + 1e-9
        archive.confirm()

    def _lacking_gain(
        self, center: Array, knapsack: Knapsack, path: Selections, gain_at_center: float
    ) -> float:
        """Return the gain that the center lacks.

        To convert margin into gain, it scores some plans of the path, and fits the slope near a margin of 0.
        """
        if self.archive.incumbent is None:
            tried = path[np.unique(np.geomspace(1, len(path), 10).round().astype(np.intp)) - 1]
        else:
            tried = path[[-back for back in (2, 4, 8) if back < len(path)]]
        margins, margin = self._score(knapsack, tried), self.archive.score(center[None])[0]
        known = np.isfinite(margins)
        gains, margins = knapsack.gain(tried[known]) - gain_at_center, margins[known]
        weights = gains / (margins**2 + 0.05)
        slope = weights @ (margins - margin) / max(weights @ gains, 1e-30)
        self._slope = slope if slope > 1e-3 else self._slope
        return -margin / self._slope

    def _knapsack(self, center: Array) -> tuple[Knapsack, float]:
        """Return the knapsack of the moves around the center, and the center's own gain over the origin.

        A move that breaks a rule is charged with the cost of its repair, and credited with that repair's
        gain.
        """
        problem = self.problem
        values = self.candidates.around(center, self.archive.budget, self._count)
        rows, columns = np.nonzero((values == values) & (values != center) & problem.movable)
        points = np.tile(center, (len(rows), 1))
        points[np.arange(len(rows)), columns] = values[rows, columns]
        problem.complete(points)
        surcharges = np.zeros(values.shape)
        if self.repair.has_links:
            # Taking a change back is measured alone, as the base that its feature's other moves count from.
            repaired, parents = self.repair(points[rows > 0], columns[rows > 0])
            parents, firsts = np.unique(parents, return_index=True)
            kept = np.concatenate([np.flatnonzero(rows == 0), np.flatnonzero(rows > 0)[parents]])
            points = np.concatenate([points[rows == 0], repaired[firsts]])
            rows, columns, own = rows[kept], columns[kept], (np.arange(len(kept)), columns[kept])
            values[rows, columns] = points[own]
            extra = problem.efforts(points) - problem.efforts(center[None])
            surcharges[rows, columns] = extra.sum(1) - extra[own]
        gains = np.where(values == center, 0, -np.inf)
        gains[0] = 0
        gains[rows, columns] = self.estimator.gains(center, points)
        at_origin = np.nan_to_num(gains[0], neginf=0)
        gains[0] = at_origin
        efforts = np.maximum(problem.efforts(values) + surcharges, 1e-12)
        efforts[0] = 0
        knapsack = Knapsack(values, np.where(gains > -np.inf, efforts, np.inf), gains - at_origin, problem)
        return knapsack, float(-at_origin.sum())

    def _score(self, knapsack: Knapsack, plans: Selections) -> Array:
        """Return each plan's margin, after the best of the ways to repair it."""
        points, parents = self.repair(self.problem.complete(knapsack.points(plans)))
        margins = np.full(len(plans), -np.inf)
        np.maximum.at(margins, parents, self.archive.score(points))
        return margins
