"""Advice for an applicant who can be approved, but not with a risk below τ."""

from collections.abc import Callable

from core.arrays import Array
from core.problem.problem import Problem
from core.solvers.pruning import finish
from core.solvers.solver import Solution

BISECTIONS = 5
# Spending the closest counterfactual's cost a second time is worth it only if that closes `LEAST_RETURN` of
# the distance from its risk to τ. A cost below `LEAST_SPENDING` counts as that much.
LEAST_RETURN, LEAST_SPENDING = 0.1, 0.1


def price_of_cost(one: Problem, risk: float, cost: float) -> float:
    """Return by how much a unit of cost has to lower the risk, given the closest counterfactual's of both."""
    return LEAST_RETURN * (risk - one.tau[0]) / max(cost, LEAST_SPENDING)


def compromise(one: Problem, closest: Array, solve: Callable[[Problem, Array], Solution]) -> Array | None:
    """Return an approved point whose risk is as near to τ as is worth its cost.

    It bisects between τ and the risk of the closest counterfactual. `solve` searches at each risk that is
    tried, and gets the best point so far.
    """
    best, cost = closest, one.cost(closest[None])[0]
    risk = min(one.evaluator.evaluate(closest[None]).risk[0], 1)
    price = price_of_cost(one, risk, cost)
    refused = tau = one.tau[0]
    for _ in range(BISECTIONS):
        if one.clock.expired():
            break
        middle = (refused + risk) / 2
        point = solve(one.with_tau(middle), best[None]).point()
        if point is None:
            refused = middle
            continue
        new_risk, new_cost = one.evaluator.evaluate(point[None]).risk[0], one.cost(point[None])[0]
        if new_risk < tau:
            return finish(one, Solution.empty(one).accept(0, point)).point()
        if risk - new_risk < price * (new_cost - cost):
            refused = middle
        else:
            best, risk, cost = point, new_risk, new_cost
            refused = refused if refused < risk else tau
    return best
