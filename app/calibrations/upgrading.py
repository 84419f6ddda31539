"""Repeat the calibrations that an older version of the engine made.

Such a calibration measured other searches than today's, so it gives its τ and no promise. The service starts
one job to repeat it, with the same table and settings. `app.refits.renewal` renews a kept promise.
"""

import json
from dataclasses import replace

from app.calibrations.schemas import KIND
from app.calibrations.terms import stored_terms, variant_of
from core.answers import ENGINE_VERSION
from model_store.calibrations import was_started
from model_store.database import Connection
from model_store.encoding import decode, encode
from model_store.errors import NotFound
from model_store.files import find_file
from model_store.formats import CalibrationParams
from model_store.jobs import StoredJob, add_job, find_job
from model_store.models import StoredCalibration, StoredModel, change_model


def start_repeats(connection: Connection, model_id: str) -> None:
    """Start the jobs that the model lacks. Run it in a transaction, so that one replica alone does so."""
    for job in missing_repeats(connection, change_model(connection, model_id)):
        add_job(connection, job)


def missing_repeats(connection: Connection, model: StoredModel) -> list[StoredJob]:
    """Return a job for each older calibration whose table still exists, and that was not yet repeated."""
    repeats = []
    for calibration in _older_in_use(model):
        try:
            first = find_job(connection, calibration.id)
            params = replace(decode(CalibrationParams, first.params), engine_version=ENGINE_VERSION)
            find_file(connection, params.file_id)
        except NotFound:
            continue
        job = StoredJob(
            kind=KIND, model_id=model.id, params=encode(params).decode(), file_name=first.file_name
        )
        if not was_started(connection, job.model_id, job.params):
            repeats.append(job)
    return repeats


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
