"""The fast path of `Storage`, for the few statements that every request for advice runs.

A statement is compiled once and handed to the driver, on the event loop wherever that cannot block. Through
SQLAlchemy and a thread, a stored answer would take over a millisecond more, which is 12 to 15% of its time.

Statements must be made once, at import, and be safe to run twice. `read` gives the first row as the driver
does. `insert` commits a row with a value for every column. It says False if one of the row's keys is taken,
or if its condition does not hold.
"""

import asyncio
import os
import socket
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import Any, NamedTuple

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from model_store import postgres
from model_store.database import CONNECTIONS, Database, unavailable

SECONDS = 5
Values = dict[str, Any]
Row = tuple[Any, ...]


class BrokenReference(Exception):
    """Raised when a row cites another that does not exist."""


class InsertIf(NamedTuple):
    """An insert into `table` that takes place only where `condition` holds."""

    table: sa.Table
    condition: sa.Exists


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
def _compile(subject: sa.ClauseElement | InsertIf, dialect: sa.Dialect) -> _Compiled:
    if not isinstance(subject, InsertIf):
        return _Compiled(subject, dialect)
    table, insert = subject.table, sqlite.insert if dialect.name == "sqlite" else postgresql.insert
    row = sa.select(*(sa.bindparam(column.key, type_=column.type) for column in table.c))
    statement = insert(table).from_select(list(table.c), row.where(subject.condition))
    return _Compiled(statement.on_conflict_do_nothing(), dialect)


class _Insert(NamedTuple):
    text: str
    values: Values
    outcome: asyncio.Future[bool]


class SqliteFastPath:
    """The fast path on SQLite. Readers never wait in WAL mode, so they run on the event loop.

    A commit waits for the disk, so a thread makes it, together with all the rows that arrived meanwhile.
    """

    def __init__(self, database: Database) -> None:
        self._dialect = sqlite.dialect(paramstyle="named")
        self._lock, self._loop = database.writer, asyncio.get_running_loop()
        self._reader, self._writer = database.engine.raw_connection(), database.engine.raw_connection()
        self._waiting: SimpleQueue[_Insert | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._keep_committing, name="fast_path", daemon=True)
        self._thread.start()

    async def read(self, statement: sa.ClauseElement, values: Values) -> Row | None:
        compiled = _compile(statement, self._dialect)
        try:
            rows = self._reader.cursor().execute(compiled.text, compiled.bind(values)).fetchall()
        except sqlite3.OperationalError as error:
            raise unavailable() from error
        return rows[0] if rows else None

    async def insert(self, statement: InsertIf, values: Values) -> bool:
        compiled, outcome = _compile(statement, self._dialect), self._loop.create_future()
        self._waiting.put(_Insert(compiled.text, compiled.bind(values), outcome))
        return await outcome

    def _keep_committing(self) -> None:
        while True:
            taken = [self._waiting.get(), *(self._waiting.get() for _ in range(self._waiting.qsize()))]
            if inserts := list(filter(None, taken)):
                self._loop.call_soon_threadsafe(_settle, inserts, self._commit(inserts))
            if None in taken:
                return

    def _commit(self, inserts: Sequence[_Insert]) -> list[bool | Exception]:
        connection: Any = self._writer.driver_connection
        try:
            with self._lock, connection:
                if len(inserts) > 1:
                    connection.execute("BEGIN IMMEDIATE")
                return [_attempt(connection, insert) for insert in inserts]
        except Exception as error:
            return [unavailable() if isinstance(error, sqlite3.OperationalError) else error for _ in inserts]

    async def close(self) -> None:
        self._waiting.put(None)
        await asyncio.to_thread(self._thread.join)
        self._reader.close()
        self._writer.close()


def _attempt(connection: sqlite3.Connection, insert: _Insert) -> bool | Exception:
    """Run one insert. A broken constraint undoes only that statement, and not the rest of the transaction."""
    try:
        return bool(connection.execute(insert.text, insert.values).rowcount)
    except sqlite3.IntegrityError:
        return BrokenReference()


def _settle(inserts: Sequence[_Insert], results: Sequence[bool | Exception]) -> None:
    for insert, result in zip(inserts, results, strict=True):
        if insert.outcome.cancelled():
            continue
        if isinstance(result, Exception):
            insert.outcome.set_exception(result)
        else:
            insert.outcome.set_result(result)


class _Session(NamedTuple):
    cursor: psycopg.AsyncCursor[Row]
    expires_at: float


# After one of these errors, another connection may reach a server that works.
_OUTAGES = (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction, TimeoutError)


class PostgresFastPath:
    """The fast path on Postgres.

    A statement has `SECONDS` in all, and is repeated once if its connection was dropped or read-only.
    """

    def __init__(self, database: Database) -> None:
        self._dialect = database.engine.dialect
        self._options = postgres.with_our_options(postgres.url_options(database.engine))
        self._places = asyncio.Semaphore(CONNECTIONS)
        self._idle: list[_Session] = []

    async def read(self, statement: sa.ClauseElement, values: Values) -> Row | None:
        return (await self._run(_compile(statement, self._dialect), values))[0]

    async def insert(self, statement: InsertIf, values: Values) -> bool:
        return bool((await self._run(_compile(statement, self._dialect), values))[1])

    async def _run(self, compiled: _Compiled, values: Values) -> tuple[Row | None, int]:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + SECONDS
        try:
            async with self._places:
                while self._idle and self._idle[-1].expires_at < loop.time():
                    await self._idle.pop().cursor.connection.close()
                if self._idle and loop.time() < deadline:
                    with suppress(*_OUTAGES):
                        return await self._execute(self._idle.pop(), compiled, values, deadline)
                async with asyncio.timeout_at(deadline):
                    connection = await psycopg.AsyncConnection.connect(**self._options, autocommit=True)
                session = _Session(connection.cursor(), loop.time() + postgres.LIFETIME_SECONDS)
                return await self._execute(session, compiled, values, deadline)
        except psycopg.errors.ForeignKeyViolation:
            raise BrokenReference from None
        except _OUTAGES as error:
            raise unavailable() from error

    async def _execute(
        self, session: _Session, compiled: _Compiled, values: Values, deadline: float
    ) -> tuple[Row | None, int]:
        cursor = session.cursor
        clock = asyncio.get_running_loop().call_at(deadline, _hang_up, cursor.connection)
        try:
            await cursor.execute(compiled.text, compiled.bind(values))
            outcome = None if cursor.rownumber is None else await cursor.fetchone(), cursor.rowcount
        except BaseException:
            await cursor.connection.close()
            raise
        finally:
            clock.cancel()
        self._idle.append(session)
        return outcome

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().cursor.connection.close()


def _hang_up(connection: psycopg.AsyncConnection[Row]) -> None:
    """Fail the running statement at once by closing its socket. Cancelling would wait for the server."""
    with (
        suppress(OSError, psycopg.OperationalError),
        socket.socket(fileno=os.dup(connection.fileno())) as ours,
    ):
        ours.shutdown(socket.SHUT_RDWR)
