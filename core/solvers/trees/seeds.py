"""Starting points in the live model's good leaves, for changes that only pay together."""

import numpy as np

from core.arrays import Array
from core.compiling import allocating
from core.models.trees.stacked_trees import LEAF, StackedTrees, bin_of, find_bins, next_node
from core.solvers.trees.arrays import Moves, Space
from core.solvers.trees.options import TreeOptions

# A step on a path from a root: the node that it leads to, its depth, and what it asks of one feature.
STEP = np.dtype(
    [
        *((name, "i8") for name in ("node", "depth", "column", "first", "last", "move", "changes")),
        ("cost", "f8"),
    ]
)
MAX_DEPTH = 256


@allocating
def find_seeds(
    trees: StackedTrees,
    space: Space,
    moves: Moves,
    origin: Array,
    lacking: float,
    budget: float,
    price: float,
    options: TreeOptions,
) -> Array:
    """Return points in leaves that take several changes to reach.

    They are the best by their cost plus the `price` of the gain that they still lack.
    """
    nodes, efforts, bins = trees.nodes, moves.efforts, find_bins(trees, origin)
    cheapest, is_fixed = np.full(len(trees.edges), -1), np.empty(len(origin), np.bool_)
    for column in range(len(origin)):
        is_fixed[column] = not space.features[column].low < space.features[column].high
        for move in range(moves.starts[column], moves.starts[column + 1]):
            found = bin_of(trees.edges, trees.bin_starts, column, moves.positions[move])
            if cheapest[found] < 0:
                cheapest[found] = move
    seeds, merits = np.empty((options.seeds, len(origin))), np.full(options.seeds, np.inf)
    pending, path = np.empty(2 * MAX_DEPTH, STEP), np.empty(MAX_DEPTH, STEP)
    worst, count, steps_left = 0, 0, options.seed_steps
    for root in trees.roots[: trees.model_starts[1]]:
        at = root
        while nodes[at].cut != LEAF:
            at = next_node(nodes[at], bins[nodes[at].column])
        value, step, waiting = trees.values[at], pending[0], 1
        step.node, step.depth, step.changes, step.cost = root, 0, 0, 0
        while waiting and steps_left:
            waiting, steps_left = waiting - 1, steps_left - 1
            depth = pending[waiting].depth
            path[depth] = pending[waiting]
            here, at = path[depth], np.uint32(path[depth].node)
            while nodes[at].cut != LEAF and is_fixed[nodes[at].column >> 1]:
                at = next_node(nodes[at], bins[nodes[at].column])
            node = nodes[at]
            if node.cut == LEAF:
                gain = trees.values[at] - value
                merit = here.cost + price * max(lacking - gain, 0)
                if here.changes > 1 and gain > 0 and merit < merits[worst]:
                    for column in range(len(origin)):
                        seeds[worst, column] = origin[column]
                    for step in path[1 : depth + 1]:
                        seeds[worst, step.column] = moves.positions[step.move]
                    merits[worst], count = merit, min(count + 1, len(merits))
                    for index in range(len(merits)):
                        worst = index if merits[index] > merits[worst] else worst
                continue
            column = np.int64(node.column >> 1)
            low, high, before = trees.bin_starts[column], trees.bin_starts[column + 1] - 1, 0.0
            for index in range(1, depth + 1):
                if path[index].column == column:
                    low, high, before = path[index].first, path[index].last, efforts[path[index].move]
            for side in range(2 if depth + 1 < MAX_DEPTH else 0):
                first, last = (max(low, node.cut), high) if side else (low, min(high, node.cut - 1))
                found, toward = min(max(bins[2 * column], first), last), 1 if first > bins[2 * column] else -1
                while first <= found <= last and cheapest[found] < 0:
                    found += toward
                if not first <= found <= last:
                    continue
                after = efforts[cheapest[found]]
                cost = max(here.cost, after) if space.is_maximum else here.cost + after - before
                changes = here.changes + (before == 0 and after > 0)
                if cost < budget and changes <= space.max_changes:
                    step, waiting = pending[waiting], waiting + 1
                    step.node, step.depth, step.column = node.child + side, depth + 1, column
                    step.first, step.last, step.move, step.changes, step.cost = (
                        first,
                        last,
                        cheapest[found],
                        changes,
                        cost,
                    )
    return seeds[:count]
