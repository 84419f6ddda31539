"""List every point of a small space."""

from collections.abc import Sequence

import numpy as np

from core.arrays import Array
from core.problem.problem import Problem
from core.solvers.black_box.candidates import padded

# No list has more than `MAX_POINTS` points, or more than `MAX_VALUES` values in all.
MAX_POINTS = 50_000
MAX_VALUES = 2_000_000


def grid_positions(problem: Problem, column: int, low: float, high: float, limit: int) -> Array | None:
    """Return the positions from `low` to `high` that a feature may move to.

    It is None if the feature has no step, or more than `limit` positions.
    """
    top, bottom = problem.schema.step_ratio[:, column]
    low, high = max(low, problem.low[0, column]), min(high, problem.high[0, column])
    if not top or (high - low) * bottom / top > limit:
        return None
    positions = np.arange(np.floor(low * bottom / top), np.ceil(high * bottom / top) + 1) * top / bottom
    falls = (positions >= low) & (positions <= min(high, problem.below[0, column]))
    rises = (positions <= high) & (positions >= max(low, problem.above[0, column]))
    return np.setdiff1d(
        positions[falls | rises], [problem.origin[0, column], *problem.barred.get(column, [])]
    )


def combinations(problem: Problem, moves: Sequence[Array], budget: float, limit: int) -> Array | None:
    """Return every point that takes at most one move per feature, within the budget and `max_changes`.

    It is None if there are more than `limit`.
    """
    settings, origin = problem.settings, problem.origin[0]
    limit = min(limit, MAX_VALUES // len(origin))
    power, add = problem.norm.power, problem.norm.combine
    most = len(origin) if settings.max_changes is None else settings.max_changes
    prices = problem.efforts(padded(moves, origin)) ** power
    totals, changes, steps = np.zeros(1), np.zeros(1), []
    for column, positions in enumerate(moves):
        if not len(positions):
            continue
        open_rows = np.flatnonzero(changes < most)
        if len(open_rows) * len(positions) > MAX_VALUES:
            return None
        grown = add(totals[open_rows, None], prices[: len(positions), column])
        rows, picks = np.nonzero(grown <= budget**power)
        if len(totals) + len(rows) > limit:
            return None
        totals, changes = (
            np.append(totals, grown[rows, picks]),
            np.append(changes, changes[open_rows[rows]] + 1),
        )
        steps.append((column, open_rows[rows], positions[picks]))
    points, filled = np.tile(origin, (len(totals), 1)), 1
    for column, parents, positions in steps:
        points[filled : filled + len(parents)] = points[parents]
        points[filled : filled + len(parents), column] = positions
        filled += len(parents)
    return problem.complete(points)
