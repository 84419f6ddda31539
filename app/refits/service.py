"""Start a refit job."""

import asyncio
from dataclasses import replace

import numpy as np

from app.calibrations.defaults import default_settings
from app.calibrations.schemas import MAX_APPLICANTS
from app.jobs.service import start_job
from app.refits.schemas import KIND, RefitRequest
from app.services import Services
from app.settings.defaults import cached_schema
from core.answers import ENGINE_VERSION
from core.calibration.bounds import applicants_needed, judges_needed
from core.errors import require
from core.problem.limits import FeatureLimits
from core.settings import Settings
from model_store.errors import Conflict
from model_store.files import find_file
from model_store.formats import CalibrationParams, ModelSnapshot, RefitParams, RefitRecipe
from model_store.jobs import StoredJob
from model_store.models import StoredModel, find_model
from model_store.variants import MAX_VARIANTS, snapshot_of

# A backtest replays this promise for a model that has none.
USUAL_PROMISE = 0.95
LEAST_APPLICANTS = 250


async def start_refit(services: Services, request: RefitRequest) -> StoredJob:
    """Start the job. Its live file and settings are fixed here, and its table is first read by a worker."""
    model = await services.storage.read(find_model, request.model_id, "model_id")
    file = await services.storage.read(find_file, request.file_id, "file_id")
    require(request.promise or not request.groups, "groups", "They are for a promise. Give `promise` too.")
    recipe = RefitRecipe(
        request.file_id,
        request.label,
        request.favorable_value,
        request.variants,
        request.seed,
        request.retrain_on,
        request.date_column,
    )
    params = refit_params(model, recipe, request.promise)
    if validity := request.promise:
        _require_enough(params, validity)
        calibration = _calibration_for(model, params.snapshot, recipe, validity)
        locks = await asyncio.to_thread(changeable_features, model, calibration.settings)
        params = replace(params, calibration=replace(calibration, locks=locks, groups=request.groups))
    return await start_job(services, KIND, model.id, params, file.name)


def refit_params(model: StoredModel, recipe: RefitRecipe, validity: float | None = None) -> RefitParams:
    """Return the parameters of a job that does not calibrate. A backtest replays a promise of `validity`."""
    staying = {name: each for name, each in model.variants.items() if each is model.live or not each.refit}
    if (room := MAX_VARIANTS - len(staying)) < recipe.count:
        message = f"A model has at most {MAX_VARIANTS} variants, and this one has room for {room} refits."
        raise Conflict("too_many_variants", message, "variants")
    snapshot = snapshot_of(replace(model, variants=staying), hedged=True)
    if not recipe.date_column:
        return RefitParams(snapshot, recipe)
    validity = validity or model.defaults.get("target_validity", USUAL_PROMISE)
    return RefitParams(snapshot, recipe, backtest=_calibration_for(model, snapshot, recipe, validity))


def applicants_for(validity: float) -> int:
    """Return on how many applicants a promise is measured.

    That is far more than the fewest who could show it, since some get no advice, and some advice fails.
    """
    return int(np.clip(7 * applicants_needed(validity), LEAST_APPLICANTS, MAX_APPLICANTS))


def _calibration_for(
    model: StoredModel, snapshot: ModelSnapshot, recipe: RefitRecipe, validity: float
) -> CalibrationParams:
    """Return a calibration of the model's default settings, hedged against the refits, on the job's table."""
    settings = replace(default_settings(model), source="variants")
    applicants = applicants_for(validity)
    return CalibrationParams(
        snapshot, settings, recipe.file_id, applicants, ENGINE_VERSION, "refits", target=validity
    )


def changeable_features(model: StoredModel, settings: Settings) -> list[str]:
    """Return the features that advice may change, which an applicant could refuse to."""
    limits = FeatureLimits(schema := cached_schema(model.definition), settings)
    may_change = (limits.may_rise | limits.may_fall) & ~schema.is_derived & ~schema.is_follower
    return [schema.names[column] for column in np.flatnonzero(may_change)]


def _require_enough(params: RefitParams, validity: float) -> None:
    message = f"It would take more than the {MAX_APPLICANTS:,} applicants that are tried. Promise less."
    require(applicants_needed(validity) <= MAX_APPLICANTS, "promise", message)
    needed = judges_needed(validity) - (len(params.snapshot.hedged) - 1)
    # A double bootstrap needs one refit to give the advice, and another to judge it.
    needed = max(needed, 2) if params.recipe.retrain_on == "new_loans" else needed
    message = f"A promise of {validity:g} needs at least {needed} refits to judge the advice."
    require(params.recipe.count >= needed, "variants", message)
