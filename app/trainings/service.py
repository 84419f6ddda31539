"""Start a training. Faults that are cheap to find are refused here, and the rest fail the job."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import asdict, replace

from app.files.tasks import require_label
from app.jobs.service import start_job
from app.services import Services
from app.trainings.schemas import KIND, TrainingRequest, TrainingSettings, last_number
from core.errors import require
from core.features.schema import Schema
from core.training.recipe import Recipe
from model_store.encoding import decode
from model_store.errors import Conflict
from model_store.files import find_file
from model_store.formats import TrainingParams
from model_store.jobs import ACTIVE, StoredJob, list_jobs
from model_store.models import StoredModel, find_etag, find_model
from model_store.variants import MAX_VARIANTS, snapshot_of

# A registered model has these already, so a request that adds variants must leave them out.
DEFINING_FIELDS = ("features", "leave_out", "rules", "cutoff")
RECENT_TRAININGS = 20


async def start_training(services: Services, request: TrainingRequest) -> StoredJob:
    read = services.storage.read
    earlier = await read(list_jobs, KIND, request.model_id, None, RECENT_TRAININGS)
    if active := next((job for job in earlier if job.status in ACTIVE), None):
        message = f"The training {active.id} of this model is {active.status}. Wait for it, or cancel it."
        raise Conflict("training_under_way", message, "model_id")
    if request.add_variants:
        params = _variants_params(request, await read(find_model, request.model_id, "model_id"), earlier)
    elif await read(find_etag, request.model_id):
        message = "A model has this id. Choose another, delete that model, or give add_variants."
        raise Conflict("id_taken", message, "model_id")
    else:
        params = _model_params(request, Recipe())
        if params.features:
            await asyncio.to_thread(Schema.from_json, params.features, params.rules)
    file = await read(find_file, request.file_id, "file_id")
    await services.sandbox.run(require_label, request.file_id, request.label)
    return await start_job(services, KIND, request.model_id, params, file.name)


def _model_params(request: TrainingRequest, usual: Recipe) -> TrainingParams:
    """Return the parameters for a new model. `usual` has the settings that the request leaves out."""
    fields = request.model_dump(exclude_none=True)
    settings = {name: fields[name] for name in TrainingSettings.model_fields if name in fields}
    settings["loss_weights"] = asdict(usual.loss_weights) | settings.get("loss_weights", {})
    recipe = Recipe.from_json(asdict(usual) | settings)
    has_effect = recipe.objective == "counterfactual" or request.loss_weights is None
    require(has_effect, "loss_weights", "They are for the counterfactual objective.")
    return TrainingParams(
        file_id=request.file_id,
        label=request.label,
        favorable_class=request.favorable_class,
        leave_out=request.leave_out,
        recipe=recipe,
        numbers=list(range(request.variants + 1)),
        fingerprint=secrets.token_hex(32),
        live=None,
        features=fields.get("features"),
        rules=fields["rules"],
        cutoff=request.cutoff,
    )


def _variants_params(
    request: TrainingRequest, model: StoredModel, earlier: Sequence[StoredJob]
) -> TrainingParams:
    require(request.variants, "variants", "Say how many variants to add.")
    message = "Networks are trained for a model with a favorable_class. For this one, use POST /v1/refits."
    require("favorable_class" in model.revision.fields, "add_variants", message)
    given = request.model_dump(include=set(DEFINING_FIELDS), exclude_unset=True)
    for name, value in given.items():
        require(not value, name, "Leave it out: added variants keep their model's features and cutoff.")
    if (room := MAX_VARIANTS - len(model.variants)) < request.variants:
        message = f"A model has at most {MAX_VARIANTS} variants, and this one has room for {room} more."
        raise Conflict("too_many_variants", message, "variants")
    first = last_number(model.variants) + 1
    return replace(
        _model_params(request, _last_recipe(model, earlier)),
        numbers=list(range(first, first + request.variants)),
        fingerprint=model.fingerprint,
        live=snapshot_of(model, hedged=False),
        features=model.revision.fields["features"],
    )


def _last_recipe(model: StoredModel, earlier: Sequence[StoredJob]) -> Recipe:
    """Return the model's own recipe, so that new variants match it and hold out the same rows."""
    all_params = (decode(TrainingParams, job.params) for job in earlier if job.status == "succeeded")
    return next((params.recipe for params in all_params if params.fingerprint == model.fingerprint), Recipe())
