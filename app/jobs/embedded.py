"""Jobs without a broker: processes of the service, which yield the CPU to those that answer requests."""

import asyncio
import logging
import os
from collections.abc import Sequence
from contextlib import suppress

from app.jobs.turns import take_turn
from app.pool.errors import PoolError, StartFailed, TaskFailed
from app.pool.pool import Pool
from app.pool.process import Setup
from app.pool.workspace import Workspace
from model_store.errors import StoreError

logger = logging.getLogger(__name__)

NICENESS = 10
IDLE_SECONDS = 600
# A process that shows no life for so long is killed.
SILENT_SECONDS = 60


class EmbeddedCrew:
    """The processes start with the first job and end when idle, so they cost no memory in between."""

    def __init__(self, database_url: str, devices: Sequence[str], lease_seconds: float) -> None:
        self._setups = [Setup(database_url, device, step_back) for device in devices]
        self._lease_seconds = lease_seconds
        self._called = asyncio.Event()
        self._busy = 0

    def call(self) -> None:
        self._called.set()

    async def answer_calls(self) -> None:
        while await self._called.wait():
            try:
                async with Pool(self._setups) as pool, asyncio.TaskGroup() as group:
                    while await self._is_called_soon() or self._busy:
                        for _ in range(len(self._setups) - self._busy):
                            self._busy += 1
                            group.create_task(self._take_turns(pool))
            except StartFailed as error:
                self._called.clear()
                logger.error("Jobs have to wait. %s", error)

    async def _is_called_soon(self) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._called.wait(), IDLE_SECONDS)
        was_called = self._called.is_set()
        self._called.clear()
        return was_called

    async def _take_turns(self, pool: Pool) -> None:
        """A turn that fails needs nothing from us: its lease runs out, and the sweeper calls again."""
        seconds = self._lease_seconds + SILENT_SECONDS
        try:
            with suppress(PoolError, StoreError, TaskFailed):
                while await pool.run(take_turn, self._lease_seconds, seconds=seconds):
                    self.call()
        finally:
            self._busy -= 1


def step_back(_: Workspace) -> None:
    """Import at full speed, and then lower this process's priority."""
    import core.explainer  # noqa: F401

    os.nice(NICENESS)
