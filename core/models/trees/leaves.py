"""A tree ensemble as a sum of boxes, which gives the effect of every single change in one pass."""

from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, Indices, Mask
from core.models.trees.ensemble import Ensemble

# With more conditions than this, running the trees is quicker than a pass over their leaves.
MAX_CONDITIONS = 1_500_000


class Paths(NamedTuple):
    """Paths from the roots. Each `[D, n]` array has one row per column that a path has tested."""

    node: Indices
    column: Indices
    first: Indices
    last: Indices
    takes_missing: Mask

    def take(self, which: Mask | Indices) -> Self:
        return type(self)._make(array[..., which] for array in self)

    def deepened(self, depth: int) -> Self:
        """With further rows that test no column."""
        padding = ((0, depth - len(self.column)), (0, 0))
        blanks = (-1, 0, np.iinfo(np.intp).max, True)
        arrays = (
            np.pad(array, padding, constant_values=v) for array, v in zip(self[1:], blanks, strict=True)
        )
        return type(self)(self.node, *arrays)


def _joined(parts: list[Paths]) -> Paths:
    depth = max(len(part.column) for part in parts)
    deep = [part if len(part.column) == depth else part.deepened(depth) for part in parts]
    return Paths(*(np.concatenate(arrays, axis=-1) for arrays in zip(*deep, strict=True)))


class Nodes:
    """Follows the branches of an ensemble's trees, for given points or along every path."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble, nodes = ensemble, ensemble.nodes
        self.passed, self.failed, self.weights = nodes.passed, nodes.failed, nodes.weights
        self.roots, self.tree = nodes.roots, nodes.tree

    def sums(self, points: Array) -> Array:
        """The `[n, classes]` sums of the weights of the leaves that the points reach."""
        return self.weights[self.reached(points)].sum(1)

    def reached(self, points: Array) -> Indices:
        """The `[n, trees]` leaves that the points reach."""
        ensemble = self.ensemble
        slots, at = ensemble.slots(ensemble.columns(points)), np.tile(self.roots, (len(points), 1))
        while not ensemble.is_leaf[at].all():
            slot = np.take_along_axis(slots, ensemble.column[at], 1)
            passes = ((slot >= ensemble.first[at]) & (slot <= ensemble.last[at])) != ensemble.negated[at]
            is_missing = slot == ensemble.missing_slot[ensemble.column[at]]
            passes = np.where(is_missing, ensemble.passes_missing[at], passes)
            at = np.where(passes, self.passed[at], self.failed[at])
        return at

    def paths(self) -> Paths | None:
        """Every path to a leaf, ordered by tree, unless there are too many."""
        none = np.zeros((0, len(self.roots)), dtype=np.intp)
        growing, done = Paths(self.roots, none, none, none, none > 0).deepened(1), []
        while len(growing.node):
            done.append(growing.take(is_leaf := self.ensemble.is_leaf[growing.node]))
            growing = self._branch(growing.take(~is_leaf))
            if sum(len(part.node) for part in [*done, growing]) * len(growing.column) > MAX_CONDITIONS:
                return None
        paths = _joined(done)
        return paths.take(np.argsort(self.tree[paths.node], kind="stable"))

    def _branch(self, paths: Paths) -> Paths:
        """Continue each path through the slots below its node's interval, inside it and above it."""
        ensemble, node = self.ensemble, paths.node
        column, first, last = ensemble.column[node], ensemble.first[node], ensemble.last[node]
        if not ((paths.column == column) | (paths.column < 0)).any(0).all():
            paths = paths.deepened(len(paths.column) + 1)
        cell = ((paths.column == column) | (paths.column < 0)).argmax(0), np.arange(len(node))
        negated = ensemble.negated[node]
        missing_inside = ensemble.passes_missing[node] != negated
        parts = []
        for start, stop, passes, takes_missing in (
            (ensemble.lowest_slot[column], first - 1, negated, False),
            (first, last, ~negated, missing_inside),
            (last + 1, ensemble.missing_slot[column] - 1, negated, ~missing_inside),
        ):
            part = Paths._make(
                [np.where(passes, self.passed[node], self.failed[node]), *map(np.copy, paths[1:])]
            )
            part.column[cell] = column
            part.first[cell] = np.maximum(part.first[cell], start)
            part.last[cell] = np.minimum(part.last[cell], stop)
            part.takes_missing[cell] &= takes_missing
            parts.append(part.take((part.first[cell] <= part.last[cell]) | part.takes_missing[cell]))
        return _joined(parts)


class Leaves:
    """The model's *total*, `bias + Σ value · [the point is in the leaf]`: its favorable logit or probability.

    A leaf is a few conditions, each on another column. Leaves share conditions, so `of_leaf` lists them by
    number as `[D, L]`. Rows that a short path leaves unused name a spare slot that every point is in.
    """

    def __init__(self, nodes: Nodes, paths: Paths, factors: Array, bias: float, is_logit: bool) -> None:
        self.nodes = nodes
        ensemble = self.ensemble = nodes.ensemble
        self.values, self.bias, self.is_logit = nodes.weights[paths.node] @ factors, bias, is_logit
        self.tree = nodes.tree[paths.node]
        self.tree_starts = np.unique(self.tree, return_index=True)[1]
        spare, unused = ensemble.slot_count, paths.column < 0
        first = np.where(unused, spare, paths.first)
        stop = np.where(unused, spare + 1, np.maximum(paths.last + 1, first))
        takes_missing = paths.takes_missing & ~unused
        keys = (first * (spare + 2) + stop) * 2 + takes_missing
        _, distinct, of_leaf = np.unique(keys, return_index=True, return_inverse=True)
        self.of_leaf = of_leaf.reshape(keys.shape)
        self.column, self._first, self._stop, self._takes_missing = (
            array.ravel()[distinct] for array in (paths.column, first, stop, takes_missing)
        )

    def shares(self, mass: Array) -> Array:
        """How much of a mass over the slots meets each condition."""
        below = np.concatenate([[0], np.append(mass, 1).cumsum()])
        missing = self._takes_missing * mass[self.ensemble.missing_slot[self.column]]
        return below[self._stop] - below[self._first] + missing

    def profile(self, slots: Indices) -> Array:
        """For each slot, the mean total with its column held there, up to a constant per column.

        The other columns vary independently over the `[k, C]` slots given. With one row it is exact.
        """
        size = self.ensemble.slot_count
        shares = self.shares(np.bincount(slots.ravel(), minlength=size) / len(slots))
        near = np.flatnonzero((shares == 0).astype(np.int8).take(self.of_leaf).sum(0, dtype=np.int16) <= 1)
        conditions = self.of_leaf.take(near, axis=1)
        # A share too small to matter in a product, which can still be divided out of it.
        factors = np.maximum(shares, 1e-30).take(conditions)
        stakes = factors.prod(0) * self.values[near] / factors
        stakes = np.bincount(conditions.ravel(), stakes.ravel(), len(shares))
        steps = np.bincount(self._first, stakes, size + 2) - np.bincount(self._stop, stakes, size + 2)
        return steps.cumsum()[:size]
