"""`FlatTrees`, the one form in which the project holds a tree ensemble, and the bins that its nodes test."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from core.arrays import Array, Indices, Mask
from core.models.trees.walk import find_leaves


class Bins(NamedTuple):
    """The intervals of each feature in which no tree tells positions apart, numbered through all features.

    Feature `f` has the bins from `starts[f]` to `starts[f + 1] − 1`, in rising order, and the last of them is
    for a missing value. `edges` has each bin's lowest position: −∞ for a feature's first bin, and NaN for its
    last. Each level of a category or an ordinal has a bin of its own.
    """

    edges: Array
    starts: Indices

    @classmethod
    def at(cls, thresholds: Sequence[Array]) -> "Bins":
        """Return the bins that begin at each feature's thresholds."""
        parts = [np.concatenate([[-np.inf], np.unique(own), [np.nan]]) for own in thresholds]
        return cls(np.concatenate(parts), np.cumsum([0, *map(len, parts)]))

    def thresholds(self, column: int) -> Array:
        """Return the lowest position of each of a feature's bins, except its first and last."""
        return self.edges[self.starts[column] + 1 : self.starts[column + 1] - 1]

    def of(self, points: Array) -> Indices:
        """Return the `[n, F]` bins of `[n, F]` points."""
        # NaN sorts after every number, so it finds its own bin.
        found = [
            start + np.searchsorted(self.edges[start + 1 : stop], points[:, column], side="right")
            for column, (start, stop) in enumerate(pairwise(self.starts))
        ]
        return np.stack(found, axis=1)


@dataclass(frozen=True)
class FlatTrees:
    """A model whose *total* is `bias` plus the value of the leaf that a point reaches from each root.

    The total is the favorable class's log-odds if `is_logit`, and else its probability. A leaf's value is NaN
    where the model gives no score.

    The arrays from `feature` to `value` have an entry for each node. A node leads to `inside` where its
    feature's bin lies from `first` to `last`, and else to `outside`. The interval may be empty, and may end
    with the bin for missing. A leaf leads to itself. A test for a scattered set of bins is a chain of nodes
    with the same `inside`, so a node can have several parents.
    """

    bins: Bins
    feature: Indices
    first: Indices
    last: Indices
    inside: Indices
    outside: Indices
    value: Array
    roots: Indices
    bias: float
    is_logit: bool

    @property
    def is_leaf(self) -> Mask:
        return self.inside == np.arange(len(self.inside))

    def leaves(self, points: Array) -> Indices:
        """Return the `[n, trees]` leaves that `[n, F]` points reach."""
        nodes = self.feature, self.first, self.last, self.inside, self.outside, self.outside
        # A missing value has a bin like any other here, so no bin is set apart.
        return find_leaves(self.bins.of(points), self.roots, np.full(points.shape[1], -1), *nodes)

    def totals(self, points: Array) -> Array:
        return self.bias + self.value[self.leaves(points)].sum(1)

    def probability(self, points: Array) -> Array:
        return expit(self.totals(points)) if self.is_logit else self.totals(points)
