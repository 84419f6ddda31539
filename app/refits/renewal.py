"""Renew the promises that models keep: calibrate again after a change, with new refits where it needs them.

The model's row says what is to be done, so any replica may do it, and a restart loses nothing.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace

from app.calibrations.defaults import current_target, default_settings, why_no_promise
from app.calibrations.keeping import cancel_renewal, remember_promise
from app.calibrations.resolving import attempt_of
from app.calibrations.service import calibration_params
from app.refits.service import changeable_features
from app.refits.upgrading import missing_repeats, outdated_refits, renewal_job, start_repeats
from core.answers import ENGINE_VERSION
from model_store.calibrations import etags_with_other_engine
from model_store.database import Connection
from model_store.errors import Conflict, NotFound
from model_store.formats import KeptPromise
from model_store.jobs import ACTIVE, StoredJob, add_job, find_job
from model_store.models import StoredModel, change_model, etags_with_kept_promise, find_model
from model_store.storage import Storage


class Renewals:
    """Watches the models, and starts the jobs that renew their promises. Call `check` every second or so."""

    def __init__(self, storage: Storage, job_waiting: asyncio.Event) -> None:
        self._storage, self._job_waiting = storage, job_waiting
        self._seen: dict[str, str] = {}
        # The etags of the models that need nothing until they change.
        self._settled: set[str] = set()

    async def check(self) -> None:
        """Attend to each model that has stayed the same since the last check, since changes come in runs."""
        before, self._seen = self._seen, await self._storage.read(_etags_to_watch)
        self._settled &= set(self._seen.values())
        for model_id, etag in self._seen.items():
            if before.get(model_id) == etag and etag not in self._settled:
                with suppress(NotFound):
                    await self._attend(await self._storage.read(find_model, model_id))

    async def _attend(self, model: StoredModel) -> None:
        if await self._storage.read(missing_repeats, model):
            await self._storage.transact(start_repeats, model.id)
            self._job_waiting.set()
        elif _is_settled(model):
            self._settled.add(model.etag)
        elif not await self._storage.read(_is_under_way, model):
            await self._storage.transact(renew, model.id)
            self._job_waiting.set()


def _etags_to_watch(connection: Connection) -> dict[str, str]:
    return etags_with_kept_promise(connection) | etags_with_other_engine(connection, ENGINE_VERSION)


def _is_settled(model: StoredModel) -> bool:
    """Return whether the promise holds and is remembered, or has lapsed."""
    if (kept := model.kept_promise) is None:
        return True
    if target := current_target(model):
        return (kept.calibration_id, kept.tau, kept.attempt) == (target.calibration_id, target.tau, None)
    return bool(kept.failure) and kept.attempt == attempt_of(model)


def _is_under_way(connection: Connection, model: StoredModel) -> bool:
    kept = model.kept_promise
    job = kept and kept.attempt == attempt_of(model) and _find_renewal(connection, kept)
    return isinstance(job, StoredJob) and job.status in ACTIVE


def _find_renewal(connection: Connection, kept: KeptPromise) -> StoredJob | None:
    with suppress(NotFound):
        return find_job(connection, kept.job_id or "")
    return None


def renew(connection: Connection, model_id: str) -> None:
    """Run in a transaction. Start the job that the model needs, or record why the last one did not help."""
    model = remember_promise(connection, model_id)
    if not (kept := model.kept_promise) or _is_settled(model) or _is_under_way(connection, model):
        return
    if kept.attempt == attempt_of(model):
        kept = replace(kept, failure=_why_it_failed(model, _find_renewal(connection, kept)))
    else:
        cancel_renewal(connection, kept)
        kept = replace(kept, attempt=attempt_of(model), job_id=None, failure=None)
        try:
            add_job(connection, job := _job_for(connection, model, kept))
            kept = replace(kept, job_id=job.id)
        except Conflict as conflict:
            kept = replace(kept, failure=conflict.message)
    change_model(connection, model_id, kept_promise=kept)


def _why_it_failed(model: StoredModel, job: StoredJob | None) -> str:
    if job is None or job.status == "cancelled":
        return "Its job was cancelled."
    return job.error or why_no_promise(model) or "Its job ran on another version of the engine."


def _job_for(connection: Connection, model: StoredModel, kept: KeptPromise) -> StoredJob:
    settings, recipe = default_settings(model), outdated_refits(connection, model)
    locks = [
        name for name in changeable_features(model, settings) if name in kept.locks or (recipe and kept.locks)
    ]
    calibration = calibration_params(
        model,
        settings,
        kept.file_id,
        kept.applicants,
        locks,
        kept.groups,
        target=model.defaults["target_validity"],
    )
    return renewal_job(model, calibration, recipe)
