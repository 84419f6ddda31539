"""Find the lowest total that trees give anywhere in a box of feature values, by branch and bound."""

import numpy as np

from core.arrays import Array
from core.compiling import allocating, compiled, internal
from core.models.trees.stacked_trees import LEAF, BinNumbers, NodeNumbers, StackedTrees, find_bins, next_node

# The most nodes that wait while one tree is searched. Only a damaged tree is this deep.
MAX_PENDING = 4096


@compiled
def lowest_total(trees: StackedTrees, low: Array, high: Array, enough: float, max_boxes: int) -> float:
    """Return a lower bound on the first model's total between `[F]` corners.

    A missing value is NaN in both.

    It is the lowest total itself, unless that is `enough` or more, or takes more than `max_boxes` boxes to
    find. A box's bound is the sum of each tree's lowest leaf in it. The box is then halved at a threshold of
    the tree whose leaves differ most, until every tree has one value in it.
    """
    nodes, pending = trees.nodes, np.empty(MAX_PENDING, np.uint32)
    first, last = find_bins(trees, low), find_bins(trees, high)
    varying, count, settled = _descend(trees, first, last), 0, trees.biases[0]
    # Most trees have one value in the whole box, and need no second look.
    for node_number in varying:
        is_settled = nodes[node_number].cut == LEAF
        varying[count] = node_number
        settled, count = settled + trees.values[node_number] * is_settled, count + (not is_settled)
    lowest, boxes = np.inf, [(first, last)]
    while boxes:
        first, last = boxes.pop()
        max_boxes -= 1
        bound, widest, split = settled, 0.0, 0
        for root in varying[:count]:
            least, most, fork = _leaf_range(trees, root, first, last, pending)
            bound += least
            if most - least > widest and fork >= 0:
                widest, split = most - least, fork
        if widest == 0 or bound >= min(lowest, enough) or max_boxes <= 0:
            lowest = min(lowest, bound)
            continue
        node = nodes[split]
        upper_first, lower_last = first.copy(), last.copy()
        for column in (np.int64(node.column), np.int64(node.column) ^ 1):
            upper_first[column], lower_last[column] = node.cut, node.cut - 1
        boxes.append((upper_first, last))
        boxes.append((first, lower_last))
    return lowest


@allocating
def _descend(trees: StackedTrees, first: BinNumbers, last: BinNumbers) -> NodeNumbers:
    """Return each tree's first node that divides a box of bins, or the box's leaf if none does."""
    at = trees.roots[: trees.model_starts[1]].copy()
    for _ in range(trees.depths[0]):
        for tree in range(np.uint64(len(at))):
            node = trees.nodes[at[tree]]
            low, high = next_node(node, first[node.column]), next_node(node, last[node.column])
            at[tree] = low + (high - low) * (at[tree] - low)
    return at


@internal
def _leaf_range(
    trees: StackedTrees, root: int, first: BinNumbers, last: BinNumbers, pending: NodeNumbers
) -> tuple[float, float, int]:
    """Return a tree's lowest and highest leaf in a box of bins, and its first node that divides the box, or
    −1.
    """
    least, most, fork, at, count = np.inf, -np.inf, -1, root, 0
    while True:
        node = trees.nodes[at]
        if node.cut == LEAF:
            least, most = min(least, trees.values[at]), max(most, trees.values[at])
            if count == 0:
                return least, most, fork
            count -= 1
            at = pending[count]
            continue
        if (first[node.column] < node.cut) & (node.cut <= last[node.column]):
            if count == len(pending):
                return -np.inf, np.inf, fork
            fork = np.int64(at) if fork < 0 else fork
            pending[count] = node.child + 1
            count += 1
        at = next_node(node, first[node.column])
