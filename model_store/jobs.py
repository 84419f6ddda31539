"""Jobs as their clients see them, and the rows that they produce. `chunks` is the workers' side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from model_store.advice import new_advice_id
from model_store.calibrations import require_uncited, withdraw_calibration
from model_store.database import Database, matching
from model_store.errors import Conflict, NotFound
from model_store.models import change_model
from model_store.tables import advice, calibrations, job_chunks, job_rows, jobs, now

_INSERT = job_rows.insert()

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Step = Literal["plan", "run", "finish"]

ACTIVE = ("queued", "running")
# A job with this status is hidden from clients while its rows are being removed.
DELETED = "deleted"
# One statement removes at most this many. More would keep SQLite's other writers waiting.
CHUNKS_AT_ONCE, ROWS_AT_ONCE = 20, 1000


@dataclass(frozen=True, kw_only=True)
class StoredJob:
    """A job as it is stored.

    `params`, `facts` and `result` are JSON, whose form depends on the job's kind.
    """

    id: str = field(default_factory=new_advice_id)
    kind: str
    model_id: str
    params: str
    file_name: str | None = None
    status: Status = "queued"
    step: Step = "plan"
    done: int = 0
    total: int | None = None
    facts: str | None = None
    result: str | None = None
    error_code: str | None = None
    error: str | None = None
    created_at: datetime = field(default_factory=now)
    ended_at: datetime | None = None


_JOBS = sa.select(*(jobs.c[f.name].label(f.name) for f in fields(StoredJob))).where(jobs.c.status != DELETED)


def add_job(connection: sa.Connection, job: StoredJob) -> None:
    """Store a job, with the chunk that plans it. Run in a transaction."""
    connection.execute(jobs.insert(), vars(job))
    add_chunk(connection, job.id, "plan")


def add_chunk(
    connection: sa.Connection, job_id: str, step: str, content: bytes = b"", position: int = 0, turn: int = 0
) -> None:
    chunk = {"job_id": job_id, "step": step, "position": position, "turn": turn, "content": content}
    connection.execute(job_chunks.insert(), {"id": new_advice_id(), **chunk})


def find_job(connection: sa.Connection, job_id: str, kind: str | None = None, field: str = "") -> StoredJob:
    """Return a job. If there is none, the error names `field` as the request's field at fault."""
    row = connection.execute(_JOBS.filter_by(id=job_id)).first()
    if row is None or kind not in (None, row.kind):
        raise NotFound(
            f"{kind or 'job'}_not_found", f"No {kind or 'job'} has this id. GET /v1/jobs lists them.", field
        )
    return StoredJob(**row._asdict())


def list_jobs(
    connection: sa.Connection, kind: str | None, model_id: str | None, after: str | None, limit: int
) -> list[StoredJob]:
    """Return a page of jobs, newest first."""
    query = _JOBS.where(*matching(jobs, after, kind=kind, model_id=model_id)).order_by(jobs.c.id.desc())
    return [StoredJob(**row._asdict()) for row in connection.execute(query.limit(limit))]


def count_jobs(connection: sa.Connection) -> dict[tuple[str, str], int]:
    """Return the number of jobs by kind and status."""
    query = sa.select(jobs.c.kind, jobs.c.status, sa.func.count()).where(jobs.c.status != DELETED)
    counts = connection.execute(query.group_by(jobs.c.kind, jobs.c.status))
    return {(kind, status): count for kind, status, count in counts}


def change_active_job(connection: sa.Connection, job_id: str, **changes: Any) -> bool:
    """Change a job unless it has ended, and return whether it was changed.

    It stays locked until the commit.
    """
    statement = jobs.update().where(jobs.c.id == job_id, jobs.c.status.in_(ACTIVE)).values(changes)
    return bool(connection.execute(statement).rowcount)


def cancel_job(connection: sa.Connection, job_id: str) -> StoredJob:
    """Cancel a job and return it. No worker can commit anything to it after this."""
    change_active_job(connection, job_id, status="cancelled", ended_at=now())
    job = find_job(connection, job_id)
    if job.status != "cancelled":
        raise Conflict("job_ended", f"The job has already {job.status}, so there is nothing to cancel.")
    return job


def delete_job(
    database: Database, job_id: str, commit: Callable[[sa.Connection], object] | None = None
) -> None:
    """Stop a job and remove it with its rows. If this breaks off, `sweep_jobs` does the rest.

    `commit` makes other writes, in the transaction that hides the job.
    """
    database.read(find_job, job_id)
    database.transact(_hide_job, job_id, commit)
    _remove_job(database, job_id)


def _hide_job(
    connection: sa.Connection, job_id: str, commit: Callable[[sa.Connection], object] | None
) -> None:
    connection.execute(jobs.update().filter_by(id=job_id).values(status=DELETED))
    # With the model locked, no request can store a promise between the check and the commit.
    if model_id := connection.scalar(sa.select(calibrations.c.model_id).filter_by(id=job_id)):
        change_model(connection, model_id)
        _require_no_promising_job(connection, job_id)
        require_uncited(connection, job_id)
        withdraw_calibration(connection, job_id)
    if commit:
        commit(connection)


def _require_no_promising_job(connection: sa.Connection, calibration_id: str) -> None:
    cites = jobs.c.params.contains(f'"calibration_id":"{calibration_id}"')
    if job_id := connection.scalar(sa.select(jobs.c.id).where(jobs.c.status.in_(ACTIVE), cites).limit(1)):
        message = f"The job {job_id} makes its promise with this calibration. Wait for its end, or cancel it."
        raise Conflict("calibration_in_use", message)


def sweep_jobs(database: Database) -> None:
    """Remove deleted jobs, and the chunks of those that have ended."""
    has_chunks = sa.exists().where(job_chunks.c.job_id == jobs.c.id)
    for job_id in _job_ids(database, jobs.c.status.not_in(ACTIVE) & has_chunks):
        _remove_chunks(database, job_id)
    for job_id in _job_ids(database, jobs.c.status == DELETED):
        _remove_job(database, job_id)


def _remove_chunks(database: Database, job_id: str) -> None:
    _delete_gradually(database, job_chunks.c.id, job_chunks.c.job_id == job_id, CHUNKS_AT_ONCE)


def _remove_job(database: Database, job_id: str) -> None:
    _remove_chunks(database, job_id)
    _delete_gradually(database, job_rows.c.number, job_rows.c.job_id == job_id, ROWS_AT_ONCE)
    database.write(sa.Connection.execute, jobs.delete().filter_by(id=job_id))


def _job_ids(database: Database, condition: sa.ColumnElement[bool]) -> list[str]:
    return database.read(lambda connection: list(connection.scalars(sa.select(jobs.c.id).where(condition))))


def _delete_gradually(
    database: Database, key: sa.Column, condition: sa.ColumnElement[bool], size: int
) -> None:
    some = sa.select(key).where(condition).limit(size).correlate(None)
    statement = key.table.delete().where(condition, key.in_(some))
    while database.write(lambda connection: connection.execute(statement).rowcount):
        pass


class JobRow(NamedTuple):
    """A row of a job's output. `number` orders the rows and may have gaps, and `body` is a JSON object.

    A row is deleted with the stored advice that it cites, and when its applicant is erased.
    """

    number: int
    body: str
    advice_id: str | None = None
    reference: str | None = None


class ReadRow(NamedTuple):
    """A job's row as it is read back. `advice` is the JSON of the stored advice that the row cites."""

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
