"""The table of past loans, and the samples that are drawn from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from core.arrays import Array, Indices, Mask
from core.features.schema import Schema
from core.models.onnx.inputs import matrix

# A larger table is sampled, so that the time and the memory of a fit are bounded.
MAX_ROWS, MAX_CELLS, MIN_ROWS = 200_000, 4_000_000, 2000
PROBES = 3000
# The share of a probe's values that come from other rows.
SWAPPED = 0.25


def most_rows(schema: Schema) -> int:
    """Return how many loans a refit is fitted on at most. Each level of a category counts as a column."""
    width = sum(len(feature.values) + 1 for feature in schema.features)
    return int(np.clip(MAX_CELLS // width, MIN_ROWS, MAX_ROWS))


@dataclass(frozen=True)
class PastLoans:
    """Loans as `[n, F]` points, with their outcomes. In a fit, a bad loan counts `bad_weight` times."""

    schema: Schema
    points: Array
    is_favorable: Mask
    bad_weight: float = 1.0

    @classmethod
    def sampled(cls, schema: Schema, points: Array, is_favorable: Mask, bad_weight: float = 1.0) -> Self:
        """Return the table or, if it is too large, always the same sample of it."""
        rows = np.sort(np.random.default_rng(0).permutation(len(points))[: most_rows(schema)])
        return cls(schema, points[rows], np.asarray(is_favorable, bool)[rows], bad_weight)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def matrix(self) -> Array:
        return matrix(self.schema, self.points)

    @cached_property
    def weights(self) -> Array:
        """The weight of each row in a fit of the whole table. The weights have a mean of 1."""
        weights = np.where(self.is_favorable, 1, self.bad_weight)
        return weights / weights.mean()

    def resample(self, rows: Indices, share: float, random: np.random.Generator) -> Indices:
        """Draw from these rows with replacement, until the sample has this share of the table's size."""
        return rows[random.integers(len(rows), size=round(share * len(self)))]

    def weights_in(self, sample: Indices) -> Array:
        """Return each row's weight in a sample of rows. They add up to about the table's size."""
        return self.weights * np.bincount(sample, minlength=len(self)) * len(self) / len(sample)

    @cached_property
    def probes(self) -> Array:
        """Rows with some values taken from other rows.

        Models are compared at these points. Like advice, they lie near applicants and are in no training set.
        """
        random = np.random.default_rng(0)
        own = self.points[random.integers(len(self), size=PROBES)]
        others = np.take_along_axis(self.points, random.integers(len(self), size=own.shape), 0)
        is_swapped = (random.random(own.shape) < SWAPPED) & ~self.schema.is_derived
        return self.schema.derive(np.where(is_swapped, others, own), own)
