"""Bound the cost of advice from below, and find cheaper advice on the way."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from core.arrays import Array, differs
from core.models.worst_case.trees import lowest_totals
from core.problem.problem import Problem
from core.solvers.exact.demand import Demand, robustness
from core.solvers.exact.encoding import cheapest
from core.solvers.exact.options import OPTIONS, Work
from core.solvers.exact.rounding import as_advice, is_proved, unrounded_cost
from core.solvers.solver import Solution, Solver

Search = Callable[[Problem, Array | None], Solution]


class ExactSolver(Solver):
    """The solver for models that are `additive`. It returns a point only where that is better than the start.

    A row of `start` is a point that the model approves, or NaN. The lower bound is that of robust advice
    where the start is robust, and else that of any approved point.

    A program's point may fail once it is rounded, and the other solvers then start from it. `search` runs
    them, and `search_robustly` does so where only a point below τ is of use.
    """

    def __init__(self, search: Search, search_robustly: Search) -> None:
        self._search, self._search_robustly = search, search_robustly

    def solve(self, problem: Problem, start: Array | None = None) -> Solution:
        solution = Solution.empty(problem)
        for row in range(len(problem)):
            known = None if start is None or np.isnan(start[row]).all() else start[row]
            solution.lower_bounds[row], point = self._solve(problem.take([row]), known)
            solution.accept(row, point)
        return solution

    def _solve(self, one: Problem, known: Array | None) -> tuple[float, Array | None]:
        """Return one applicant's lower bound, and a point that is better than the known one, if any."""
        if known is not None and not one.changed(known).any():
            return 0.0, None
        if known is None and _is_declined_throughout(one):
            return math.inf, None
        work = OPTIONS.proving if one.clock.deadline < math.inf else OPTIONS.proving_in_jobs
        work = work if one.settings.prove else OPTIONS.refuting
        best, bound = known, 0.0
        for demand, start in self._stages(one, known):
            demand, least, point = _refined(one, demand, start, work)
            bound = max(bound, _over_all_months(one, demand, least, work))
            if point is not None and not _is_as_good(one, best, point):
                best = _better(one, best, self._advice_near(one, demand, point, best, work))
        if known is None and best is not None and not one.settings.prove:
            # The first point that a program finds is far from its cheapest.
            best = _better(one, best, self._search(one, best[None]).point())
        if bound < math.inf and (best is None or not is_proved(one, best, bound)):
            one.clock.expired()
        return bound, None if best is known else best

    def _stages(self, one: Problem, known: Array | None) -> Iterator[tuple[Demand, Array | None]]:
        """Yield the demands to solve for, each with the cheapest point that is known to meet it."""
        assert one.model.additive
        tolerance_from = known if one.settings.tolerance else None
        approval = Demand(one.model.additive, one.decision.cutoff_logit, tolerance_from=tolerance_from)
        robust = robustness(one, approval) if one.passes(known) else None
        # A program with many variants may get nowhere in the time, so the closest counterfactual comes first.
        if robust is None or robust.variants:
            is_closest = one.tau[0] == 1 or known is None
            yield (
                approval,
                known if is_closest else one.cheapest([known, self._search(one.with_tau(1), None).point()]),
            )
        if robust:
            yield robust, known

    def _advice_near(
        self, one: Problem, demand: Demand, point: Array, best: Array | None, work: Work
    ) -> Array | None:
        """Turn a program's point into advice.

        It tries rounding, then a program that keeps further from the cutoff, and then a search from the
        point.
        """
        if (advice := as_advice(one, point)) is not None or one.clock.expired():
            return advice
        shortfall = demand.logit - one.decision.logit(one.model.score(one.complete(point[None].copy())))[0]
        clear = max(one.decision.clearance, 0) + 3 * demand.model.error
        if abs(shortfall) < clear:
            budget = math.inf if best is None else float(one.cost(best[None])[0])
            _, further = cheapest(one, demand._replace(logit=demand.logit + clear), budget, work)
            if further is not None and (advice := as_advice(one, further)) is not None:
                return advice
        search = self._search if best is None else self._search_robustly
        searched = search(one, one.project(point[None])).point()
        return as_advice(one.with_tau(1), point) if searched is None and best is None else searched


def is_solvable(problem: Problem) -> bool:
    """Return whether the exact solver can read the model. Its programs have no formulas of followers."""
    return bool(problem.model.additive) and not problem.schema.followers


def other_months(one: Problem) -> list[Problem]:
    """With `soonest`, return the problem for each shorter time that may allow other plans, longest first."""
    if not one.settings.soonest:
        return []
    # From one origin, more time only adds room.
    times = one.over(np.arange(one.months[0] + 1))
    last_times = np.flatnonzero(differs(times.origin[:-1], times.origin[1:]).any(1))
    return [times.take([months]) for months in last_times[::-1]]


def _is_declined_throughout(one: Problem) -> bool:
    """Return whether trees fall short of the cutoff in all of the applicant's room, in every month.

    That is a matter of microseconds, where `soonest` would otherwise take a program for each month.
    """
    model, trees = one.model.additive, one.model.stacked_trees
    if not (model and trees) or one.can_supply.any() or one.schema.derivations:
        return False
    times = one.over(np.arange(one.months[0] + 1)) if one.settings.soonest else one
    has_room, origin = times.floor <= times.ceiling, times.origin
    low = np.where(has_room, np.minimum(times.floor, origin), origin)
    high = np.where(has_room, np.maximum(times.ceiling, origin), origin)
    negated = trees._replace(values=-trees.values, biases=-trees.biases)
    highest = -lowest_totals(negated, *map(np.ascontiguousarray, (low, high))).min()
    return bool(highest + model.error < model.total_at(one.decision.cutoff_logit))


def _refined(
    one: Problem, demand: Demand, start: Array | None, work: Work
) -> tuple[Demand, float, Array | None]:
    """Solve again with finer bins until the solution's derived features are right.

    It returns the last demand, the bound and the solution's point.
    """
    budget, bound = math.inf if start is None else float(one.cost(start[None])[0]), 0.0
    for _ in range(OPTIONS.refinements):
        least, point = cheapest(one, demand, budget, work, start)
        if least == math.inf and start is not None:
            # A start that the program does not hold shows a fault in it, and then nothing is proved.
            return demand, 0.0, None
        bound = min(max(bound, least), budget)
        if point is None or not one.schema.derivations or _is_true(one, point, start):
            break
        demand = demand._replace(visited=[*demand.visited, one.complete(point.copy())])
    return demand, bound, point


def _is_true(one: Problem, point: Array, start: Array | None) -> bool:
    """Return whether the start, or the rounding of a program's point, is approved at that point's cost."""
    cost = float(one.cost(point[None])[0])
    if start is not None and is_proved(one, start, cost):
        return True
    advice = as_advice(one.with_tau(1), point)
    return advice is not None and is_proved(one, advice, cost)


def _over_all_months(one: Problem, demand: Demand, bound: float, work: Work) -> float:
    """Lower a bound for the problem's own time until it holds for every shorter time that is allowed."""
    if len(others := other_months(one)) > OPTIONS.months:
        return 0.0
    for other in others:
        bound = bound and min(bound, cheapest(other, demand, bound, work).bound)
    return bound


def _is_as_good(one: Problem, best: Array | None, point: Array) -> bool:
    """Return whether `best` passes, and costs more than a program's point by no more than rounding."""
    return best is not None and one.passes(best) and unrounded_cost(one, best) <= one.cost(point[None])[0]


def _better(one: Problem, best: Array | None, other: Array | None) -> Array | None:
    """Return the better of two points.

    `other` wins only if it passes, and is cheaper or `best` does not pass.
    """
    if best is None or other is None:
        return other if best is None else best
    is_cheaper = one.cost(other[None])[0] < one.cost(best[None])[0]
    return other if one.passes(other) and (is_cheaper or not one.passes(best)) else best
