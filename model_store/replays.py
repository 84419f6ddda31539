"""The first response to each Idempotency-Key, for every route but advice, whose record is its own replay.

A request first claims its key. The claim lapses unless it is renewed, so a crash blocks no key for long.
"""

from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa

from model_store.database import insert_if_absent
from model_store.tables import now, replays

LEASE = timedelta(seconds=15)
KEPT_FOR = timedelta(hours=24)


class Replay(NamedTuple):
    """`fingerprint` stands for the request."""

    fingerprint: str
    status: int
    body: bytes


def claim(connection: sa.Connection, key: str, holder: str) -> bool:
    connection.execute(replays.delete().filter_by(key=key).where(replays.c.expires_at < now()))
    return insert_if_absent(connection, replays, key=key, holder=holder, expires_at=now() + LEASE)


def renew(connection: sa.Connection, key: str, holder: str) -> None:
    unanswered = replays.update().filter_by(key=key, holder=holder, status=None)
    connection.execute(unanswered.values(expires_at=now() + LEASE))


def release(connection: sa.Connection, key: str, holder: str) -> None:
    connection.execute(replays.delete().filter_by(key=key, holder=holder))


def keep(connection: sa.Connection, key: str, holder: str, replay: Replay) -> None:
    held = replays.update().filter_by(key=key, holder=holder)
    connection.execute(held.values(expires_at=now() + KEPT_FOR, **replay._asdict()))


def find_replay(connection: sa.Connection, key: str) -> Replay | None:
    query = sa.select(*replays.c[Replay._fields]).filter_by(key=key)
    row = connection.execute(
        query.where(replays.c.status.is_not(None), replays.c.expires_at >= now())
    ).first()
    return Replay(*row) if row else None


def forget_expired(connection: sa.Connection) -> None:
    connection.execute(replays.delete().where(replays.c.expires_at < now()))
