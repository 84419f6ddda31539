"""Find an applicant's soonest plan with the lever solver's grids."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from core.arrays import Array, differs
from core.problem.problem import Problem
from core.solvers.levers.grids import Grid, Grids, scored
from core.solvers.levers.options import OPTIONS
from core.solvers.levers.screening import Screen
from core.solvers.levers.solver import GridSearch


def distinct_times(one: Problem) -> Problem:
    """Return an applicant at each of their months that gives them another origin, more room or more money."""
    times = one.over(np.arange(one.months[0] + 1))
    states = np.concatenate([times.origin, times.low, times.high, times.budget[:, None]], axis=1)
    return times.among([0, *(np.flatnonzero(differs(states[1:], states[:-1]).any(1)) + 1).tolist()])


class SoonestPlans:
    """The searches of some `tries`: one applicant's problem with different bars, the last with the fewest.

    Most of a search goes into times at which nothing passes. So one coarse look at a few times, for all tries
    together, first shows which of them are far from τ.
    """

    def __init__(self, tries: Sequence[Problem]) -> None:
        self._tries, self._times = list(tries), distinct_times(tries[-1])
        self._grids: dict[Problem, tuple[Problem, Grids]] = {}
        # The rows of `_times` that are looked at.
        count = min(OPTIONS.look_times, len(self._times))
        self._looked = [number * (len(self._times) - 1) // max(count - 1, 1) for number in range(count)]

    def passing(self, one: Problem, is_likely: bool) -> tuple[Problem, Array] | None:
        """Return a try with the fewest months in which a point passes, and the cheapest such point.

        Unless a plan `is_likely`, or the look has found one, a quick test of the longest wait comes first.
        """
        if one.is_closest:
            return self.approved(one, one, is_likely)
        margins = self._best_margins[self._tries.index(one)]
        if not len(hopeful := (~(margins < -OPTIONS.hopeless)).nonzero()[0]):
            # Trees can approve a narrow band that the look steps over, so a near miss gets the quick test.
            # That says too little where the longest wait is not the best.
            is_near = one.model.rounding.has_steps and margins.max() >= -OPTIONS.near_miss
            is_likely &= bool(margins[-1] < margins.max())
            return self._soonest(one, one, is_likely, -1) if is_near else None
        hopeless = self._looked[hopeful[0] - 1] if hopeful[0] else -1
        return self._soonest(one, one, is_likely or bool((margins >= 0).any()), hopeless)

    def approved(self, one: Problem, any_risk: Problem, is_likely: bool) -> tuple[Problem, Array] | None:
        """Like `passing`, for the form of a try in which any risk will do. No time is passed over."""
        return self._soonest(one, any_risk, is_likely, -1)

    @cached_property
    def _best_margins(self) -> Array:
        """For each try and each time that is looked at, about the highest margin. NaN says nothing."""
        times = self._times.take(self._looked)
        grid = Grid(Grids(times), 0, len(times))
        points, rows, live = scored(times, grid.points(grid.size_for(OPTIONS.look_points, 2)), -np.inf)
        order = np.lexsort((-live, rows))
        moves, rows = (points - times.origin[rows])[order] * ~times.schema.is_dependent, rows[order]
        bars = np.concatenate([np.concatenate([one.no_fall, one.no_rise], axis=1) for one in self._tries])
        is_allowed = bars.astype(np.float32) @ np.concatenate([moves < 0, moves > 0], axis=1).T == 0
        # Each point's rank by the live model, among those of its time that a try allows.
        ranks, starts = is_allowed.cumsum(1), rows.searchsorted(rows)
        is_best = is_allowed & (ranks - (ranks - is_allowed)[:, starts] <= OPTIONS.look_best)
        tries, places = is_best.nonzero()
        margins, asked = live[order], (is_best.any(0) & (live[order] >= -OPTIONS.hopeless)).nonzero()[0]
        if len(asked):
            margins[asked] = np.minimum(margins[asked], Screen(times).estimates(points[order[asked]]))
        best = np.full((len(self._tries), len(times)), np.nan)
        np.fmax.at(best, (tries, rows[places]), margins[places])
        return best

    def _soonest(
        self, one: Problem, at_tau: Problem, is_likely: bool, hopeless: int
    ) -> tuple[Problem, Array] | None:
        """Search with the τ and the clock of `at_tau`, beginning after the time that looked `hopeless`."""
        if one not in self._grids:
            times = self._times.barring(one.no_fall, one.no_rise)
            self._grids[one] = times, Grids(times)
        times, grids = self._grids[one]
        times = times.with_tau(at_tau.tau[0]).with_clock(
            at_tau.clock.take(np.zeros(len(times), dtype=np.intp))
        )
        search, best, point, is_cheapest = GridSearch(times, grids), 0, None, False
        if not is_likely and search.on_fine_grid(len(times) - 1)[0] is None:
            return None
        if hopeless < 0:
            point, is_cheapest = search.on_fine_grid(0)
        if point is None and len(times) > 1:
            (best, point), is_cheapest = search.on_coarse_grids(max(hopeless, 0)), False
            if point is None:
                point, is_cheapest = search.on_fine_grid(best)
        if point is None:
            return None
        # A fine grid may pass sooner than the coarse ones did, even at a time that looked hopeless. The first
        # strides back are short.
        failed, stride = 0 if hopeless < 0 else -1, 1
        while best - failed > 1 and not times.clock.expired():
            time = max(best - stride, (best + failed) // 2)
            sooner, is_exact = search.on_fine_grid(time)
            if sooner is None:
                failed = time
            else:
                best, point, is_cheapest, stride = time, sooner, is_exact, 2 * stride
        return search.screen.at(best), point if is_cheapest else search.improved(best, point)
