"""Connections to SQLite or Postgres, and the three ways to run a query on them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from psycopg.errors import ReadOnlySqlTransaction
from sqlalchemy.dialects.postgresql import insert as postgres_insert
from sqlalchemy.dialects.sqlite import insert as sqlite_insert

from model_store import postgres, sqlite
from model_store.errors import Unavailable

P = ParamSpec("P")
T = TypeVar("T")
Query = Callable[Concatenate[sa.Connection, P], T]

# For callers outside this package, which pass connections on and do not import SQLAlchemy.
Connection = sa.Connection
DatabaseError = sa.exc.DBAPIError

CONNECTIONS = 8


class Database:
    """The database, as blocking calls.

    Connections commit each statement by itself, which saves Postgres two round trips for each request.
    """

    def __init__(self, url: str) -> None:
        self.engine = _create_engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        # SQLite has one writer at a time, and makes the others sleep and retry. Waiting on this lock wakes
        # them at once.
        self.writer: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()
        # The ids of uploads whose parts could not be removed yet.
        self.broken_uploads: set[str] = set()
        # True if SQLite's write-ahead log may still hold an erased applicant, as it may after a crash.
        self.log_holds_erased = self.is_sqlite

    def read(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a query that changes nothing. It is repeated once if the server had dropped the connection."""
        with outages_reported(), self.engine.connect() as connection:
            try:
                return query(connection, *args, **kwargs)
            except sa.exc.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                connection.rollback()
                return query(connection, *args, **kwargs)

    def write(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a change that is a single statement. It is committed when this returns."""
        with outages_reported(), self.writer, self.engine.connect() as connection:
            return query(connection, *args, **kwargs)

    def transact(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run several statements as one transaction, which an exception undoes."""
        with outages_reported(), self.writer, self.engine.connect() as connection, transaction(connection):
            return query(connection, *args, **kwargs)

    def close(self) -> None:
        self.engine.dispose()


@contextmanager
def transaction(connection: sa.Connection) -> Iterator[None]:
    """Run the block as one transaction.

    On SQLite it takes the write lock first, since a transaction that reads and then writes fails without
    waiting.
    """
    with connection.begin():
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.dialect.name == "sqlite" else "BEGIN")
        yield


@contextmanager
def outages_reported() -> Iterator[None]:
    try:
        yield
    except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
        raise unavailable() from error
    except sa.exc.InternalError as error:
        # During a failover, the server that answers may be a standby.
        if isinstance(error.orig, ReadOnlySqlTransaction):
            raise unavailable() from error
        raise


def unavailable() -> Unavailable:
    return Unavailable("database_unavailable", "The database is unavailable. Try again soon.")


def inserter(connection: sa.Connection) -> Callable[[sa.Table], Any]:
    """Return the `insert` of the connection's dialect, whose statements can say what a conflict does."""
    return sqlite_insert if connection.dialect.name == "sqlite" else postgres_insert


def insert_if_absent(connection: sa.Connection, table: sa.Table, **values: Any) -> bool:
    """Insert a row unless its key is taken, and say whether it was inserted."""
    statement = inserter(connection)(table).values(values).on_conflict_do_nothing()
    return bool(connection.execute(statement.returning(*table.primary_key)).all())


def _create_engine(url: str) -> sa.Engine:
    address = sa.make_url(url)
    shared = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True, "pool_use_lifo": True}
    create = partial(sa.create_engine, pool_size=CONNECTIONS, **shared)
    if address.get_backend_name() == "sqlite":
        sqlite.require_version()
        engine = create(address, connect_args={"timeout": sqlite.BUSY_SECONDS})
        sa.event.listen(engine, "connect", sqlite.configure)
    else:
        engine = create(address.set(drivername="postgresql+psycopg"), pool_recycle=postgres.LIFETIME_SECONDS)
        sa.event.listen(engine, "do_connect", postgres.connect)
        sa.event.listen(engine, "handle_error", postgres.reconnect_if_read_only)
    return engine


def check_url(url: str) -> str:
    """Return the URL, or raise a ValueError if it names no database that we support."""
    try:
        address = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        raise ValueError("this is not a URL") from None
    is_file = address.drivername == "sqlite" and address.database not in (None, "", ":memory:")
    if not is_file and address.drivername not in ("postgres", "postgresql", "postgresql+psycopg"):
        raise ValueError("use postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE")
    return url


def sqlite_url(file: Path) -> str:
    return sa.URL.create("sqlite", database=str(file)).render_as_string()


def database_name(url: str) -> str | None:
    return sa.make_url(url).database


def matching(
    table: sa.Table, before: str | None = None, **wanted: str | None
) -> list[sa.ColumnElement[bool]]:
    """Return SQL conditions for the `wanted` values other than None, and for an id below `before`."""
    older = [] if before is None else [table.c.id < before]
    return [*older, *(table.c[name] == value for name, value in wanted.items() if value is not None)]
