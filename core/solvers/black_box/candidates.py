"""The positions worth trying for each feature."""

from collections.abc import Sequence

import numpy as np

from core.arrays import Array
from core.models.model import Model
from core.problem.problem import Problem
from core.solvers.black_box.options import OPTIONS
from core.solvers.black_box.repair import solve_for_sources


def padded(columns: Sequence[Array], filler: Array) -> Array:
    """Return one list per feature as the columns of an array, with the shorter ones padded by `filler`."""
    table = np.tile(filler, (max(1, *map(len, columns)), 1))
    for column, positions in enumerate(columns):
        table[: len(positions), column] = positions
    return table


def distinct(table: Array) -> Array:
    """Return each column sorted and without repeats, padded with NaN."""
    table = np.sort(table, axis=0)
    table[1:][table[1:] == table[:-1]] = np.nan
    table.sort(axis=0)
    return table[: max(1, (table == table).sum(0).max())]


class CandidateMoves:
    """Tables of positions to try, with one column per feature and NaN for none.

    Between two thresholds of a tree the cheapest position is the first that the feature's grid has past the
    nearer one. Those positions and the ends of the range are the *breakpoints*. Where the margin also changes
    between them (`is_smooth`), spaced values are added.
    """

    def __init__(self, problem: Problem, models: Sequence[Model], is_noisy: bool) -> None:
        self.problem, self.origin, schema = problem, problem.origin[0], problem.schema
        self.is_smooth = is_noisy or not all(m.stacked_trees for m in models)
        self._rounding = problem.model.rounding
        self.is_number = problem.movable[0] & ~schema.has_levels
        trees = [model.trees for model in models if model.trees]
        self._thresholds = [
            np.concatenate([np.empty((0, 2)), *(t.cuts[column] for t in trees if column in t.cuts)])
            for column in range(len(schema))
        ]
        breakpoints = np.concatenate([self._past_thresholds(), problem.low, problem.high])
        self.breakpoints = distinct(
            np.where(self.is_number, np.concatenate([breakpoints, problem.origin]), np.nan)
        )
        counts = np.where(problem.movable[0] & schema.has_levels, schema.high + 1, 0)
        levels = padded([np.arange(count) for count in counts], self.origin)
        self.levels = distinct(np.where(counts > 0, problem.snap(levels), np.nan))

    def _past_thresholds(self) -> Array:
        """Return, for each threshold, the first position beyond it that rounding cannot take back."""
        problem, origin = self.problem, self.origin
        cuts = [
            cuts if free else cuts[:0] for cuts, free in zip(self._thresholds, self.is_number, strict=True)
        ]
        before, after = (padded([pairs[:, side] for pairs in cuts], origin) for side in (0, 1))
        toward = np.where(after > origin, 1, -1)
        wanted = np.where(after > origin, after, before)
        found = problem.snap(wanted)
        # Where a position is in doubt, first try the next one on the grid, and then the first that is out of
        # rounding's reach.
        for onward in (found, wanted + toward * self._rounding.bound(wanted)):
            # For a number without a step one more digit costs next to nothing, so it always keeps the full
            # distance.
            doubt = np.where(
                problem.schema.step > 0, self._rounding.doubt(found), self._rounding.bound(found)
            )
            beyond = problem.snap(problem.snap(onward) + toward * problem.grid / 2, toward)
            found = np.where((found - wanted) * toward >= doubt, found, beyond)
        return found

    def around(self, center: Array, budget: float, count: int) -> Array:
        """Return a table of positions to try.

        Its first rows are the origin and the center, and then come about `count` positions on each side of
        the center that are within the budget.
        """
        problem = self.problem
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = np.where(problem.schema.is_category, np.inf, budget / problem.unit_cost)
        low = np.maximum(problem.low[0], self.origin - reach)
        high = np.minimum(problem.high[0], self.origin + reach)
        parts = [
            self.levels,
            self._near_breakpoints(center, low, high, count),
            *self._for_derived(center, count),
        ]
        if self.is_smooth:
            parts.append(self._spaced(center, low, high, min(count, 10)))
        values = np.concatenate(parts)
        is_new = (values >= low) & (values <= high) & (values != center) & (values != self.origin)
        known = np.stack([self.origin, np.where(center != self.origin, center, np.nan)])
        return np.concatenate([known, distinct(np.where(is_new, values, np.nan))])

    def _near_breakpoints(self, center: Array, low: Array, high: Array, count: int) -> Array:
        """Return the breakpoints next to the center, and ever fewer of those further off."""
        breakpoints, steps = self.breakpoints, np.arange(1, count + 1)[:, None]
        at = (breakpoints < center).sum(0)
        sides = []
        for sign, room in ((-1, at - (breakpoints < low).sum(0)), (1, (breakpoints <= high).sum(0) - at - 1)):
            sides.append(at + sign * np.minimum(np.maximum(steps, room * (steps / count) ** 1.5), room))
        index = np.concatenate([at[None], *sides]).astype(np.intp).clip(0, len(breakpoints) - 1)
        return np.take_along_axis(breakpoints, index, 0)

    def _spaced(self, center: Array, low: Array, high: Array, count: int) -> Array:
        steps = np.arange(1, count + 1)[:, None]
        shares, least = (steps / count) ** OPTIONS.crowding, steps * self.problem.schema.step
        down = center - np.maximum((center - low) * shares, least)
        up = center + np.maximum((high - center) * shares, least)
        back = center + (self.origin - center) * np.array([[0.1], [0.3], [0.6]])
        values = np.concatenate([down, up, back]).clip(low, high)
        return np.where(self.is_number, self.problem.snap(values), np.nan)

    def _for_derived(self, center: Array, count: int) -> list[Array]:
        """Return the values at which one source alone takes a derived feature across a threshold."""
        parts = []
        for column, _, _ in self.problem.schema.derivations:
            cuts = self._thresholds[column]
            targets = np.unique(np.where(cuts[:, 1] > self.origin[column], cuts[:, 1], cuts[:, 0]))
            if not len(targets) or np.isnan(center[column]):
                continue
            steps = np.arange(-count, count + 1)
            offsets = np.sign(steps) * np.maximum(np.abs(steps), len(targets) * (steps / count) ** 2)
            index = (np.searchsorted(targets, center[column]) + offsets).clip(0, len(targets) - 1)
            targets = targets[np.unique(index.astype(np.intp))]
            toward = np.where(targets > self.origin[column], 1, -1)
            points = np.tile(center, (len(targets), 1))
            points[:, column] = targets
            nudged = targets + toward * 2 * self._rounding.bound(points)[:, column]
            points[:, column] = center[column]
            parts += solve_for_sources(self.problem, points, column, nudged, toward)
        return [np.where(self.is_number, part, np.nan) for part in parts]
