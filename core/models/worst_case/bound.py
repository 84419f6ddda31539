"""Boxes of feature values, and the interface of whatever finds a model's lowest score in them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Indices, Mask
from core.features.schema import Schema

# If more sides than this grow, a box is judged whole and not slab by slab. See `Bound.count_holding`.
MAX_SLAB_SIDES = 8


class Boxes(NamedTuple):
    """Boxes as `[n, F]` arrays. Each holds all values from `low` to `high`, and grew from `point`.

    Only numbers vary. A derived feature's ends enclose every value that its sources can give it.
    """

    point: Array
    low: Array
    high: Array

    def take(self, rows: Indices | Mask | slice) -> "Boxes":
        return Boxes(self.point[rows], self.low[rows], self.high[rows])


class Bound(ABC):
    """A way to find the lowest favorable logit in boxes. If it `is_proof`, its result is never too high."""

    is_proof = False
    # The number of nested boxes that are worth giving to `count_holding` at once.
    probes = 12
    # Such a call takes about as long as this many runs of the model.
    runs = 1000
    # A range shrinks by this share if the next larger one failed, in case a corner of it went unseen.
    retreat = 0.0

    def __init__(self, schema: Schema, cuts: dict[int, Array] | None = None) -> None:
        """Give `cuts`, as in `TreeStructure`, for a model whose score changes only at those thresholds."""
        self._schema, self._is_derived, self.cuts = schema, schema.is_derived, cuts

    @abstractmethod
    def lowest(self, boxes: Boxes) -> Array:
        """Return the lowest logit in each of the `n` boxes."""

    def count_holding(self, nested: Boxes, enough: float) -> int:
        """Return how many of some growing boxes have no logit below `enough`.

        The first is known to have none.

        Each box adds a slab to the last on every side that grew. Slabs are judged apart, since a bound is
        tighter, and a sample denser, in a thin box.
        """
        owners, slabs = self._slabs(nested)
        failed = owners[~(self.lowest(slabs) >= enough)] if len(owners) else owners
        return int(failed.min(initial=len(nested.low)))

    def _slabs(self, nested: Boxes) -> tuple[Indices, Boxes]:
        """Return the box of each slab, and slabs that cover what each nested box adds."""
        _, low, high = nested
        grew = np.stack([low[1:] < low[:-1], high[1:] > high[:-1]]) & ~self._is_derived
        if grew.any(1).sum() > MAX_SLAB_SIDES:
            return np.arange(1, len(low)), nested.take(slice(1, None))
        previous, is_upper, columns = np.nonzero(grew.swapaxes(0, 1))
        slabs, own = nested.take(previous + 1), (np.arange(len(columns)), columns)
        gap = self._schema.is_integer[columns]
        slabs.low[own] = np.where(
            is_upper, np.minimum(high[previous, columns] + gap, slabs.high[own]), slabs.low[own]
        )
        slabs.high[own] = np.where(
            is_upper, slabs.high[own], np.maximum(low[previous, columns] - gap, slabs.low[own])
        )
        return previous + 1, slabs


class BackedBound(Bound):
    """An exact bound, and a second one for the boxes that are too intricate for it."""

    def __init__(self, schema: Schema, exact: Bound, second: Bound) -> None:
        super().__init__(schema)
        self._exact, self._second = exact, second

    def lowest(self, boxes: Boxes) -> Array:
        lowest = self._exact.lowest(boxes)
        if (is_open := lowest == -np.inf).any():
            lowest[is_open] = self._second.lowest(boxes.take(is_open))
        return lowest
