"""Search a box for its lowest score by sampling. This works for any model, and proves nothing."""

import numpy as np

from core.arrays import Array
from core.features.schema import Schema
from core.models.onnx.scores import Scores
from core.models.rounding import Rounding
from core.models.worst_case.bound import Bound, Boxes

# In a box with more sides than this, each side is tried at its ends alone.
MANY_SIDES = 12


class SampledBound(Bound):
    """A bound from samples, which is exact for a linear model.

    It scores `scattered` points of a box, then `swept` values of each side from the worst of those points,
    and last the worst value of every side together.
    """

    retreat = 0.1

    def __init__(
        self, scores: Scores, schema: Schema, rounding: Rounding, scattered: int, swept: int
    ) -> None:
        super().__init__(schema)
        self._logits, self._rounding = scores.logits, rounding
        # Most sampled values lie at an end of their side, where the worst score usually is.
        self._scattered = np.random.default_rng(0).uniform(-1, 2, (scattered, len(schema))).clip(0, 1)
        self._scattered[:2] = [[0], [1]]
        self._swept = (1 - np.cos(np.linspace(0, np.pi, swept))) / 2

    def lowest(self, boxes: Boxes) -> Array:
        worst, lowest = self._scatter(boxes)
        combined, swept = self._sweep(boxes, worst)
        if len(rows := np.flatnonzero(swept < lowest)):
            lowest[rows] = np.minimum(swept[rows], self._logits(combined[rows]))
        if self._rounding.has_steps:
            far = self._complete(np.where(boxes.low < boxes.point, boxes.low, boxes.high), boxes.point)
            rounded = self._rounding.lowest_logits(
                doubtful := np.vstack([far, combined]), self._logits(doubtful)
            )
            lowest = np.minimum(lowest, rounded.reshape(2, -1).min(0))
        return lowest

    def _scatter(self, boxes: Boxes) -> tuple[Array, Array]:
        """Return the worst of the scattered points of each box, and its logit."""
        point, low, high = (values[:, None] for values in boxes)
        near, far = np.where(low < point, high, low), np.where(low < point, low, high)
        points = self._complete(_between(near, far, self._scattered), point)
        logits = self._logits(points.reshape(-1, points.shape[-1])).reshape(len(points), -1)
        return points[np.arange(len(points)), logits.argmin(1)], logits.min(1)

    def _sweep(self, boxes: Boxes, start: Array) -> tuple[Array, Array]:
        """Return `start` with each side at its worst, and the lowest logit with one side moved."""
        owners, columns = np.nonzero((boxes.low < boxes.high) & ~self._is_derived)
        if not len(owners):
            return start, np.full(len(start), np.inf)
        shares = self._swept if len(owners) <= MANY_SIDES * len(start) else np.array([0.0, 1.0])
        sides, points = np.arange(len(owners)), np.repeat(start[owners, None], len(shares), axis=1)
        low, high = (end[owners, columns, None] for end in (boxes.low, boxes.high))
        points[sides, :, columns] = _between(low, high, shares)
        points = self._complete(points, boxes.point[owners, None])
        logits = self._logits(points.reshape(-1, points.shape[-1])).reshape(len(owners), -1)
        combined, lowest = start.copy(), np.full(len(start), np.inf)
        combined[owners, columns] = points[sides, logits.argmin(1), columns]
        np.minimum.at(lowest, owners, logits.min(1))
        return self._complete(combined, boxes.point), lowest

    def _complete(self, points: Array, anchor: Array) -> Array:
        if self._schema.is_integer.any():
            points = np.where(self._schema.is_integer & (points != anchor), np.rint(points), points)
        return self._schema.derive(points, anchor)


def _between(first: Array, last: Array, shares: Array) -> Array:
    return np.where(shares == 1, last, first + shares * (last - first))
