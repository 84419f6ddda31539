"""The workers that take turns on jobs, and the sweeper that calls them when nobody else does."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Protocol

from app.config import Config
from app.jobs.embedded import EmbeddedCrew
from app.storage import Storage
from model_store.chunks import break_stalled_commits, has_free_chunk
from model_store.errors import Unavailable
from model_store.jobs import sweep_jobs

logger = logging.getLogger(__name__)

WATCH_SECONDS = 1
TIDY_SECONDS = 10


class Crew(Protocol):
    def call(self) -> None:
        """Say that a chunk is free. This never waits or fails: a call that is lost is made again."""

    async def answer_calls(self) -> None:
        """Runs until it is cancelled."""


@asynccontextmanager
async def open_crew(config: Config, storage: Storage, devices: Sequence[str]) -> AsyncIterator[Crew]:
    crew = _crew(config, devices)
    loops = (
        crew.answer_calls(),
        _repeat(partial(_watch_leases, storage, crew, config.lease_seconds), WATCH_SECONDS),
        _repeat(partial(storage.call, sweep_jobs, storage.database), TIDY_SECONDS),
    )
    tasks = [asyncio.create_task(loop) for loop in loops]
    try:
        yield crew
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


def _crew(config: Config, devices: Sequence[str]) -> Crew:
    if not config.broker_url:
        return EmbeddedCrew(config.prepare_database_url(), devices, config.lease_seconds)
    from app.jobs.broker import Broker, RemoteCrew

    return RemoteCrew(Broker(config))


async def _watch_leases(storage: Storage, crew: Crew, lease_seconds: float) -> None:
    """This heals a lost message, an emptied broker, a lease that ran out and a restart, all alike."""
    if await storage.read(has_free_chunk):
        crew.call()
    await storage.read(break_stalled_commits, lease_seconds)


async def _repeat(sweep: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await sweep()
        except Unavailable:
            pass
        except Exception:
            logger.exception("A sweep of the jobs failed.")
        await asyncio.sleep(seconds)
