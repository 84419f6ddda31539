"""The record of what each applicant was told."""

import secrets
import time
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from model_store.errors import Conflict, NotFound
from model_store.express import BrokenReference, Express
from model_store.replays import Replay
from model_store.tables import advice

_INSERT = advice.insert()
_BY_KEY = sa.select(advice.c.fingerprint, advice.c.body).where(
    advice.c.idempotency_key == sa.bindparam("key")
)


class Advice(NamedTuple):
    id: str
    model_id: str
    variant: str
    file_id: str
    reference: str | None
    status: str
    created_at: datetime
    body: str


class Origin(NamedTuple):
    """Who asked. With an Idempotency-Key, `fingerprint` stands for the request."""

    client: str
    idempotency_key: str | None = None
    fingerprint: str | None = None


_RECORDS = sa.select(*advice.c[Advice._fields])


def new_advice_id() -> str:
    """Ids sort by time, so inserts append to the index and an id can serve as a cursor."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def add_advice(connection: sa.Connection, records: Sequence[Advice]) -> None:
    try:
        connection.execute(_INSERT, [record._asdict() for record in records])
    except sa.exc.IntegrityError:
        raise _model_changed() from None


async def commit_advice(express: Express, record: Advice, origin: Origin) -> bool:
    """Store one record, unless another has its Idempotency-Key."""
    try:
        return await express.insert(advice, record._asdict() | origin._asdict())
    except BrokenReference:
        raise _model_changed() from None


async def find_first_answer(express: Express, origin: Origin) -> Replay | None:
    row = origin.idempotency_key and await express.read(_BY_KEY, {"key": origin.idempotency_key})
    return Replay(row[0], 200, row[1].encode()) if row else None


def find_advice(connection: sa.Connection, advice_id: str, client: str | None = None) -> Advice:
    """Here and below, with a `client` the records of other clients do not exist."""
    if (row := connection.execute(_RECORDS.where(*_matching(id=advice_id, client=client))).first()) is None:
        raise _missing_advice()
    return Advice(*row)


def list_advice(
    connection: sa.Connection,
    model_id: str | None,
    reference: str | None,
    after: str | None,
    limit: int,
    client: str | None = None,
) -> list[Advice]:
    """Newest first."""
    wanted = _matching(model_id=model_id, reference=reference, client=client)
    query = _RECORDS.where(*wanted).order_by(advice.c.id.desc()).limit(limit)
    if after is not None:
        query = query.where(advice.c.id < after)
    return [Advice(*row) for row in connection.execute(query)]


def delete_advice(connection: sa.Connection, advice_id: str, client: str | None) -> None:
    if not connection.execute(advice.delete().where(*_matching(id=advice_id, client=client))).rowcount:
        raise _missing_advice()


def erase_advice(connection: sa.Connection, model_id: str | None, reference: str, client: str | None) -> None:
    connection.execute(
        advice.delete().where(*_matching(model_id=model_id, reference=reference, client=client))
    )


def _matching(**wanted: str | None) -> list[sa.ColumnElement[bool]]:
    return [advice.c[name] == value for name, value in wanted.items() if value is not None]


def _model_changed() -> Conflict:
    return Conflict("model_changed", "The model or its variant was deleted meanwhile.")


def _missing_advice() -> NotFound:
    return NotFound("counterfactual_not_found", "No stored counterfactual has this id.")
