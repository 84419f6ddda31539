"""Advise an applicant: resolve the settings, search in a worker, and store the answer."""

import json
from collections.abc import Mapping
from datetime import date
from typing import Any

from dateutil.relativedelta import relativedelta

from app.calibrations.resolving import resolve
from app.counterfactuals import returns, tasks
from app.counterfactuals.schemas import CounterfactualRequest, ReturnCheck
from app.services import Services
from app.settings.checks import check_applicant, check_row
from app.settings.defaults import cached_schema, request_fields
from core.errors import InputError
from core.features.feature import Row
from core.returns.assessment import Assessed
from model_store.advice import Advice, Origin, commit_advice, find_advice, find_first_answer
from model_store.formats import SearchParams
from model_store.models import StoredModel
from model_store.replays import Replay
from model_store.tables import now
from model_store.variants import snapshot_of

# A search ends by itself at `timeout_ms`. A worker that is still busy this much later is taken for hung.
GRACE_SECONDS = 20

SECONDS = 20


async def advise(services: Services, request: CounterfactualRequest, origin: Origin) -> Advice | Replay:
    """Return new advice, and store it if asked to.

    A repeated Idempotency-Key gets its first answer instead.
    """
    if first := await find_first_answer(services.storage, origin):
        return first
    model = await services.catalog.get(request.model_id)
    params, applicant = search_params(model, request.given()), (request.input, request.reference)
    check_applicant(model, request.input, params.settings)
    pool = await services.preparer.ready_pool(model, params.snapshot)
    seconds = (params.settings.timeout_ms or 0) / 1000 + GRACE_SECONDS
    # Waiting requests are merged only for the gradient search, which is faster on several applicants at once.
    # A request with `prove` needs all of its time for itself.
    if model.live.search == "gradient" and not params.settings.prove:
        record = await pool.run_merged(tasks.explain_together, params, applicant, seconds)
    else:
        record = await pool.run(tasks.explain, params, *applicant, seconds=seconds)
    services.metrics.answers.labels(record.status).inc()
    if params.store and not await commit_advice(services.storage, record, origin, model.etag):
        return await find_first_answer(services.storage, origin) or record
    return record


def search_params(model: StoredModel, given: Mapping[str, Any]) -> SearchParams:
    """Resolve the settings that a request gave into everything that its search depends on."""
    fields = request_fields(model, given)
    settings, target = resolve(model, fields)
    snapshot = snapshot_of(model, hedged=settings.source == "variants")
    return SearchParams(
        snapshot, model.revision.cutoff(settings.tier), settings, fields.get("store", True), target
    )


async def check_return(services: Services, advice_id: str, row: Row, client: str | None) -> ReturnCheck:
    """Check a returning applicant's row against their stored advice."""
    record = await services.storage.read(find_advice, advice_id, client)
    model, days = await services.catalog.get(record.model_id), (record.created_at.date(), now().date())
    found = await assess(services, model, model, json.loads(record.body), row, days, "en")
    if found.score_then is None:
        raise InputError("input", found.warnings[0].message)
    unmet = [change.feature for change in found.remaining]
    return ReturnCheck(**vars(found), unmet=unmet, live_variant=model.live_variant)


async def assess(
    services: Services,
    adviser: StoredModel,
    model: StoredModel,
    advice: Mapping[str, Any],
    row: Row,
    days: tuple[date, date],
    language: str,
) -> Assessed:
    """Assess a row by the live `model`, and as the `adviser` was when it gave this advice.

    `days` are the one on which the applicant got the advice, and today.
    """
    # A bad row is refused at once. A feature that only the adviser had is left for the worker to check.
    dropped = advice["input"].keys() - cached_schema(model.definition).names
    check_row(model, "input", {name: value for name, value in row.items() if name not in dropped})
    then = snapshot_of(adviser, hedged=False, variant=advice["variant"])
    then, live = then._replace(revision=advice.get("revision", 1)), snapshot_of(model, hedged=False)
    passed = relativedelta(days[1], days[0])
    given = advice, row, 12 * passed.years + passed.months, language
    return await services.pool.run(returns.assess, then, live, *given, seconds=SECONDS)
