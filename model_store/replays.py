"""Keep the first response to each Idempotency-Key.

Advice is not kept here, since its own record is replayed.

A response is stored in the transaction that makes its change. So a crash leaves both or neither, and of two
requests with one key, only one can commit.
"""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa

from model_store.database import insert_if_absent
from model_store.tables import now, replays

KEPT_FOR = timedelta(hours=24)


class Replay(NamedTuple):
    """A stored response.

    `fingerprint` identifies its request, and `headers` are those that its route added.
    """

    fingerprint: str
    status: int
    body: bytes
    headers: Mapping[str, str] | None = None


def add_replay(connection: sa.Connection, key: str, replay: Replay) -> bool:
    """Store a response unless the key has one, and say whether it was stored. Run in a transaction."""
    connection.execute(replays.delete().filter_by(key=key).where(replays.c.expires_at < now()))
    return insert_if_absent(connection, replays, key=key, expires_at=now() + KEPT_FOR, **replay._asdict())


def delete_replay(connection: sa.Connection, key: str) -> None:
    connection.execute(replays.delete().filter_by(key=key))


def find_replay(connection: sa.Connection, key: str) -> Replay | None:
    query = sa.select(*replays.c[Replay._fields]).filter_by(key=key).where(replays.c.expires_at >= now())
    row = connection.execute(query).first()
    return Replay(*row) if row else None


def forget_expired(connection: sa.Connection) -> None:
    connection.execute(replays.delete().where(replays.c.expires_at < now()))
