"""The risk of a counterfactual, from the cache or else from a worker."""

import hashlib
import json
from functools import partial
from typing import Any

from app.counterfactuals.ordering import resolve
from app.counterfactuals.settings import overlay
from app.models.lineup import lineup_of
from app.risk import tasks
from app.risk.schemas import RiskRequest
from app.services import Services
from core.answers import ENGINE_VERSION
from model_store.models import StoredModel

SECONDS = 60


async def score(services: Services, request: RiskRequest) -> dict[str, Any]:
    """JSON data in the form of `schemas.Risk`."""
    return await services.catalog.compute(request.model_id, partial(_score, services, request))


async def _score(services: Services, request: RiskRequest, model: StoredModel) -> dict[str, Any]:
    settings, _ = resolve(model, overlay(model.defaults, request.given()), request.variant)
    lineup = lineup_of(model, hedged=True, variant=request.variant)
    question = lineup, settings, request.counterfactual, request.input, request.include_histogram
    key = _cache_key(question)
    cached = await services.cache.get(key)
    services.metrics.cache.labels("hit" if cached else "miss").inc()
    assessment = cached or await services.pool.run(tasks.assess, *question, seconds=SECONDS)
    if not cached:
        await services.cache.set(key, assessment)
    return {**json.loads(assessment), "cached": bool(cached)}


def _cache_key(question: tuple[object, ...]) -> str:
    """It covers every argument of the task, so nothing that the value depends on can be left out."""
    text = json.dumps([ENGINE_VERSION, *question], default=vars, sort_keys=True)
    return f"risk:{hashlib.sha256(text.encode()).hexdigest()}"
