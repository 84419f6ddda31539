"""Store and read the record of what each applicant was told."""

import json
import secrets
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from model_store.database import insert_if_absent, matching
from model_store.errors import Conflict, NotFound
from model_store.fast_path import BrokenReference, InsertIf
from model_store.files import hold_files
from model_store.replays import Replay
from model_store.storage import Storage
from model_store.tables import advice, calibrations, models

_INSERT = advice.insert()
_UNCHANGED = sa.select(models.c.id).filter_by(id=sa.bindparam("model_id"), etag=sa.bindparam("etag"))
_INSERT_IF_UNCHANGED = InsertIf(advice, _UNCHANGED.with_for_update(read=True).exists())
_BY_KEY = sa.select(advice.c.fingerprint, advice.c.body).where(
    advice.c.idempotency_key == sa.bindparam("key")
)

# The statuses of the answers that tell an applicant to change something.
ADVISING = ("robust", "not_robust")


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
    """The client that asked. With an Idempotency-Key, `fingerprint` is a hash that identifies its request."""

    client: str
    idempotency_key: str | None = None
    fingerprint: str | None = None


_RECORDS = sa.select(*advice.c[Advice._fields])


def new_advice_id() -> str:
    """Return a new id. Ids sort by time, so inserts append to the index and an id can serve as a cursor."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def add_advice(connection: sa.Connection, records: Sequence[Advice]) -> None:
    try:
        connection.execute(_INSERT, [record._asdict() for record in records])
    except sa.exc.IntegrityError:
        raise _model_changed() from None


async def commit_advice(storage: Storage, record: Advice, origin: Origin, etag: str) -> bool:
    """Store one record and return True, or return False if another record has its Idempotency-Key.

    `etag` is the model's from before the search. While a model is unchanged, nothing that its advice cites
    can have been deleted. If it has changed, each cited file and calibration is checked.
    """
    values = record._asdict() | origin._asdict()
    try:
        is_stored = await storage.fast_path.insert(_INSERT_IF_UNCHANGED, values | {"etag": etag})
        return is_stored or await storage.transact(_add_after_change, values)
    except (BrokenReference, sa.exc.IntegrityError):
        raise _model_changed() from None


def _add_after_change(connection: sa.Connection, values: dict[str, Any]) -> bool:
    connection.execute(sa.select(models.c.id).filter_by(id=values["model_id"]).with_for_update(read=True))
    if not insert_if_absent(connection, advice, **values):
        return False
    answer = json.loads(values["body"])
    if not hold_files(connection, [each["file_id"] for each in answer["hedged"]]):
        raise _model_changed()
    promise = answer["promise"]
    if promise and not connection.scalar(
        sa.select(calibrations.c.id).filter_by(id=promise["calibration_id"])
    ):
        raise _model_changed()
    return True


async def find_first_answer(storage: Storage, origin: Origin) -> Replay | None:
    row = origin.idempotency_key and await storage.fast_path.read(_BY_KEY, {"key": origin.idempotency_key})
    return Replay(row[0], 200, row[1].encode()) if row else None


def find_advice(connection: sa.Connection, advice_id: str, client: str | None = None) -> Advice:
    """Return one record.

    With a `client`, other clients' records count as absent, here and in the queries below.
    """
    if (
        row := connection.execute(_RECORDS.where(*matching(advice, id=advice_id, client=client))).first()
    ) is None:
        raise missing_advice()
    return Advice(*row)


def list_advice(
    connection: sa.Connection,
    model_id: str | None,
    reference: str | None,
    after: str | None,
    limit: int,
    client: str | None = None,
) -> list[Advice]:
    """Return a page of records, newest first."""
    wanted = matching(advice, after, model_id=model_id, reference=reference, client=client)
    query = _RECORDS.where(*wanted).order_by(advice.c.id.desc()).limit(limit)
    return [Advice(*row) for row in connection.execute(query)]


def delete_advice(connection: sa.Connection, advice_id: str, client: str | None) -> None:
    try:
        deleted = connection.execute(advice.delete().where(*matching(advice, id=advice_id, client=client)))
    except sa.exc.IntegrityError:
        message = (
            "A letter was issued for this advice. Delete that first, or erase the applicant by reference."
        )
        raise Conflict("counterfactual_in_use", message) from None
    if not deleted.rowcount:
        raise missing_advice()


def _model_changed() -> Conflict:
    return Conflict("model_changed", "The model, or a part of it, was deleted meanwhile. Ask again.")


def missing_advice() -> NotFound:
    return NotFound("counterfactual_not_found", "No stored counterfactual has this id.")
