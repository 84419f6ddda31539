"""The processes that run jobs, in the service or in `trex worker`. Requests get the CPU before they do."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from app.config import Config
from app.pool.errors import PoolError, StartFailed, TaskFailed
from app.pool.pool import Pool
from app.pool.process import Setup
from app.pool.workspace import Workspace
from model_store.errors import StoreError

logger = logging.getLogger(__name__)

NICENESS = 10
IDLE_SECONDS = 600
# A process that sends no report for this long, beyond its lease, is killed.
SILENT_SECONDS = 60


class JobProcesses:
    """A pool of job processes, one for each entry of `devices`. They call `task` to run each step.

    While all of them are on slow steps, one more takes whatever step is next, on the CPU.
    """

    def __init__(self, config: Config, devices: Sequence[str], task: Callable[..., bool]) -> None:
        url = config.prepare_database_url()
        self._setups = [Setup(url, device, lower_priority, config.cache_bytes) for device in devices]
        self._lease_seconds, self._task = config.lease_seconds, task
        self._busy: set[asyncio.Task[None]] = set()
        self._stopping, self._worked_at = False, 0.0

    async def dispatch(self, waiting: asyncio.Event) -> None:
        """Run jobs inside the service: start the processes once `waiting` is set, and end them when idle."""
        while await waiting.wait():
            try:
                async with self.working(waiting):
                    while self._busy or time.monotonic() < self._worked_at + IDLE_SECONDS:
                        await asyncio.sleep(1)
            except StartFailed as error:
                waiting.clear()
                logger.error("Jobs have to wait. %s", error)

    @asynccontextmanager
    async def working(self, waiting: asyncio.Event) -> AsyncIterator[None]:
        """Run steps whenever `waiting` is set.

        Leaving the block waits for running steps, unless it raised.
        """
        spare = self._setups[-1]._replace(device="cpu")
        async with Pool(self._setups, standby=spare) as pool, asyncio.TaskGroup() as group:
            self._stopping, self._worked_at = False, time.monotonic()
            waking = group.create_task(self._wake(pool, group, waiting))
            yield
            self._stopping = True
            waking.cancel()

    async def _wake(self, pool: Pool, group: asyncio.TaskGroup, waiting: asyncio.Event) -> None:
        while await waiting.wait():
            waiting.clear()
            for _ in range(self._places(pool) - len(self._busy)):
                self._busy.add(steps := group.create_task(self._run_steps(pool, waiting)))
                steps.add_done_callback(self._busy.discard)

    def _places(self, pool: Pool) -> int:
        return len(self._setups) + pool.is_held_up

    async def _run_steps(self, pool: Pool, waiting: asyncio.Event) -> None:
        """Run steps while there are any. One that fails is run again when its lease has run out."""
        seconds = self._lease_seconds + SILENT_SECONDS
        try:
            while not self._stopping and await pool.run(self._task, self._lease_seconds, seconds=seconds):
                self._worked_at = time.monotonic()
                waiting.set()
                if len(self._busy) > self._places(pool):
                    break
        except (PoolError, StoreError, TaskFailed) as error:
            logger.warning("A step of a job has to wait (%s).", getattr(error, "code", "internal_error"))


def lower_priority(_: Workspace) -> None:
    """Import at full speed, and then lower this process's priority."""
    import core.explainer  # noqa: F401

    os.nice(NICENESS)
