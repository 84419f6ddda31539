from fastapi import Response

from app.drafts import tasks
from app.drafts.schemas import Draft, DraftRequest
from app.http.problems import problems
from app.http.routing import ServicesDep, changes_nothing, json_response, resource_router
from core.errors import renamed, require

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
