"""The record of what each applicant was told."""

import secrets
import time
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from model_store.errors import Conflict, NotFound
from model_store.tables import advice

_INSERT = advice.insert()


class Advice(NamedTuple):
    id: str
    model_id: str
    variant: str
    file_id: str
    reference: str | None
    status: str
    created_at: datetime
    body: str


def new_advice_id() -> str:
    """Ids sort by time, so inserts append to the index and an id can serve as a cursor."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def add_advice(connection: sa.Connection, records: Sequence[Advice]) -> None:
    try:
        connection.execute(_INSERT, [record._asdict() for record in records])
    except sa.exc.IntegrityError:
        raise Conflict("model_changed", "The model or its variant was deleted meanwhile.") from None


def find_advice(connection: sa.Connection, advice_id: str) -> Advice:
    if (row := connection.execute(advice.select().filter_by(id=advice_id)).first()) is None:
        raise _missing_advice()
    return Advice(*row)


def list_advice(
    connection: sa.Connection, model_id: str | None, reference: str | None, after: str | None, limit: int
) -> list[Advice]:
    """Newest first."""
    query = advice.select().where(*_matching(model_id, reference)).order_by(advice.c.id.desc()).limit(limit)
    if after is not None:
        query = query.where(advice.c.id < after)
    return [Advice(*row) for row in connection.execute(query)]


def delete_advice(connection: sa.Connection, advice_id: str) -> None:
    if not connection.execute(advice.delete().filter_by(id=advice_id)).rowcount:
        raise _missing_advice()


def erase_applicant(connection: sa.Connection, model_id: str | None, reference: str) -> None:
    connection.execute(advice.delete().where(*_matching(model_id, reference)))


def _matching(model_id: str | None, reference: str | None) -> list[sa.ColumnElement[bool]]:
    wanted = ((advice.c.model_id, model_id), (advice.c.reference, reference))
    return [column == value for column, value in wanted if value is not None]


def _missing_advice() -> NotFound:
    return NotFound("counterfactual_not_found", "No stored counterfactual has this id.")
