"""The task that a solver is given: the constraints, and the margin that a point has to reach."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from core.arrays import Array, Indices, differs
from core.decision import Decision
from core.models.model import Model
from core.models.worst_case.bound import Boxes
from core.problem.clock import Clock, TimeLimit
from core.problem.constraints import Constraints
from core.problem.evaluator import Evaluator
from core.problem.limits import FeatureLimits
from core.problem.tolerance import lowest_margins, tolerated
from core.risk.entropic import risk_margin
from core.risk.source import RiskSource

# The margin of a point that there was no time to judge.
UNJUDGED = -100.0
# Where there is no time to measure the risk, it is estimated on this many samples, and the margin is lowered
# by `STAND_IN_DOUBT` to allow for their error.
STAND_IN_SAMPLES, STAND_IN_DOUBT = 256, 0.1


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Problem(Constraints):
    """For each applicant of a batch, find the cheapest feasible point that has a `margin` of 0 or more.

    A problem never changes: methods such as `take` and `with_tau` return another one. What does change during
    a search is kept in two objects of its own, the `clock` and the `evaluator`'s cache.
    """

    source: RiskSource
    model: Model
    decision: Decision
    evaluator: Evaluator
    clock: Clock
    # The `[B]` risk to stay below. A search may set it apart from the request's.
    tau: Array

    PER_APPLICANT: ClassVar[tuple[str, ...]] = (*Constraints.PER_APPLICANT, "tau")

    def __init__(
        self,
        limits: FeatureLimits,
        baseline: Array,
        source: RiskSource,
        time_limit: TimeLimit,
        months: Array | None = None,
    ) -> None:
        super().__init__(limits, baseline, months)
        vars(self).update(
            source=source,
            model=source.model,
            decision=source.decision,
            evaluator=Evaluator(source),
            clock=Clock(time_limit, len(baseline), source.model.row_seconds),
            tau=np.full(len(baseline), limits.settings.tau),
        )

    def _fields_of(self, rows: Indices) -> dict[str, Any]:
        return super()._fields_of(rows) | {"clock": self.clock.take(rows)}

    def with_tau(self, tau: float) -> Self:
        return self._replace(tau=np.full(len(self), float(tau)))

    def with_source(self, source: RiskSource) -> Self:
        return self._replace(source=source, evaluator=Evaluator(source))

    def with_clock(self, clock: Clock) -> Self:
        return self._replace(clock=clock)

    @property
    def is_closest(self) -> bool:
        """True if τ is 1. Approval is then enough, and the optimum is called the closest counterfactual."""
        return not np.count_nonzero(self.tau < 1)

    def passes(self, point: Array | None) -> bool:
        """Return whether one applicant's `[F]` point has a margin of 0 or more. None does not pass."""
        return point is not None and bool(self.margin(point[None])[0] >= 0)

    def margin(self, points: Array) -> Array:
        """Return a margin that is 0 or more exactly where verification will find approval and a risk below τ.

        It is the smaller of `approval_margin` and `logit τ − logit risk`, both of which are close to linear
        in the features. At τ = 1 there is no risk test, and no risk is computed.
        """
        if self.is_closest:
            return self.approval_margin(points, self.evaluator.scores(points))
        scores, risk_margins = self._measure_in_time(points)
        return np.minimum(self.approval_margin(points, scores), risk_margins)

    def _measure_in_time(self, points: Array) -> tuple[Array, Array]:
        """Return the points' scores and `logit τ − logit risk`, as far as the hard deadline allows."""
        evaluator, limit = self.evaluator, self.clock.limit
        fits = np.ones(len(points), dtype=bool)
        if limit.fitting(len(points), limit.check_seconds) < len(points):
            is_new = evaluator.is_new(points)
            fits = ~is_new | (is_new.cumsum() <= limit.fitting(is_new.sum(), limit.check_seconds))
        if np.count_nonzero(fits) == len(points):
            scores, risks, _ = evaluator.evaluate(points)
            return scores, risk_margin(risks, self.tau)
        if not fits.any() and evaluator.least_risk >= self.settings.tau:
            # The search has no robust point to lose, so it goes on by estimates. Verification then makes the
            # one check that there is time for.
            self.clock.mark_timed_out()
            return self.model.predict(points), self.estimate(points, STAND_IN_SAMPLES) - STAND_IN_DOUBT
        self.clock.stop()
        risks = np.ones(len(points))
        risks[fits] = evaluator.evaluate(points[fits]).risk
        return self.model.predict(points), np.where(fits, risk_margin(risks, self.tau), UNJUDGED)

    def estimate(self, points: Array, samples: int) -> Array:
        """Return a quick estimate of `margin`, from at most `samples` runs of a model for each point."""
        runs = 2 if self.is_closest else 2 + self.source.estimate_runs(samples)

        def margins(rows: slice) -> Array:
            is_whole = len(self) == 1 or rows.stop - rows.start == len(self)
            part = self if is_whole else self.take(np.arange(len(self))[rows])
            return part._estimate(points[rows], samples)

        return self.clock.in_time(margins, len(points), runs, UNJUDGED)

    def predict(self, points: Array) -> Array:
        """Return the live model's scores at many points, with NaN for those that there is no time for."""
        return self.clock.in_time(lambda rows: self.model.predict(points[rows]), len(points), 1, np.nan)

    def _estimate(self, points: Array, samples: int) -> Array:
        approval = self.approval_margin(points, self.model.predict(points))
        if self.is_closest:
            return approval
        return np.minimum(approval, risk_margin(self.source.estimate(points, samples), self.tau))

    def approval_margin(self, points: Array, scores: Array) -> Array:
        """Return how safely the live model approves points with these scores, in log-odds.

        A margin of 0 or more is enough.

        The plan must also hold once the protected features have aged, although it may not rest on that, and
        wherever the `tolerance` lets its changes go.
        """
        margins = self.evaluator.approval_margin(points, scores)
        aged = self.schema.aged(points, self.months, self.schema.is_protected)
        if aged is not points:
            later = self.model.predict(aged)
            is_allowed = self.decision.approves(later, aged) | ~self.decision.passes(later)
            margins = np.minimum(
                margins, np.where(is_allowed, self.evaluator.approval_margin(aged, later), -1)
            )
        return self._with_tolerance(points, margins) if self.settings.tolerance else margins

    def _with_tolerance(self, points: Array, margins: Array) -> Array:
        """Lower each sufficient margin to the least one within the `tolerance` of its point."""
        ends = tolerated(self, points)
        if len(rows := np.flatnonzero((margins >= 0) & differs(ends, points).any(1))):
            boxes = Boxes(points, np.minimum(points, ends), np.maximum(points, ends)).take(rows)
            part = self if len(self) == 1 else self.among(rows)
            lowest = lowest_margins(part, self.decision, self.model.bounds.for_search, boxes)
            margins[rows] = np.minimum(margins[rows], lowest)
        return margins
