"""The lowest score in a box, for a model that is constant or linear in each cell between its thresholds.

A scorecard that was exported with its binning is such a model. It is lowest at a corner of some cell, so
onnxruntime scores them all.
"""

import math

import numpy as np

from core.arrays import Array, Mask
from core.features.schema import Schema
from core.models.cells import Cells
from core.models.onnx.scores import Scores
from core.models.rounding import Rounding
from core.models.worst_case.bound import Bound, Boxes

# The most points that one call scores.
MAX_POINTS = 4096


class CellBound(Bound):
    """A box that has too many cells gets −∞."""

    is_proof, runs = True, MAX_POINTS

    def __init__(self, cells: Cells, scores: Scores, schema: Schema, rounding: Rounding) -> None:
        super().__init__(schema, cells.cuts if cells.is_constant else None)
        self._cells, self._logits, self._rounding = cells, scores.logits, rounding

    def lowest(self, boxes: Boxes) -> Array:
        lowest, parts, room = np.full(len(boxes.low), -np.inf), [], MAX_POINTS
        has_slope = (boxes.low < boxes.high) & (not self._cells.is_constant)
        for low, high, slopes in zip(*self._rounding.widened(boxes.low, boxes.high), has_slope, strict=True):
            axes = self._axes(low, high, slopes)
            if (room := room - math.prod(map(len, axes.values()))) < 0:
                break
            grids = np.meshgrid(*axes.values(), indexing="ij", sparse=True)
            points = np.tile(low, (*map(len, axes.values()), 1))
            for column, grid in zip(axes, grids, strict=True):
                points[..., column] = grid
            parts.append(points.reshape(-1, len(low)))
        if parts:
            starts = np.cumsum([0, *map(len, parts[:-1])])
            lowest[: len(parts)] = np.minimum.reduceat(self._logits(np.concatenate(parts)), starts)
        return lowest

    def _axes(self, low: Array, high: Array, has_slope: Mask) -> dict[int, Array]:
        """By feature that varies, a position in each of its cells in the box, or both ends of each."""
        axes = {}
        for column in np.flatnonzero(low < high).tolist():
            cuts = self._cells.cuts.get(column, np.empty((0, 2)))
            cuts = cuts[(cuts[:, 0] >= low[column]) & (cuts[:, 1] <= high[column])]
            later = [*cuts.ravel(), high[column]] if has_slope[column] else cuts[:, 1]
            axes[column] = np.append(low[column], later)
        return axes
