"""Read the advice that an audit replays, in ranges of ids.

Until a model has issued a letter, that is all of its stored advice. From then on, each applicant counts once:
by their latest open letter or, if they were advised without one, by their latest advice. Advice that has no
reference and came from no batch is then taken for a trial, and left out.

A range has the ids of both letters and advice, which sort by time alike.
"""

import heapq
from collections.abc import Iterator
from datetime import date, datetime
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa

from model_store.advice import ADVISING
from model_store.commitments import earliest_today, is_latest_open, is_open
from model_store.database import Database
from model_store.formats import IdRange, Selection
from model_store.tables import advice, job_rows, jobs, letters

Condition = sa.ColumnElement[bool]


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

    def ids_in(table: sa.Table, conditions: list[Condition]) -> Iterator[str]:
        ids = sa.select(table.c.id).where(*conditions).order_by(table.c.id).limit(size)
        query = ids.where(table.c.id > after)
        while page := database.read(lambda connection, query: connection.scalars(query).all(), query):
            yield from page
            if len(page) < size:
                return
            query = ids.where(table.c.id > page[-1])

    merged = iter(heapq.merge(*(ids_in(*part) for part in _selected(selection).items())))
    while found := list(islice(merged, size)):
        yield IdRange(found[0], found[-1], len(found))


def read_id_range(connection: sa.Connection, selection: Selection, ids: IdRange) -> list[Selected]:
    columns, found = advice.c["id", "reference", "body"], []
    for table, conditions in _selected(selection).items():
        query: sa.Select[Any] = sa.select(*columns, sa.false())
        if table is letters:
            query = sa.select(*columns, letters.c.honored_until.is_not(None)).join_from(letters, advice)
        # Postgres refuses the column's collation inside BETWEEN.
        query = query.where(*conditions, table.c.id >= ids.first, table.c.id <= ids.last)
        found += [Selected._make(row) for row in connection.execute(query.order_by(table.c.id))]
    return found


def count_advice(connection: sa.Connection, selection: Selection, after: str = "") -> int:
    """Return how many of the selected records are newer than the id `after`."""
    return sum(
        connection.execute(sa.select(sa.func.count()).where(*conditions, table.c.id > after)).scalar_one()
        for table, conditions in _selected(selection).items()
    )


def _selected(selection: Selection) -> dict[sa.Table, list[Condition]]:
    """Return the tables that have selected records, each with the conditions that those meet."""
    selected: dict[sa.Table, list[Condition]] = {advice: [advice.c.status.in_(ADVISING)]}
    if day := selection.open_on:
        selected[advice] += [_is_without_letter(day), _is_last_given()]
        selected[letters] = [is_latest_open(day)]
    # No column holds the promise of advice, so the JSON is searched. A feature's value is never an object, so
    # only a promise has this text.
    is_promised = {
        advice: advice.c.body.contains('"promise":{"validity":'),
        letters: letters.c.promised_validity.is_not(None),
    }
    for table, conditions in selected.items():
        conditions.append(table.c.model_id == selection.model_id)
        conditions += [table.c.created_at >= selection.since] if selection.since else []
        conditions += [is_promised[table]] if selection.promised_only else []
    return selected


def _is_without_letter(day: date) -> Condition:
    """The applicant has no open letter, and no letter about this advice or about later advice."""
    has_letter = sa.exists().where(
        letters.c.model_id == advice.c.model_id,
        letters.c.applicant == sa.func.coalesce(advice.c.reference, advice.c.id),
        (letters.c.advice_id >= advice.c.id) | is_open(day),
    )
    return ~has_letter.correlate(advice)


def _is_last_given() -> Condition:
    """The advice went to an applicant, who has had neither another plan nor an approval since.

    What a mailing took up went out as a letter, or not at all.
    """
    later = advice.alias("later")
    has_later = sa.exists().where(
        later.c.reference == advice.c.reference,
        # As an expression, the model cannot tempt SQLite to read all of its advice in place of one reference.
        later.c.model_id.concat("") == advice.c.model_id,
        later.c.id > advice.c.id,
        later.c.status.in_(ADVISING) & ~_is_in_job(later, "mailing") | (later.c.status == "already_approved"),
    )
    is_no_trial = advice.c.reference.is_not(None) | _is_in_job(advice, "batch")
    return is_no_trial & ~_is_in_job(advice, "mailing") & ~has_later.correlate(advice)


def _is_in_job(table: sa.FromClause, kind: str) -> Condition:
    kind_of_job = sa.select(jobs.c.kind).where(jobs.c.id == job_rows.c.job_id).correlate(job_rows)
    is_cited = sa.exists().where(job_rows.c.advice_id == table.c.id, kind_of_job.scalar_subquery() == kind)
    return is_cited.correlate(table)
