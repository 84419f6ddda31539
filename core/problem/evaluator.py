"""Scores candidate points and computes their risk, with a cache."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Mask
from core.risk.source import RiskSource

# Above this margin, rounding cannot take a model without thresholds down to the cutoff.
SMOOTH_MARGIN = 0.1


class Evaluation(NamedTuple):
    """What `Evaluator.evaluate` measures. Each array has one entry for each point."""

    score: Array
    risk: Array
    effective_samples: Array


class Evaluator:
    """Runs the live model and the source of risk for one batch of applicants."""

    def __init__(self, source: RiskSource) -> None:
        self.source, self.model, self.decision = source, source.model, source.decision
        self._cache: dict[bytes, tuple[float, float, float]] = {}
        self._scores: dict[bytes, float] = {}

    def evaluate(self, points: Array) -> Evaluation:
        """Return onnxruntime's score and the full risk at `[n, F]` points. No point is measured twice."""
        keys = [point.tobytes() for point in points]
        if new := [index for index, key in enumerate(keys) if key not in self._cache]:
            fresh = points if len(new) == len(keys) else points[new]
            measured, scores = self.source.measure(fresh), self.scores(fresh)
            results = zip(
                scores.tolist(), measured.risk.tolist(), measured.effective_samples.tolist(), strict=True
            )
            self._cache.update(zip([keys[index] for index in new], results, strict=True))
        found = np.array([self._cache[key] for key in keys]).reshape(-1, 3)
        return Evaluation(found[:, 0], found[:, 1], found[:, 2])

    def scores(self, points: Array) -> Array:
        """Return onnxruntime's score at `[n, F]` points. A single point's is kept for `evaluate`."""
        if len(points) != 1:
            return self.source.score(points)
        if (key := points.tobytes()) not in self._scores:
            self._scores[key] = self.source.score(points)[0]
        return np.array([self._scores[key]])

    @property
    def least_risk(self) -> float:
        """The lowest risk among the points that were measured so far."""
        return min((risk for _, risk, _ in self._cache.values()), default=np.inf)

    def is_new(self, points: Array) -> Mask:
        """Return which points `evaluate` has not measured yet."""
        return np.array([point.tobytes() not in self._cache for point in points], dtype=bool)

    def approval_margin(self, points: Array, scores: Array) -> Array:
        """Return each score's margin over the cutoff, less the clearance.

        It assumes that float32 rounding goes against the applicant.
        """
        rounding, margins = self.model.rounding, self.decision.margin(scores)
        at_risk = (margins >= self.decision.clearance) & (rounding.has_steps | (margins < SMOOTH_MARGIN))
        if np.count_nonzero(at_risk):
            lowest = rounding.lowest_logits(points[at_risk], self.decision.logit(scores[at_risk]))
            margins[at_risk] = lowest - self.decision.cutoff_logit
        return margins - self.decision.clearance
