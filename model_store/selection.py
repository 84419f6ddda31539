"""Read the advice that an audit replays, in ranges of ids.

Where a model has issued letters, that is the advice of each applicant's latest open letter, and the ids are
those of the letters. Otherwise it is all stored advice.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from model_store.advice import ADVISING
from model_store.commitments import earliest_today, is_latest_open
from model_store.database import Database
from model_store.formats import IdRange, Selection
from model_store.tables import advice, letters


class Selected(NamedTuple):
    """A piece of advice. It `is_committed` if its letter is honored."""

    id: str
    reference: str | None
    body: str
    is_committed: bool


def select_advice(
    connection: sa.Connection, model_id: str, since: datetime | None = None, promised_only: bool = False
) -> Selection:
    has_letters = connection.scalar(sa.select(letters.c.id).filter_by(model_id=model_id).limit(1))
    return Selection(model_id, since, promised_only, earliest_today() if has_letters else None)


def id_ranges(database: Database, selection: Selection, size: int, after: str = "") -> Iterator[IdRange]:
    """Yield the selected records after the id `after`, oldest first, in ranges of `size` records."""
    id = _table(selection).c.id
    ids = sa.select(id).where(*_selected(selection)).order_by(id).limit(size)
    query = ids.where(id > after)
    while page := database.read(lambda connection, query: connection.scalars(query).all(), query):
        yield IdRange(page[0], page[-1], len(page))
        if len(page) < size:
            return
        query = ids.where(id > page[-1])


def read_id_range(connection: sa.Connection, selection: Selection, ids: IdRange) -> list[Selected]:
    id, columns = _table(selection).c.id, advice.c["id", "reference", "body"]
    query: sa.Select[Any] = sa.select(*columns, sa.false())
    if selection.open_on:
        query = sa.select(*columns, letters.c.honored_until.is_not(None)).join_from(letters, advice)
    # Postgres refuses the column's collation inside BETWEEN.
    query = query.where(*_selected(selection), id >= ids.first, id <= ids.last)
    return [Selected._make(row) for row in connection.execute(query.order_by(id))]


def count_advice(connection: sa.Connection, selection: Selection, after: str = "") -> int:
    """Return how many of the selected records are newer than the id `after`."""
    query = sa.select(sa.func.count()).where(*_selected(selection), _table(selection).c.id > after)
    return connection.execute(query).scalar_one()


def _table(selection: Selection) -> sa.Table:
    return letters if selection.open_on else advice


def _selected(selection: Selection) -> list[sa.ColumnElement[bool]]:
    table = _table(selection)
    has_plan: sa.ColumnElement[bool]
    is_promised: sa.ColumnElement[bool]
    if selection.open_on:
        has_plan, is_promised = is_latest_open(selection.open_on), letters.c.promised_validity.is_not(None)
    else:
        # No column holds the promise, so the JSON is searched. A feature's value is never an object, so only
        # a promise has this text.
        has_plan = advice.c.status.in_(ADVISING)
        is_promised = advice.c.body.contains('"promise":{"validity":')
    recent = [table.c.created_at >= selection.since] if selection.since else []
    promised = [is_promised] if selection.promised_only else []
    return [table.c.model_id == selection.model_id, has_plan, *recent, *promised]
