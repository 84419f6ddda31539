"""The rows that jobs produce, for clients to stream."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from model_store.tables import advice, job_rows, jobs

_INSERT = job_rows.insert()


class JobRow(NamedTuple):
    """`number` orders a job's rows and may have gaps. `body` is a JSON object.

    A row is deleted with the stored advice that it cites, and by `erase_rows` if it has a `reference`.
    """

    number: int
    body: str
    advice_id: str | None = None
    reference: str | None = None


class ReadRow(NamedTuple):
    """`advice` is the JSON of the advice that the row cites."""

    number: int
    body: str
    advice: str | None


def add_rows(connection: sa.Connection, job_id: str, rows: Sequence[JobRow]) -> None:
    if rows:
        connection.execute(_INSERT, [{"job_id": job_id, **row._asdict()} for row in rows])


def read_rows(connection: sa.Connection, job_id: str, after: int, limit: int) -> list[ReadRow]:
    cited = sa.select(advice.c.body).where(advice.c.id == job_rows.c.advice_id).scalar_subquery()
    query = sa.select(job_rows.c.number, job_rows.c.body, cited).order_by(job_rows.c.number).limit(limit)
    query = query.where(job_rows.c.job_id == job_id, job_rows.c.number > after)
    return [ReadRow(*row) for row in connection.execute(query)]


def erase_rows(connection: sa.Connection, model_id: str | None, reference: str) -> None:
    statement = job_rows.delete().filter_by(reference=reference)
    if model_id is not None:
        statement = statement.where(job_rows.c.job_id.in_(sa.select(jobs.c.id).filter_by(model_id=model_id)))
    connection.execute(statement)
