import asyncio
from dataclasses import replace

from app.batches.orders import KIND, BatchOrder
from app.batches.schemas import BatchRequest
from app.counterfactuals.ordering import check_constraints, order_for
from app.jobs.starting import start_job
from app.services import Services
from model_store.files import find_file
from model_store.jobs import StoredJob
from model_store.models import find_model


async def start_batch(services: Services, request: BatchRequest) -> StoredJob:
    """The settings and variants are fixed here. The file is first read by a worker."""
    model = await services.storage.read(find_model, request.model_id, "model_id")
    await services.storage.read(find_file, request.file_id, "file_id")
    advice = order_for(model, request.given())
    advice = replace(advice, settings=replace(advice.settings, timeout_ms=None))
    await asyncio.to_thread(check_constraints, model.definition, advice.settings)
    order = BatchOrder(advice, request.file_id, request.reference_column)
    return await start_job(services, KIND, model.id, order)
