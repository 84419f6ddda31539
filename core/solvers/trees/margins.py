"""How far a point is from the target, computed on the flat trees.

It is the compiled form of `Problem.margin`.
"""

import math

import numpy as np

from core.arrays import Array, Mask
from core.compiling import Record, Records, allocating, internal
from core.features.feature import FLOAT32_MAX
from core.models.trees.lowest_total import lowest_total
from core.models.trees.stacked_trees import StackedTrees, find_bins, total, totals
from core.problem.grid import ON_GRID, value_differs
from core.risk.entropic import add_loss, logit, risk_of_sums
from core.solvers.trees.arrays import Target
from core.solvers.trees.rules import RATIO, SUM, Formulas, derive

# The most boxes in which the lowest total is looked for.
MAX_BOXES = 200
# Bisection finds the shift of all totals that brings the risk to τ. It looks within `MAX_SHIFT`, and halves
# the interval `HALVINGS` times.
MAX_SHIFT, HALVINGS = 16.0, 11
# With a larger θ all weight would fall on the worst model, and the search would zigzag between the models.
MAX_STEERING_THETA = 20.0


@internal
def furthest(feature: Record, position: float, tolerance: float) -> float:
    """Return where a number ends up if it goes further by `tolerance` of its change, as in `tolerated`."""
    change, by_hand = position - feature.baseline, position - feature.origin
    further = tolerance * (by_hand if by_hand != 0 and by_hand * change <= 0 else change)
    if feature.has_levels or not abs(further) > 0:
        return position
    further = np.trunc(further * (1 + ON_GRID)) if feature.is_integer else further
    return min(max(position + further, min(feature.least, position)), max(feature.most, position))


@allocating
def live_total(
    trees: StackedTrees, features: Records, formulas: Formulas, target: Target, point: Array
) -> float:
    """Return the live model's lowest total within the tolerance of a point.

    Protected features are tried both as they are and aged.
    """
    found, ages = _tolerated_total(trees, features, formulas, target.tolerance, point), False
    for feature in features:
        ages |= feature.aging != 0
    if not ages:
        return found
    aged = point.copy()
    for column in range(len(point)):
        aged[column] += features[column].aging
    derive(formulas, aged, point)
    return min(found, _tolerated_total(trees, features, formulas, target.tolerance, aged))


@allocating
def _tolerated_total(
    trees: StackedTrees, features: Records, formulas: Formulas, tolerance: float, point: Array
) -> float:
    if tolerance == 0:
        return total(trees, np.int64(0), find_bins(trees, point), np.empty(trees.model_starts[1], np.uint32))
    low, high = point.copy(), point.copy()
    for column in range(len(point)):
        feature = features[column]
        if not feature.is_derived and feature.aging == 0 and point[column] == point[column]:
            end = furthest(feature, point[column], tolerance)
            low[column], high[column] = min(point[column], end), max(point[column], end)
    _derive_box(formulas, low, high)
    return lowest_total(trees, low, high, np.inf, np.int64(MAX_BOXES))


@internal
def _derive_box(formulas: Formulas, low: Array, high: Array) -> None:
    """Widen the derived features of a box to all that their sources allow, by interval arithmetic."""
    for formula in formulas.entries[: formulas.derivations]:
        least = most = 0.0 if formula.kind == SUM else 1.0
        is_wide = False
        for index in range(formula.start, formula.stop):
            term = formulas.terms[index]
            a, b = term.coefficient * low[term.column], term.coefficient * high[term.column]
            is_wide |= value_differs(a, b)
            if formula.kind == SUM:
                least, most = least + min(a, b), most + max(a, b)
                continue
            if formula.kind == RATIO and index > formula.start:
                a, b = (1 / a, 1 / b) if a * b > 0 else (-FLOAT32_MAX, FLOAT32_MAX)
            corners = (least * a, least * b, most * a, most * b)
            least, most = min(corners), max(corners)
        if is_wide and low[formula.column] == low[formula.column]:
            low[formula.column], high[formula.column] = (
                min(least, low[formula.column]),
                max(most, high[formula.column]),
            )


@internal
def noisy(feature: Record, position: float, offset: float) -> float:
    """Return a position with noise, as in `Neighborhood.around`."""
    if offset == 0 or feature.is_unknown:
        return position
    moved = np.rint(position + offset) if feature.is_whole else position + offset
    return (
        min(max(moved, min(feature.least, position)), max(feature.most, position))
        if feature.is_clipped
        else moved
    )


@allocating
def noisy_points(features: Records, formulas: Formulas, point: Array, offsets: Array) -> Array:
    points = np.empty_like(offsets)
    for row in range(np.uint64(len(offsets))):
        for column in range(np.uint64(len(point))):
            points[row, column] = point[column] + offsets[row, column]
    for column in range(len(point)):
        feature = features[column]
        for row in range(len(offsets) if feature.is_unknown or feature.is_whole or feature.is_clipped else 0):
            points[row, column] = noisy(feature, point[column], offsets[row, column])
    for row in range(len(offsets) if formulas.derivations else 0):
        derive(formulas, points[row], point)
    return points


@internal
def _loss(own: float, is_logit: bool, cutoff_logit: float) -> float:
    return 1 / (1 + math.exp((own if is_logit else logit(own)) - cutoff_logit))


@internal
def margin_of_totals(found: Array, is_logit: Mask, target: Target, shift: float) -> float:
    """Return `logit τ − logit risk` for `[offsets, models]` totals, after adding `shift` to each."""
    sums = (0.0, 0.0, 0.0)
    for row in range(len(found)):
        for model in range(len(is_logit)):
            loss = _loss(found[row, model] + shift, is_logit[model], target.cutoff_logit)
            sums = add_loss(sums, loss, target.weights[model], target.theta)
    return logit(target.tau) - logit(risk_of_sums(sums, target.theta))


@allocating
def margins(
    trees: StackedTrees, features: Records, formulas: Formulas, target: Target, point: Array
) -> tuple[float, float]:
    """Return the approval margin and the risk margin, both roughly in log-odds.

    A point reaches the target if neither is negative.
    """
    approval = live_total(trees, features, formulas, target, point) - target.total
    # Near the middle, a logit moves four times as fast as its probability.
    approval *= 1 if trees.is_logit[0] else 4
    if len(target.offsets) == 0:
        return approval, np.inf
    found = totals(trees, noisy_points(features, formulas, point, target.offsets))
    return approval, margin_of_totals(found, trees.is_logit, target, 0.0)


@internal
def linearize_risk(found: Array, is_logit: Mask, target: Target) -> float:
    """Return how much all of the `[offsets, models]` totals have to rise for the risk to be τ.

    Each total is overwritten with how strongly the risk then depends on it, up to a common factor.
    """
    low, high, at_low, at_high = -MAX_SHIFT, MAX_SHIFT, -MAX_SHIFT, MAX_SHIFT
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        at_middle = margin_of_totals(found, is_logit, target, middle)
        if at_middle < 0:
            low, at_low = middle, at_middle
        else:
            high, at_high = middle, at_middle
    shift = low + (high - low) * at_low / (at_low - at_high)
    for row in range(len(found)):
        for model in range(len(is_logit)):
            own = found[row, model] + shift
            loss = _loss(own, is_logit[model], target.cutoff_logit)
            slope = loss * (1 - loss) / (1 if is_logit[model] else max(own * (1 - own), 1e-3))
            emphasis = math.exp(min(target.theta, MAX_STEERING_THETA) * loss)
            found[row, model] = target.weights[model] * emphasis * max(slope, 1e-9)
    return shift
