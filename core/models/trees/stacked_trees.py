"""`StackedTrees`, the layout in which compiled code takes the trees of one model or of several.

All trees go down one level at a time. Their steps do not wait for each other and take no jump that could be
mispredicted, which is several times as fast as following each tree to its leaf.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.arrays import Array, Indices, Mask
from core.compiling import Record, Records, allocating, compiled, internal
from core.decision import finite_logit
from core.models.trees.flat_trees import Bins

BinNumbers = NDArray[np.int32]
NodeNumbers = NDArray[np.uint32]
Bytes = NDArray[np.uint8]

# A node leads to `child` where the bin in its column is below `cut`, and else to the node after that.
# Feature `f` has the columns `2f` and `2f + 1`. A missing value is above every cut in the first, and below
# every cut in the second. A leaf has the cut `LEAF`, and is its own child.
NODE = np.dtype([("column", "u4"), ("cut", "i4"), ("child", "u4")])
LEAF = 2**31 - 1
# With MANY_POINTS or more, a tree is applied to all points at once, if they reach at most FEW_LEAVES leaves.
MANY_POINTS, FEW_LEAVES = 8, 64


class StackedTrees(NamedTuple):
    """The trees of models that share their bins. Those of model `m` begin at `model_starts[m]`.

    `values` has an entry for each node. A model's trees are in the order of their `depths`, deepest first.
    """

    edges: Array
    bin_starts: Indices
    nodes: Records
    values: Array
    roots: NodeNumbers
    depths: Indices
    model_starts: Indices
    biases: Array
    is_logit: Mask

    @property
    def bins(self) -> Bins:
        return Bins(self.edges, self.bin_starts)

    def logits(self, points: Array) -> Array:
        """Return each model's favorable log-odds at each of `[n, F]` points, as `[n, models]`."""
        found = totals(self, np.ascontiguousarray(points, dtype=float))
        return found if self.is_logit.all() else np.where(self.is_logit, found, finite_logit(found))


@internal
def bin_of(edges: Array, bin_starts: Indices, feature: int, position: float) -> int:
    found, count = bin_starts[feature], bin_starts[feature + 1] - bin_starts[feature] - 1
    if position != position:
        return found + count
    while count > 1:
        half = count >> 1
        found += half * (edges[np.uint64(found + half)] <= position)
        count -= half
    return found


@allocating
def find_bins(trees: StackedTrees, point: Array) -> BinNumbers:
    """Return a point's bin in each column. Each feature has two columns, as `NODE` describes."""
    bins = np.empty(2 * len(point), np.int32)
    for feature in range(len(point)):
        bins[2 * feature] = own = bin_of(trees.edges, trees.bin_starts, feature, point[feature])
        bins[2 * feature + 1] = own if point[feature] == point[feature] else -1
    return bins


@internal
def next_node(node: Record, found: int) -> int:
    return np.uint32(node.child + np.uint32(found >= node.cut))


@internal
def total(trees: StackedTrees, model: int, bins: BinNumbers, at: NodeNumbers) -> float:
    """Return one model's total at one point. `at` is scratch space for a node of each of its trees."""
    start, count = trees.model_starts[model], trees.model_starts[model + 1] - trees.model_starts[model]
    nodes, at, found = trees.nodes, at[:count], trees.biases[model]
    for tree in range(np.uint64(count)):
        at[tree] = trees.roots[np.uint64(start) + tree]
    for level in range(trees.depths[start]):
        while trees.depths[start + count - 1] <= level:
            count -= 1
        for tree in range(np.uint64(count)):
            node = nodes[at[tree]]
            at[tree] = next_node(node, bins[node.column])
    for leaf in at:
        found += trees.values[leaf]
    return found


@compiled
def totals(trees: StackedTrees, points: Array) -> Array:
    """Return each model's total at each of `[n, F]` points, as `[n, models]`."""
    count, nodes, values = len(points), trees.nodes, trees.values
    found = np.empty((count, len(trees.biases)))
    if count < MANY_POINTS:
        for row in range(count):
            own, at = find_bins(trees, points[row]), np.empty(len(trees.roots), np.uint32)
            for model in range(len(trees.biases)):
                found[row, model] = total(trees, model, own, at)
        return found
    bins, table, spans = _bins_by_column(trees, points)
    sums, groups, at = np.empty(count), np.empty(count, np.uint8), np.empty(count, np.uint32)
    ends, reached = np.empty(FEW_LEAVES, np.uint32), np.empty(FEW_LEAVES)
    for model in range(len(trees.biases)):
        sums[:], common = 0, trees.biases[model]
        for tree in range(trees.model_starts[model], trees.model_starts[model + 1]):
            used = _split_points(nodes, trees.roots[tree], table, spans, groups, ends)
            if used == 1:
                common += values[ends[0]]
            elif used:
                for group in range(used):
                    reached[group] = values[ends[group]]
                for row in range(np.uint64(count)):
                    sums[row] += reached[groups[row]]
            else:
                at[:] = trees.roots[tree]
                for _ in range(trees.depths[tree]):
                    for row in range(np.uint64(count)):
                        node = nodes[at[row]]
                        at[row] = next_node(node, bins[node.column, row])
                for row in range(np.uint64(count)):
                    sums[row] += values[at[row]]
        for row in range(count):
            found[row, model] = common + sums[row]
    return found


@allocating
def _bins_by_column(trees: StackedTrees, points: Array) -> tuple[BinNumbers, Bytes, Indices]:
    """Return the points' `[2F, n]` bins, the same as bytes, and each column's lowest and highest bin.

    The bytes count from the lowest bin of their column.
    """
    count, width = points.shape
    bins, table = np.empty((2 * width, count), np.int32), np.empty((2 * width, count), np.uint8)
    spans, positions = np.empty((2 * width, 2), np.int64), np.empty(count)
    for feature in range(width):
        edges, start = trees.edges, trees.bin_starts[feature]
        missing, own, other = trees.bin_starts[feature + 1] - 1, bins[2 * feature], bins[2 * feature + 1]
        for row in range(np.uint64(count)):
            positions[row], own[row] = points[row, feature], start
        # This is `bin_of`, with all points taking each step together.
        left = missing - start
        while left > 1:
            half = left >> 1
            for row in range(np.uint64(count)):
                own[row] += half * (edges[np.uint64(own[row] + half)] <= positions[row])
            left -= half
        for row in range(np.uint64(count)):
            is_known = positions[row] == positions[row]
            own[row], other[row] = own[row] if is_known else missing, own[row] if is_known else -1
    for column in range(2 * width):
        own, lowest, highest = bins[column], np.int32(LEAF), np.int32(-1)
        for row in range(np.uint64(count)):
            lowest, highest = min(lowest, own[row]), max(highest, own[row])
        spans[column, 0], spans[column, 1] = lowest, highest
        for row in range(np.uint64(count)):
            table[column, row] = own[row] - lowest
    return bins, table, spans


@internal
def _split_points(
    nodes: Records, root: int, table: Bytes, spans: Indices, groups: Bytes, ends: NodeNumbers
) -> int:
    """Send all points down one tree in groups, with one pass over them for each split, which vectorizes.

    This fills in each point's group and each group's leaf. It returns the number of groups, or 0 where there
    are too many or a byte cannot hold a column's bins.
    """
    groups[:] = 0
    ends[0], used, group = root, 1, 0
    while group < used:
        node = nodes[ends[group]]
        lowest, highest = spans[node.column, 0], spans[node.column, 1]
        if node.cut == LEAF:
            group += 1
        elif node.cut <= lowest or node.cut > highest:
            ends[group] = next_node(node, lowest)
        elif used == len(ends) or highest - lowest > 255:
            return 0
        else:
            cut, old, new, column = (
                np.uint8(node.cut - lowest),
                np.uint8(group),
                np.uint8(used),
                table[node.column],
            )
            for row in range(np.uint64(len(groups))):
                groups[row] = new if (groups[row] == old) & (column[row] >= cut) else groups[row]
            ends[group], ends[used] = node.child, node.child + 1
            used += 1
    return used
