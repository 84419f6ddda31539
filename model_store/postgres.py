"""Connections that notice a frozen Postgres.

A frozen server's kernel still acknowledges what it is sent, so no TCP timeout ever fires.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

T = TypeVar("T")

CONNECT_SECONDS = 2
SILENCE_SECONDS = 2
OPTIONS = {"connect_timeout": CONNECT_SECONDS, "tcp_user_timeout": 15_000}


class WatchedConnection(psycopg.Connection[Any]):
    """A statement may take any time, as long as the server still greets a new connection meanwhile."""

    connect_again: Callable[[], psycopg.Connection[Any]]

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._watch(gen), *args, **kwargs)

    def _watch(self, exchange: PQGen[T]) -> PQGen[T]:
        """psycopg resumes an exchange several times a second, even when nothing has arrived."""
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
        # A refusal, such as for too many connections, is a sign of life too.
        with suppress(psycopg.OperationalError):
            try:
                self.connect_again().close()
            except psycopg.errors.ConnectionTimeout:
                self.close()
        if self.closed:
            raise psycopg.OperationalError("The server has stopped answering.")


def connect(_dialect: object, _record: object, args: list[Any], options: dict[str, Any]) -> WatchedConnection:
    """For SQLAlchemy's `do_connect` event."""
    connection = WatchedConnection.connect(*args, **options)
    connection.connect_again = partial(psycopg.Connection.connect, *args, **options)
    return connection
