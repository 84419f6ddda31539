"""Counts of events within a window of time, such as the inquiries of the last 6 months.

Such a count falls only as its events leave the window. Their dates are not known, so they are taken to be as
recent as the applicant's values allow. One who has 3 inquiries in 12 months and 1 in 6 months has 1 in 12
months after waiting for 6, and none after waiting for 12.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from core.arrays import Array, Mask
from core.features.feature import Feature


class Windows:
    """The features that have `window_months`. Those of one meaning count the same events, so are nested."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self.months = np.array([feature.window_months or 0 for feature in features], dtype=float)
        self.has_window = self.months > 0
        columns = sorted(np.flatnonzero(self.has_window).tolist(), key=self.months.__getitem__)
        # For each column, from the shortest window on, the columns of its meaning by their shorter windows.
        self._shorter: dict[int, dict[float, list[int]]] = {column: defaultdict(list) for column in columns}
        for column, shorter in self._shorter.items():
            for other in columns if features[column].meaning else ():
                is_nested = features[other].meaning == features[column].meaning
                if is_nested and self.months[other] < self.months[column]:
                    shorter[self.months[other]].append(other)

    def after(self, points: Array, months: Array, is_unknown: Mask, floor: Array) -> Array:
        """Return `[B, F]` points after `[B]` months without a new event.

        No count falls below its entry of the `[F]` floor, or below that of a shorter window. A missing or
        special value stays, and so does a negative code.
        """
        before = np.where(is_unknown, np.nan, points)
        later = before.copy()
        for column, shorter in self._shorter.items():
            # This many months of the past are still within the window.
            left = self.months[column] - months
            most, least = np.where(left <= 0, 0, np.inf), max(floor[column], 0)
            for window, others in shorter.items():
                most = np.fmin(most, np.where(left <= window, before[:, others].max(1), np.inf))
                least = np.fmax(least, np.fmax.reduce(later[:, others], 1))
            later[:, column] = np.minimum(before[:, column], np.maximum(most, least))
        return np.where(is_unknown, points, later)
