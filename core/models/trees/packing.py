"""Lay flat trees out for compiled code, and stack those of several models."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from core.arrays import Indices, Mask
from core.models.trees.flat_trees import Bins, FlatTrees
from core.models.trees.stacked_trees import LEAF, NODE, StackedTrees

# This value replaces a leaf's NaN. It is low enough to decline anyone, and can still be added and subtracted.
NO_SCORE = -1e6
# A chain of so many nodes or more is laid out as a binary search.
LONG_CHAIN = 4
# Values are rounded to multiples of this. Their sums are then exact, and so do not depend on their order, nor
# a point's score on the points that are scored with it.
PRECISION = 2.0**-40


def pack(flat: FlatTrees) -> StackedTrees:
    """Lay out one model's trees. Their roots come first, and then their nodes level by level."""
    column, cut, children = _with_searches(flat, *_threshold_tests(flat))
    is_leaf = children[:, 0] == np.arange(len(children))
    levels, depths = _levels(children, is_leaf, flat.roots)
    deepest_first = np.argsort(-depths, kind="stable")
    parents = np.flatnonzero(~is_leaf & (levels >= 0))
    parents = parents[np.argsort(levels[parents], kind="stable")]
    # A node with several parents is listed once for each, and its copies share their children.
    listed = np.append(flat.roots[deepest_first], children[parents])
    first_child = np.zeros(len(children), np.intp)
    first_child[parents] = len(flat.roots) + 2 * np.arange(len(parents))
    nodes, is_leaf = np.empty(len(listed), NODE), is_leaf[listed]
    nodes["column"], nodes["cut"] = np.where(is_leaf, 0, column[listed]), np.where(is_leaf, LEAF, cut[listed])
    nodes["child"] = np.where(is_leaf, np.arange(len(listed)), first_child[listed])
    values = np.zeros(len(listed))
    values[is_leaf] = np.nan_to_num(flat.value[listed[is_leaf]], nan=NO_SCORE)
    return StackedTrees(
        *flat.bins,
        nodes,
        np.rint(values / PRECISION) * PRECISION,
        np.arange(len(depths), dtype=np.uint32),
        depths[deepest_first],
        np.array([0, len(depths)]),
        np.rint([flat.bias / PRECISION]) * PRECISION,
        np.array([flat.is_logit]),
    )


def _threshold_tests(flat: FlatTrees) -> tuple[Indices, Indices, Indices]:
    """Return each node's `column`, `cut` and two children, as `NODE` describes them.

    An interval of bins with others on both sides takes a second node, and those come after the rest.
    """
    lowest, missing = flat.bins.starts[flat.feature], flat.bins.starts[flat.feature + 1] - 1
    takes_missing = (flat.first <= missing) & (missing <= flat.last)
    stop = np.minimum(flat.last + 1, missing)
    first = np.where(flat.first < stop, flat.first, missing)
    is_below, is_two_sided = first <= lowest, (first > lowest) & (first < stop) & (stop < missing)
    column, cut = 2 * flat.feature + (takes_missing == is_below), np.where(is_below, stop, first)
    ways = np.stack([flat.inside, flat.outside], axis=1)
    children = np.where(is_below[:, None], ways, ways[:, ::-1])
    twice = np.flatnonzero(is_two_sided & ~flat.is_leaf)
    children[twice, 1] = len(children) + np.arange(len(twice))
    return np.append(column, column[twice]), np.append(cut, stop[twice]), np.vstack([children, ways[twice]])


def _with_searches(
    flat: FlatTrees, column: Indices, cut: Indices, children: Indices
) -> tuple[Indices, Indices, Indices]:
    """Replace each long chain by a binary search among the ends of its runs of bins.

    A split on a scattered set of 32 levels then takes 6 steps in place of 64, and all compiled code takes as
    many steps as a tree is deep. The new nodes come after the rest.
    """
    after, is_test = flat.outside, ~flat.is_leaf
    goes_on = (
        is_test & is_test[after] & (flat.feature[after] == flat.feature) & (flat.inside[after] == flat.inside)
    )
    is_head = goes_on.copy()
    is_head[after[goes_on]] = False
    following, parts, count = np.where(goes_on, after, -1).tolist(), [(column, cut, children)], len(cut)
    for head in np.flatnonzero(is_head).tolist():
        chain = [head]
        while following[chain[-1]] >= 0:
            chain.append(following[chain[-1]])
        if len(chain) < LONG_CHAIN:
            continue
        start, stop = flat.bins.starts[flat.feature[head] : flat.feature[head] + 2].tolist()
        is_inside = np.zeros(stop - start, dtype=bool)
        for first, last in zip(flat.first[chain].tolist(), flat.last[chain].tolist(), strict=True):
            is_inside[first - start : last + 1 - start] |= first <= last
        if not len(cuts := np.flatnonzero(is_inside[1:] != is_inside[:-1]) + 1):
            continue
        ends = np.where(is_inside[np.append(0, cuts)], flat.inside[head], after[chain[-1]])
        own = np.append(count + np.arange(len(cuts)), ends)[_binary_search(len(cuts))]
        parts.append((np.full(len(cuts), 2 * flat.feature[head]), start + cuts, own))
        column[head], cut[head], children[head] = (each[len(cuts) // 2] for each in parts[-1])
        count += len(cuts)
    column, cut, children = map(np.concatenate, zip(*parts, strict=True))
    return column, cut, children


@lru_cache(256)
def _binary_search(count: int) -> Indices:
    """Return the two children of each of so many cuts. The child `count + i` is the run before cut `i`."""
    children = np.empty((count, 2), np.intp)

    def root(low: int, high: int) -> int:
        if low == high:
            return count + low
        middle = (low + high) // 2
        children[middle] = root(low, middle), root(middle + 1, high)
        return middle

    root(0, count)
    return children


def _levels(children: Indices, is_leaf: Mask, roots: Indices) -> tuple[Indices, Indices]:
    """Return the level of each node, which is the longest path to it from its root, and each tree's depth.

    A node that no path reaches has the level −1.
    """
    levels, depths = np.full(len(children), -1), np.zeros(len(roots), np.intp)
    nodes, trees, level = roots, np.arange(len(roots)), 0
    while len(nodes):
        levels[nodes], depths[trees] = level, level
        onward = children[nodes[~is_leaf[nodes]]] * len(roots) + trees[~is_leaf[nodes], None]
        (nodes, trees), level = np.divmod(np.unique(onward), len(roots)), level + 1
    return levels, depths


def stack_trees(models: Sequence[StackedTrees]) -> StackedTrees:
    """Join packed models into one stack, whose bins have the thresholds of them all."""
    features = range(len(models[0].bin_starts) - 1)
    bins = Bins.at([np.concatenate([own.bins.thresholds(f) for own in models]) for f in features])
    offsets = np.cumsum([0, *(len(own.nodes) for own in models)]).tolist()
    nodes = np.empty(offsets[-1], NODE)
    for own, offset in zip(models, offsets, strict=False):
        part, cuts = nodes[offset : offset + len(own.nodes)], own.nodes["cut"]
        part["column"], part["child"] = own.nodes["column"], own.nodes["child"] + offset
        part["cut"] = np.where(cuts == LEAF, LEAF, _renumbered(own.bins, bins).take(cuts, mode="clip"))
    return StackedTrees(
        *bins,
        nodes,
        np.concatenate([own.values for own in models]),
        np.concatenate([own.roots + offset for own, offset in zip(models, offsets, strict=False)]),
        np.concatenate([own.depths for own in models]),
        np.cumsum([0, *(len(own.roots) for own in models)]),
        np.concatenate([own.biases for own in models]),
        np.concatenate([own.is_logit for own in models]),
    )


def _renumbered(coarse: Bins, fine: Bins) -> Indices:
    """Return the number of the first fine bin within each coarse bin."""
    parts = np.split(coarse.edges, coarse.starts[1:-1])
    return np.concatenate(
        [
            start + np.searchsorted(fine.edges[start:stop], own)
            for own, start, stop in zip(parts, fine.starts, fine.starts[1:], strict=False)
        ]
    )
