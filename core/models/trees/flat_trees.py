"""Tree ensembles as flat arrays whose nodes test the features themselves, and not the trees' own columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from core.arrays import Array, Indices, Mask
from core.features.schema import Schema
from core.models.onnx.cuts import along
from core.models.trees.ensemble import Ensemble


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
        """The bins that begin at each feature's thresholds."""
        parts = [np.concatenate([[-np.inf], np.unique(own), [np.nan]]) for own in thresholds]
        return cls(np.concatenate(parts), np.cumsum([0, *map(len, parts)]))

    def thresholds(self, column: int) -> Array:
        """The lowest position of each of a feature's bins, but for the first and the one for missing."""
        return self.edges[self.starts[column] + 1 : self.starts[column + 1] - 1]

    def of(self, points: Array) -> Indices:
        """The `[n, F]` bins of `[n, F]` points."""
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
        """The `[n, trees]` leaves that `[n, F]` points reach."""
        bins, at, is_leaf = self.bins.of(points), np.tile(self.roots, (len(points), 1)), self.is_leaf
        while not is_leaf[at].all():
            tested = np.take_along_axis(bins, self.feature[at], 1)
            is_inside = (self.first[at] <= tested) & (tested <= self.last[at])
            at = np.where(is_inside, self.inside[at], self.outside[at])
        return at

    def totals(self, points: Array) -> Array:
        return self.bias + self.value[self.leaves(points)].sum(1)

    def probability(self, points: Array) -> Array:
        return expit(self.totals(points)) if self.is_logit else self.totals(points)


def bin_positions(bins: Bins, schema: Schema, column: int) -> Array:
    """A position in each of a feature's bins. The last is NaN only if the feature can be missing."""
    thresholds, feature = bins.thresholds(column), schema.features[column]
    lowest = thresholds[0] - max(1, abs(thresholds[0]) / 1024) if len(thresholds) else 0
    return np.concatenate([[lowest], thresholds, [np.nan if feature.nullable or feature.derived else lowest]])


def flatten(ensemble: Ensemble, owners: Indices, bins: Bins, schema: Schema, base: Array) -> Indices:
    """`[5, nodes]`: `feature`, `first`, `last`, `inside` and `outside` of one operator's trees.

    `owners` has the one feature that each of the operator's columns follows. The nodes keep their numbers,
    and the further nodes of chains come after them.
    """
    nodes, tests = ensemble.nodes, np.flatnonzero(~ensemble.is_leaf)
    ways = np.where(ensemble.negated, [nodes.failed, nodes.passed], [nodes.passed, nodes.failed])
    table = np.vstack([owners[ensemble.column], np.ones_like(ways[0]), np.zeros_like(ways[0]), ways])
    missing_inside = ensemble.passes_missing != ensemble.negated
    chains: list[list[int]] = []
    tests = tests[np.argsort(ensemble.column[tests], kind="stable")]
    for own in np.split(tests, np.flatnonzero(np.diff(ensemble.column[tests])) + 1):
        column = ensemble.column[own[0]]
        feature, start = owners[column], bins.starts[owners[column]]
        positions = bin_positions(bins, schema, feature)
        values = ensemble.columns(along(base, feature, positions))[:, column]
        slots = ensemble.slots(values, np.array([column]))
        is_missing = slots == ensemble.missing_slot[column]
        first, last = ensemble.first[own], ensemble.last[own]
        takes_missing = missing_inside[own] if is_missing[-1] else (first <= slots[-1]) & (slots[-1] <= last)
        is_done = np.zeros(len(own), dtype=bool)
        if (np.diff(slots[:-1]) >= 0).all() and not is_missing[:-1].any():
            low, high, is_swapped, is_done = _rising_intervals(
                slots[:-1], first, last, takes_missing & np.isnan(positions[-1])
            )
            table[1:3, own] = start + low, start + high
            table[3:, own[is_swapped]] = ways[::-1, own[is_swapped]]
        for node in own[~is_done].tolist():
            is_inside = (ensemble.first[node] <= slots) & (slots <= ensemble.last[node])
            is_inside[is_missing] = missing_inside[node]
            chain = _chain(is_inside, start, ways[:, node], table.shape[1] + len(chains))
            table[1:, node] = chain[0]
            chains += [[feature, *link] for link in chain[1:]]
    return np.hstack([table, np.array(chains, dtype=np.intp).reshape(-1, 5).T])


def _rising_intervals(
    slots: Indices, first: Indices, last: Indices, takes_missing: Mask
) -> tuple[Indices, Indices, Mask, Mask]:
    """The interval of bins for each interval of slots, in a column that rises with its feature.

    The lowest bins together with the bin for missing are no interval, so the other bins are tested and the
    branches swapped. The two masks say where that is so, and where one interval is enough.
    """
    low, high, missing = np.searchsorted(slots, first), np.searchsorted(slots, last, "right") - 1, len(slots)
    is_swapped = takes_missing & (low == 0)
    low, high = np.where(is_swapped, [high + 1, np.full_like(high, missing - 1)], [low, high])
    return low, high, is_swapped, is_swapped | ~takes_missing


def _chain(is_inside: Mask, start: int, ways: Indices, free: int) -> list[list[int]]:
    """`first`, `last`, `inside` and `outside` of nodes that test a set of bins, with a node for each run.

    All but the first are numbered from `free` on.
    """
    if is_inside[0] and is_inside[-1]:
        is_inside, ways = ~is_inside, ways[::-1]
    runs = np.flatnonzero(np.diff(is_inside, prepend=False, append=False)).reshape(-1, 2).tolist() or [[0, 0]]
    onward = [*range(free, free + len(runs) - 1), ways[1]]
    return [[start + a, start + b - 1, ways[0], node] for (a, b), node in zip(runs, onward, strict=True)]
