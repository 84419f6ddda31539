"""Turns a batch of applicants into answers: search, verify, and add alternatives, ranges and reasons."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from core.alternatives import with_alternatives
from core.answers import DECISION_IN_DOUBT, Answer, Notice, Optimality, Plan, Reason, updated
from core.applicant import Applicants
from core.arrays import Mask
from core.explanation import wording
from core.explanation.ranges import with_ranges
from core.explanation.reasons import MAX_REASONS, policy_reasons
from core.explanation.reference import Reference, policy_first
from core.problem.clock import TimeLimit
from core.problem.limits import FeatureLimits
from core.problem.problem import Problem
from core.risk.source import RiskSource
from core.search import GRADIENT, search, search_robustly, solver_for
from core.solvers.exact.rounding import is_proved
from core.solvers.exact.solver import is_solvable
from core.solvers.proofs import contradiction, impossible
from core.solvers.solver import Solution
from core.verification import verify

NO_BOUND_WITH_FOLLOWERS = Notice(
    "proof_unavailable", "There is no bound on the cost, since the model has features that follow formulas."
)
AT_A_THRESHOLD = Notice(
    DECISION_IN_DOUBT,
    "A value lies right on one of the model's thresholds, where the ONNX file and your own system may round "
    "differently, and that decides whether this applicant is approved.",
)
STILL_AGES = "The lock on {} rules out a step on it, but the feature still changes as the plan's months pass."


def advise(
    applicants: Applicants,
    limits: FeatureLimits,
    source: RiskSource,
    time_limit: TimeLimit,
    reference: Reference | None,
    keep_first: bool,
) -> list[Answer]:
    """Return an answer for each applicant. `Explainer.explain_batch` describes `keep_first`."""
    settings, decision, baseline = limits.settings, source.decision, applicants.points
    problem, is_approved = _problem(applicants, limits, source, time_limit)
    # Reasons are owed whether or not there is advice, so they are found first, before the search uses up the
    # time.
    all_reasons = [
        _reasons(applicants, row, problem, reference) if settings.include_reasons else []
        for row in range(len(problem))
    ]
    problem = _heeding(problem, all_reasons)
    problem, solution, exact_timed_out = search(problem, is_approved, applicants.starts, keep_first)
    plans = _verified_plans(applicants, problem, solution, keep_first)
    plans = {row: [_ranged(plan, problem, row, keep_first) for plan in own] for row, own in plans.items()}
    plans = wording.with_sentences(plans, problem)
    advised = solution.points[list(plans)]
    samples = dict(zip(plans, problem.evaluator.evaluate(advised).effective_samples.tolist(), strict=True))
    usual = dict(zip(plans, reference.plausibility(advised), strict=True)) if reference and plans else {}
    were_late, notices = (exact_timed_out | problem.clock.timed_out).tolist(), _notices(problem, reference)
    logits = decision.logit(applicants.scores)
    are_in_doubt = source.model.rounding.may_cross(baseline, logits, decision.cutoff_logit).tolist()
    blank = Answer(
        status="not_found", message="", input={}, input_score=0, approved_when=decision.approved_when
    )
    answers = []
    for row, (score, reasons) in enumerate(zip(applicants.scores.tolist(), all_reasons, strict=True)):
        failed_policy, is_late = [rule.code for rule in decision.failed_policy(baseline[row])], were_late[row]
        warnings = notices + wording.review_notices(problem.schema, plans.get(row, ()), reasons)
        if are_in_doubt[row] and not failed_policy:
            warnings.append(AT_A_THRESHOLD)
        if row in plans:
            plan, *alternatives = plans[row]
            warnings += wording.sample_notices(samples[row])
            message = wording.plan_message(plan, problem, is_late, failed_policy)
            fields: dict[str, Any] = vars(plan) | {"message": message, "alternatives": alternatives}
            fields["plausibility"] = usual.get(row)
            if settings.prove and is_solvable(problem):
                fields["optimality"] = _optimality(problem.take([row]), solution, row)
        else:
            fields = _failure(one := problem.take([row]), solution.lower_bounds[row], is_late)
            is_late = is_late or bool(one.clock.timed_out[0])
        fields |= {
            "input": applicants.rows[row],
            "input_score": score,
            "input_tier": decision.tier_of(score, baseline[row]),
            "failed_policy": failed_policy,
            "reasons": reasons,
            "timed_out": is_late,
            "warnings": warnings,
        }
        answers.append(updated(blank, fields))
    return answers


def advise_robustly(
    applicants: Applicants, limits: FeatureLimits, source: RiskSource, reference: Reference | None
) -> dict[int, Plan]:
    """Return the robust plans that `advise` would give under a promise, with their ranges, by row.

    It has no deadline, and spends no time on other plans, proofs or words.
    """
    problem, is_approved = _problem(applicants, limits, source, TimeLimit())
    if reference and limits.schema.has_actions:
        reasons = [
            _principal_reasons(problem.among([row]), score, reference)
            for row, score in enumerate(applicants.scores.tolist())
        ]
        problem = _heeding(problem, reasons)
    problem, solution = search_robustly(problem, is_approved, applicants.starts)
    plans = _verified_plans(applicants, problem, solution, keep_first=True)
    robust = {row: plan for row, (plan, *_) in plans.items() if plan.status == "robust"}
    return {row: with_ranges(plan, problem, row, is_promised=True) for row, plan in robust.items()}


def _problem(
    applicants: Applicants, limits: FeatureLimits, source: RiskSource, time_limit: TimeLimit
) -> tuple[Problem, Mask]:
    """Return the problem, and who is approved already.

    Those have nothing to wait for, so they get no months.
    """
    is_approved = source.decision.approves(applicants.scores, applicants.points)
    months = np.where(is_approved, 0, limits.settings.months or 0)
    return Problem(limits, applicants.points, source, time_limit, months), is_approved


def _heeding(problem: Problem, all_reasons: Sequence[Sequence[Reason]]) -> Problem:
    """Keep each applicant's plan of real actions from going against their principal reasons.

    A feature that is too high may not rise, even as a follower, and one that is too low may not fall. The
    policy has to be met whatever the reasons for the score are, so the features that it fails on stay free.
    """
    schema = problem.schema
    if not (schema.has_actions and any(all_reasons)):
        return problem
    is_low, is_high = np.zeros((2, *problem.baseline.shape), dtype=bool)
    for row, reasons in enumerate(all_reasons):
        in_policy = [schema.columns[name] for r in reasons if r.direction == "policy" for name in r.features]
        # A reason with several features does not say which of them is too high or too low, so it bars none.
        for reason in (each for each in reasons if len(each.features) == 1):
            if (column := schema.columns[reason.features[0]]) not in schema.driving(in_policy):
                is_low[row, column] = reason.direction == "too_low"
                is_high[row, column] = reason.direction == "too_high"
    return problem.barring(is_low, is_high)


def _ranged(plan: Plan, problem: Problem, row: int, is_promised: bool) -> Plan:
    """Return the plan with its ranges. An alternative may take other months than the advice."""
    if plan.months is not None and plan.months != problem.months[row]:
        problem, row = problem.among([row]).over(np.array([plan.months])), 0
    return with_ranges(plan, problem, row, is_promised and plan.status == "robust")


def _optimality(one: Problem, solution: Solution, row: int) -> Optimality:
    point = solution.points[row]
    bound = float(min(solution.lower_bounds[row], one.cost(point[None])[0]))
    return Optimality(bound, is_proved(one, point, bound))


def _verified_plans(
    applicants: Applicants, problem: Problem, solution: Solution, keep_first: bool
) -> dict[int, list[Plan]]:
    """Return each applicant's verified advice followed by its alternatives, by row.

    Where an alternative becomes the advice, its point is also written to `solution`.
    """
    if not (found := np.flatnonzero(solution.found).tolist()):
        return {}
    verified = verify(problem.among(found), [applicants.rows[row] for row in found], solution.points[found])
    plans = {row: [plan] for row, plan in zip(found, verified, strict=True) if plan}
    for row, (plan,) in plans.items() if problem.settings.alternatives else ():
        if plan.changes:
            plans[row] = with_alternatives(applicants.rows[row], problem.take([row]), plan, keep_first)
            solution.accept(row, problem.schema.point(plans[row][0].counterfactual))
    return plans


def _failure(one: Problem, lower_bound: float, timed_out: bool) -> dict[str, Any]:
    """Return the status and the message for an applicant who gets no advice."""
    if clash := contradiction(one.schema, one.origin[0]):
        return {"status": "impossible", "message": f"{clash} Register the model with corrected rules."}
    proof = impossible(one, is_refuted=lower_bound == np.inf)
    message = wording.failure_message(one.finest(), proof, timed_out or one.clock.timed_out[0])
    return {"status": "impossible" if proof else "not_found", "message": message}


def _reasons(applicants: Applicants, row: int, problem: Problem, reference: Reference | None) -> list[Reason]:
    one = problem.among([row])
    return wording.with_texts(
        _principal_reasons(one, applicants.scores[row], reference), applicants.rows[row], one
    )


def _principal_reasons(one: Problem, score: float, reference: Reference | None) -> list[Reason]:
    """Return the reasons for a decline, without their sentences.

    Failed policy comes first, and reasons for the score need reference data.
    """
    reasons = policy_reasons(one.decision, one.schema.names, one.baseline[0])
    if reference and len(reasons) < MAX_REASONS:
        for_score = reference.reasons(one.baseline[0], one.settings.tier, one.clock.affordable, score)
        return policy_first(reasons, for_score)
    return reasons[:MAX_REASONS]


def _notices(problem: Problem, reference: Reference | None) -> list[Notice]:
    notices = list(problem.source.notices)
    if problem.settings.method == "stepwise" and solver_for(problem) is not GRADIENT:
        notices.append(wording.NO_GRADIENT)
    if problem.settings.prove and not is_solvable(problem):
        notices.append(NO_BOUND_WITH_FOLLOWERS if problem.model.additive else wording.NO_BOUND)
    schema, locked = problem.schema, problem.settings.constraints
    if problem.settings.months:
        aging = [n for n, c in locked.items() if c.change == "none" and schema.ages_by[schema.columns[n]]]
        notices += [Notice("lock_does_not_stop_aging", STILL_AGES.format(name)) for name in aging]
    if problem.settings.include_reasons and not reference:
        notices.append(wording.NO_REFERENCE)
    return notices
