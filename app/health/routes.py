import asyncio
from contextlib import suppress

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from app.health.figures import update_results
from app.health.schemas import Health
from app.http.problems import Refusal, problems
from app.http.routing import ServicesDep
from model_store.errors import Unavailable
from model_store.jobs import count_jobs

router = APIRouter(tags=["health"], responses=problems(403))

DATABASE_SECONDS = 2


@router.get("/health/live", operation_id="get_liveness")
async def get_liveness() -> Health:
    """Check that the process answers. This depends on nothing else."""
    return Health(status="ok")


@router.get("/health/ready", operation_id="get_readiness", responses=problems(503))
async def get_readiness(services: ServicesDep) -> Health:
    """Check that the database accepts a write and that a worker is ready. Redis is not needed."""
    try:
        await asyncio.wait_for(services.storage.require_writable(), DATABASE_SECONDS)
    except TimeoutError:
        raise Refusal(503, "database_unavailable", "The database does not answer in time.") from None
    if not all(pool.warm_workers for pool in services.pools):
        raise Refusal(503, "no_worker", "No worker is warm. One is being started.")
    return Health(status="ok")


@router.get("/metrics", operation_id="get_metrics", response_class=PlainTextResponse)
async def get_metrics(services: ServicesDep) -> PlainTextResponse:
    """Get this replica's metrics for Prometheus. Those of jobs are left out while the database is down."""
    jobs = {}
    with suppress(TimeoutError, Unavailable):
        jobs = await asyncio.wait_for(services.storage.read(count_jobs), DATABASE_SECONDS)
        # A count that takes longer goes on, and the next scrape has its figures.
        counting = asyncio.shield(update_results(services.storage, services.metrics))
        await asyncio.wait_for(counting, DATABASE_SECONDS)
    services.metrics.line.set(sum(pool.queue_length for pool in services.pools))
    services.metrics.workers.set(sum(pool.warm_workers for pool in services.pools))
    return PlainTextResponse(services.metrics.render(jobs), media_type=CONTENT_TYPE_LATEST)
