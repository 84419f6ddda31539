"""Solve, verify and put together the answers for a batch of applicants."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from core.answers import Answer, Notice, Optimality, Plan, Reason
from core.applicant import Applicants
from core.arrays import Array, Mask
from core.explanation import wording
from core.explanation.ranges import with_ranges
from core.explanation.reasons import MAX_REASONS, policy_reasons
from core.explanation.reference import Reference
from core.features.feature import Row
from core.problem.evaluator import Evaluator
from core.problem.limits import FeatureLimits
from core.problem.problem import Problem
from core.solvers.exact.rounding import is_proved
from core.solvers.exact.solver import ExactSolver
from core.solvers.planning import propose, soonest
from core.solvers.proofs import contradiction, impossible
from core.solvers.solver import Solution
from core.verification import verify


def advise(
    applicants: Applicants,
    limits: FeatureLimits,
    evaluator: Evaluator,
    reference: Reference | None,
    keep_first: bool,
) -> list[Answer]:
    """An answer for each applicant. See `Explainer.explain_batch` for `keep_first`."""
    settings, decision, baseline = limits.settings, evaluator.decision, applicants.points
    problem = _problem(applicants, limits, evaluator)
    # Reasons are owed with or without advice, so they have the first claim on the time.
    all_reasons = [
        _reasons(applicant, problem.among([row]), reference) if settings.include_reasons else []
        for row, applicant in enumerate(applicants.rows)
    ]
    problem, solution = _search(applicants, problem, robust_only=False)
    proof_timed_out = _solve_exactly(problem, solution, keep_first)
    plans = _verified_plans(applicants, problem, solution, keep_first)
    plans = {row: [with_ranges(plan, problem, row) for plan in own] for row, own in plans.items()}
    advised = solution.points[list(plans)]
    samples = dict(zip(plans, evaluator.evaluate(advised).effective_samples.tolist(), strict=True))
    usual = dict(zip(plans, reference.plausibility(advised), strict=True)) if reference and plans else {}
    were_late, notices = (proof_timed_out | problem.timed_out).tolist(), _notices(problem, reference)
    answers = []
    for row, (score, reasons) in enumerate(zip(applicants.scores.tolist(), all_reasons, strict=True)):
        failed_policy, is_late = [rule.code for rule in decision.failed_policy(baseline[row])], were_late[row]
        warnings = notices + wording.review_notices(problem.schema, plans.get(row, ()), reasons)
        if row in plans:
            plan, *alternatives = (wording.with_sentences(each, problem) for each in plans[row])
            warnings += wording.sample_notices(samples[row])
            message = wording.plan_message(plan, problem, is_late, failed_policy)
            fields: dict[str, Any] = vars(plan) | {"message": message, "alternatives": alternatives}
            fields["plausibility"] = usual.get(row)
            if settings.prove and problem.model.additive:
                fields["optimality"] = _optimality(problem.take([row]), solution, row)
        else:
            fields = _failure(one := problem.take([row]), solution.lower_bounds[row], is_late)
            is_late = is_late or bool(one.timed_out[0])
        answers.append(
            Answer(
                input=applicants.rows[row],
                input_score=score,
                approved_when=decision.approved_when,
                input_tier=decision.tier_of(score, baseline[row]),
                failed_policy=failed_policy,
                reasons=reasons,
                timed_out=is_late,
                warnings=warnings,
                **fields,
            )
        )
    return answers


def advise_robustly(applicants: Applicants, limits: FeatureLimits, evaluator: Evaluator) -> dict[int, Plan]:
    """By row, the robust plans that `advise` gives. It spends no time on other plans, proofs or words."""
    problem, solution = _search(applicants, _problem(applicants, limits, evaluator), robust_only=True)
    plans = _verified_plans(applicants, problem, solution, keep_first=True)
    return {row: plan for row, (plan, *_) in plans.items() if plan.status == "robust"}


def _problem(applicants: Applicants, limits: FeatureLimits, evaluator: Evaluator) -> Problem:
    """An approved applicant has nothing to wait for."""
    is_declined = ~evaluator.decision.approves(applicants.scores, applicants.points)
    months = np.where(is_declined, limits.settings.months or 0, 0)
    return Problem(limits, applicants.points, evaluator, evaluator.time_limit.deadline, months)


def _search(applicants: Applicants, problem: Problem, robust_only: bool) -> tuple[Problem, Solution]:
    """The proposals, and the problem with the months that each takes. An approved row proposes itself."""
    baseline, months = applicants.points, problem.months.copy()
    is_approved = problem.decision.approves(applicants.scores, baseline)
    solution = Solution.empty(problem).accept(is_approved, baseline[is_approved])
    if len(rows := np.flatnonzero(~is_approved)):
        part, starts = problem.among(rows), applicants.starts
        solution.merge(
            rows, propose(part, None if starts is None else part.project(starts[rows]), robust_only)
        )
    if problem.settings.soonest:
        for row in rows.tolist():
            sooner, point = soonest(problem.take([row]), solution.point(row))
            months[row] = sooner.months[0]
            solution.accept(row, point)
        problem = problem.starting_at(baseline, months)
    return problem, solution


def _solve_exactly(problem: Problem, solution: Solution, keep_first: bool) -> Mask:
    """Add lower bounds and better points to the solution: for all with `prove`, else for those without one.

    With `keep_first` no point is replaced. The result says whose advice the deadline may have made worse.
    """
    settings, timed_out = problem.settings, np.zeros(len(problem), dtype=bool)
    wanted = np.flatnonzero(~solution.found | settings.prove)
    rows = wanted[[not contradiction(problem.schema, origin) for origin in problem.origin[wanted]]]
    if not len(rows) or not problem.model.additive:
        return timed_out
    # Half of the time that is left is kept for alternatives.
    deadline = (problem.deadline + time.monotonic()) / 2 if settings.alternatives else problem.deadline
    part, found = problem.among(rows).until(deadline), solution.found[rows]
    if part.can_supply.any():
        # A plan that asks for a missing value cannot displace a robust one.
        is_robust = found & ~part.supplies(solution.points[rows]) & (part.margin(solution.points[rows]) >= 0)
        part = part.freezing(part.can_supply & is_robust[:, None])
    exact = ExactSolver().solve(part, np.where(found[:, None], solution.points[rows], np.nan))
    is_open = ~(found & keep_first)
    solution.accept(rows[is_open & exact.found], exact.points[is_open & exact.found])
    solution.lower_bounds[rows], timed_out[rows] = exact.lower_bounds, is_open & part.timed_out
    return timed_out


def _optimality(one: Problem, solution: Solution, row: int) -> Optimality:
    point = solution.points[row]
    bound = float(min(solution.lower_bounds[row], one.cost(point[None])[0]))
    return Optimality(bound, is_proved(one, point, bound))


def _verified_plans(
    applicants: Applicants, problem: Problem, solution: Solution, keep_first: bool
) -> dict[int, list[Plan]]:
    """By row, the advice and then its alternatives. The solution's points are kept those of the advice."""
    if not (found := np.flatnonzero(solution.found).tolist()):
        return {}
    verified = verify(problem.among(found), [applicants.rows[row] for row in found], solution.points[found])
    plans = {row: [plan] for row, plan in zip(found, verified, strict=True) if plan}
    for row, (plan,) in plans.items() if problem.settings.alternatives else ():
        if plan.changes:
            others = _alternatives(applicants.rows[row], problem.take([row]), solution.points[row])
            plans[row] = _ranked(plan, *others, keep_first=keep_first)
            solution.accept(row, problem.schema.point(plans[row][0].counterfactual))
    return plans


def _failure(one: Problem, lower_bound: float, timed_out: bool) -> dict[str, Any]:
    """The status and the message for an applicant without advice."""
    if clash := contradiction(one.schema, one.origin[0]):
        return {"status": "impossible", "message": f"{clash} Register the model with corrected rules."}
    proof = impossible(one, is_refuted=lower_bound == np.inf)
    message = wording.failure_message(one.finest(), proof, timed_out or one.timed_out[0])
    return {"status": "impossible" if proof else "not_found", "message": message}


def _reasons(applicant: Row, problem: Problem, reference: Reference | None) -> list[Reason]:
    """Failed policy comes first. The reasons for a score that does not pass need reference data."""
    reasons = policy_reasons(problem.decision, problem.schema.names, problem.baseline[0])
    if reference and len(reasons) < MAX_REASONS:
        reasons += reference.reasons(problem.baseline[0], problem.settings.tier, problem.affordable)
    return wording.with_texts(reasons[:MAX_REASONS], applicant, problem)


def _notices(problem: Problem, reference: Reference | None) -> list[Notice]:
    notices = list(problem.source.notices)
    if problem.settings.method == "stepwise" and not problem.source.surrogate:
        notices.append(wording.NO_GRADIENT)
    if problem.settings.prove and not problem.model.additive:
        notices.append(wording.NO_BOUND)
    if problem.settings.include_reasons and not reference:
        notices.append(wording.NO_REFERENCE)
    return notices


def _ranked(first: Plan, *others: Plan, keep_first: bool) -> list[Plan]:
    """Robust plans come first, the cheapest in front: a search on fewer features can find a better optimum.

    Where none is robust, the first search's compromise between cost and risk stays in front.
    """
    plans = sorted([first, *others], key=lambda plan: (plan.status != "robust", plan.cost))
    if keep_first or plans[0].status != "robust":
        plans.sort(key=lambda plan: plan is not first)
    return plans


def _alternatives(applicant: Row, one: Problem, first: Array) -> Iterator[Plan]:
    """Further plans. Each does without one feature of every earlier plan: the costliest that it can."""
    frozen, latest = np.zeros(len(first), dtype=bool), first[None]
    for _ in range(one.settings.alternatives):
        efforts = one.efforts(latest)[0]
        for column in np.argsort(-efforts)[: np.count_nonzero(efforts)]:
            frozen[column] = True
            rest = one.freezing(frozen)
            if one.expired():
                return
            if (point := propose(rest).point()) is not None:
                latest = point[None]
                break
            frozen[column] = False
        else:
            return
        yield from filter(None, verify(one, [applicant], latest))
