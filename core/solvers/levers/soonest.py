"""Find an applicant's soonest plan with the lever solver's grids."""

import numpy as np

from core.arrays import Array, differs
from core.problem.problem import Problem
from core.solvers.levers.grids import Grids
from core.solvers.levers.solver import GridSearch


def distinct_times(one: Problem) -> Problem:
    """Return an applicant at each of their months that gives them another origin, more room or more money."""
    times = one.over(np.arange(one.months[0] + 1))
    states = np.concatenate([times.origin, times.low, times.high, times.budget[:, None]], axis=1)
    return times.among([0, *(np.flatnonzero(differs(states[1:], states[:-1]).any(1)) + 1).tolist()])


class SoonestPlans:
    """Searches one applicant's problem under several sets of bars, and at several τ.

    The searches share the applicant's times. `freest` is the problem with the fewest bars.
    """

    def __init__(self, freest: Problem) -> None:
        self._times = distinct_times(freest)
        self._grids: dict[bytes, tuple[Problem, Grids]] = {}

    def passing(self, one: Problem, is_likely: bool) -> tuple[Problem, Array] | None:
        """Return the problem with the fewest months in which a point passes, and the cheapest such point.

        Unless a plan `is_likely`, a quick test of the longest wait comes first.
        """
        search, last = self._search(one), len(self._times) - 1
        if not is_likely and search.on_fine_grid(last)[0] is None:
            return None
        best, (point, is_cheapest) = 0, search.on_fine_grid(0)
        if point is None and last:
            (best, point), is_cheapest = search.on_coarse_grids(), False
            if point is None:
                point, is_cheapest = search.on_fine_grid(best)
        if point is None:
            return None
        # A fine grid may pass sooner than the coarse ones did. The first strides back are short.
        failed, stride = 0, 1
        while best - failed > 1 and not one.clock.expired():
            time = max(best - stride, (best + failed) // 2)
            sooner, is_exact = search.on_fine_grid(time)
            if sooner is None:
                failed = time
            else:
                best, point, is_cheapest, stride = time, sooner, is_exact, 2 * stride
        return search.screen.at(best), point if is_cheapest else search.improved(best, point)

    def _search(self, one: Problem) -> GridSearch:
        """Return a search of all times, with the bars, the τ and the clock of this problem."""
        if (bars := one.no_fall.tobytes() + one.no_rise.tobytes()) not in self._grids:
            times = self._times.barring(one.no_fall, one.no_rise)
            self._grids[bars] = times, Grids(times)
        times, grids = self._grids[bars]
        clock = one.clock.take(np.zeros(len(times), dtype=np.intp))
        return GridSearch(times.with_tau(one.tau[0]).with_clock(clock), grids)
