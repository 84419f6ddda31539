"""Repeat the calibrations that an older version of the engine made.

Such a calibration measured other searches than today's, so it gives its τ and no promise. The service starts
one job to repeat it, with the same table and settings, and with new refits where it needs them.
`app.refits.renewal` renews a kept promise in the same way.
"""

import json
from contextlib import suppress
from dataclasses import replace

from app.calibrations import schemas as calibration_schemas
from app.calibrations.service import stand_ins_of
from app.calibrations.terms import stored_terms, variant_of
from app.refits.schemas import KIND
from app.refits.service import refit_params
from core.answers import ENGINE_VERSION
from model_store.calibrations import was_started
from model_store.database import Connection
from model_store.encoding import decode, encode
from model_store.errors import Conflict, NotFound
from model_store.files import find_file
from model_store.formats import CalibrationParams, RefitRecipe
from model_store.jobs import StoredJob, add_job, find_job
from model_store.models import StoredCalibration, StoredModel, change_model
from model_store.revisions import find_revision
from model_store.variants import snapshot_of


def start_repeats(connection: Connection, model_id: str) -> None:
    """Start the jobs that the model lacks. Run it in a transaction, so that one replica alone does so."""
    for job in missing_repeats(connection, change_model(connection, model_id)):
        add_job(connection, job)


def missing_repeats(connection: Connection, model: StoredModel) -> list[StoredJob]:
    """Return a job for each older calibration whose table still exists, and that was not yet repeated."""
    repeats = []
    for calibration in _older_in_use(model):
        with suppress(NotFound, Conflict):
            job = _repeat(connection, model, calibration)
            if not was_started(connection, job.model_id, job.params):
                repeats.append(job)
    return repeats


def _repeat(connection: Connection, model: StoredModel, calibration: StoredCalibration) -> StoredJob:
    """Return the job that repeats a calibration. It raises where a table is gone, or refits do not fit."""
    first = find_job(connection, calibration.id)
    params = replace(decode(CalibrationParams, first.params), engine_version=ENGINE_VERSION)
    recipe = outdated_refits(connection, model) if params.basis == "refits" else None
    find_file(connection, params.file_id)
    if recipe:
        find_file(connection, recipe.file_id)
    if recipe and params.snapshot.file_id != model.live.file_id:
        raise Conflict("no_retrains", "Refits can only be fitted again for the live file.")
    return replace(renewal_job(model, params, recipe), file_name=first.file_name)


def renewal_job(model: StoredModel, calibration: CalibrationParams, recipe: RefitRecipe | None) -> StoredJob:
    """Return a job that calibrates the model. With a `recipe`, it first fits the refits again."""
    if recipe is None:
        return StoredJob(
            kind=calibration_schemas.KIND, model_id=model.id, params=encode(calibration).decode()
        )
    params = refit_params(model, recipe, calibration.target)
    calibration = replace(calibration, snapshot=params.snapshot, stand_ins=())
    params = replace(params, calibration=calibration, is_renewal=True)
    return StoredJob(kind=KIND, model_id=model.id, params=encode(params).decode())


def outdated_refits(connection: Connection, model: StoredModel) -> RefitRecipe | None:
    """Return how the model's refits were made, if they have to be fitted again.

    That is so where they mirror another file or decision than the live one, and where they are to stand for
    retrains on new loans but have no stand-ins, as those of an older version do not.
    """
    origins = (each.refit for each in model.variants.values() if each.weight and each is not model.live)
    if (origin := next(filter(None, origins), None)) is None:
        return None
    mirrored = origin.live_file_id, find_revision(connection, model.id, origin.revision).equivalent_to
    is_whole = origin.recipe.retrain_on == "all_loans" or stand_ins_of(
        model, snapshot_of(model, hedged=False)
    )
    return (
        None if is_whole and mirrored == (model.live.file_id, model.revision.equivalent_to) else origin.recipe
    )


def _older_in_use(model: StoredModel) -> list[StoredCalibration]:
    """Return the older engine's calibrations that still fit the model, and that no other one replaces."""
    kept_id = model.kept_promise and model.kept_promise.calibration_id
    preferred: dict[str, StoredCalibration] = {}
    for each in sorted(
        model.calibrations, key=lambda c: (c.engine_version != ENGINE_VERSION, c.id != kept_id)
    ):
        preferred.setdefault(json.dumps([stored_terms(each), each.limits], sort_keys=True), each)
    return [
        each
        for each in preferred.values()
        if each.engine_version != ENGINE_VERSION and each.id != kept_id and variant_of(model, each)
    ]
