"""What runs in a worker: the search, the record of its answer, and the check of a returning applicant."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from app.pool.workspace import Workspace
from core.answers import ENGINE_VERSION, Answer, Notice
from core.errors import InputError, inside
from core.explanation.following import unmet, within_ranges
from core.extremes import OUT_OF_RANGE
from core.features.feature import Row
from model_store.advice import Advice, new_advice_id
from model_store.encoding import encode
from model_store.formats import NOT_COVERED, ModelSnapshot, SearchParams, Target
from model_store.tables import now

if TYPE_CHECKING:
    from core import Explainer

PROMISE_FIELDS = ("validity", "calibration_id", "basis", "retrain_on", "covered_share")
NO_PROMISE = "This advice carries no promise about retraining."
CUT_SHORT = Notice(
    NOT_COVERED,
    "This answer has no promise, since timeout_ms cut its search short, and the calibration measured "
    "searches that ran to their end. Raise timeout_ms.",
)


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
    answers = explainer.explain_batch(rows, params.settings, keep_first=True)
    for index, answer in enumerate(answers):
        if isinstance(answer, Answer) and answer.status == "robust" and answer.timed_out:
            answers[index] = replace(answer, warnings=[*answer.warnings, CUT_SHORT])
    return answers


def make_record(workspace: Workspace, params: SearchParams, answer: Answer, reference: str | None) -> Advice:
    """Return the record of an answer. Its `body` is JSON in the form of `schemas.Counterfactual`."""
    advice_id, created_at, snapshot = new_advice_id(), now(), params.snapshot
    body = {
        "id": advice_id if params.store else None,
        "created_at": created_at,
        "reference": reference,
        "model_id": snapshot.model_id,
        "revision": snapshot.revision,
        "variant": snapshot.variant,
        "file_id": snapshot.file_id,
        "hedged": [{"file_id": file_id, "weight": weight} for file_id, weight in snapshot.hedged],
        "cutoff": params.cutoff,
        "engine_version": ENGINE_VERSION,
        **vars(answer),
        # `find_holds` reads these as JSON data, and a dictionary is written faster than a dataclass.
        "changes": list(map(vars, answer.changes)),
        "alternatives": [{**vars(p), "changes": list(map(vars, p.changes))} for p in answer.alternatives],
        "counteroffers": list(map(vars, answer.counteroffers)),
        "reasons": list(map(vars, answer.reasons)),
        "warnings": list(map(vars, answer.warnings)),
        "promise": None,
        "settings": {**vars(params.settings), "store": params.store},
        "holds": [],
    }
    body["holds"] = workspace.holds(snapshot, body)
    if params.target:
        _add_promise(body, params.target, answer)
    if answer.changes and not body["promise"]:
        body["message"] = f"{answer.message} {NO_PROMISE}"
    origin = snapshot.model_id, snapshot.variant, snapshot.file_id
    return Advice(advice_id, *origin, reference, answer.status, created_at, encode(body).decode())


def _add_promise(body: dict[str, Any], target: Target, answer: Answer) -> None:
    body["settings"]["target_validity"] = target.validity
    caveats = [target.caveat] if target.caveat else []
    body["warnings"] = [*answer.warnings, *caveats]
    is_measured = CUT_SHORT not in answer.warnings and all(w.code != OUT_OF_RANGE for w in answer.warnings)
    if answer.status == "robust" and not caveats and is_measured:
        body["promise"] = {name: getattr(target, name) for name in PROMISE_FIELDS}


def check_return(
    workspace: Workspace,
    then: ModelSnapshot,
    live: ModelSnapshot,
    plans: Sequence[Mapping[str, Any]],
    row: Row,
    tier: str | None,
) -> dict[str, Any]:
    """Return the fields of `schemas.ReturnCheck`.

    `then` has the file and the revision that gave the advice.
    """
    from core.applicant import scored_point

    adviser, model = workspace.model(then), workspace.model(live)
    with inside("input"):
        # A revision may add, drop or derive a feature, so each model gets its own part of the row.
        dropped = set(adviser.schema.names).difference(model.schema.names)
        point_now, score_now = scored_point(model, {k: v for k, v in row.items() if k not in dropped})
        known = {**model.schema.row(point_now), **row}
        given = [feature.name for feature in adviser.schema.features if not feature.derived]
        point, score_then = scored_point(adviser, {name: known[name] for name in given if name in known})
    missed = [unmet(adviser.schema, plan, point) for plan in plans]
    return {
        "followed": any(not features for features in missed),
        "unmet": min(missed, key=len, default=[]),
        "within_ranges": within_ranges(adviser.schema, plans, point),
        "approved_then": bool(adviser.decision.for_advice(tier).approves(score_then, point)),
        "approved_now": bool(model.decision.for_advice(tier).approves(score_now, point_now)),
        "score_then": score_then,
        "score_now": score_now,
        "live_variant": live.variant,
        "warnings": workspace.explainer(live).extremes.notices(point_now),
    }
