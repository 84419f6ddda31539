"""Turn an answer into its record: the JSON that the client receives, with its holds and its promise."""

from typing import Any

from app.pool.workspace import Workspace
from core.answers import ENGINE_VERSION, FILE_NO_LONGER_ACCEPTED, Answer, Notice
from core.extremes import OUT_OF_RANGE
from model_store.advice import Advice, new_advice_id
from model_store.encoding import encode
from model_store.formats import NOT_COVERED, SearchParams, Target
from model_store.tables import now

PROMISE_FIELDS = ("validity", "calibration_id", "basis", "retrain_on", "covered_share")
NO_PROMISE = "This advice carries no promise about retraining."
# No calibration has measured an answer with one of these warnings.
UNMEASURED = (OUT_OF_RANGE, FILE_NO_LONGER_ACCEPTED)
CUT_SHORT = Notice(
    NOT_COVERED,
    "This answer has no promise, since timeout_ms cut its search short, and the calibration measured "
    "searches that ran to their end. Raise timeout_ms.",
)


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
    is_measured = CUT_SHORT not in answer.warnings and all(w.code not in UNMEASURED for w in answer.warnings)
    if answer.status == "robust" and not caveats and is_measured:
        body["promise"] = {name: getattr(target, name) for name in PROMISE_FIELDS}
