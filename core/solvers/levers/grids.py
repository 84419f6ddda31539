"""The candidates of the lever solver.

A problem here has one applicant, once for each of M times for the plan (see `Room.over`). The levers'
values stand side by side in an `[M, k]` table. A lever's first value is where it starts, and a value that a
time lacks is NaN.
"""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Indices
from core.problem import grid
from core.problem.problem import Problem
from core.solvers.levers import tables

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


class Shape(NamedTuple):
    """The `most` values that each lever's two sides have at any time, and how many levers may change."""

    most: tuple[tuple[float, ...], ...]
    is_category: tuple[bool, ...]
    changes: int

    def sizes(self, size: int) -> list[tuple[int, int]]:
        """Return how many values each lever's sides have, if those of a number have at most `size`."""
        return [
            (int(falling), int(rising)) if is_category else (int(min(falling, size)), int(min(rising, size)))
            for (falling, rising), is_category in zip(self.most, self.is_category, strict=True)
        ]


class Grid:
    """The values that the levers can take at less than some cost. A *side* is one direction of one lever."""

    def __init__(self, problem: Problem, cost: float = np.inf) -> None:
        self._problem, self._cost = problem, cost
        self._levers = levers = np.flatnonzero(problem.movable.any(0))
        cap = min(cost, np.inf if problem.settings.max_cost is None else problem.settings.max_cost)
        is_category = problem.schema.is_category[levers]
        ends = problem.below, problem.above, problem.low, problem.high, problem.origin
        self._room = np.array([*ends, *problem.grid_ratio(slice(None))])
        reach = np.where(is_category, np.inf, cap / problem.unit_cost[levers])
        self._counts = tables.sides(self._room, levers, reach)
        changes = problem.settings.max_changes
        self._shape = Shape(
            tuple(map(tuple, self._counts.max(1, initial=0).T.tolist())),
            tuple(is_category.tolist()),
            len(levers) if changes is None else min(changes, len(levers)),
        )

    def count(self, size: int) -> float:
        """Return the number of points in a month, if a side of a number has at most `size` values."""
        by_changes = [1.0] + [0.0] * self._shape.changes
        for falling, rising in self._shape.sizes(size):
            for changes in range(self._shape.changes, 0, -1):
                by_changes[changes] += by_changes[changes - 1] * (falling + rising)
        return sum(by_changes)

    def size_for(self, points: float, least: int) -> int:
        """Return the most values for a side, from `least` on, that give a month at most so many points."""
        return SIZES[bisect_right(SIZES, points, SIZES.index(least) + 1, key=self.count) - 1]

    def is_complete(self, size: int) -> bool:
        """Return whether this size leaves out no value."""
        return tuple(self._shape.sizes(size)) == self._shape.most

    def lines(self) -> Candidates:
        """Return the points in which a single lever moves, with all of its values."""
        changes = min(self._shape.changes, 1)
        return _combined(self._problem, self._levers, *self._values(SIZES[-1]), changes, self._cost)

    def candidates(self, size: int, also: Array | None = None) -> Candidates:
        """Return the points of the grid. With one month, it can `also` take the values of other points."""
        table, widths = self._values(size)
        if also is not None and widths:
            table, widths = _joined(
                np.split(table[0], np.cumsum(widths[:-1], dtype=int)), also[:, self._levers].T
            )
        return _combined(self._problem, self._levers, table, widths, self._shape.changes, self._cost)

    def _values(self, size: int) -> tuple[Array, tuple[int, ...]]:
        """Return the table of the levers' values, and how many of its columns each lever has."""
        sizes = self._shape.sizes(size)
        widths = tuple(1 + falling + rising for falling, rising in sizes)
        by_side = np.array(sizes, dtype=np.intp).reshape(-1, 2).T.copy()
        return tables.spaced(self._room, self._levers, self._counts, by_side, sum(widths)), widths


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
    values = _joined(plan[levers], table.T)
    return _combined(one, levers, *values, 2, float(one.cost(plan[None])[0]), plan[None])


def _joined(values: Iterable[Array], others: Array) -> tuple[Array, tuple[int, ...]]:
    """Return the table of one time and its widths, with each lever's `values` and then the `others`."""
    lists = [np.ravel(own).tolist() for own in values]
    lists = [
        own + sorted(set(more).difference(own)) for own, more in zip(lists, others.tolist(), strict=True)
    ]
    return np.array([list(chain(*lists))]), tuple(map(len, lists))


def _combined(
    problem: Problem,
    levers: Indices,
    table: Array,
    widths: tuple[int, ...],
    changes: int,
    cost: float,
    base: Array | None = None,
) -> Candidates:
    """Return the feasible points below a cost in which at most so many levers leave their first value."""
    schema, origin, norm = problem.schema, np.ascontiguousarray(problem.origin), problem.norm
    points, costs = tables.combine(
        table,
        _picks(widths, changes),
        levers,
        origin,
        origin if base is None else base.copy(),
        schema.unit,
        problem.unit_cost,
        schema.is_category,
        np.inf if norm.is_maximum else float(norm.power),
        cost * (1 - 1e-9),
    )
    rows, times = np.nonzero((costs < np.inf) & problem.fits_together(problem.complete(points)))
    order = np.lexsort((costs[rows, times], times))
    return Candidates(points[rows[order], times[order]], times[order])


@lru_cache(256)
def _picks(sizes: tuple[int, ...], changes: int) -> Indices:
    """Return every choice of a table's columns, one for each lever, with at most `changes` past the first."""
    picks = np.zeros((1, len(sizes)), dtype=np.intp)
    for lever, size in enumerate(sizes):
        parents = picks[np.count_nonzero(picks, axis=1) < changes]
        children = parents.repeat(size - 1, axis=0)
        children[:, lever] = np.tile(np.arange(1, size), len(parents))
        picks = np.concatenate([picks, children])
    return picks + np.cumsum([0, *sizes], dtype=np.intp)[:-1]


@cache
def warm_up() -> None:
    """Compile what the grids need, or load it from the cache on disk."""
    room, levers, point = np.ones((7, 1, 1)), np.zeros(1, np.intp), np.ones(1)
    table = tables.spaced(room, levers, tables.sides(room, levers, point), np.zeros((2, 1), np.intp), 1)
    tables.combine(table, levers[None], levers, table, table, point, point, point > 0, 1.0, 1.0)
