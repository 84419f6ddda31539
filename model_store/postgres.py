"""Connections that follow a failover, work through PgBouncer, and notice a frozen Postgres.

A frozen server's kernel still acknowledges what it is sent, so no TCP timeout ever fires.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa
from psycopg.abc import PQGen

T = TypeVar("T")

CONNECT_SECONDS = 2
SILENCE_SECONDS = 2
# A connection that only reads would never learn that its server was replaced, so none is kept for long.
LIFETIME_SECONDS = 30
OPTIONS = {
    "connect_timeout": CONNECT_SECONDS,
    "tcp_user_timeout": 15_000,
    "client_encoding": "UTF8",
    # Behind PgBouncer, the next statement may reach a session that never prepared it.
    "prepare_threshold": None,
}


def url_options(engine: sa.Engine) -> dict[str, Any]:
    """Return the options in the engine's URL, under the names that libpq gives them."""
    _, options = engine.dialect.create_connect_args(engine.url)
    return {name: value for name, value in options.items() if name != "context"}


def with_our_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Add our connection options to the given ones. Of several hosts, the one that can write is taken."""
    choice = {"target_session_attrs": "read-write"} if "," in str(given.get("host")) else {}
    return {**choice, **given, **OPTIONS}


def reconnect_if_read_only(context: sa.engine.ExceptionContext) -> None:
    """Handle SQLAlchemy's `handle_error` event, by dropping a connection that has become read-only.

    The address may lead to a new primary by now.
    """
    if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        context.is_disconnect = True


class WatchedConnection(psycopg.Connection[Any]):
    """A connection that notices a frozen server.

    A statement may take any time, as long as the server still answers on a new connection meanwhile.
    """

    # This opens that new connection. It is None on the new connection itself, which is given up once it is
    # silent.
    connect_again: "Callable[[], WatchedConnection] | None" = None

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._watch(gen), *args, **kwargs)

    def _watch(self, exchange: PQGen[T]) -> PQGen[T]:
        """Pass on an exchange with the server, and probe the server whenever it has been silent for too long.

        This works because psycopg resumes an exchange several times a second, even when nothing has arrived.
        """
        heard_at = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                ready = yield wanted
                if not ready and time.monotonic() - heard_at > SILENCE_SECONDS:
                    self._close_if_frozen()
                    heard_at = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value

    def _close_if_frozen(self) -> None:
        if not self._server_answers():
            self.close()
            raise psycopg.errors.ConnectionTimeout("The server has stopped answering.")

    def _server_answers(self) -> bool:
        """Return whether the server runs a statement.

        Connecting is no proof, since PgBouncer answers without it.
        """
        if self.connect_again is None:
            return False
        try:
            with closing(self.connect_again()) as probe:
                probe.execute("SELECT 1")
        except psycopg.OperationalError as error:
            # A refusal, such as for too many connections, is a sign of life too.
            return not isinstance(error, psycopg.errors.ConnectionTimeout)
        return True


def connect(_dialect: object, _record: object, args: list[Any], options: dict[str, Any]) -> WatchedConnection:
    """Handle SQLAlchemy's `do_connect` event, by opening a `WatchedConnection`."""
    open_one = partial(WatchedConnection.connect, *args, **with_our_options(options))
    connection = open_one()
    connection.connect_again = partial(open_one, autocommit=True)
    return connection
