"""The way of one request: resolve its settings, search in a worker, store."""

from functools import partial

from app.counterfactuals import tasks
from app.counterfactuals.records import Order
from app.counterfactuals.schemas import CounterfactualRequest
from app.counterfactuals.settings import overlay, resolve
from app.models.lineup import lineup_of
from app.services import Services
from model_store.advice import Advice, add_advice
from model_store.models import StoredModel

# A search ends by itself at `timeout_ms`. A worker that is still busy this much later is taken for hung.
GRACE_SECONDS = 20


async def advise(services: Services, request: CounterfactualRequest) -> Advice:
    """Advice that is to be stored has been committed when this returns."""
    order, record = await services.catalog.compute(request.model_id, partial(_search, services, request))
    if order.store:
        await services.storage.write(add_advice, [record])
    return record


async def _search(
    services: Services, request: CounterfactualRequest, model: StoredModel
) -> tuple[Order, Advice]:
    fields = overlay(model.defaults, request.given())
    settings = resolve(fields)
    lineup = lineup_of(model, hedged=settings.source == "variants")
    order = Order(lineup, model.cutoff, settings, fields.get("store", True))
    seconds = (settings.timeout_ms or 0) / 1000 + GRACE_SECONDS
    record = await services.pool.run(tasks.explain, order, request.input, request.reference, seconds=seconds)
    return order, record
