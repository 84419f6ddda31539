"""Find the first of many candidates that passes, with as few measurements of the risk as possible."""

import numpy as np

from core.arrays import Array, Indices
from core.problem.problem import Problem
from core.risk.entropic import risk_margin
from core.solvers.levers.grids import Candidates
from core.solvers.levers.options import OPTIONS

# In log-odds, how far the score of a batch, or of flat trees, may lie below the score that decides.
ROUNDING = 1e-4
# The candidates are judged in groups, which begin so small and grow by this factor.
FIRST_GROUP, GROWTH, LARGEST_GROUP = 24, 4, 1024


class Screen:
    """Judges one applicant's candidates by three tests, each slower than the last.

    They are the live model's score, an estimate of the risk, and the problem's `margin`. What the margin
    shows of the estimates' error is kept from one call to the next.
    """

    def __init__(self) -> None:
        # The least estimate of a sampled risk's margin at which a point is worth measuring.
        self._least_estimate = -OPTIONS.doubt

    def first(self, problem: Problem, candidates: Candidates) -> int | None:
        """Return the index of the first candidate that passes, or None if none was found in time."""
        points, times = candidates
        margins = live_margins(problem, points)
        waiting = np.flatnonzero(margins >= -ROUNDING)
        size, is_probed = FIRST_GROUP, problem.is_closest
        while len(waiting) and not problem.clock.expired():
            if (
                not is_probed
                and len(waiting) * problem.source.estimate_runs(OPTIONS.samples) > OPTIONS.most_runs
            ):
                waiting, is_probed = _within_reach(problem, points, margins, waiting), True
            group, waiting, size = waiting[:size], waiting[size:], min(GROWTH * size, LARGEST_GROUP)
            found = self._first_of_group(problem, Candidates(points[group], times[group]))
            if found is not None:
                return int(group[found])
        return None

    def _first_of_group(self, problem: Problem, group: Candidates) -> int | None:
        estimates = _estimates(problem, group.points)
        is_sampled = problem.source.is_sampled and not problem.is_closest
        waiting, size = np.arange(len(estimates)), 1
        while not problem.clock.expired():
            waiting = waiting[estimates[waiting] >= (self._least_estimate if is_sampled else 0)]
            if not len(waiting):
                break
            tried, waiting = waiting[:size], waiting[size:]
            part, points = (
                problem if len(problem) == len(tried) == 1 else problem.take(group.times[tried]),
                group.points[tried],
            )
            if is_sampled:
                # The check of the tolerance is as slow as that of the risk, which fails more often.
                is_hopeful = part.with_settings(tolerance=None).passes(points[0])
                if not part.evaluator.is_new(points)[0]:
                    self._learn(
                        estimates[tried[0]], risk_margin(part.evaluator.evaluate(points).risk, part.tau)[0]
                    )
                if not is_hopeful:
                    continue
            if (is_passing := part.margin(points) >= 0).any():
                return int(tried[is_passing.argmax()])
            size *= 1 if is_sampled else GROWTH
        return None

    def _learn(self, estimate: float, margin: float) -> None:
        """Correct the least estimate by one point's error, which its neighbors mostly share."""
        if margin < 0:
            self._least_estimate = estimate - margin / 2 + 1e-9
        else:
            self._least_estimate = estimate - margin - OPTIONS.doubt


def live_margins(problem: Problem, points: Array) -> Array:
    """Return how far the live model's score at each point lies above the cutoff, in log-odds."""
    if (trees := problem.model.stacked_trees) is None:
        return problem.decision.margin(problem.predict(points))
    logits = problem.clock.in_time(lambda rows: trees.logits(points[rows])[:, 0], len(points), 1, -np.inf)
    return logits - problem.decision.cutoff_logit


def _estimates(problem: Problem, points: Array) -> Array:
    """Return an estimate of `logit τ − logit risk` at each point. It is exact unless the risk is sampled."""
    if problem.is_closest:
        return np.zeros(len(points))
    source = problem.source

    def margins(rows: slice) -> Array:
        return risk_margin(source.estimate(points[rows], OPTIONS.samples), problem.tau[:1])

    return problem.clock.in_time(margins, len(points), source.estimate_runs(OPTIONS.samples), -np.inf)


def _within_reach(problem: Problem, points: Array, margins: Array, approved: Indices) -> Indices:
    """Return those of the approved points whose live margin is high enough that their risk may be below τ.

    The risk's margin rises with the live one. A line is fitted to a few probes, and raised above them all.
    """
    by_margin = approved[np.argsort(margins[approved], kind="stable")]
    probes = by_margin[np.linspace(0, len(approved) - 1, OPTIONS.probes).round().astype(np.intp)]
    live, estimates = margins[probes], _estimates(problem, points[probes])
    if not np.isfinite(estimates + live).all():
        return approved
    centered = live - live.mean()
    slope = np.clip(centered @ estimates / max(centered @ centered, 1e-12), 0, 1)
    gaps = estimates - slope * live
    return approved[slope * margins[approved] + gaps.max() + gaps.std() + OPTIONS.slack >= 0]
