from dataclasses import replace

from app.batches.orders import KIND, BatchOrder
from app.batches.schemas import BatchRequest
from app.counterfactuals.records import Order
from app.counterfactuals.settings import overlay, resolve
from app.jobs.starting import start_job
from app.models.lineup import lineup_of
from app.services import Services
from model_store.files import find_file
from model_store.jobs import StoredJob
from model_store.models import find_model


async def start_batch(services: Services, request: BatchRequest) -> StoredJob:
    """The settings and variants are fixed here. The file is first read by a worker."""
    model = await services.storage.read(find_model, request.model_id, "model_id")
    await services.storage.read(find_file, request.file_id, "file_id")
    fields = overlay(model.defaults, request.given())
    settings = replace(resolve(fields), timeout_ms=None)
    lineup = lineup_of(model, hedged=settings.source == "variants")
    advice = Order(lineup, model.cutoff, settings, fields.get("store", True))
    order = BatchOrder(advice, request.file_id, request.reference_column)
    return await start_job(services, KIND, model.id, order)
