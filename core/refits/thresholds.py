"""Where a library puts a split between two neighboring values of the data.

LightGBM and scikit-learn split halfway, and XGBoost right at the upper value. Advice often ends just past
a threshold, so refits that split halfway would approve an applicant at 72.6 whom XGBoost declines up to 73.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from core.arrays import Array
from core.features.schema import Schema
from core.models.trees.flat_trees import Bins

Side = Literal["lower", "halfway", "upper"]
# A column with more values than this has gaps too narrow to tell.
MAX_VALUES = 256
# How near to a value a threshold must lie to count as right at it, as a share of the gap.
NEAR = 0.1


class Placement(NamedTuple):
    """Where a library puts its splits. `values` are the distinct values of each column, in rising order."""

    side: Side
    values: Sequence[Array]

    def moved(self, column: int, threshold: float) -> float:
        """Move a threshold for "at most" to the library's side of its gap, without crossing a value."""
        values = self.values[column]
        if self.side == "halfway" or not 0 < (above := values.searchsorted(threshold, "right")) < len(values):
            return threshold
        if self.side == "lower":
            return float(values[above - 1])
        return max(threshold, float(np.nextafter(np.float32(values[above]), np.float32(-np.inf))))


def distinct(column: Array) -> Array:
    return np.unique(column[~np.isnan(column)])


def usual_side(bins: Bins, schema: Schema, points: Array) -> Side:
    """Return the side that most of a model's thresholds take among the values of `[n, F]` points."""
    shares = []
    for column, feature in enumerate(schema.features):
        if not feature.has_levels and len(values := distinct(points[:, column])) <= MAX_VALUES:
            thresholds = bins.thresholds(column)
            above = np.searchsorted(values, thresholds)
            is_inside = (above > 0) & (above < len(values))
            lower, upper = values[above[is_inside] - 1], values[above[is_inside]]
            shares += ((thresholds[is_inside] - lower) / (upper - lower)).tolist()
    share = np.median(shares) if shares else 0.5
    return "lower" if share < NEAR else "upper" if share > 1 - NEAR else "halfway"
