"""The results of all models together, as metrics. They are counted anew only as often as that is cheap."""

import asyncio
import time
from contextlib import suppress

from app.metrics import Metrics
from core.returns.results import summarize
from model_store.errors import Unavailable
from model_store.results import count_applicants, count_stopped_promises
from model_store.storage import Storage

STAGES = ("sent", "with_plan", "returned", "followed", "approved", "honored", "loans", "defaults")
# A count that takes longer than this is kept for so many times as long as it took.
CHEAP_SECONDS, KEPT_FOR = 0.25, 200


async def update_results(storage: Storage, metrics: Metrics) -> None:
    """Set the metrics of the results, unless a recent count still stands or the database is down."""
    if (start := time.monotonic()) < metrics.results_kept_until:
        return
    # Scrapes that come during a long count do not start another.
    metrics.results_kept_until = start + KEPT_FOR * CHEAP_SECONDS
    with suppress(Unavailable):
        funnel, _ = await asyncio.to_thread(summarize, await storage.read(count_applicants, None))
        metrics.stopped_promises.set(await storage.read(count_stopped_promises))
        for stage in STAGES:
            metrics.applicants.labels(stage).set(getattr(funnel, stage))
        metrics.validity.clear()
        metrics.default_rate.clear()
        for gauge, label, share in (
            (metrics.validity, "promised", funnel.promised_validity),
            (metrics.validity, "realized", funnel.realized_validity),
            (metrics.default_rate, "all", funnel.default_rate),
            (metrics.default_rate, "followed", funnel.followed_default_rate),
            (metrics.default_rate, "honored", funnel.honored_default_rate),
        ):
            if share is not None:
                gauge.labels(label).set(share)
    seconds = time.monotonic() - start
    metrics.results_kept_until = start + KEPT_FOR * seconds * (seconds > CHEAP_SECONDS)
