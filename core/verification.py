"""Search proposes, verification decides: no point becomes advice, or gets a status, anywhere else."""

from collections.abc import Sequence

import numpy as np

from core.answers import Change, Plan
from core.arrays import Array, Mask, differs
from core.features.feature import Row
from core.problem.problem import Problem


def verify(problem: Problem, applicants: Sequence[Row], proposed: Array) -> list[Plan | None]:
    """Judge each proposal as the client will receive it. One that is declined or breaks a limit is None.

    The changes have no sentences yet.
    """
    schema, rows = problem.schema, [dict(applicant) for applicant in applicants]
    is_moved = differs(proposed, problem.baseline)
    for (index, column), position in zip(_places(is_moved), proposed[is_moved].tolist(), strict=True):
        rows[index][schema.names[column]] = schema.features[column].value(position)
    points = np.array([schema.read(row)[0] for row in rows], dtype=float)
    scores, risks, _ = problem.evaluator.evaluate(points)
    is_valid = problem.decision.approves(scores, points) & problem.is_feasible(points)
    is_clear = problem.approval_margin(points, scores) >= 0

    is_listed = differs(points, problem.baseline) & ~schema.is_derived
    changes: list[list[Change]] = [[] for _ in rows]
    by_itself = (points == problem.origin)[is_listed].tolist()
    for (index, column), has_aged in zip(_places(is_listed), by_itself, strict=True):
        name = schema.names[column]
        before, after, follows = applicants[index][name], rows[index][name], bool(schema.is_follower[column])
        changes[index].append(Change(name, before, after, "", None, has_aged, follows))

    # A plan that assumes a value which the lender has not seen is never robust, whatever its risk.
    is_robust = ((risks < problem.tau) | (problem.tau == 1)) & ~problem.supplies(points)
    plans: list[Plan | None] = []
    for index, (own, cost) in enumerate(zip(changes, problem.cost(points).tolist(), strict=True)):
        # An applicant who is approved as they are needs no clearance.
        if not is_valid[index] or (own and not is_clear[index]):
            plans.append(None)
            continue
        plan = Plan(
            status="already_approved" if not own else "robust" if is_robust[index] else "not_robust",
            counterfactual=rows[index],
            changes=own,
            score=float(scores[index]),
            risk=float(risks[index]),
            cost=cost,
            tier=problem.decision.tier_of(scores[index], points[index]),
            months=None if problem.settings.months is None else int(problem.months[index]),
        )
        plans.append(plan)
    return plans


def _places(mask: Mask) -> "zip[tuple[int, int]]":
    """The row and the column of each entry that is set."""
    rows, columns = mask.nonzero()
    return zip(rows.tolist(), columns.tolist(), strict=True)
