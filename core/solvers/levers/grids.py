"""The candidates of the lever solver.

A problem here has one applicant, once for each of M times for the plan (see `Room.over`). A lever's
*values* are an `[M, k]` array, whose first column is where it starts, with NaN for a value that a time lacks.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Indices
from core.problem import grid
from core.problem.problem import Problem

# The numbers of values that a side of a lever may get.
SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64, 96, 128, 192, 256, 512, 1024)
# The sizes of a step that are tried near a plan, as multiples of the plan's own.
NEARBY = np.concatenate(
    [np.arange(16) / 16, 1 - 0.5 ** np.arange(5, 9), 1 + 0.5 ** np.array([1, 2, 3, 4, 6])]
)


class Candidates(NamedTuple):
    """Feasible `[n, F]` points, by time and then by cost. `times` has each one's row of the problem."""

    points: Array
    times: Indices


class Grid:
    """The values that the levers can take at less than some cost. A *side* is one direction of one lever."""

    def __init__(self, problem: Problem, cost: float = np.inf) -> None:
        self._problem, self._cost = problem, cost
        self._levers = levers = np.flatnonzero(problem.movable.any(0))
        self._origin, self._step = problem.origin[:, levers], problem.grid[:, levers]
        self._ratio = [each[:, levers] for each in problem.grid_ratio(slice(None))]
        self._is_category = problem.schema.is_category[levers]
        cap = min(cost, np.inf if problem.settings.max_cost is None else problem.settings.max_cost)
        reach = np.where(self._is_category, np.inf, cap / problem.unit_cost[levers])
        # These are `[2, M, L]`, with the falling side first.
        self._signs = signs = np.array([-1.0, 1.0])[:, None, None]
        self._near = np.stack([problem.below[:, levers], problem.above[:, levers]])
        far = np.stack([problem.low[:, levers], problem.high[:, levers]])
        within = grid.rounded(self._origin + signs * reach, -signs, *self._ratio)
        self._far = signs * np.minimum(signs * far, signs * within)
        counts = np.ceil(signs * (self._far - self._near) / self._step - grid.ON_GRID) + 1
        self._counts = np.where((self._near != self._origin) & (counts > 0), counts, 0)
        self._most = self._counts.max(1, initial=0)
        changes = problem.settings.max_changes
        self._changes = len(levers) if changes is None else min(changes, len(levers))

    def _sizes(self, size: int) -> Indices:
        """Return how many values each side has, if a number has at most `size`."""
        return np.where(self._is_category, self._most, np.minimum(self._most, size)).astype(np.intp)

    def count(self, size: int) -> float:
        """Return the number of points in a month, if a side of a number has at most `size` values."""
        by_changes = [1.0] + [0.0] * self._changes
        for values in self._sizes(size).sum(0).tolist():
            for changes in range(self._changes, 0, -1):
                by_changes[changes] += by_changes[changes - 1] * values
        return sum(by_changes)

    def size_for(self, points: int, least: int) -> int:
        """Return the most values for a side, from `least` on, that give a month at most so many points."""
        low, high = SIZES.index(least), len(SIZES) - 1
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if self.count(SIZES[middle]) <= points else (low, middle - 1)
        return SIZES[low]

    def is_complete(self, size: int) -> bool:
        """Return whether this size leaves out no value."""
        return bool((self._sizes(size) == self._most).all())

    def lines(self) -> Candidates:
        """Return the points in which a single lever moves, with all of its values."""
        return _combined(
            self._problem, self._levers, self._values(SIZES[-1]), min(self._changes, 1), self._cost
        )

    def candidates(self, size: int, also: Array | None = None) -> Candidates:
        """Return the points of the grid. With one month, it can `also` take the values of other points."""
        values = self._values(size)
        if also is not None:
            values = [
                np.append(own, np.setdiff1d(more, own))[None]
                for own, more in zip(values, also[:, self._levers].T, strict=True)
            ]
        return _combined(self._problem, self._levers, values, self._changes, self._cost)

    def _values(self, size: int) -> list[Array]:
        """Return each lever's values.

        A side's values divide its whole room evenly, so that those of several debts can add up to the budget.
        """
        values, sizes = [], self._sizes(size)
        for lever in range(len(self._levers)):
            own = [self._origin[:, lever, None]]
            for side in np.flatnonzero(sizes[:, lever]).tolist():
                own.append(self._spaced(side, lever, sizes[side, lever]))
            values.append(np.concatenate(own, axis=1))
        return values

    def _spaced(self, side: int, lever: int, size: int) -> Array:
        sign, order = 2 * side - 1, np.arange(size)
        far, near, count = (each[side, :, lever, None] for each in (self._far, self._near, self._counts))
        origin, step, *ratio = (each[:, lever, None] for each in (self._origin, self._step, *self._ratio))
        stride = np.where(count <= size, step, np.abs(far - origin) / size)
        values = np.where(order > 0, grid.rounded(far - sign * order * stride, -sign, *ratio), far)
        values = sign * np.maximum(sign * values, sign * near) + 0.0
        return np.where(order < count, values, np.nan)


def nearby(one: Problem, plan: Array) -> Candidates:
    """Return the cheaper points in which one or two of a plan's steps have another size, or are left out."""
    origin, levers = one.origin[0], np.flatnonzero(one.changed(plan[None])[0])
    signs, moves = np.sign(plan - origin)[levers], (plan - origin)[levers]
    top, per = (each[levers] for each in one.grid_ratio(0))
    wanted = np.vstack([origin[levers] + NEARBY[:, None] * moves, plan[levers] - signs * top / per])
    ends = np.where(
        signs > 0, [one.above[0, levers], one.high[0, levers]], [one.low[0, levers], one.below[0, levers]]
    )
    table = grid.rounded(wanted, 0, top, per).clip(*ends)
    table[0] = origin[levers]
    values = [
        np.append(own, np.setdiff1d(each, own))[None] for own, each in zip(plan[levers], table.T, strict=True)
    ]
    return _combined(one, levers, values, 2, float(one.cost(plan[None])[0]), plan[None])


def _combined(
    problem: Problem,
    levers: Indices,
    values: Sequence[Array],
    changes: int,
    cost: float,
    base: Array | None = None,
) -> Candidates:
    """Return the feasible points below a cost in which at most so many levers leave their first value."""
    schema, origin = problem.schema, problem.origin
    picks = _picks(tuple(each.shape[1] for each in values), changes)
    moved = np.empty((len(picks), len(problem), len(levers)))
    for lever, each in enumerate(values):
        moved[..., lever] = each.T[picks[:, lever]]
    units = schema.unit[levers], problem.unit_cost[levers], schema.is_category[levers]
    costs = problem.norm(grid.efforts(moved, origin[:, levers], *units)) if len(levers) else moved.sum(-1)
    is_wanted = (costs < cost * (1 - 1e-9)) & ~np.isnan(moved.sum(-1))
    kept = is_wanted.any(1)
    points = np.tile(origin if base is None else base, (int(kept.sum()), 1, 1))
    points[..., levers] = moved[kept]
    rows, times = np.nonzero(is_wanted[kept] & problem.fits_together(problem.complete(points)))
    order = np.lexsort((costs[kept][rows, times], times))
    return Candidates(points[rows[order], times[order]], times[order])


@lru_cache(256)
def _picks(sizes: tuple[int, ...], changes: int) -> Indices:
    """Return every row of indices below these sizes of which at most `changes` are not 0."""
    picks = np.zeros((1, len(sizes)), dtype=np.intp)
    for lever, size in enumerate(sizes):
        parents = picks[np.count_nonzero(picks, axis=1) < changes]
        children = parents.repeat(size - 1, axis=0)
        children[:, lever] = np.tile(np.arange(1, size), len(parents))
        picks = np.concatenate([picks, children])
    return picks
