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
from core.features.rules import ROUNDING
from core.features.schema import Schema
from core.problem import grid
from core.problem.constraints import Constraints
from core.problem.followers import EXAMPLE, follow
from core.problem.limits import FeatureLimits
from core.problem.problem import Problem
from core.settings import Settings
from core.solvers.levers import tables
from core.solvers.levers.limits import fit_together
from core.solvers.levers.tables import SIZES

# The sizes of a step that are tried near a plan, as multiples of the plan's own.
NEARBY = np.concatenate(
    [np.arange(16) / 16, 1 - 0.5 ** np.arange(5, 9), 1 + 0.5 ** np.array([1, 2, 3, 4, 6])]
)
# In log-odds, how far the score of a batch, or of flat trees, may lie below the score that decides.
SCORE_ERROR = 1e-4


class Points(NamedTuple):
    """Feasible `[n, F]` points with their costs. `times` has each one's row of the problem."""

    points: Array
    times: Indices
    costs: Array


class Candidates(NamedTuple):
    """Points by time and then by cost, with the live model's margin over the cutoff, in log-odds."""

    points: Array
    times: Indices
    margins: Array


class Grids:
    """The grids of one applicant. Their candidates do not depend on τ, and are kept for a second search."""

    def __init__(self, problem: Constraints) -> None:
        self.problem, self.levers = problem, np.flatnonzero(problem.movable.any(0))
        ends = problem.below, problem.above, problem.low, problem.high, problem.origin
        layers = np.array([*ends, *problem.grid_ratio(slice(None)), problem.floor, problem.ceiling])
        self.room = layers.transpose(1, 0, 2).copy()
        most, count = problem.settings, len(self.levers)
        self.changes = count if most.max_changes is None else min(most.max_changes, count)
        self.max_cost = np.inf if most.max_cost is None else float(most.max_cost)
        self.known: dict[tuple[int, int, int], Candidates] = {}

    def nearby(self, time: int, plan: Array, cost: float) -> Points:
        """Return the cheaper points in which one or two of a plan's steps are resized or left out."""
        below, above, low, high, origin, top, per, *_ = self.room[time]
        levers = self.levers[plan[self.levers] != origin[self.levers]]
        own, origin, top, per = plan[levers], origin[levers], top[levers], per[levers]
        signs = np.sign(own - origin)
        wanted = np.concatenate([origin + NEARBY[:, None] * (own - origin), [own - signs * top / per]])
        least, most = np.where(signs > 0, [above[levers], high[levers]], [low[levers], below[levers]])
        table = np.minimum(np.maximum(grid.rounded(wanted, 0, top, per), least), most)
        table[0] = origin
        return self.combined(slice(time, time + 1), levers, *_joined(own, table.T), 2, cost)

    def combined(
        self, times: slice, levers: Indices, table: Array, widths: tuple[int, ...], changes: int, cost: float
    ) -> Points:
        """Return the feasible points below a cost in which at most so many levers leave their first value."""
        problem, schema, norm = self.problem, self.problem.schema, self.problem.norm
        points, rows, costs = tables.combine(
            table,
            _picks(widths, changes),
            levers,
            self.room[times],
            schema.unit,
            problem.unit_cost,
            schema.is_category,
            np.inf if norm.is_maximum else float(norm.power),
            min(cost * (1 - 1e-9), self.max_cost * (1 + ROUNDING) + 1e-300),
        )
        rows += times.start
        if schema.followers:
            follow(schema, points, problem.baseline[0])
        elif schema.derivations:
            schema.derive(points, problem.origin[rows])
        if len(kept := fit_together(problem, self.room, points, rows).nonzero()[0]) == len(points):
            return Points(points, rows, costs)
        return Points(points.take(kept, 0), rows[kept], costs[kept])


class Grid:
    """The levers' values at some times, below a cost. A *side* is one direction of one lever."""

    def __init__(self, grids: Grids, first: int, stop: int, cost: float = np.inf) -> None:
        self._grids, self._times, self._cost, problem = grids, slice(first, stop), cost, grids.problem
        self._room, self._is_category = grids.room[self._times], problem.schema.is_category
        self._ends, self._counts, points, self._longest = tables.sides(
            self._room,
            grids.levers,
            problem.unit_cost,
            self._is_category,
            min(cost, grids.max_cost),
            grids.changes,
        )
        self._points: list[float] = points.tolist()

    def count(self, size: int) -> float:
        """Return the number of points in a month, if a side of a number has at most `size` values."""
        return self._points[SIZES.index(size)]

    def size_for(self, points: float, least: int) -> int:
        """Return the most values for a side, from `least` on, that give a month at most so many points."""
        return SIZES[bisect_right(self._points, points, SIZES.index(least) + 1) - 1]

    def is_complete(self, size: int) -> bool:
        """Return whether this size leaves out no value."""
        return size >= self._longest

    def lines(self) -> Points:
        """Return the points in which a single lever moves, with all of its values."""
        return self._combined(*self._values(SIZES[-1]), min(self._grids.changes, 1))

    def points(self, size: int, also: Array | None = None) -> Points:
        """Return the points of the grid. With one month, it can `also` take the values of other points."""
        table, widths = self._values(size)
        if also is not None and widths:
            own = np.split(table[0], np.cumsum(widths[:-1], dtype=int))
            table, widths = _joined(own, also[:, self._grids.levers].T)
        return self._combined(table, widths, self._grids.changes)

    def candidates(self, problem: Problem, size: int) -> Candidates:
        """Return the points of the grid that the live model approves."""
        if self._cost < np.inf:
            return scored(problem, self.points(size))
        if (key := (self._times.start, self._times.stop, size)) not in self._grids.known:
            self._grids.known[key] = scored(problem, self.points(size))
        return self._grids.known[key]

    def _values(self, size: int) -> tuple[Array, tuple[int, ...]]:
        """Return the table of the levers' values, and how many of its columns each lever has."""
        sides = self._ends, self._counts
        table, widths = tables.spaced(self._room, self._grids.levers, self._is_category, *sides, size)
        return table, tuple(widths.tolist())

    def _combined(self, table: Array, widths: tuple[int, ...], changes: int) -> Points:
        return self._grids.combined(self._times, self._grids.levers, table, widths, changes, self._cost)


def scored(problem: Problem, found: Points, least: float = -SCORE_ERROR) -> Candidates:
    """Return, in order, the points whose margin is at `least` this. By default they are the approved ones."""
    points, times, costs = found
    if (trees := problem.model.stacked_trees) is None:
        margins = problem.decision.margin(problem.predict(points))
    else:
        logits = problem.clock.in_time(lambda rows: trees.logits(points[rows])[:, 0], len(points), 1, -np.inf)
        margins = logits - problem.decision.cutoff_logit
    kept = (margins >= least).nonzero()[0]
    kept = kept[np.lexsort((costs[kept], times[kept]))]
    return Candidates(points.take(kept, 0), times[kept], margins[kept])


def _joined(values: Iterable[Array], others: Array) -> tuple[Array, tuple[int, ...]]:
    """Return the table of one time and its widths, with each lever's `values` and then the `others`."""
    lists = [own.ravel().tolist() for own in values]
    lists = [
        own + sorted(set(more).difference(own)) for own, more in zip(lists, others.tolist(), strict=True)
    ]
    return np.array([list(chain(*lists))]), tuple(map(len, lists))


@lru_cache(1024)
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
    limits = FeatureLimits(Schema.from_json(EXAMPLE[:1]), Settings())
    Grid(Grids(Constraints(limits, np.zeros((1, 1)))), 0, 1).points(1)
