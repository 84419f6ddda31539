"""The tasks in which a worker searches for advice, for one applicant or for several at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from app.counterfactuals.records import CUT_SHORT, make_record
from app.pool.workspace import Workspace
from core.answers import Answer
from core.errors import InputError
from core.features.feature import Row
from model_store.advice import Advice
from model_store.formats import SearchParams

if TYPE_CHECKING:
    from core import Explainer


def explain(workspace: Workspace, params: SearchParams, row: Row, reference: str | None) -> Advice:
    (answer,) = explain_rows(workspace.explainer(params.snapshot), params, [row])
    if isinstance(answer, InputError):
        raise answer
    return make_record(workspace, params, answer, reference)


def explain_together(
    workspace: Workspace, params: SearchParams, applicants: Sequence[tuple[Row, str | None]]
) -> list[Advice | InputError | None]:
    """Search for several applicants at once, under one timeout.

    The result is None for an applicant whom that timeout cut short. The pool then runs that search again
    alone.
    """
    answers = explain_rows(workspace.explainer(params.snapshot), params, [row for row, _ in applicants])
    results: list[Advice | InputError | None] = []
    for answer, (_, reference) in zip(answers, applicants, strict=True):
        if isinstance(answer, InputError):
            results.append(answer)
        elif answer.timed_out and len(applicants) > 1:
            results.append(None)
        else:
            results.append(make_record(workspace, params, answer, reference))
    return results


def explain_rows(
    explainer: "Explainer", params: SearchParams, rows: Sequence[Row]
) -> list[Answer | InputError]:
    """Return each row's answer or error.

    A calibration measures whole searches without alternatives. So where its promise applies, no alternative
    takes the place of the main plan, and a robust answer whose search was cut short gets a warning.
    """
    if params.target is None or params.target.caveat:
        return explainer.explain_batch(rows, params.settings)
    answers = explainer.explain_batch(
        rows, params.settings, keep_first=True, plan_settings=params.target.plan_settings
    )
    for index, answer in enumerate(answers):
        if isinstance(answer, Answer) and answer.status == "robust" and answer.timed_out:
            answers[index] = replace(answer, warnings=[*answer.warnings, CUT_SHORT])
    return answers
