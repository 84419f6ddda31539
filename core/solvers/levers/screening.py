"""Find the first of many candidates that passes, with as few measurements of the risk as possible."""

import numpy as np

from core.arrays import Array, Indices
from core.problem.problem import Problem
from core.risk.entropic import risk_margin
from core.solvers.levers.grids import Candidates
from core.solvers.levers.options import OPTIONS

# The candidates are judged in groups, which begin so small and grow by this factor.
FIRST_GROUP, GROWTH, LARGEST_GROUP = 16, 4, 1024


class Screen:
    """Judges the candidates of one applicant, whom the problem has once for each time of the plan.

    The live model approves them already. Two more tests follow, of which the second is slower: an estimate of
    the risk, and the problem's `margin`. What that shows of the estimates' error is kept for the next call.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self._is_closest, self._by_time = problem, problem.is_closest, dict[int, Problem]()
        self._runs = problem.source.estimate_runs(OPTIONS.samples)
        # The least estimate of a sampled risk's margin at which a point is worth measuring.
        self._least_estimate = -OPTIONS.doubt

    def at(self, time: int) -> Problem:
        """Return the problem of one time."""
        if time not in self._by_time:
            self._by_time[time] = self._problem.among([time])
        return self._by_time[time]

    def first(self, candidates: Candidates) -> int | None:
        """Return the index of the first candidate that passes, or None if none was found in time."""
        points, _, margins = candidates
        waiting, size = np.arange(len(points)), FIRST_GROUP
        needs_probes = not self._is_closest and len(points) * self._runs > OPTIONS.most_runs
        while len(waiting) and not self._problem.clock.expired():
            # Up to some size, a group takes hardly longer than a smaller one.
            size = max(size, len(waiting) * (len(waiting) * self._runs <= OPTIONS.most_runs))
            group, waiting, size = waiting[:size], waiting[size:], min(GROWTH * size, LARGEST_GROUP)
            probes = _spread(waiting, margins) if needs_probes else waiting[:0]
            estimates = self._estimates(points.take(np.concatenate([group, probes]), 0))
            if (found := self._first_of_group(candidates, group, estimates[: len(group)])) is not None:
                return found
            if len(probes):
                waiting = waiting[_within_reach(margins[waiting], margins[probes], estimates[len(group) :])]
            needs_probes = False
        return None

    def _first_of_group(self, candidates: Candidates, group: Indices, estimates: Array) -> int | None:
        is_sampled = self._problem.source.is_sampled and not self._is_closest
        size = 1
        while not self._problem.clock.expired():
            is_hopeful = estimates >= (self._least_estimate if is_sampled else 0)
            if not len(group := group[is_hopeful]):
                break
            tried, group, estimates = group[:size], group[size:], estimates[is_hopeful]
            estimate, estimates = estimates[0], estimates[size:]
            points, times = candidates.points[tried], candidates.times[tried]
            part = self.at(int(times[0])) if len(tried) == 1 else self._problem.take(times)
            if is_sampled:
                # The check of the tolerance is as slow as that of the risk, which fails more often.
                may_pass = part.with_settings(tolerance=None).passes(points[0])
                if not part.evaluator.is_new(points)[0]:
                    self._learn(estimate, risk_margin(part.evaluator.evaluate(points).risk, part.tau)[0])
                if not may_pass:
                    continue
            # Unless the risk is sampled, its estimate is exact, and only the approval is left to check.
            if (is_passing := (part if is_sampled else part.with_tau(1)).margin(points) >= 0).any():
                return int(tried[is_passing.argmax()])
            size *= 1 if is_sampled else GROWTH
        return None

    def _learn(self, estimate: float, margin: float) -> None:
        """Correct the least estimate by one point's error, which its neighbors mostly share."""
        if margin < 0:
            self._least_estimate = estimate - margin / 2 + 1e-9
        else:
            self._least_estimate = estimate - margin - OPTIONS.doubt

    def _estimates(self, points: Array) -> Array:
        """Estimate `logit τ − logit risk` at each point. That is exact unless the risk is sampled."""
        if self._is_closest:
            return np.zeros(len(points))
        problem = self._problem

        def margins(rows: slice) -> Array:
            return risk_margin(problem.source.estimate(points[rows], OPTIONS.samples), problem.tau[:1])

        return problem.clock.in_time(margins, len(points), self._runs, -np.inf)


def _spread(rows: Indices, margins: Array) -> Indices:
    """Return some of these rows as probes, spread from the lowest live margin to the highest."""
    if len(rows) <= OPTIONS.probes:
        return rows[:0]
    places = (np.arange(OPTIONS.probes) * ((len(rows) - 1) / (OPTIONS.probes - 1))).round().astype(np.intp)
    return rows[margins[rows].argsort(kind="stable")[places]]


def _within_reach(margins: Array, live: Array, estimates: Array) -> Indices:
    """Return the places of the live margins that are high enough for a risk that may be below τ.

    The risk's margin rises with the live one. A line is fitted to the probes' `live` margins and `estimates`,
    and raised above them all.
    """
    centered = live - live.sum() / len(live)
    slope = min(max(centered @ estimates / max(centered @ centered, 1e-12), 0), 1)
    gaps = estimates - slope * live
    deviations = gaps - gaps.sum() / len(gaps)
    height = gaps.max() + (deviations @ deviations / len(gaps)) ** 0.5 + OPTIONS.slack
    # A height of NaN, where a probe has no finite margin, rules nothing out.
    return (~(slope * margins + height < 0)).nonzero()[0]
