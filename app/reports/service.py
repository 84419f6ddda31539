"""Start a report, and find one that is finished."""

import asyncio
from dataclasses import replace

from app.calibrations.service import basis_of, stand_ins_of
from app.counterfactuals.service import search_params
from app.jobs.service import start_job
from app.reports.schemas import KIND, ReportRequest
from app.services import Services
from app.settings.defaults import check_settings
from core.answers import ENGINE_VERSION
from model_store.errors import Conflict
from model_store.files import find_file
from model_store.formats import ReportParams
from model_store.jobs import ACTIVE, StoredJob, find_job
from model_store.models import find_model
from model_store.variants import snapshot_of


async def start_report(services: Services, request: ReportRequest) -> StoredJob:
    """Start the job with the settings, the promise and the judges as they are now.

    Only a worker reads the file.
    """
    model = await services.storage.read(find_model, request.model_id, "model_id")
    file = await services.storage.read(find_file, request.file_id, "file_id")
    search = search_params(model, {"include_reasons": True, **request.given(), "store": False})
    search = replace(search, settings=replace(search.settings, timeout_ms=None))
    await asyncio.to_thread(check_settings, model.definition, search.settings)
    snapshot, parity = snapshot_of(model, hedged=True), model.revision.parity
    params = ReportParams(
        search=search,
        snapshot=snapshot,
        basis=basis_of(model, snapshot),
        file_id=request.file_id,
        groups=request.groups,
        sample=request.sample,
        label=request.label,
        favorable_value=request.favorable_value,
        definition=model.definition,
        parity=dict(parity) if parity and parity["file_id"] == model.live.file_id else None,
        engine_version=ENGINE_VERSION,
        stand_ins=stand_ins_of(model, snapshot),
    )
    return await start_job(services, KIND, model.id, params, file.name)


async def find_finished(services: Services, report_id: str) -> StoredJob:
    job = await services.storage.read(find_job, report_id, KIND)
    if job.status in ACTIVE:
        raise Conflict(
            "job_not_ended", f"The report is {job.status}. Its page can be read when it has ended."
        )
    if job.status != "succeeded":
        cause = f"failed. {job.error}" if job.error else "was cancelled."
        raise Conflict("job_not_succeeded", f"There is no page, since the report {cause}")
    return job
