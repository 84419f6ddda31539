"""`StackedTrees`, the layout in which compiled code takes the trees of one model or of several.

All trees go down one level at a time. Their steps do not wait for each other and take no jump that could be
mispredicted, which is several times as fast as following each tree to its leaf. Several points share the work
on the way that they have in common.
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
Bits = NDArray[np.uint64]

# A node leads to `child` where the bin in its column is below `cut`, and else to the node after that.
# Feature `f` has the columns `2f` and `2f + 1`. A missing value is above every cut in the first, and below
# every cut in the second. A leaf has the cut `LEAF`, and is its own child.
NODE = np.dtype([("column", "u4"), ("cut", "i4"), ("child", "u4")])
LEAF = 2**31 - 1
# With MANY_POINTS or more, a tree is applied to all points at once, if they reach at most FEW_LEAVES leaves.
MANY_POINTS, FEW_LEAVES = 8, 64
# From 2 points up to this many, `totals_by_bits` is quicker than `totals`. It takes so many trees at a time.
FEW_POINTS, TREES_AT_ONCE = 256, 128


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
        kernel = totals_by_bits if 1 < len(points) <= FEW_POINTS else totals
        found = kernel(self, np.ascontiguousarray(points, dtype=float))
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
    spans, positions, edges = np.empty((2 * width, 2), np.int64), np.empty(count), trees.edges
    for feature in range(width):
        missing, own, other = trees.bin_starts[feature + 1] - 1, bins[2 * feature], bins[2 * feature + 1]
        least, most, known = np.inf, -np.inf, 0
        for row in range(np.uint64(count)):
            positions[row] = position = points[row, feature]
            least, most = position if position < least else least, position if position > most else most
            known += position == position
        first = bin_of(edges, trees.bin_starts, feature, least) if known else missing
        last = bin_of(edges, trees.bin_starts, feature, most) if known else -1
        spans[2 * feature, 0], spans[2 * feature, 1] = first, last if known == count else missing
        spans[2 * feature + 1, 0], spans[2 * feature + 1, 1] = first if known == count else -1, last
        # This is `bin_of` among the bins that occur, with all points taking each step together.
        own[:], left = first, last + 1 - first
        while left > 1:
            half = left >> 1
            for row in range(np.uint64(count)):
                own[row] += half * (edges[np.uint64(own[row] + half)] <= positions[row])
            left -= half
        for row in range(np.uint64(count)):
            is_known = positions[row] == positions[row]
            own[row], other[row] = own[row] if is_known else missing, own[row] if is_known else -1
    for column in range(2 * width):
        own, lowest = bins[column], np.int32(spans[column, 0])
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


@compiled
def totals_by_bits(trees: StackedTrees, points: Array) -> Array:
    """Do what `totals` does, with a set of up to 64 points held as the bits of one word.

    A split then takes a few instructions for the whole set, and no jump.
    """
    found, size = np.empty((len(points), len(trees.biases))), 64 * TREES_AT_ONCE + 2
    above, may_pass = np.empty(len(trees.edges) + 1, np.uint64), np.empty(2 * points.shape[1], np.uint64)
    numbers, sets = np.empty((4, size), np.uint32), np.empty((4, size), np.uint64)
    # For each group of four points, the sum of the leaves that each of its 16 subsets reaches.
    sums = np.empty((16, 16))
    for first in range(0, len(points), 64):
        count = min(len(points) - first, 64)
        _sets_by_bin(trees, points[first : first + count], above, may_pass)
        for model in range(len(trees.biases)):
            sums[:] = 0
            for tree in range(trees.model_starts[model], trees.model_starts[model + 1], TREES_AT_ONCE):
                roots = trees.roots[tree : min(tree + TREES_AT_ONCE, trees.model_starts[model + 1])]
                for leaf in range(_reach_leaves(trees.nodes, roots, count, above, may_pass, numbers, sets)):
                    value, own = trees.values[numbers[0, leaf]], sets[0, leaf]
                    for group in range(np.uint64((count + 3) >> 2)):
                        sums[group, own & np.uint64(15)] += value
                        own >>= np.uint64(4)
            for row in range(count):
                whole = trees.biases[model]
                for subset in range(16):
                    whole += sums[row >> 2, subset] * (subset >> (row & 3) & 1)
                found[first + row, model] = whole
    return found


@internal
def _sets_by_bin(trees: StackedTrees, points: Array, above: Bits, may_pass: Bits) -> None:
    """Fill in the set of the points in or `above` each bin, and of those that `may_pass` a column's cuts.

    The last entry of `above` is for leaves, which no point passes.
    """
    above[:] = 0
    for feature in range(points.shape[1]):
        start, missing = trees.bin_starts[feature], trees.bin_starts[feature + 1] - 1
        position, found, later = np.nan, missing, np.uint64(0)
        for row in range(len(points)):
            if points[row, feature] != position:
                position = points[row, feature]
                found = bin_of(trees.edges, trees.bin_starts, feature, position)
            above[found] |= np.uint64(1) << np.uint64(row)
        may_pass[2 * feature], may_pass[2 * feature + 1] = ~np.uint64(0), ~above[missing]
        for found in range(missing, start - 1, -1):
            later |= above[np.uint64(found)]
            above[np.uint64(found)] = later


@internal
def _reach_leaves(
    nodes: Records,
    roots: NodeNumbers,
    points: int,
    above: Bits,
    may_pass: Bits,
    numbers: NodeNumbers,
    sets: Bits,
) -> int:
    """Send so many `points` down some trees, a level at a time, and return how many leaves they reach.

    The first rows of `numbers` and `sets` get each of those leaves with its points. The others are scratch.
    """
    leaves, at, onward, children = numbers[0], numbers[1], numbers[2], numbers[3]
    in_leaf, arrived, going_on, passing = sets[0], sets[1], sets[2], sets[3]
    count, reached, last = np.uint64(len(roots)), np.uint64(0), np.uint32(len(above) - 1)
    for i in range(count):
        at[i], arrived[i] = roots[i], ~np.uint64(0) >> np.uint64(64 - points)
    while count:
        for i in range(count):
            node = nodes[at[i]]
            children[i] = node.child
            passing[i] = arrived[i] & above[min(np.uint32(node.cut), last)] & may_pass[node.column]
        # Every entry is written, and is overwritten by the next unless it counts.
        kept = np.uint64(0)
        for i in range(count):
            child, own, right = children[i], arrived[i], passing[i]
            is_leaf = np.uint64(child == at[i])
            leaves[reached], in_leaf[reached] = child, own
            reached += is_leaf
            onward[kept], going_on[kept] = child, own ^ right
            kept += np.uint64(own != right) & ~is_leaf
            onward[kept], going_on[kept] = child + 1, right
            kept += np.uint64(right != 0)
        at, onward, arrived, going_on, count = onward, at, going_on, arrived, kept
    return reached
