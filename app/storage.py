"""The database as the event loop uses it: on threads, so that a slow one never stalls other requests."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from model_store.database import CONNECTIONS, Database, Query

P = ParamSpec("P")
T = TypeVar("T")


class Storage:
    """`read`, `write` and `transact` are those of `Database`."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._threads = ThreadPoolExecutor(CONNECTIONS, "storage")

    async def call(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run any function that uses the database."""
        return await asyncio.get_running_loop().run_in_executor(
            self._threads, partial(function, *args, **kwargs)
        )

    async def peek(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Read one row by its key. SQLite's readers never wait, and a thread costs more than the read."""
        if self.database.is_sqlite:
            return self.database.read(query, *args, **kwargs)
        return await self.read(query, *args, **kwargs)

    async def read(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.call(self.database.read, query, *args, **kwargs)

    async def write(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.call(self.database.write, query, *args, **kwargs)

    async def transact(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.call(self.database.transact, query, *args, **kwargs)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self.database.close()
