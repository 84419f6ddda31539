"""The gain of every move of a single feature from a center, in one pass over the trees."""

import math

import numpy as np

from core.arrays import Array, Indices
from core.compiling import allocating, internal
from core.models.trees.stacked_trees import LEAF, StackedTrees, bin_of, find_bins, totals
from core.problem.grid import value_differs
from core.solvers.trees.arrays import Moves, Space, Target
from core.solvers.trees.changes import add_changes
from core.solvers.trees.margins import furthest, linearize_risk, live_total, noisy, noisy_points
from core.solvers.trees.options import TreeOptions
from core.solvers.trees.rules import Formulas, derive


@allocating
def measure_gains(
    trees: StackedTrees,
    space: Space,
    formulas: Formulas,
    target: Target,
    moves: Moves,
    center: Array,
    budget: float,
    options: TreeOptions,
) -> float:
    """Fill in the gains of the moves within the budget, and return the gain that the center lacks.

    A gain is a weighted mean of the changes in the totals. The weight goes to the live model where approval
    lacks most, and else to the totals behind the risk, each by how strongly the risk depends on it.
    """
    features, models = space.features, len(trees.biases)
    lacking, live_share = target.total - live_total(trees, features, formulas, target, center), 1.0
    points = noisy_points(features, formulas, center, target.offsets)
    weights, rows, whole = totals(trees, points), min(len(points), options.gain_samples), 0.0
    if rows:
        shift = linearize_risk(weights, trees.is_logit, target)
        live_share = 1 / (1 + math.exp((shift - lacking) / options.blend))
        lacking = max(lacking, shift)
        for row in range(rows):
            for model in range(models):
                whole += weights[row, model]
    moves.gains[:] = 0
    for part in range(0 if live_share > 0.02 else 1, 2 if live_share < 0.98 else 1):
        is_live = part == 0
        tolerance = target.tolerance if is_live else 0.0
        quantiles = np.zeros((1, len(center))) if is_live else target.quantiles
        reach, changes = (
            _reach(trees, space, moves, quantiles, tolerance, budget),
            np.zeros(len(trees.edges) + 1),
        )
        for row in range(1 if is_live else rows):
            shares = np.empty(1 if is_live else models)
            for model in range(len(shares)):
                share = live_share if is_live else (1 - live_share) * weights[row, model] / whole
                shares[model] = share / len(quantiles)
            add_changes(trees, find_bins(trees, center if is_live else points[row]), shares, reach, changes)
        for index in range(1, len(changes)):
            changes[index] += changes[index - 1]
        # The changes are a mean over the other features' noise. A feature's own noise is averaged here.
        shifted = noisy_points(features, formulas, center, quantiles)
        for row in range(len(quantiles)):
            _add_gains(
                trees,
                space,
                formulas,
                moves,
                center,
                shifted[row],
                quantiles[row],
                tolerance,
                budget,
                changes,
            )
    return lacking


@allocating
def _reach(
    trees: StackedTrees, space: Space, moves: Moves, offsets: Array, tolerance: float, budget: float
) -> Indices:
    """Return the bins that each feature can reach within the budget, in the form that `add_changes` takes."""
    features, positions, efforts = space.features, moves.positions, moves.efforts
    edges, bin_starts, reach = trees.edges, trees.bin_starts, np.empty(2 * len(features), np.int64)
    for column in range(len(features)):
        feature = features[column]
        low = high = feature.origin
        for move in range(moves.starts[column] + 1, moves.starts[column + 1]):
            if efforts[move] <= budget:
                low, high = min(low, positions[move]), max(high, positions[move])
        # The reach of a feature that cannot move is empty.
        first, last = (bin_starts[column], bin_starts[column + 1] - 2) if feature.is_derived else (LEAF, -1)
        for row in range(len(offsets) if feature.low < feature.high else 0):
            for end in (low, high):
                position = noisy(feature, furthest(feature, end, tolerance), offsets[row, column])
                found = bin_of(edges, bin_starts, column, position)
                first, last = min(first, found), max(last, found)
        reach[2 * column], reach[2 * column + 1] = -last - 1, first
    return reach


@allocating
def _add_gains(
    trees: StackedTrees,
    space: Space,
    formulas: Formulas,
    moves: Moves,
    center: Array,
    point: Array,
    offsets: Array,
    tolerance: float,
    budget: float,
    changes: Array,
) -> None:
    """Look up each move in the changes by bin around `point`, which is the center plus the offsets.

    With a tolerance, a move gets the least change on its way further.
    """
    edges, bin_starts, trial = trees.edges, trees.bin_starts, point.copy()
    positions, efforts, gains = moves.positions, moves.efforts, moves.gains
    for column in range(len(center)):
        feature, first, at_center = space.features[column], moves.starts[column], 0.0
        if moves.starts[column + 1] == first + 1:
            continue
        near = far = bin_of(edges, bin_starts, column, center[column])
        # The center's own position comes first, as the base that the moves count from.
        for move in range(first - 1, moves.starts[column + 1]):
            if move >= first and efforts[move] > budget:
                continue
            position = noisy(feature, center[column] if move < first else positions[move], offsets[column])
            near = _bin_from(edges, near, position)
            gain = changes[near]
            if tolerance:
                far = _bin_from(edges, far, furthest(feature, position, tolerance))
                for index in range(min(near, far), max(near, far) + 1):
                    gain = min(gain, changes[index])
            if feature.is_source and not feature.is_derived:
                trial[column] = position
                derive(formulas, trial, point)
                for formula in formulas.entries[: formulas.derivations]:
                    if value_differs(trial[formula.column], point[formula.column]):
                        gain += changes[bin_of(edges, bin_starts, formula.column, trial[formula.column])]
                trial[column] = point[column]
            if move < first:
                at_center = gain
            else:
                gains[move] += gain - at_center


@internal
def _bin_from(edges: Array, start: int, position: float) -> int:
    """Return the bin of a position that is not missing, by searching from a nearby bin of its feature."""
    found = np.uint64(start)
    while edges[found + np.uint64(1)] <= position:
        found += np.uint64(1)
    while edges[found] > position:
        found -= np.uint64(1)
    return np.int64(found)
