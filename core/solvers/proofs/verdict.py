"""Try the proofs, cheapest first, and say which one held."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.arrays import Array
from core.features.rules import PolicyRule
from core.problem.problem import Problem
from core.solvers.black_box.exhaustive import MAX_POINTS, combinations, grid_positions
from core.solvers.exact.encoding import is_infeasible
from core.solvers.exact.solver import other_months
from core.solvers.proofs.box import Box


def impossible(problem: Problem, is_refuted: bool = False) -> str | None:
    """Return the cause as a sentence, if it is proved that one applicant can reach no approved point. τ plays
    no part.

    `is_refuted` says that the exact solver has shown so already, and only the cause is wanted.
    """
    schema, problem = problem.schema, problem.finest()
    if problem.decision.approves(problem.model.score(problem.origin), problem.origin)[0]:
        return None
    # Only the exact solver knows what a value that is yet to be supplied, or a shorter wait, could bring.
    is_known = not (problem.can_supply.any() or other_months(problem))
    with np.errstate(all="ignore"):
        if failed := _unreachable_policy(problem):
            return f"No change within {_limits(problem)} meets the policy: {', '.join(failed)}."
        if is_known and (sentence := _nothing_moves(problem)):
            return sentence
        if is_refuted or (is_known and _all_declined(problem)):
            judge = "The model or its policy" if schema.policy else "The model"
            return f"{judge} declines every change within {_limits(problem)}."
    return None


def _nothing_moves(problem: Problem) -> str | None:
    box, is_own = Box.around(problem), ~problem.schema.is_dependent
    if not ((box.high - box.low)[is_own] > 0).any():
        return "No feature may change: each is frozen, missing, or at the end of its allowed range."
    if problem.schema.followers:
        return None
    exact = replace(box, rounding=0).narrowed() or box.narrowed() or box
    if not (exact.high - exact.low > 4 * np.spacing(np.abs(box.origin)))[is_own].any():
        return f"No feature can change within {_limits(problem)}."
    return None


def _unreachable_policy(problem: Problem) -> list[str]:
    """Return the codes of the policy rules that the applicant fails and cannot meet.

    If each can be met alone but not all together, all that they fail are named.
    """
    schema, failed = problem.schema, problem.decision.failed_policy(problem.origin[0])

    def is_out_of_reach(policy: Sequence[PolicyRule]) -> bool:
        rules = [*schema.rules[: -len(schema.policy)], *policy]
        # The program holds followers still, so it can judge only the rules that do not rest on one.
        rules = [rule for rule in rules if not schema.is_follower[schema.underlying(rule.columns)].any()]
        return all(is_infeasible(each, rules) for each in [problem, *other_months(problem)])

    if schema.is_follower[schema.underlying([each.column for each in schema.derivations])].any():
        return []
    if not failed or not is_out_of_reach(schema.policy):
        return []
    alone = [rule for rule in failed if is_out_of_reach([rule])]
    return [rule.code for rule in alone or failed]


def _limits(problem: Problem) -> str:
    settings, money = problem.settings, problem.schema.money
    present = {
        "the features' limits": True,
        "the model's rules": len(problem.schema.rules) > len(problem.schema.policy),
        "the request's constraints": bool(settings.constraints),
        "what the applicant can afford": bool(money.budget_share or money.payment_columns),
        "the directions of the reasons": bool((problem.no_fall | problem.no_rise).any()),
        "the limit on the number of changes": settings.max_changes is not None,
        "the limit on cost": settings.max_cost is not None,
        f"{settings.months} months": settings.months is not None,
    }
    *names, last = (name for name, applies in present.items() if applies)
    return f"{', '.join(names)} and {last}" if names else last


BATCH = 512
# In logits, how far a score in a batch may lie from the same point's score alone.
BATCH_NOISE = 1e-2


def _all_declined(problem: Problem) -> bool:
    """Return whether there are few enough feasible points to score them all, and all are declined."""
    model = problem.model
    points = _feasible_points(problem)
    if points is None:
        return False
    for first in range(0, len(points), BATCH):
        if problem.clock.expired():
            return False
        batch = points[first : first + BATCH]
        for point in batch[problem.decision.margin(model.predict(batch)) >= -BATCH_NOISE]:
            if problem.decision.passes(model.score(point[None])[0]) or problem.clock.expired():
                return False
    return True


def _feasible_points(problem: Problem) -> Array | None:
    floor, ceiling, origin, moves = problem.floor[0], problem.ceiling[0], problem.origin[0], []
    has_room = (floor <= ceiling) & ((floor != origin) | (ceiling != origin)) & ~problem.schema.is_dependent
    for column, is_free in enumerate(has_room):
        positions = grid_positions(problem, column, -np.inf, np.inf, MAX_POINTS) if is_free else np.empty(0)
        if positions is None:
            return None
        moves.append(positions)
    cap = problem.settings.max_cost
    points = combinations(problem, moves, np.inf if cap is None else cap * (1 + 1e-6), MAX_POINTS)
    return None if points is None else points[problem.is_feasible(points)]
