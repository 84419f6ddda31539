"""Notice input that is probably a mistake: a row without values, or a value far outside its range.

A drafted range covers most applicants and not all, so a value somewhat outside it is an ordinary one.
"""

import numpy as np

from core.answers import Notice
from core.arrays import Array, Mask
from core.features.schema import Schema

OUT_OF_RANGE = "value_out_of_range"
ALL_BLANK = "Every value is blank, so this is no application. Give the applicant's values."
FAR_OUT = "Is far outside the feature's range. Check the value and its unit, or widen the range."
# A value is far out where it misses the range by this factor.
FACTOR = 10
# Far values are no mistake if at least this share of past applicants, and at least MIN_ROWS, have such
# values.
COMMON_SHARE = 0.005
MIN_ROWS = 3


def is_blank(points: Array) -> Mask:
    """Return which of `[..., F]` points have no value at all. A model's only feature may be missing."""
    return np.asarray(np.isnan(points).all(-1) & (points.shape[-1] > 1))


class Extremes:
    """Tells which values are far outside their range.

    A value is far out if it is beyond the range by ten times the range's size, is negative where the range
    is not, or is under a tenth of a minimum of 10 or more, as an income given in thousands would be. Levels,
    derived features, and missing or special values never are.

    `past` holds past applicants as `[n, F]` points. Where such values are common among them, as overpaid
    bills are, the range is first widened to cover them.
    """

    def __init__(self, schema: Schema, past: Array | None = None) -> None:
        self._schema = schema
        low, high = (np.where(schema.is_own_number, end, 0) for end in (schema.low, schema.high))
        self._set_limits(low, high)
        if past is not None:
            is_far, enough = self.find(past), max(MIN_ROWS, COMMON_SHARE * len(past))
            below, above = is_far & (past < low), is_far & (past > high)
            self._set_limits(
                np.where(below.sum(0) >= enough, np.where(below, past, low).min(0, initial=np.inf), low),
                np.where(above.sum(0) >= enough, np.where(above, past, high).max(0, initial=-np.inf), high),
            )

    def _set_limits(self, low: Array, high: Array) -> None:
        reach = FACTOR * np.max([high - low, np.abs(low), np.abs(high), self._schema.unit], axis=0)
        self._floor = np.select([low >= FACTOR, low >= 0], [low / FACTOR, 0], low - reach)
        self._ceiling = high + reach
        # Having no income at all is no mistake where the range nearly reaches zero. An age of 0 is one.
        self._allows_zero = low <= high / FACTOR

    def find(self, points: Array) -> Mask:
        """Return which values of `[..., F]` points are far out."""
        is_far = ((points < self._floor) | (points > self._ceiling)) & ~((points == 0) & self._allows_zero)
        is_far &= self._schema.is_own_number
        return is_far & ~self._schema.is_unknown(points) if is_far.any() else is_far

    def notices(self, point: Array) -> list[Notice]:
        """Return a warning that names each feature whose value is far out, or an empty list."""
        features = [self._schema.features[column] for column in np.flatnonzero(self.find(point))]
        if not features:
            return []
        causes = " ".join(
            f"The value of {each.name} is far outside its range of {each.min:,.10g} to {each.max:,.10g}."
            for each in features
        )
        remedy = (
            "The score may mean little, and nothing is promised. Check the value and its unit. If it is "
            "right, widen the range, or list a code in special_values. Then ask again."
        )
        return [Notice(OUT_OF_RANGE, f"{causes} {remedy}")]
