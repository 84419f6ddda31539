"""Search proposes, verification decides: no point becomes advice, or gets a status, anywhere else."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from core.answers import Change, Plan
from core.arrays import Array, Mask, differs
from core.features.feature import FLOAT32_MAX, Row
from core.features.schema import Schema
from core.problem.evaluator import Evaluator
from core.problem.problem import Problem


class Approval(NamedTuple):
    """A row that is approved as it stands."""

    row: Row
    score: float
    tier: str | None


def verify(problem: Problem, applicants: Sequence[Row], proposed: Array) -> list[Plan | None]:
    """Judge each proposed point as the client will receive it, and return its plan.

    The plan is None for a point that is declined or breaks a limit. Its changes have no sentences yet.
    """
    schema = problem.schema
    rows, points = _as_received(schema, applicants, problem.baseline, proposed)
    scores, risks, _ = problem.evaluator.evaluate(points)
    is_valid = problem.decision.approves(scores, points) & problem.is_feasible(points)
    is_clear = problem.approval_margin(points, scores) >= 0

    is_listed = differs(points, problem.baseline) & ~schema.is_derived
    changes: list[list[Change]] = [[] for _ in rows]
    by_itself, is_follower = (points == problem.origin)[is_listed].tolist(), schema.is_follower.tolist()
    for (index, column), has_aged in zip(_places(is_listed), by_itself, strict=True):
        name = schema.names[column]
        before, after, follows = applicants[index][name], rows[index][name], is_follower[column]
        changes[index].append(Change(name, before, after, "", None, has_aged, follows))

    # A plan that assumes a value which the lender has not seen is never robust, whatever its risk.
    is_robust = ((risks < problem.tau) | (problem.tau == 1)) & ~problem.supplies(points)
    plans: list[Plan | None] = []
    figures = zip(changes, scores.tolist(), risks.tolist(), problem.cost(points).tolist(), strict=True)
    for index, (own, score, risk, cost) in enumerate(figures):
        # An applicant who is approved as they are needs no clearance.
        if not is_valid[index] or (own and not is_clear[index]):
            plans.append(None)
            continue
        plan = Plan(
            status="already_approved" if not own else "robust" if is_robust[index] else "not_robust",
            counterfactual=rows[index],
            changes=own,
            score=score,
            risk=risk,
            cost=cost,
            tier=problem.decision.tier_of(score, points[index]),
            months=None if problem.settings.months is None else int(problem.months[index]),
        )
        plans.append(plan)
    return plans


def verify_today(evaluator: Evaluator, applicant: Row, own: Array, proposed: Array) -> list[Approval | None]:
    """Judge one applicant's counteroffers as the client will receive them. One that fails is None.

    An offer clears the cutoff and keeps the rules as advice does. It is for today, so it has no risk.
    """
    schema, decision = evaluator.model.schema, evaluator.decision
    rows, points = _as_received(schema, [applicant] * len(proposed), own, proposed)
    scores = evaluator.model.score(points)
    is_valid = decision.approves(scores, points) & (evaluator.approval_margin(points, scores) >= 0)
    for rule in schema.rules:
        is_valid &= rule.holds(points, own)
    return [
        Approval(row, score, decision.tier_of(score, point)) if passes else None
        for row, point, score, passes in zip(rows, points, scores.tolist(), is_valid, strict=True)
    ]


def _as_received(
    schema: Schema, applicants: Sequence[Row], baseline: Array, proposed: Array
) -> tuple[Sequence[Row], Array]:
    """Return the proposals as rows, and the points that these rows give when they are read again."""
    rows, is_moved = [dict(applicant) for applicant in applicants], differs(proposed, baseline)
    for (index, column), position in zip(_places(is_moved), proposed[is_moved].tolist(), strict=True):
        rows[index][schema.names[column]] = schema.features[column].value(position)
    # A valid number is read as itself, so only rows with another kind of change are read again.
    is_number = (np.abs(proposed) <= FLOAT32_MAX) & ~(schema.is_integer & (proposed != np.rint(proposed)))
    is_read = (is_moved & (schema.has_levels | ~is_number)).any(1) | bool(schema.derivations)
    points = np.where(is_moved, proposed, baseline)
    for index in np.flatnonzero(is_read).tolist():
        points[index] = schema.read(rows[index])[0]
    return rows, points


def _places(mask: Mask) -> "zip[tuple[int, int]]":
    """Return the row and the column of each true entry."""
    rows, columns = mask.nonzero()
    return zip(rows.tolist(), columns.tolist(), strict=True)
