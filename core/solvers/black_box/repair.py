"""Repair points that break a rule, the budget or the range of a result, by moving another feature along."""

from collections.abc import Iterator

import numpy as np

from core.arrays import Array, Indices, differs
from core.problem.problem import Problem
from core.solvers.black_box.options import OPTIONS
from core.solvers.black_box.rules import RepairMove, ways_to_mend

# Most formulas are linear in a source, and then the first step is exact.
SECANT_STEPS = 3


def solve_for_sources(
    problem: Problem, points: Array, column: int, target: Array | float, toward: Array | int
) -> list[Array]:
    """Return copies of the points in which a feature is at its target.

    For a derived feature or a follower there is one copy for each source that can take it there.
    """
    if problem.schema.is_follower[column]:
        return _solve_formula(problem, points, column, target, toward)
    derivation = next((d for d in problem.schema.derivations if d.column == column), None)
    if derivation is None:
        if not problem.movable[0, column]:
            return []
        wanted, moved = points.copy(), points.copy()
        wanted[:, column] = np.where(np.isfinite(target), target, points[:, column])
        moved[:, column] = problem.snap(wanted, np.reshape(toward, (-1, 1)))[:, column]
        return [problem.complete(moved)]
    formula, values, copies = derivation.formula, list(points[:, derivation.sources].T), []
    with np.errstate(all="ignore"):
        for index, (source, slope) in enumerate(zip(derivation.sources, formula.slopes(values), strict=True)):
            is_denominator = formula.ratio and index == 1
            # Every formula is linear in one source, except a ratio in its denominator.
            linear = values[index] + (target - formula.value(values)) / slope
            needed = values[0] / target if is_denominator else linear
            copies += solve_for_sources(
                problem, points, source, needed, toward * np.nan_to_num(np.sign(slope))
            )
    return copies


def _solve_formula(
    problem: Problem, points: Array, column: int, target: Array | float, toward: Array | int
) -> list[Array]:
    """Take a follower to its target by each feature that drives it, with the secant method."""
    copies = []
    for source in [each for each in problem.schema.driving([column]) if problem.movable[0, each]]:
        low, high, last, trial = problem.low[0, source], problem.high[0, source], points, points.copy()
        trial[:, source] = np.where(points[:, source] > (low + high) / 2, low, high)
        slope = np.full(len(points), np.nan)
        with np.errstate(all="ignore"):
            for _ in range(SECANT_STEPS):
                moved = problem.complete(trial) - last
                slope = np.where(moved[:, source] != 0, moved[:, column] / moved[:, source], slope)
                needed = (trial[:, source] + (target - trial[:, column]) / slope).clip(low, high)
                last, trial = trial, trial.copy()
                trial[:, source] = np.where(np.isnan(needed), points[:, source], needed)
        copies += solve_for_sources(problem, points, source, needed, toward * np.nan_to_num(np.sign(slope)))
    return copies


class Repair:
    """Makes points keep the rules.

    It ignores `max_changes` and `max_cost`, which a point on the way to a plan may exceed.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.origin = problem.without("max_changes", "max_cost"), problem.origin
        schema = problem.schema
        self.has_links = bool(schema.rules or schema.sources or schema.money.budget_share)

    def __call__(self, points: Array, pinned: Indices | None = None) -> tuple[Array, Indices]:
        """Return points that keep the rules, least altered first, and the row that each came from.

        A way of repair that leaves each row's `pinned` feature alone comes before any other.
        """
        parents = np.arange(len(points))
        if not self.has_links:
            return points, parents
        holds = self.problem.is_feasible(points)
        repaired, sources = [points[holds]], [parents[holds]]
        broken, parents = points[~holds], parents[~holds]
        for _ in range(OPTIONS.repair_passes):
            if not len(broken) or not (ways := list(self._ways(broken))):
                break
            broken, rows = (np.concatenate(arrays) for arrays in zip(*ways, strict=True))
            broken, parents = self._least_altered(broken, parents[rows], points, pinned)
            holds = self.problem.is_feasible(broken)
            repaired.append(broken[holds])
            sources.append(parents[holds])
            broken, parents = broken[~holds], parents[~holds]
        return self._least_altered(np.concatenate(repaired), np.concatenate(sources), points, pinned)

    def _least_altered(
        self, ways: Array, parents: Indices, points: Array, pinned: Indices | None
    ) -> tuple[Array, Indices]:
        shifts = np.nan_to_num(np.abs(ways - points[parents]))
        undone = np.zeros(len(ways)) if pinned is None else shifts[np.arange(len(ways)), pinned[parents]]
        order = np.lexsort((shifts @ self.problem.unit_cost, undone, parents))
        ways, parents = ways[order], parents[order]
        is_new = np.ones(len(ways), dtype=bool)
        is_new[1:] = (parents[1:] != parents[:-1]) | differs(ways[1:], ways[:-1]).any(1)
        ways, parents = ways[is_new], parents[is_new]
        kept = np.arange(len(ways)) - np.searchsorted(parents, parents) < OPTIONS.repair_ways
        return ways[kept], parents[kept]

    def _ways(self, points: Array) -> Iterator[tuple[Array, Indices]]:
        for rows, column, target, toward in self._adjustments(points):
            if len(rows):
                for moved in solve_for_sources(self.problem, points[rows], column, target, toward):
                    differing = differs(moved, points[rows]).any(1)
                    yield moved[differing], rows[differing]

    def _adjustments(self, points: Array) -> Iterator[RepairMove]:
        """Yield the ways to repair each point's first fault. Any other fault waits for a later pass."""
        problem, waiting = self.problem, np.ones(len(points), dtype=bool)
        for column in problem.schema.sources:
            values = points[:, column]
            target = values.clip(problem.floor[0, column], problem.ceiling[0, column])
            outside = (np.abs(target - values) > 1e-11 * np.abs(values)) & (values != self.origin[0, column])
            rows = np.flatnonzero(waiting & outside)
            waiting[rows] = False
            yield RepairMove(rows, column, target[rows], np.sign(target - values)[rows])
        for rule in problem.schema.rules:
            if len(rows := np.flatnonzero(waiting & ~rule.holds(points, problem.baseline))):
                waiting[rows] = False
                yield from ways_to_mend(problem, rule, points, rows)
        money = problem.schema.money
        excess = money.spending(points, self.origin) - problem.budget
        for column in np.flatnonzero(money.spending_signs).tolist():
            sign, spent = money.spending_signs[column], np.abs(points[:, column] - self.origin[0, column])
            rows = np.flatnonzero(waiting & (excess > 0) & (spent > 0))
            saved = np.minimum(excess / money.sizes[column], spent)
            yield RepairMove(rows, column, (points[:, column] - sign * saved)[rows], -sign)
