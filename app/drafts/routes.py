from fastapi import Response

from app.calibrations.keeping import with_last_tau
from app.drafts import tasks, trial
from app.drafts.schemas import Draft, DraftRequest, Trial, TrialResult
from app.http.problems import problems
from app.http.routing import ServicesDep, changes_nothing, json_response, resource_router
from app.models.revising import earlier_parity
from app.models.service import inspect
from app.models.tasks import Candidate
from core.errors import renamed, require
from model_store.models import find_model

router = resource_router("drafts")


@router.post("", response_model=Draft, responses=problems(404, 413, 415))
@changes_nothing
async def create_draft(request: DraftRequest, services: ServicesDep) -> Response:
    """Draft a model's features, rules and defaults, as `trex register` does. Nothing is stored."""
    require(request.file_id or request.model_file_id, "file_id", "Give a table, a model_file_id, or both.")
    # Errors from `core` and the sandbox call the model `file_id` and the table `inputs`, so they are renamed.
    model = "model_file_id" if request.model_file_id else "file_id"
    with renamed({"": "file_id", "inputs": "file_id", "file_id": model}):
        return json_response(await services.sandbox.run(tasks.draft, request))


@router.post("/trial", responses=problems(404, 413, 415))
@changes_nothing
async def try_draft(body: Trial, services: ServicesDep) -> TrialResult:
    """Check a definition as registration does, and write sample letters by it. Nothing is stored."""
    model = await services.storage.read(find_model, body.model_id, "model_id") if body.model_id else None
    table_id, is_new = body.reference_file_id, model is None
    parity = earlier_parity(model, body.score_column, table_id) if model else None
    accepted = model.live.warnings if model else ()
    found, defaults = await inspect(
        services, body, body.file_id, body.format, table_id, parity, accepted, is_new=is_new
    )
    if model and defaults.pop("target_validity", None):
        # No calibration has measured this definition, so the promise's last τ stands in.
        defaults = dict(with_last_tau(model, defaults))
    candidate = Candidate(found.definition, body.file_id, body.format, is_stored=not is_new)
    return await services.sandbox.run(trial.try_out, candidate, found.reference_sample, defaults)
