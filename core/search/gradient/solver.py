"""Send each applicant of a batch the shortest way to a point that passes the check."""

import numpy as np

from core.features import Array, Mask
from core.goal import Goal
from core.problem import Problem
from core.search.gradient.descent import Relaxed, descend
from core.search.gradient.landing import land
from core.search.gradient.refinement import refine
from core.search.gradient.rivals import rival

# Rounding to the features' steps is harmless below this share of the relaxed solution's gain.
HARMLESS_ROUNDING = 0.01


def search(problem: Problem, goal: Goal, start: Array | None = None) -> Array:
    """The cheapest point found for each applicant, or a row of NaN. `start` adds a second place to begin."""
    surrogate = goal.source.surrogate
    assert surrogate
    relaxed = descend(problem, goal, surrogate)
    found = np.full_like(relaxed.points, np.nan)
    plain = np.flatnonzero(_is_plain(problem, relaxed))
    if len(plain):
        found[plain] = land(problem.among(plain), goal, relaxed.take(plain))
    open_rows = np.flatnonzero(np.isnan(found).all(1) | relaxed.is_rough).tolist()
    for row, point in [
        *zip(open_rows, relaxed.points[open_rows], strict=True),
        *enumerate(() if start is None else start),
    ]:
        one = problem.take([row])
        found[row] = one.cheapest(np.stack([found[row], refine(one, goal, surrogate, point)]))
    for row in open_rows:
        one = problem.take([row])
        if not np.isnan(found[row]).all() and (other := rival(one, goal, found[row])) is not None:
            found[row] = one.cheapest(np.stack([found[row], refine(one, goal, surrogate, other)]))
    return found


def _is_plain(problem: Problem, relaxed: Relaxed) -> Mask:
    """Whether the relaxed solution needs only to be rounded, and no change of a level could be cheaper."""
    moves, slopes = np.abs(relaxed.points - problem.origin), np.abs(relaxed.gradient)
    # A value outside its range has a gap to cross before its first allowed one.
    gaps = np.where(
        relaxed.points > problem.origin, problem.above - problem.origin, problem.origin - problem.below
    )
    rounding = np.where(
        moves > 0, np.maximum(problem.grid / 2, np.minimum(moves, gaps - moves)) * slopes, 0
    ).sum(1)
    is_plain = rounding < HARMLESS_ROUNDING * np.where(moves > 0, moves * slopes, 0).sum(1)
    if problem.schema.has_levels.any():
        level_cost = np.where(problem.movable & problem.schema.has_levels, problem.effort, np.inf).min(1)
        is_plain &= problem.cost(relaxed.points) <= level_cost
    if problem.schema.rules or problem.schema.derivations or problem.settings.max_changes is not None:
        is_plain &= problem.permits(problem.snap(relaxed.points))
    return is_plain
