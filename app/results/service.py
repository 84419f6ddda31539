"""Store the outcomes of loans, and put a model's results together."""

import asyncio

from app.calibrations.watch import mean_promise, stop_notice, tests_of
from app.http.commits import commit
from app.results import tasks
from app.results.schemas import Outcomes, OutcomesRequest, PromiseTest, Results
from app.services import Services
from core.reports.estimates import counted_share
from core.returns.results import summarize
from model_store.database import Connection
from model_store.files import find_file
from model_store.models import find_model
from model_store.results import count_applicants, put_outcomes


async def store_outcomes(services: Services, request: OutcomesRequest) -> Outcomes:
    model = await services.storage.read(find_model, request.model_id, "model_id")
    await services.storage.read(find_file, request.file_id, "file_id")
    is_points = model.revision.fields["output"] == "points"
    loans, summary = await services.sandbox.run(tasks.read_outcomes, request, is_points)

    def store(connection: Connection) -> Outcomes:
        put_outcomes(connection, model.id, loans)
        return summary

    return await commit(services.storage, store)


async def find_results(services: Services, model_id: str) -> Results:
    storage = services.storage
    model = await storage.read(find_model, model_id)
    overall, months = await asyncio.to_thread(summarize, await storage.read(count_applicants, model_id))
    counts, stop = await storage.read(tests_of, model), stop_notice(model)
    tested, kept = sum(each.tested for each in counts), sum(each.kept for each in counts)
    promise = PromiseTest(
        tested=tested,
        kept=kept,
        promised_validity=mean_promise(counts) if tested else None,
        realized_validity=kept / tested if tested else None,
        realized_validity_interval=counted_share(kept, tested).interval() if tested else None,
        stopped=stop is not None,
    )
    warnings = [stop] if stop else []
    return Results(**vars(overall), model_id=model_id, months=months, promise=promise, warnings=warnings)
