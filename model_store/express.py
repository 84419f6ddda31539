"""A short way to the database for the few statements that every request runs.

SQLAlchemy's execution and the hop to a thread cost several times what such a statement does. Here it is
compiled once and handed to the driver, on the event loop wherever that cannot block.
"""

import asyncio
import os
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, Protocol

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from model_store import postgres
from model_store.database import CONNECTIONS, Database, unavailable

SECONDS = 5
Values = dict[str, Any]
Row = tuple[Any, ...]


class BrokenReference(Exception):
    """A row cites another that does not exist."""


class Express(Protocol):
    """Statements must be made once, at import, and safe to run twice. Rows come as the driver gives them."""

    async def read(self, statement: sa.ClauseElement, values: Values) -> Row | None: ...

    async def insert(self, table: sa.Table, values: Values) -> bool:
        """Commit a row, with a value for every column, unless one of its keys is taken."""

    async def close(self) -> None: ...


class _Compiled:
    def __init__(self, statement: sa.ClauseElement, dialect: sa.Dialect) -> None:
        compiled: Any = statement.compile(dialect=dialect)
        self.text = str(compiled)
        kinds = {name: bind.type.dialect_impl(dialect) for bind, name in compiled.bind_names.items()}
        self._converters = {
            n: convert for n, kind in kinds.items() if (convert := kind.bind_processor(dialect))
        }

    def bind(self, values: Values) -> Values:
        return values | {name: convert(values[name]) for name, convert in self._converters.items()}


@cache
def _for_sqlite(subject: sa.ClauseElement) -> _Compiled:
    statement = sqlite.insert(subject).on_conflict_do_nothing() if isinstance(subject, sa.Table) else subject
    return _Compiled(statement, sqlite.dialect(paramstyle="named"))


@cache
def _for_postgres(subject: sa.ClauseElement) -> _Compiled:
    is_table = isinstance(subject, sa.Table)
    statement = postgresql.insert(subject).on_conflict_do_nothing().inline() if is_table else subject  # type: ignore[arg-type]
    return _Compiled(statement, postgresql.psycopg.dialect())


class SqliteExpress:
    """Readers never wait in WAL mode, so they run on the event loop. A commit waits for the disk."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._reader, self._writer = database.engine.raw_connection(), database.engine.raw_connection()
        self._thread = ThreadPoolExecutor(1, "express")

    async def read(self, statement: sa.ClauseElement, values: Values) -> Row | None:
        compiled = _for_sqlite(statement)
        try:
            rows = self._reader.cursor().execute(compiled.text, compiled.bind(values)).fetchall()
        except sqlite3.OperationalError as error:
            raise unavailable() from error
        return rows[0] if rows else None

    async def insert(self, table: sa.Table, values: Values) -> bool:
        compiled, loop = _for_sqlite(table), asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(
                self._thread, self._commit, compiled.text, compiled.bind(values)
            )
        except sqlite3.IntegrityError:
            raise BrokenReference from None
        except sqlite3.OperationalError as error:
            raise unavailable() from error

    def _commit(self, text: str, values: Values) -> bool:
        with self._database.writer:
            return bool(self._writer.cursor().execute(text, values).rowcount)

    async def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._reader.close()
        self._writer.close()


class PostgresExpress:
    """A statement has `SECONDS` in all, and is repeated once if the server had dropped the connection."""

    def __init__(self, database: Database) -> None:
        _, options = database.engine.dialect.create_connect_args(database.engine.url)
        self._options: dict[str, Any] = {**options, **postgres.OPTIONS, "autocommit": True}
        self._places = asyncio.Semaphore(CONNECTIONS)
        self._idle: list[psycopg.AsyncCursor[Row]] = []

    async def read(self, statement: sa.ClauseElement, values: Values) -> Row | None:
        return (await self._run(_for_postgres(statement), values))[0]

    async def insert(self, table: sa.Table, values: Values) -> bool:
        return bool((await self._run(_for_postgres(table), values))[1])

    async def _run(self, compiled: _Compiled, values: Values) -> tuple[Row | None, int]:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + SECONDS
        try:
            async with self._places:
                if self._idle and loop.time() < deadline:
                    with suppress(psycopg.OperationalError):
                        return await self._execute(self._idle.pop(), compiled, values, deadline)
                async with asyncio.timeout_at(deadline):
                    connection = await psycopg.AsyncConnection.connect(**self._options)
                return await self._execute(connection.cursor(), compiled, values, deadline)
        except psycopg.errors.ForeignKeyViolation:
            raise BrokenReference from None
        except (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction, TimeoutError) as error:
            raise unavailable() from error

    async def _execute(
        self, cursor: psycopg.AsyncCursor[Row], compiled: _Compiled, values: Values, deadline: float
    ) -> tuple[Row | None, int]:
        clock = asyncio.get_running_loop().call_at(deadline, _hang_up, cursor.connection)
        try:
            await cursor.execute(compiled.text, compiled.bind(values))
            outcome = None if cursor.rownumber is None else await cursor.fetchone(), cursor.rowcount
        except BaseException:
            await cursor.connection.close()
            raise
        finally:
            clock.cancel()
        self._idle.append(cursor)
        return outcome

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().connection.close()


def _hang_up(connection: psycopg.AsyncConnection[Row]) -> None:
    """Fail the statement at once. Cancelling it would wait for the server to confirm."""
    with (
        suppress(OSError, psycopg.OperationalError),
        socket.socket(fileno=os.dup(connection.fileno())) as ours,
    ):
        ours.shutdown(socket.SHUT_RDWR)


def open_express(database: Database) -> Express:
    return SqliteExpress(database) if database.is_sqlite else PostgresExpress(database)
