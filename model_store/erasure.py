"""Erase one applicant: their records, their rows in jobs, and the rows that batches have yet to store.

A row of a batch has a reference only if the batch named a `reference_column`. Any other row is recognized by
the file's own columns, which it carries. Where those could mean somebody else, the caller has to choose.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from model_store.database import Database, matching
from model_store.encoding import decode, encode
from model_store.errors import Conflict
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
# The kinds of job whose rows hold an applicant's data, even where they cite no advice.
KINDS = ("batch", "mailing")
# A chunk with this step is never run. It holds an `Applicant` whose rows the running job must not keep, and
# is removed when the job has ended.
ERASURE = "erasure"
# This many rows of a batch are read to see which of its columns tell applicants apart.
SAMPLED_ROWS = 1000
_WHOSE = "(applicant|application|app|customer|cust|client|borrower|member|loan|account|case|kunden|antrags)"
_ID = "(id|ref|reference|key|no|nr|num|number|nummer)"
# The name of a column of applicants' ids, without its spaces and signs, such as `Loan no.` or `id`.
APPLICANT_ID = re.compile(f"{_WHOSE}+{_ID}+|id{_WHOSE}?|ref(erence)?{_ID}?", re.IGNORECASE)
# The name of a column of any ids, such as `SK_ID_CURR` or `dealerId`.
ANY_ID = re.compile(r"(?<![A-Za-z])[Ii][Dd](?![A-Za-z])|[a-z]I[Dd]$")
NUMBER = re.compile(r"[-+]?[\d.,]+")


class Applicant(NamedTuple):
    """Whom to erase. With a `client`, other clients' records stay. Those of a batch belong to no client.

    With a `column`, a batch's rows that have no reference are recognized by that column alone.
    """

    reference: str
    model_id: str | None = None
    client: str | None = None
    column: str | None = None


def erase_applicant(connection: sa.Connection, applicant: Applicant) -> dict[str, int]:
    """Delete an applicant's records, and return how many rows each table lost.

    Run in a transaction, and call `forget_erased` after it.
    """
    # This locks the running jobs. So each of their rows is either stored by now, or will be checked
    # against the chunk that is added here.
    running = jobs.update().where(jobs.c.kind.in_(KINDS), *matching(jobs, model_id=applicant.model_id))
    running = running.where(jobs.c.status.in_(ACTIVE)).values(status=jobs.c.status).returning(jobs.c.id)
    for job_id in connection.scalars(running).all():
        add_chunk(connection, job_id, ERASURE, encode(applicant))
    of_model = sa.select(jobs.c.id).where(*matching(jobs, model_id=applicant.model_id))
    counts, unsure = _erase_rows(connection, applicant, job_rows.c.job_id.in_(of_model))
    if unsure:
        message = (
            f"Nothing was erased. A batch without a reference_column has this number in "
            f"{', '.join(dict.fromkeys(unsure))}, where it may mean somebody else. Repeat the request with "
            "`column`, the name under which your files have references."
        )
        raise Conflict("reference_ambiguous", message, "column")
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
) -> tuple[Counter[str], list[str]]:
    """Delete the applicant's rows in batches and mailings, the advice that they cite, and its letters.

    Return the counts by table, and the columns in which the reference may or may not mean this applicant.
    """

    def rows_of(*kinds: str) -> sa.Select[Any]:
        of_kinds = sa.select(jobs.c.id).where(jobs.c.kind.in_(kinds))
        return sa.select(job_rows).where(among, job_rows.c.job_id.in_(of_kinds))

    found = list(connection.execute(rows_of(*KINDS).where(job_rows.c.reference == applicant.reference)))
    unsure = []
    for job_id, by_column in _mentions(connection, rows_of("batch"), applicant.reference).items():
        sure, doubtful = _reference_columns(connection, job_id, applicant, by_column)
        found += [row for name in sure for row in by_column[name]]
        unsure += doubtful
    counts = Counter[str]()
    for row in found:
        is_row = (job_rows.c.job_id == row.job_id) & (job_rows.c.number == row.number)
        # The rows of audits cite the same advice, and go with it.
        doomed = job_rows.c.advice_id == row.advice_id if row.advice_id else is_row
        connection.execute(sa.select(advice.c.id).filter_by(id=row.advice_id).with_for_update())
        counts[job_rows.name] += connection.execute(job_rows.delete().where(doomed)).rowcount
        counts += _erase_letters(connection, letters.c.advice_id == row.advice_id)
        counts[advice.name] += connection.execute(advice.delete().filter_by(id=row.advice_id)).rowcount
    return counts, unsure


def _mentions(
    connection: sa.Connection, rows: sa.Select[Any], reference: str
) -> dict[str, dict[str, list[sa.Row[Any]]]]:
    """Return the rows without a reference that carry this one in a cell, by batch and by column."""
    reference = plain_reference(reference)
    spellings = {encode(unicodedata.normalize(form, reference)).decode()[1:-1] for form in ("NFC", "NFD")}
    has_text = sa.or_(*(job_rows.c.body.contains(text, autoescape=True) for text in spellings))
    found: dict[str, dict[str, list[sa.Row[Any]]]] = {}
    for row in connection.execute(rows.where(job_rows.c.reference.is_(None), has_text)):
        for name, cell in json.loads(row.body)["columns"].items():
            if plain_reference(cell) == reference:
                found.setdefault(row.job_id, {}).setdefault(name, []).append(row)
    return found


def _reference_columns(
    connection: sa.Connection, job_id: str, applicant: Applicant, matching_names: Collection[str]
) -> tuple[list[str], list[str]]:
    """Sort a batch's columns that have the reference into those that surely mean it, and those that may.

    A column whose values repeat, such as a branch, is neither. A number can also be an amount, a house number
    or another kind of id, so it is sure only in the batch's one column of applicants' ids.
    """
    if applicant.column is not None:
        return [name for name in matching_names if name.casefold() == applicant.column.casefold()], []
    bodies = connection.scalars(sa.select(job_rows.c.body).filter_by(job_id=job_id).limit(SAMPLED_ROWS))
    rows = [json.loads(body)["columns"] for body in bodies]
    filled = {name: [row[name] for row in rows if row[name]] for name in rows[0]}
    varied = [name for name, cells in filled.items() if len(cells) <= 2 * len(set(cells)) + 2]
    ids = [name for name in filled if APPLICANT_ID.fullmatch(re.sub(r"[\W_]", "", name))]

    def matches(names: Sequence[str]) -> list[str]:
        return [name for name in matching_names if name in names]

    if not NUMBER.fullmatch(plain_reference(applicant.reference)):
        return matches(ids) or matches(varied), []
    others = [name for name in varied if name not in ids and ANY_ID.search(name)]
    if len(ids) == 1 and not others:
        return matches(ids), []
    return [], matches([*ids, *others] if ids else varied)
