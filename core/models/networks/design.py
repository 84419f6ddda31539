"""The design vector, which is the input of a lowered network.

It holds every feature's number, then a 0/1 *mark* for each value that is not a point on a line: a level, a
missing value or a special one. A marked feature's own entry is 0. Whatever a pipeline does to such a value
(encoding, imputing, scaling) thus becomes one row of the first layer's weights.
"""

import math
from itertools import pairwise

import numpy as np

from core.arrays import Array, Mask, differs
from core.features.schema import Schema


class Design:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        marks = [
            (column, position)
            for column, f in enumerate(schema.features)
            for position in [
                *(range(len(f.values)) if f.has_levels else f.special_positions),
                *([math.nan] if f.nullable or f.derived else []),
            ]
        ]
        self.columns = np.array([column for column, _ in marks], dtype=np.intp)
        self.positions = np.array([position for _, position in marks], dtype=float)
        self.width = len(schema) + len(marks)
        ends = (len(schema) + np.searchsorted(self.columns, np.arange(len(schema) + 1))).tolist()
        self.marks_of = [slice(start, stop) for start, stop in pairwise(ends)]

    def is_marked(self, points: Array) -> Mask:
        return self.schema.is_unknown(points) | self.schema.has_levels

    def encode(self, points: Array) -> Array:
        """Return the `[..., width]` design vectors of `[..., F]` points."""
        if not len(self.columns):
            return points
        marks = ~differs(points[..., self.columns], self.positions)
        return np.concatenate([np.where(self.is_marked(points), 0, points), marks], axis=-1)
