"""Find the lowest score of flat trees in a box. It is exact unless the box is too intricate to search."""

import numpy as np
from scipy.special import expit

from core.arrays import Array
from core.compiling import compiled
from core.decision import finite_logit
from core.features.schema import Schema
from core.models.rounding import Rounding
from core.models.trees.lowest_total import lowest_total
from core.models.trees.stacked_trees import StackedTrees
from core.models.worst_case.bound import Bound, Boxes

# Rounding may make a sum of leaves fall short by this many logits. Allowing for it lets whole points end on
# the cutoff.
SLACK = 1e-5
# The most parts into which one box is divided.
MAX_BOXES = 128


class TreeBound(Bound):
    """A bound by branch and bound on the trees.

    A value within rounding of a threshold counts on both sides.
    """

    probes, runs = 32, 50

    def __init__(
        self, trees: StackedTrees, cuts: dict[int, Array], schema: Schema, rounding: Rounding, is_proof: bool
    ) -> None:
        super().__init__(schema, cuts)
        self._trees, self._rounding, self.is_proof = trees, rounding, is_proof

    def lowest(self, boxes: Boxes) -> Array:
        totals = lowest_totals(self._trees, *self._corners(boxes))
        return (totals if self._trees.is_logit[0] else finite_logit(totals)) + SLACK

    def count_holding(self, nested: Boxes, enough: float) -> int:
        total = enough - SLACK if self._trees.is_logit[0] else expit(enough - SLACK)
        return count_above(self._trees, *self._corners(nested), float(total))

    def _corners(self, boxes: Boxes) -> tuple[Array, Array]:
        low, high = self._rounding.widened(boxes.low, boxes.high)
        return np.ascontiguousarray(low), np.ascontiguousarray(high)


@compiled
def lowest_totals(trees: StackedTrees, low: Array, high: Array) -> Array:
    totals = np.empty(len(low))
    for box in range(len(low)):
        totals[box] = lowest_total(trees, low[box], high[box], np.inf, np.int64(MAX_BOXES))
    return totals


@compiled
def count_above(trees: StackedTrees, low: Array, high: Array, enough: float) -> int:
    """Return how many nested boxes have no total below `enough`, by a bisection that tries the largest
    first.
    """
    holding, failing, box = 0, len(low), len(low) - 1
    while failing - holding > 1:
        if lowest_total(trees, low[box], high[box], enough, np.int64(MAX_BOXES)) >= enough:
            holding = box
        else:
            failing = box
        box = (holding + failing) // 2
    return failing
