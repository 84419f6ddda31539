"""Plans that take a derived feature past a threshold, where that takes several of its sources together."""

import numpy as np

from core.arrays import Array
from core.compiling import allocating, internal
from core.solvers.trees.arrays import Moves, Space
from core.solvers.trees.knapsack import LEAST_GAIN
from core.solvers.trees.rules import Formulas, repair


@allocating
def propose_crossings(
    space: Space,
    formulas: Formulas,
    moves: Moves,
    origin: Array,
    center: Array,
    lacking: float,
    proposals: list[tuple[Array, int]],
) -> None:
    """Add plans that take each derived feature past a threshold.

    One aims at the nearest threshold that gains anything, and one at the nearest that gains enough. The
    sources move as they would to mend a rule. In a second plan for each threshold, one source goes only half
    of the way.
    """
    for formula in formulas.entries[: formulas.derivations]:
        column, tried = formula.column, np.nan
        for needed in (LEAST_GAIN, max(lacking, LEAST_GAIN)):
            goal = _nearest_gain(moves, column, center[column], needed)
            for parts in range(1, 3 if goal != tried and goal == goal else 1):
                point, pinned = center.copy(), np.int64(-1)
                if parts == 2:
                    _cross(space, formulas, moves, origin, point, column, (goal + point[column]) / 2, pinned)
                    for term in formulas.terms[formula.stop : formula.end]:
                        pinned = term.column if point[term.column] != center[term.column] else pinned
                if _cross(space, formulas, moves, origin, point, column, goal, pinned):
                    proposals.append((point, np.int64(-1)))
            tried = goal


@internal
def _nearest_gain(moves: Moves, column: int, position: float, needed: float) -> float:
    """Return the move that is nearest to a position among those that gain what is needed, or NaN."""
    nearest = np.nan
    for move in range(moves.starts[column] + 1, moves.starts[column + 1]):
        if moves.gains[move] >= needed and not abs(nearest - position) <= abs(
            moves.positions[move] - position
        ):
            nearest = moves.positions[move]
    return nearest


@allocating
def _cross(
    space: Space,
    formulas: Formulas,
    moves: Moves,
    origin: Array,
    point: Array,
    column: int,
    goal: float,
    pinned: int,
) -> bool:
    """Repair the point as if the derived feature's range began at the goal, and say whether that worked."""
    feature = space.features[column]
    held = feature.floor, feature.ceiling, feature.origin
    if goal > point[column]:
        feature.floor = max(feature.floor, goal)
    else:
        feature.ceiling = min(feature.ceiling, goal)
    # A feature at its origin is excused from its range.
    feature.origin = np.nan
    is_repaired = repair(space, formulas, moves, origin, point, pinned, 0.0)
    feature.floor, feature.ceiling, feature.origin = held
    return is_repaired
