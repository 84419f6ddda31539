"""Get the risk of a counterfactual from the cache, or else compute it in a worker."""

import hashlib
import json
from typing import Any

from app.calibrations.resolving import resolve
from app.risk import tasks
from app.risk.schemas import RiskRequest
from app.services import Services
from app.settings.checks import check_applicant, check_row
from app.settings.defaults import request_fields
from core.answers import ENGINE_VERSION
from model_store.formats import NOT_COVERED
from model_store.variants import snapshot_of

SECONDS = 60


async def score(services: Services, request: RiskRequest, client: str) -> dict[str, Any]:
    """Return the risk as JSON data in the form of `schemas.Risk`."""
    model = await services.catalog.get(request.model_id)
    settings, target = resolve(model, request_fields(model, request.given()), request.variant)
    check_row(model, "counterfactual", request.counterfactual)
    if request.input is not None:
        check_applicant(model, request.input, settings)
    snapshot = snapshot_of(model, hedged=True, variant=request.variant)
    question = snapshot, settings, request.counterfactual, request.input, request.include_histogram
    key = _cache_key(client, question)
    cached = await services.cache.get(key)
    services.metrics.cache.labels("hit" if cached else "miss").inc()
    if not (assessment := cached):
        pool = await services.preparer.ready_pool(model, snapshot)
        assessment = await pool.run(tasks.assess, *question, seconds=SECONDS)
        await services.cache.set(key, assessment)
    risk = json.loads(assessment)
    # A risk carries no promise, so the only caveat passed on is one that says its τ may be out of date.
    if target and target.caveat and target.caveat.code != NOT_COVERED:
        risk["warnings"].append(vars(target.caveat))
    return {**risk, "cached": bool(cached)}


def _cache_key(client: str, question: tuple[object, ...]) -> str:
    """Return a key that covers every argument of the task, and so everything that the value depends on.

    Each client has its own entries. A shared hit would tell one that another had asked about the applicant.
    """
    text = json.dumps([ENGINE_VERSION, client, *question], default=vars, sort_keys=True)
    return f"risk:{hashlib.sha256(text.encode()).hexdigest()}"
