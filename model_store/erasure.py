"""Erase one applicant: their records, their rows in jobs, and the rows that batches have yet to store.

A row of a batch has a reference only if the batch named a `reference_column`. Any other row is recognized by
the file's own columns, which it carries.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from model_store.database import Database, matching
from model_store.encoding import decode, encode
from model_store.jobs import ACTIVE, JobRow, add_chunk
from model_store.retention import forget_deleted_pages
from model_store.tables import (
    APPLICANT_RECORDS,
    advice,
    job_chunks,
    job_rows,
    jobs,
    letters,
    plain_reference,
    replays,
    returns,
)

# An erasure reports how many rows it deleted from each of these tables.
TABLES = [table.name for table in (*APPLICANT_RECORDS, job_rows)]
# A chunk with this step is never run. It holds an `Applicant` whose rows the running batch must not keep, and
# is removed when the batch has ended.
ERASURE = "erasure"
# This many rows of a batch are read to see which of its columns tell applicants apart.
SAMPLED_ROWS = 1000
ID_WORDS = re.compile(r"(id|no|nr|key)\W*$|ref|num|appl|customer|account", re.IGNORECASE)


class Applicant(NamedTuple):
    """Whom to erase. With a `client`, other clients' records stay. Those of a batch belong to no client."""

    reference: str
    model_id: str | None = None
    client: str | None = None


def erase_applicant(connection: sa.Connection, applicant: Applicant) -> dict[str, int]:
    """Delete an applicant's records, and return how many rows each table lost.

    Run in a transaction, and call `forget_erased` after it.
    """
    # This locks the running batches. So each of their rows is either stored by now, or will be checked
    # against the chunk that is added here.
    running = jobs.update().where(*matching(jobs, kind="batch", model_id=applicant.model_id))
    running = running.where(jobs.c.status.in_(ACTIVE)).values(status=jobs.c.status).returning(jobs.c.id)
    for job_id in connection.scalars(running).all():
        add_chunk(connection, job_id, ERASURE, encode(applicant))
    of_model = sa.select(jobs.c.id).where(*matching(jobs, model_id=applicant.model_id))
    counts = _erase_rows(connection, applicant, job_rows.c.job_id.in_(of_model))
    their_advice = sa.select(advice.c.id).where(*_records_of(applicant, advice))
    is_theirs: sa.ColumnElement[bool] = job_rows.c.advice_id.in_(their_advice)
    if applicant.client is None:
        is_theirs |= (job_rows.c.reference == applicant.reference) & job_rows.c.job_id.in_(of_model)
    counts[job_rows.name] += connection.execute(job_rows.delete().where(is_theirs)).rowcount
    # With the advice locked, no letter for it can be stored between the deletions below.
    connection.execute(their_advice.with_for_update())
    counts += _erase_letters(connection, *_records_of(applicant, letters))
    for table in APPLICANT_RECORDS:
        counts[table.name] += connection.execute(
            table.delete().where(*_records_of(applicant, table))
        ).rowcount
    return {table: counts[table] for table in TABLES}


def erase_letter(connection: sa.Connection, letter_id: str) -> None:
    _erase_letters(connection, letters.c.id == letter_id)


def _erase_letters(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> Counter[str]:
    """Delete letters with their documents and their returns, and count them by table.

    The stored responses to the requests that made them go too.
    """
    ids, counts = sa.select(letters.c.id).where(*conditions), Counter[str]()
    # With the letters locked, no return for one can be stored between the deletions below.
    connection.execute(ids.with_for_update())
    for table, wanted in ((returns, [returns.c.letter_id.in_(ids)]), (letters, conditions)):
        keys = sa.select(table.c.replay_key).where(*wanted)
        connection.execute(replays.delete().where(replays.c.key.in_(keys)))
        counts[table.name] = connection.execute(table.delete().where(*wanted)).rowcount
    return counts


def erase_new_rows(connection: sa.Connection, job_id: str, rows: Sequence[JobRow]) -> None:
    """Delete new rows of applicants who were erased while the job ran. The job must be locked."""
    if not rows:
        return
    numbers = [row.number for row in rows]
    are_new = (job_rows.c.job_id == job_id) & job_rows.c.number.between(min(numbers), max(numbers))
    erased = sa.select(job_chunks.c.content).filter_by(job_id=job_id, step=ERASURE)
    for content in connection.scalars(erased).all():
        _erase_rows(connection, decode(Applicant, content), are_new)


def forget_erased(database: Database) -> None:
    database.log_holds_erased = database.is_sqlite
    forget_deleted_pages(database)


def _records_of(applicant: Applicant, table: sa.Table) -> list[sa.ColumnElement[bool]]:
    wanted = matching(table, reference=applicant.reference, model_id=applicant.model_id)
    if applicant.client is None:
        return wanted
    return [*wanted, (table.c.client == applicant.client) | table.c.client.is_(None)]


def _erase_rows(
    connection: sa.Connection, applicant: Applicant, among: sa.ColumnElement[bool]
) -> Counter[str]:
    """Delete the applicant's rows in batches, the advice that they cite, and its letters.

    Count them by table.
    """
    reference = plain_reference(applicant.reference)
    in_batches = job_rows.c.job_id.in_(sa.select(jobs.c.id).filter_by(kind="batch"))
    rows = sa.select(job_rows).where(among, in_batches)
    found = list(connection.execute(rows.where(job_rows.c.reference == reference)))
    spellings = {encode(unicodedata.normalize(form, reference)).decode()[1:-1] for form in ("NFC", "NFD")}
    mentions = sa.or_(*(job_rows.c.body.contains(text, autoescape=True) for text in spellings))
    identifying: dict[str, list[str]] = {}
    for row in connection.execute(rows.where(job_rows.c.reference.is_(None), mentions)).all():
        if row.job_id not in identifying:
            identifying[row.job_id] = _identifying_columns(connection, row.job_id, reference)
        cells = json.loads(row.body)["columns"]
        if any(plain_reference(cells[name]) == reference for name in identifying[row.job_id]):
            found.append(row)
    counts = Counter[str]()
    for row in found:
        is_row = (job_rows.c.job_id == row.job_id) & (job_rows.c.number == row.number)
        # The rows of audits cite the same advice, and go with it.
        doomed = job_rows.c.advice_id == row.advice_id if row.advice_id else is_row
        connection.execute(sa.select(advice.c.id).filter_by(id=row.advice_id).with_for_update())
        counts[job_rows.name] += connection.execute(job_rows.delete().where(doomed)).rowcount
        counts += _erase_letters(connection, letters.c.advice_id == row.advice_id)
        counts[advice.name] += connection.execute(advice.delete().filter_by(id=row.advice_id)).rowcount
    return counts


def _identifying_columns(connection: sa.Connection, job_id: str, reference: str) -> list[str]:
    """Return the carried columns of a batch that may hold references: those whose values mostly differ.

    Erasing the applicant `7` must not erase the branch 7. An amount can equal a reference that is a number
    too, so for such a reference the columns that are named like ids count alone, if there are any.
    """
    bodies = connection.scalars(sa.select(job_rows.c.body).filter_by(job_id=job_id).limit(SAMPLED_ROWS))
    rows = [json.loads(body)["columns"] for body in bodies]
    filled = {name: [row[name] for row in rows if row[name]] for name in rows[0]}
    varied = [name for name, cells in filled.items() if len(cells) <= 2 * len(set(cells)) + 2]
    return (reference.isdigit() and list(filter(ID_WORDS.search, varied))) or varied
