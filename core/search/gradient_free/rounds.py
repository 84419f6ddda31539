"""One round of the search: measure the single moves around a center, and try the plans that they suggest."""

import numpy as np

from core.features import Array
from core.search.gradient_free.guide import Guide
from core.search.gradient_free.ladder import Ladder
from core.search.gradient_free.menu import Menu, Plans
from core.search.gradient_free.repair import Repair
from core.search.gradient_free.trials import Trials

PATH_PLANS = 10


class Rounds:
    def __init__(self, trials: Trials, ladder: Ladder, guide: Guide, repair: Repair) -> None:
        self.trials, self.ladder, self.guide, self.repair = trials, ladder, guide, repair
        self.problem = trials.problem
        # The single moves measured in a round, and the plans tried, by what measuring a point takes.
        if guide.reads_leaves:
            moves = 500 if guide.noise else 1200
        else:
            moves = 200 if guide.is_dear else 800
        self._rungs = int(np.clip(moves // (2 * max(1, self.problem.movable.sum())), 3, 48))
        self._plans = 16 if guide.is_dear else 48

    def play(self, center: Array) -> None:
        trials = self.trials
        menu, gain_at_center = self._menu(center)
        path = menu.path()
        path = path[: np.flatnonzero(menu.cost(path) <= trials.budget).max() + 2]
        # With an answer in hand the plans near its cost matter, and without one those of any size.
        spread = np.unique(np.geomspace(1, len(path), PATH_PLANS).round().astype(np.intp)) - 1
        tried = path[spread] if trials.best is None else path[-1 - spread[spread < len(path) / 2][:5]]
        margins, margin = self._score(menu, tried), trials.score(center[None])[0]
        trials.confirm()
        need = gain_at_center - margin / _slope(menu.gain(tried) - gain_at_center, margins - margin, margins)
        last_short = int(np.flatnonzero(menu.gain(path) < need).max(initial=0))
        plan = menu.within(self.problem.efforts(center[None])[0])
        varied = [menu.variations(base, trials.budget) for base in (plan, path[last_short])]
        bases = np.concatenate([plan[None], path[max(0, last_short - 4) : last_short + 3], *varied])
        if not trials.goal.expired():
            self._score(menu, menu.completions(bases, need, trials.budget, self._plans))
            trials.confirm()

    def _menu(self, center: Array) -> tuple[Menu, float]:
        """A move that breaks a rule is charged with the cost, and credited with the gain, of its mending."""
        problem = self.problem
        rungs = self.ladder.around(center, self.trials.budget, self._rungs)
        rows, columns = np.nonzero((rungs == rungs) & (rungs != center) & problem.movable)
        points = np.tile(center, (len(rows), 1))
        points[np.arange(len(rows)), columns] = rungs[rows, columns]
        problem.complete(points)
        surcharges = np.zeros(rungs.shape)
        if self.repair.has_links:
            # Taking a change back is measured alone, as the base that its feature's other moves count from.
            mended, parents = self.repair(points[rows > 0], columns[rows > 0])
            parents, firsts = np.unique(parents, return_index=True)
            kept = np.concatenate([np.flatnonzero(rows == 0), np.flatnonzero(rows > 0)[parents]])
            points = np.concatenate([points[rows == 0], mended[firsts]])
            rows, columns, own = rows[kept], columns[kept], (np.arange(len(kept)), columns[kept])
            rungs[rows, columns] = points[own]
            extra = problem.efforts(points) - problem.efforts(center[None])
            surcharges[rows, columns] = extra.sum(1) - extra[own]
        gains = np.where(rungs == center, 0, -np.inf)
        gains[0] = 0
        gains[rows, columns] = self.guide.gains(center, points)
        at_origin = np.nan_to_num(gains[0], neginf=0)
        gains[0] = at_origin
        efforts = np.maximum(problem.efforts(rungs) + surcharges, 1e-12)
        efforts[0] = 0
        menu = Menu(rungs, np.where(gains > -np.inf, efforts, np.inf), gains - at_origin, problem.settings)
        return menu, float(-at_origin.sum())

    def _score(self, menu: Menu, plans: Plans) -> Array:
        """Each plan's margin, in the best of the ways to mend it."""
        points, parents = self.repair(self.problem.complete(menu.points(plans)))
        margins = np.full(len(plans), -np.inf)
        np.maximum.at(margins, parents, self.trials.score(points))
        return margins


def _slope(gains: Array, rises: Array, margins: Array) -> float:
    """The margin that a unit of gain bought, most of all in the plans that came out near 0."""
    known = np.isfinite(rises)
    gains, rises, weights = gains[known], rises[known], 1 / (margins[known] ** 2 + 0.05)
    slope = (weights * gains * rises).sum() / max((weights * gains * gains).sum(), 1e-30)
    return float(slope) if slope > 1e-3 else 1.0
