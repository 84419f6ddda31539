"""How the trees' totals change when one feature alone moves to another bin, for all such moves at once.

Each tree is walked along the point's own path. The bins that a node on it would send the other way make a
*fork*, which is followed from there with every other feature held, to the leaves that its bins reach.
"""

import numpy as np

from core.arrays import Array, Indices
from core.compiling import Records, allocating, internal
from core.models.trees.stacked_trees import BinNumbers, NodeNumbers, StackedTrees, next_node

# The bins of `feature` from `low` to before `stop` have got to `node`, in the block's tree number `tree`.
FORK = np.dtype([("node", "u4"), ("feature", "u4"), ("low", "i4"), ("stop", "i4"), ("tree", "u4")])
# The most trees that go down together, and the most levels that they have in all.
BLOCK_TREES, BLOCK_LEVELS = 32, 256
# Further forks of a block are left out, which only makes the search steer worse.
MAX_FORKS = 6000
# Each block of trees adds a further multiple of this to the ends that it notes. The ends of earlier blocks
# then lose every comparison, and need not be cleared.
BLOCK_OFFSET = 2**33


@allocating
def add_changes(
    trees: StackedTrees, bins: BinNumbers, weights: Array, reach: Indices, changes: Array
) -> None:
    """Add the first models' changes, times their `weights`, to a difference array over the bins.

    Feature `f` moves within the bins from `reach[2f + 1]` to before `−reach[2f]`.
    """
    ends, offset = np.zeros((BLOCK_TREES, len(bins)), np.int64), 0
    forks, at = np.empty(MAX_FORKS, FORK), np.empty(BLOCK_TREES, np.uint32)
    for model in range(len(weights)):
        start, stop = trees.model_starts[model], trees.model_starts[model + 1]
        while start < stop:
            depth = trees.depths[start]
            size = min(stop - start, BLOCK_TREES, 1 + BLOCK_LEVELS // max(depth, 1))
            for tree in range(size):
                at[tree] = trees.roots[start + tree]
            count, start, offset = np.uint64(0), start + size, offset + BLOCK_OFFSET
            for _ in range(depth):
                count = _follow_forks(trees.nodes, bins, forks, count)
                count = _follow_paths(trees.nodes, bins, at[:size], reach, ends, offset, forks, count)
            weight = weights[model]
            for index in range(count):
                fork = forks[index]
                change = weight * (trees.values[fork.node] - trees.values[at[fork.tree]])
                changes[np.uint32(fork.low)] += change
                changes[np.uint32(fork.stop)] -= change


@internal
def _follow_paths(
    nodes: Records,
    bins: BinNumbers,
    at: NodeNumbers,
    reach: Indices,
    ends: Indices,
    offset: int,
    forks: Records,
    count: int,
) -> int:
    """Take the point one level down each tree, add the forks there, and return the number of forks.

    `ends` has, for each tree and in the form of `reach`, the bins that have stayed on the path so far. An
    upper end is negated, so that the same arithmetic serves both sides without a jump.
    """
    count = min(count, np.uint64(MAX_FORKS - BLOCK_TREES - 1))
    for tree in range(np.uint64(len(at))):
        node = nodes[at[tree]]
        feature, child, cut = np.uint32(node.column >> 1), node.child, np.int64(node.cut)
        side = np.uint32(bins[node.column] >= cut)
        column, sign = np.uint32(2 * feature + side), 2 * np.int64(side) - 1
        end = max(ends[tree, column] - offset, reach[column])
        at[tree], ends[tree, column] = child + side, max(end, sign * cut) + offset
        fork = forks[count]
        fork.node, fork.feature, fork.tree = child + 1 - side, feature, tree
        fork.low, fork.stop = min(cut, sign * end), max(cut, sign * end)
        count += np.uint64(end < sign * cut)
    return count


@internal
def _follow_forks(nodes: Records, bins: BinNumbers, forks: Records, count: int) -> int:
    """Take each fork one level down, divide it where its own feature is tested, and return their number."""
    old = count
    for index in range(old):
        fork = forks[index]
        node = nodes[fork.node]
        if node.column >> 1 != fork.feature:
            fork.node = next_node(node, bins[node.column])
            continue
        upper, is_divided = forks[count], (fork.low < node.cut) & (node.cut < fork.stop)
        upper.node, upper.feature, upper.tree = node.child + 1, fork.feature, fork.tree
        upper.low, upper.stop = node.cut, fork.stop
        fork.node, fork.stop = next_node(node, fork.low), node.cut if is_divided else fork.stop
        count += np.uint64(is_divided & (count < MAX_FORKS - 1))
    return count
