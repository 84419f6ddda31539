"""The database as the event loop uses it: on threads, so that a slow one never stalls other requests."""

import asyncio
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import ParamSpec, TypeVar

from model_store import replays
from model_store.database import CONNECTIONS, Connection, Database, Query, unavailable
from model_store.fast_path import PostgresFastPath, SqliteFastPath

P = ParamSpec("P")
T = TypeVar("T")

# A call that has waited this long for a thread fails, so that no line builds up behind a stalled database.
WAIT_SECONDS = 10


class Storage:
    """The database for asynchronous code. `read`, `write` and `transact` mean what they do in `Database`."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._threads = ThreadPoolExecutor(CONNECTIONS, "storage")
        # Calls that wait for SQLite's one lock must not take the threads of reads, which need none.
        self._readers = ThreadPoolExecutor(CONNECTIONS, "reader") if database.is_sqlite else self._threads
        self._probe: asyncio.Task[None] | None = None

    async def call(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run any function that uses the database."""
        return await _run_on(self._threads, partial(function, *args, **kwargs))

    async def require_writable(self) -> None:
        """Commit a trial write, or raise `Unavailable`. Calls that arrive together share one write."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self.transact(_write_and_undo))
        await asyncio.shield(self._probe)

    @cached_property
    def fast_path(self) -> SqliteFastPath | PostgresFastPath:
        """The fast path, opened on first use. Whoever opens it has to close it."""
        return (SqliteFastPath if self.database.is_sqlite else PostgresFastPath)(self.database)

    async def read(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _run_on(self._readers, partial(self.database.read, query, *args, **kwargs))

    async def write(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.call(self.database.write, query, *args, **kwargs)

    async def transact(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.call(self.database.transact, query, *args, **kwargs)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._readers.shutdown(cancel_futures=True)
        self.database.close()


async def _run_on(threads: ThreadPoolExecutor, function: Callable[[], T]) -> T:
    deadline = time.monotonic() + WAIT_SECONDS

    def run_in_time() -> T:
        if time.monotonic() > deadline:
            raise unavailable()
        return function()

    return await asyncio.get_running_loop().run_in_executor(threads, run_in_time)


def _write_and_undo(connection: Connection) -> None:
    """Add a row and delete it. That leaves nothing, but the commit still has to reach the disk."""
    key = secrets.token_hex(12)
    replays.add_replay(connection, key, replays.Replay(key, 204, b""))
    replays.delete_replay(connection, key)
