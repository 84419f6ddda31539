"""Chooses which features and levels the quadratic program may move.

The program's time grows with the cube of their number.
"""

import numpy as np

from core.arrays import Array, Mask
from core.models.networks.design import Design
from core.problem.problem import Problem
from core.solvers.gradient.options import OPTIONS
from core.solvers.gradient.rules import sort_rules


def working_set(problem: Problem, design: Design, point: Array, gradient: Array) -> Mask:
    """Return the entries of the design vector that may move next.

    A *mark* is the entry that stands for one level, and it may move only if its feature's own entry may.
    """
    schema = problem.schema
    is_changed = problem.changed(point[None])[0]
    is_allowed = _allowed_marks(problem, design)
    merits = [merit * is_allowed for merit in _level_merits(problem, design, point, gradient[len(schema) :])]
    with_levels = schema.is_ruled | is_changed
    with_levels |= _best_features(design, [merit * ~with_levels[design.columns] for merit in merits])
    numbers = _best_numbers(problem, gradient[: len(schema)], is_changed)
    marks = _best_levels(design, point, merits)
    if not marks.all():
        marks |= _spaced_levels(design, point) | _levels_for_rules(design, point, merits[1], is_allowed)
    return np.append(np.where(schema.has_levels, with_levels, numbers), marks & is_allowed)


def _allowed_marks(problem: Problem, design: Design) -> Mask:
    columns, levels = design.columns, design.positions
    is_allowed = (problem.schema.has_levels & problem.movable[0])[columns]
    is_allowed &= (levels >= problem.low[0, columns]) & (levels <= problem.high[0, columns])
    for column in filter(problem.schema.has_levels.__getitem__, problem.barred):
        is_allowed &= (columns != column) | ~np.isin(levels, problem.barred[column])
    return is_allowed


def _best_numbers(problem: Problem, slopes: Array, is_changed: Mask) -> Mask:
    is_free, count = (
        problem.movable[0] & ~problem.schema.has_levels,
        OPTIONS.numbers * (1 if problem.norm.is_sparse else 2),
    )
    # Numbers without a step need no branching, which leaves time for more of them.
    count *= 1 if (is_free & (problem.schema.step > 0)).any() else 2
    if is_free.sum() <= count:
        return np.ones(len(slopes), dtype=bool)
    origin, rates = problem.origin[0], np.abs(slopes) / np.fmax(problem.unit_cost, 1e-30)
    has_room = is_free & np.where(slopes > 0, problem.high[0] > origin, problem.low[0] < origin)
    kept = _top(rates * has_room, count) | _top(rates * is_changed, 2 * count)
    # A rule may have to be kept by a move that gains nothing, so those that harm least are wanted too.
    return kept | _top((problem.schema.is_ruled & is_free) / (rates + 1e-30), count // 2)


def _level_merits(problem: Problem, design: Design, point: Array, slopes: Array) -> list[Array]:
    """Return what a move to each level would gain for its cost, and what it would gain in all."""
    schema, columns = problem.schema, design.columns
    own = design.positions == point[columns]
    present = np.bincount(columns[own], slopes[own], len(schema))
    gains = slopes - present[columns]
    distances = np.where(schema.is_category[columns], 1, np.abs(design.positions - point[columns]))
    return [gains / np.fmax(distances * problem.unit_cost[columns], 1e-30), gains]


def _best_features(design: Design, merits: list[Array]) -> Mask:
    kept = np.zeros(len(design.schema), dtype=bool)
    for merit, count in zip(merits, OPTIONS.level_features, strict=True):
        best = np.zeros(len(kept))
        np.maximum.at(best, design.columns, merit)
        kept |= _top(best, count)
    return kept


def _best_levels(design: Design, point: Array, merits: list[Array]) -> Mask:
    kept = np.ones(len(design.columns), dtype=bool)
    for column in np.flatnonzero(np.bincount(design.columns) > 2 * OPTIONS.levels):
        marks = design.columns == column
        by_rate, by_gain = (_top(merit[marks], OPTIONS.levels) for merit in merits)
        kept[marks] = by_rate | by_gain | (design.positions[marks] == point[column])
    return kept


def _spaced_levels(design: Design, point: Array) -> Mask:
    distances = np.abs(design.positions - point[design.columns])
    return np.isin(distances, OPTIONS.level_distances) & ~design.schema.is_category[design.columns]


def _levels_for_rules(design: Design, point: Array, gains: Array, is_allowed: Mask) -> Mask:
    """Return the best and the nearest level on each side of a rule's condition, even if they gain nothing."""
    kept, nearness = np.zeros(len(gains), dtype=bool), -np.abs(design.positions - point[design.columns])
    for condition in sort_rules(design.schema.rules).conditions:
        marks = np.flatnonzero((design.columns == condition.column) & is_allowed)
        is_admitted = condition.admits(design.positions[marks])
        for side in filter(len, (marks[is_admitted], marks[~is_admitted])):
            kept[side[[gains[side].argmax(), nearness[side].argmax()]]] = True
    return kept


def _top(merits: Array, count: int) -> Mask:
    """Return a mask of the `count` largest merits, leaving out those that are not above 0."""
    chosen = np.zeros(len(merits), dtype=bool)
    chosen[np.argsort(-merits)[:count]] = True
    return chosen & (merits > 0)
