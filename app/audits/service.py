"""Start an audit."""

import asyncio

from app.audits.schemas import KIND, AuditRequest
from app.jobs.service import start_job
from app.services import Services
from core.errors import inside, require
from core.features.feature import Row
from model_store.formats import AuditParams
from model_store.jobs import StoredJob
from model_store.models import StoredModel, find_model, schema_of
from model_store.revisions import Revision, find_revision
from model_store.selection import select_advice
from model_store.variants import snapshot_of


async def start_audit(services: Services, request: AuditRequest) -> StoredJob:
    """Check the request and start the job. It audits the file that the variant has now."""
    model = await services.storage.read(find_model, request.model_id, "model_id")
    adviser = await services.storage.read(find_model, request.advice_model_id or model.id, "advice_model_id")
    snapshot = snapshot_of(model, hedged=False, variant=request.variant)
    first = await services.storage.read(find_revision, adviser.id, 1)
    await asyncio.to_thread(_check_fill, request.fill or {}, model, adviser, first)
    selection = await services.storage.read(select_advice, adviser.id, request.since, request.promised_only)
    params = AuditParams(snapshot, selection, request.fill or {})
    return await start_job(services, KIND, model.id, params)


def _check_fill(fill: Row, model: StoredModel, adviser: StoredModel, first: Revision) -> None:
    """Check that `fill` gives valid values, and only for features that the advice may lack.

    `first` is the first revision of the model that gave the advice. Its advice lacks the features that later
    revisions added.
    """
    schema = schema_of(model.definition)
    then, now = (
        {feature["name"] for feature in each.fields["features"]} for each in (first, adviser.revision)
    )
    advised = then & now
    for name, value in fill.items():
        with inside(f"fill.{name}"):
            feature = schema.features[schema.column(name)]
            require(not feature.derived, "", "Leave it out: the model derives it from other features.")
            feature.position(value)
            require(
                name not in advised, "", f"The advice of {adviser.id} has its own values for this feature."
            )
