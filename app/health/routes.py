import asyncio
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from app.http.problems import Refusal, problems
from app.http.routing import ServicesDep
from model_store.database import ping

router = APIRouter(prefix="/health", tags=["health"])

DATABASE_SECONDS = 2


class Health(BaseModel):
    status: Literal["ok"]


@router.get("/live", operation_id="get_liveness")
async def get_liveness() -> Health:
    """The process answers. This depends on nothing else."""
    return Health(status="ok")


@router.get("/ready", operation_id="get_readiness", responses=problems(503))
async def get_readiness(services: ServicesDep) -> Health:
    """The database answers and a worker is warm. Redis is not needed."""
    try:
        await asyncio.wait_for(services.storage.read(ping), DATABASE_SECONDS)
    except TimeoutError:
        raise Refusal(503, "database_unavailable", "The database does not answer in time.") from None
    if not services.pool.is_ready:
        raise Refusal(503, "no_worker", "No worker is warm. One is being started.")
    return Health(status="ok")
