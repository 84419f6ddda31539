import asyncio
import json
from dataclasses import replace

from app.batches.orders import KIND, BatchOrder
from app.batches.schemas import BatchRequest
from app.counterfactuals.ordering import order_for
from app.jobs.starting import start_job
from app.services import Services
from core.problem import Limits
from core.schema import Schema
from core.settings import Settings
from model_store.files import find_file
from model_store.jobs import StoredJob
from model_store.models import find_model


async def start_batch(services: Services, request: BatchRequest) -> StoredJob:
    """The settings and variants are fixed here. The file is first read by a worker."""
    model = await services.storage.read(find_model, request.model_id, "model_id")
    await services.storage.read(find_file, request.file_id, "file_id")
    advice = order_for(model, request.given())
    advice = replace(advice, settings=replace(advice.settings, timeout_ms=None))
    await asyncio.to_thread(_check_constraints, model.definition, advice.settings)
    order = BatchOrder(advice, request.file_id, request.reference_column)
    return await start_job(services, KIND, model.id, order)


def _check_constraints(definition: str, settings: Settings) -> None:
    """Refuse now what would fail every row."""
    fields = json.loads(definition)
    Limits(Schema.from_json(fields["features"], fields["rules"]), settings)
