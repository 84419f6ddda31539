"""The words of an answer: its message and warnings for the lender, and its sentences for the applicant."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from core.answers import UNREVIEWED_FEATURE, Notice, Plan, Reason, updated
from core.arrays import Mask
from core.explanation.sentences import sentences_for
from core.features.feature import Row
from core.features.labels import cap_in_words
from core.features.rules import PolicyRule
from core.features.schema import Schema
from core.languages.catalog import catalog_of
from core.problem.problem import Problem

# A risk that rests on fewer samples than this may be far from what other samples give.
FEW_SAMPLES = 100
MOST_NAMES = 8
SETTING_LIMITS = {
    "max_changes": "a limit of {} on the number of changes",
    "max_cost": "a cost of at most {:g}",
    "months": "a plan of at most {} months",
    "tolerance": "room for each change to go {:.0%} further",
}

NO_GRADIENT = Notice(
    "stepwise_unavailable",
    "The stepwise method needs a gradient, so the constrained search gave this answer.",
)
NO_BOUND = Notice(
    "proof_unavailable",
    "There is no bound on the cost. Proofs need a tree ensemble, a scorecard or a linear model, with no "
    "other step in its file than scaling, encoding and filling in missing values.",
)
NO_REFERENCE = Notice(
    "no_reference_data",
    "Reasons need past applicants to compare with. Register the model with reference_file_id.",
)


def with_sentences(plans: Mapping[int, Sequence[Plan]], problem: Problem) -> dict[int, list[Plan]]:
    """Return each row's plans with a sentence for each change."""
    say = sentences_for(problem.schema, problem.settings.language).change

    def worded(plan: Plan) -> Plan:
        changes, months = plan.changes, plan.months
        return updated(plan, {"changes": [updated(c, {"text": say(c, changes, months)}) for c in changes]})

    return {row: list(map(worded, own)) for row, own in plans.items()}


def with_texts(reasons: Sequence[Reason], row: Row, problem: Problem) -> list[Reason]:
    sentences = sentences_for(problem.schema, problem.settings.language)
    return [updated(reason, {"text": sentences.reason(reason, row)}) for reason in reasons]


def review_notices(schema: Schema, plans: Sequence[Plan], reasons: Sequence[Reason]) -> list[Notice]:
    """What a person should look at before an applicant reads the answer."""
    if schema.is_reviewed and not reasons:
        return []
    features, columns, notices = schema.features, schema.columns, []
    changed = [change.feature for plan in plans for change in plan.changes]
    if names := [name for name in changed if not features[columns[name]].reviewed]:
        message = (
            f"The advice changes {_listed(names)}, whose limits were drafted and not reviewed, so there is "
            "no letter for it. Check them, and set reviewed to true."
        )
        notices.append(Notice(UNREVIEWED_FEATURE, message))
    named = schema.underlying([columns[name] for reason in reasons for name in reason.features])
    if names := [schema.names[column] for column in named if features[column].protected]:
        message = f"A reason rests on the protected {_listed(names)}. Check that the law allows that."
        notices.append(Notice("protected_reason", message))
    return notices


def sample_notices(effective_samples: float) -> list[Notice]:
    if effective_samples >= FEW_SAMPLES:
        return []
    message = (
        f"The risk rests on about {effective_samples:.0f} of its samples, and others may give a higher one. "
        "Raise samples, or lower theta."
    )
    return [Notice("few_effective_samples", message)]


def plan_message(plan: Plan, problem: Problem, timed_out: bool, failed_policy: Sequence[str]) -> str:
    tau = problem.settings.tau
    tier = f" in the tier {problem.settings.tier}" if problem.settings.tier else ""
    if plan.status == "already_approved":
        return f"The model approves this applicant{tier} as they are, at a risk of {plan.risk:.3g}."
    outcome = f"{_steps(plan)} get the applicant approved{tier}"
    if tau < 1 and plan.risk >= tau:
        remedy = "Accept more risk" + " or cost" * (problem.settings.max_cost is not None)
        message = (
            f"{outcome}, but their risk of {plan.risk:.3g} is not below the limit of {tau:g}, so a retrained "
            f"model may decline them. {'Give the search more time' if timed_out else remedy}, or allow more "
            "to change."
        )
    elif tau == 1:
        message = f"{outcome}. No limit was set on their risk, so it was not tested."
    else:
        message = f"{outcome}, with a risk below the limit of {tau:g}."
    if failed_policy:
        message += f" The applicant then meets the policy {_listed(failed_policy)}, which they fail today."
    if asked := [change.feature for change in plan.changes if change.before is None]:
        message += (
            f" That depends on what they supply for {_listed(asked)}, so the plan is not robust. The changes "
            "say what would pass."
        )
    return message


def _steps(plan: Plan) -> str:
    """What a plan consists of, as a plural subject."""
    if not plan.months:
        return "These changes"
    months = catalog_of("en").counted("months", plan.months)
    if all(change.by_itself for change in plan.changes):
        return f"The changes that come with waiting {months}"
    return f"These changes, made over {months},"


def failure_message(one: Problem, proof: str | None, timed_out: bool) -> str:
    """Why there is no advice, with the limits that were in the way."""
    schema, settings = one.schema, one.settings
    is_unknown, is_own = schema.is_unknown(one.origin[0]), ~schema.is_dependent
    is_still = ~one.movable[0] & ~one.limits.drops & (schema.ages_by * (settings.months or 0) == 0)
    is_asked = one.can_supply[0]
    one_way = np.array([feature.change in ("increase", "decrease") for feature in schema.features])
    rules = [rule for rule in schema.rules if not isinstance(rule, PolicyRule)]
    limits = [
        text.format(value)
        for name, text in SETTING_LIMITS.items()
        if (value := getattr(settings, name)) is not None
    ]
    if schema.monthly_budget_share:
        limits.append(f"a monthly budget of {100 * schema.monthly_budget_share:g}% of income")
    if schema.money.payment_columns and (most := schema.money.highest_payment(one.baseline)[0]) > 0:
        limits.append(f"a monthly payment of at most {most:,.0f}")
    for name, binds in _binding_caps(one).items():
        for column in np.flatnonzero(binds)[:MOST_NAMES]:
            limits.append(
                f"{schema.names[column]} may move by {cap_in_words(name, one.limits.caps[name][column])}"
            )
    kinds: list[tuple[str, Any]] = [
        ("the request's constraints on", [schema.columns[name] for name in settings.constraints]),
        ("no change of", np.flatnonzero(is_still & ~is_unknown & is_own)),
        ("no change against the reason for", np.flatnonzero(one.no_fall[0] | one.no_rise[0])),
        ("the missing or special values of", np.flatnonzero(is_unknown & is_own & ~is_asked)),
        ("the one direction of", np.flatnonzero(one.movable[0] & one_way)),
        ("the rules on", sorted({column for rule in rules for column in rule.columns})),
        ("the ranges of", np.flatnonzero(one.movable[0])),
    ]
    for description, columns in kinds:
        if len(columns):
            limits.append(f"{description} {_listed([schema.names[column] for column in columns])}")
    if settings.tier:
        limits.insert(0, f"the cutoff of the tier {settings.tier}")
    if timed_out and not proof:
        limits.insert(0, f"{settings.timeout_ms:,} milliseconds for the search")
    opening = proof or "The search found no change that gets this applicant approved."
    if failed := [rule.code for rule in one.decision.failed_policy(one.baseline[0])]:
        limits.insert(0, f"the policy {_listed(failed)}")
    at_stake = [rule for rule in schema.policy if one.movable[0, schema.driving(rule.columns)].any()]
    if kept := [rule.code for rule in at_stake if rule.code not in failed]:
        limits.append(f"keeping to the policy {_listed(kept)}")
    return f"{opening} The limits in the way: {'; '.join(limits)}."


def _binding_caps(one: Problem) -> dict[str, Mask]:
    """For each kind of cap, the features that it stops short of the end of their range."""
    limits, origin = one.limits, one.origin[0]
    room = np.fmax(
        np.where(limits.may_rise, limits.ceiling - origin, 0),
        np.where(limits.may_fall, origin - limits.floor, 0),
    )
    reach = {name: np.ravel(amounts) for name, amounts in one.reach.items()}
    nearest = np.min([room, *reach.values()], axis=0)
    return {name: (reach[name] == nearest) & (reach[name] < room) for name in reach if name in limits.caps}


def _listed(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
    return ", ".join(names[:MOST_NAMES]) + more
