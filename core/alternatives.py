"""Further plans for an applicant, which differ from the first in what they ask."""

from collections.abc import Iterator
from dataclasses import fields, replace

import numpy as np

from core.answers import Answer, Notice, Plan
from core.arrays import Array, Mask
from core.features.feature import Row
from core.problem.problem import Problem
from core.search import search_alternative, search_plan
from core.verification import verify

# A plan of real actions gets at most this many searches for each alternative that is asked for.
SEARCHES = 3
PROMISED_PLAN_FIRST = Notice(
    "promised_plan_first",
    "The first plan follows the model's own `soonest`, since its promise was measured with that. The plan "
    "for this request's `soonest` is the first alternative, and has no promise.",
)


def with_alternatives(applicant: Row, one: Problem, first: Plan, keep_first: bool) -> list[Plan]:
    """Return the advice and its alternatives. `one` has the months of the `first` plan."""
    point = one.schema.point(first.counterfactual)
    if one.schema.has_actions:
        return [first, *_of_other_kinds(applicant, one, point, first.status == "robust")]
    return _ranked(first, *_with_fewer_features(applicant, one, point), keep_first=keep_first)


def with_asked_plan(answer: Answer, asked: Answer, alternatives: int) -> Answer:
    """Return the answer with the plan of `asked` as its first alternative, if that is another plan."""
    is_same = (asked.counterfactual, asked.months) == (answer.counterfactual, answer.months)
    is_weaker = answer.status == "robust" and asked.status != "robust"
    if is_same or is_weaker or not (answer.changes and asked.changes):
        return answer
    plan = Plan(**{each.name: getattr(asked, each.name) for each in fields(Plan)})
    plans = [plan, *(each for each in answer.alternatives if each.counterfactual != plan.counterfactual)]
    warnings = [*answer.warnings, PROMISED_PLAN_FIRST]
    return replace(answer, alternatives=plans[: max(alternatives, 1)], warnings=warnings)


def _ranked(first: Plan, *others: Plan, keep_first: bool) -> list[Plan]:
    """Sort the plans so that the cheapest robust one comes first.

    A search on fewer features can find a better optimum than the first search did.

    Where none is robust, the first search's compromise between cost and risk stays in front.
    """
    plans = sorted([first, *others], key=lambda plan: (plan.status != "robust", plan.cost))
    if keep_first or plans[0].status != "robust":
        plans.sort(key=lambda plan: plan is not first)
    return plans


def _with_fewer_features(applicant: Row, one: Problem, first: Array) -> Iterator[Plan]:
    """Yield further plans. Each leaves out one feature of every earlier plan, the costliest that it can."""
    frozen, latest = np.zeros(len(first), dtype=bool), first[None]
    for _ in range(one.settings.alternatives):
        efforts = one.efforts(latest)[0]
        for column in np.argsort(-efforts)[: np.count_nonzero(efforts)]:
            frozen[column] = True
            rest = one.freezing(frozen)
            if one.clock.expired():
                return
            if (point := search_alternative(rest)) is not None:
                latest = point[None]
                break
            frozen[column] = False
        else:
            return
        yield from filter(None, verify(one, [applicant], latest))


def _of_other_kinds(applicant: Row, one: Problem, first: Array, is_robust: bool) -> Iterator[Plan]:
    """Yield plans of real actions that each do without a step of an earlier plan, with their own months.

    A plan that changes the loan is followed by one for the very loan that was asked for. No alternative takes
    all the steps of an earlier plan, or is less than robust if the first is. `one` keeps the bars of
    the first plan's search, so none asks for more income unless the first does.
    """
    wanted, kinds = one.settings.alternatives, [one.changed(first[None])[0]]
    longest = one.starting_at(one.baseline, np.array([one.settings.months or 0]))
    waiting, tried = _ways_without(one, first), set[bytes]()
    while waiting and len(kinds) <= wanted and len(tried) < SEARCHES * wanted and not one.clock.expired():
        if (frozen := waiting.pop(0)).tobytes() in tried:
            continue
        tried.add(frozen.tobytes())
        then, point = search_plan(longest.barring(frozen, frozen), None, settles=not is_robust)
        if point is None:
            continue
        waiting += [frozen | more for more in _ways_without(then, point)]
        steps = then.changed(point[None])[0]
        is_new = all((kind & ~steps).any() for kind in kinds)
        if is_new and (plan := verify(then, [applicant], point[None])[0]):
            kinds.append(steps)
            yield plan


def _ways_without(one: Problem, point: Array) -> list[Mask]:
    """Return sets of features to do without: the whole loan if the plan changes it, and then each step."""
    efforts, is_loan = one.efforts(point[None])[0], one.schema.money.is_loan
    steps = np.argsort(-efforts, kind="stable")[: np.count_nonzero(efforts)]
    return [is_loan] * bool(is_loan[steps].any()) + [np.arange(len(point)) == column for column in steps]
