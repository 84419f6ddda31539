"""A pool's spare worker, which is started when it is needed and ends when it is idle."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from app.pool.process import Setup
from app.pool.worker import Call, Worker

logger = logging.getLogger(__name__)

IDLE_SECONDS = 30
RESTART_PAUSE_SECONDS = 1


class Standby:
    """`on_free` is called when the worker can take a call, and `on_unread` with one that it never began."""

    def __init__(
        self, setup: Setup, on_free: Callable[[], None], on_unread: Callable[[Sequence[Call]], None]
    ) -> None:
        self._setup, self._on_free, self._on_unread = setup, on_free, on_unread
        self._life: asyncio.Task[None] | None = None
        self._idle: tuple[Worker, asyncio.TimerHandle] | None = None

    def take(self) -> Worker | None:
        """Return the worker if it is idle. If there is none, start it."""
        if self._life is None or self._life.done():
            self._life = asyncio.create_task(self._live())
        worker = self._end_idleness()
        return worker if worker and worker.is_alive else None

    async def close(self) -> None:
        self._end_idleness()
        if self._life:
            self._life.cancel()
            await asyncio.wait([self._life])

    async def _live(self) -> None:
        worker = Worker(self._become_idle, self._leave, lambda: None)
        try:
            await worker.live(self._setup)
        except (OSError, EOFError) as error:
            logger.warning("A spare worker could not start (%s).", error)
        if not worker.was_ready:
            await asyncio.sleep(RESTART_PAUSE_SECONDS)
        # Calls may have come while this worker was ending, and they start the next one.
        self._life = None
        self._on_free()

    def _become_idle(self, worker: Worker) -> None:
        self._idle = worker, asyncio.get_running_loop().call_later(IDLE_SECONDS, self._dismiss)
        self._on_free()

    def _end_idleness(self) -> Worker | None:
        if self._idle is None:
            return None
        (worker, timer), self._idle = self._idle, None
        timer.cancel()
        return worker

    def _dismiss(self) -> None:
        if worker := self._end_idleness():
            worker.dismiss()

    def _leave(self, _: Worker, unread: Call | None) -> None:
        self._end_idleness()
        if unread:
            self._on_unread([unread])
