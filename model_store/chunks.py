"""The workers' side of jobs: leases on chunks, and commits that only a lease's holder can make.

A job is at one step, and only that step's chunks can be claimed. Every commit locks its chunk first and its
job last, so the workers of one job wait for each other only briefly, and never in a circle.
"""

import secrets
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from model_store.database import Connection, Database
from model_store.erasure import erase_new_rows
from model_store.jobs import ACTIVE, JobRow, Step, add_chunk, add_rows, change_active_job
from model_store.tables import job_chunks, jobs, now

# A chunk with this step is never run. It keeps the output of a step until the job's `finish` reads it.
OUTPUT = "output"
OUTPUTS_AT_ONCE = 16
# Postgres shows a worker's open transaction under this application name.
COMMITTING = "trex job commit"

# A chunk with this step is never run. It keeps a training's examples, and is removed with the job's other
# chunks.
EXAMPLES = "examples"

Commit = Callable[[Connection], object]


class ChunkResult(NamedTuple):
    """What running a chunk gave. `done` is how much of the job's total it completed.

    `output` is kept for `finish`, and `rest` is the chunk to run next. `commit` runs before the rows are
    stored, so they can cite advice that it adds.
    """

    done: int
    output: bytes | None = None
    rest: bytes | None = None
    rows: Sequence[JobRow] = ()
    commit: Commit | None = None


class Lease(NamedTuple):
    """A claimed chunk. `attempts` counts this claim too."""

    id: str
    token: str
    job_id: str
    step: Step
    position: int
    turn: int
    attempts: int
    content: bytes


class LeaseLost(Exception):
    """Raised when another worker has taken the chunk, or its job has ended. The transaction is undone."""


def has_free_chunk(connection: sa.Connection) -> bool:
    return connection.scalar(_next_job(connection)) is not None


def claim_chunk(connection: sa.Connection, seconds: float) -> Lease | None:
    """Lease the first free chunk of the job that has waited longest. Its statements need no transaction."""
    if (job_id := connection.scalar(_next_job(connection))) is None:
        return None
    change_active_job(connection, job_id, status="running", served_at=_clock(connection))
    first = (
        sa.select(job_chunks.c.id)
        .where(jobs.c.id == job_id, _is_free(connection))
        .order_by(job_chunks.c.position)
        .limit(1)
        .with_for_update(of=job_chunks, skip_locked=True)
        .correlate(None)
    )
    claim = job_chunks.update().where(job_chunks.c.id == first.scalar_subquery())
    claim = claim.values(
        token=secrets.token_hex(12), free_at=_clock(connection) + seconds, attempts=job_chunks.c.attempts + 1
    )
    rows = connection.execute(claim.returning(*(job_chunks.c[name] for name in Lease._fields))).all()
    return Lease(*rows[0]) if rows else None


def renew_lease(connection: sa.Connection, lease: Lease, seconds: float) -> None:
    """Make the lease end `seconds` from now, unless it is lost."""
    renewal = job_chunks.update().filter_by(id=lease.id, token=lease.token)
    connection.execute(renewal.values(free_at=_clock(connection) + seconds))


def is_wanted(connection: sa.Connection, lease: Lease) -> bool:
    """Return whether the lease still holds its chunk, and its job has not ended."""
    own = sa.select(job_chunks.c.id).filter_by(id=lease.id, token=lease.token)
    is_active = (jobs.c.id == job_chunks.c.job_id) & jobs.c.status.in_(ACTIVE)
    return connection.scalar(own.where(is_active)) is not None


def add_progress(connection: sa.Connection, job_id: str, done: int) -> None:
    """Count work of a job's `plan` while that runs, or raise `LeaseLost` if the job has ended.

    The job's total will include this work.
    """
    if not change_active_job(connection, job_id, done=jobs.c.done + done):
        raise LeaseLost


def release_chunk(connection: sa.Connection, lease: Lease, *, counted: bool) -> None:
    """Free the chunk at once, unless its lease is lost.

    `counted` says whether this counts as a failed attempt.
    """
    release = job_chunks.update().filter_by(id=lease.id, token=lease.token)
    connection.execute(release.values(free_at=0, attempts=lease.attempts - (not counted)))


def hold_chunk(connection: sa.Connection, lease: Lease) -> None:
    """Lock the leased chunk until the transaction ends, or raise `LeaseLost`.

    Every transaction of a worker begins with this, so that nobody can claim the chunk meanwhile.
    """
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.set_config("application_name", COMMITTING, True)))
    held = sa.select(job_chunks.c.id).filter_by(id=lease.id, token=lease.token).with_for_update()
    if connection.scalar(held) is None:
        raise LeaseLost


def break_stalled_commits(connection: sa.Connection, seconds: float) -> None:
    """Free the locks of workers that froze in a transaction, by dropping their connections."""
    if connection.dialect.name == "postgresql":
        statement = sa.text(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name = :name AND wait_event_type = 'Client'"
            " AND state_change < now() - make_interval(secs => :seconds)"
        )
        connection.execute(statement, {"name": COMMITTING, "seconds": seconds})


def add_planned_chunk(connection: sa.Connection, lease: Lease, position: int, content: bytes) -> None:
    """Store one chunk of a job's plan. Run in a transaction."""
    hold_chunk(connection, lease)
    _change_job(connection, lease, served_at=_clock(connection))
    add_chunk(connection, lease.job_id, "run", content, position)


def forget_planned_chunks(connection: sa.Connection, lease: Lease) -> None:
    """Remove the chunks that an earlier attempt at planning left. Run in a transaction."""
    hold_chunk(connection, lease)
    connection.execute(job_chunks.delete().filter_by(job_id=lease.job_id, step="run"))


def complete_plan(connection: sa.Connection, lease: Lease, total: int, facts: str) -> None:
    hold_chunk(connection, lease)
    _retire(connection, lease, step="run", total=jobs.c.done + total, facts=facts)
    _finish_if_all_ran(connection, lease)


def complete_run(connection: sa.Connection, lease: Lease, result: ChunkResult) -> None:
    """Store a chunk's result.

    Its `rest` replaces the chunk, with no attempts counted. Run in a transaction.
    """
    hold_chunk(connection, lease)
    if result.commit:
        result.commit(connection)
    add_rows(connection, lease.job_id, result.rows)
    if result.output is not None:
        add_chunk(connection, lease.job_id, OUTPUT, result.output, lease.position, lease.turn)
    if result.rest is not None:
        add_chunk(connection, lease.job_id, "run", result.rest, lease.position, lease.turn + 1)
    _retire(connection, lease, done=jobs.c.done + result.done)
    erase_new_rows(connection, lease.job_id, result.rows)
    _finish_if_all_ran(connection, lease)


def complete_job(connection: sa.Connection, lease: Lease, result: str, commit: Commit | None) -> None:
    """Mark the job as succeeded, and let `commit` make its other writes. Run in a transaction."""
    hold_chunk(connection, lease)
    if commit:
        commit(connection)
    _retire(connection, lease, status="succeeded", result=result, total=jobs.c.done, ended_at=now())


def fail_job(connection: sa.Connection, lease: Lease, code: str, message: str) -> None:
    """Mark the job as failed. Run in a transaction.

    The message can quote a user's file, and Postgres stores no NUL in a text, so NULs are spelled out.
    """
    hold_chunk(connection, lease)
    message = message.replace("\0", r"\x00")
    _retire(connection, lease, status="failed", error_code=code, error=message, ended_at=now())


def read_outputs(database: Database, job_id: str) -> Iterator[bytes]:
    """Yield the output of each of a job's steps, in the order of its plan."""
    place = job_chunks.c.position, job_chunks.c.turn
    outputs = sa.select(*place, job_chunks.c.content).filter_by(job_id=job_id, step=OUTPUT)
    query = outputs = outputs.order_by(*place).limit(OUTPUTS_AT_ONCE)
    while page := database.read(lambda connection, query: connection.execute(query).all(), query):
        yield from (row.content for row in page)
        query = outputs.where(sa.tuple_(*place) > page[-1][:2])


def _clock(connection: sa.Connection) -> sa.ColumnElement[float]:
    """Return SQL for the database's time in seconds, since the workers' clocks may disagree."""
    if connection.dialect.name == "sqlite":
        return sa.literal_column("((julianday('now') - 2440587.5) * 86400)", sa.Double)
    return sa.literal_column("date_part('epoch', statement_timestamp())", sa.Double)


def _is_free(connection: sa.Connection) -> sa.ColumnElement[bool]:
    is_due = (job_chunks.c.job_id == jobs.c.id) & (job_chunks.c.step == jobs.c.step)
    return is_due & (job_chunks.c.free_at <= _clock(connection))


def _next_job(connection: sa.Connection) -> sa.Select:
    waiting = sa.select(jobs.c.id).where(jobs.c.status.in_(ACTIVE), sa.exists().where(_is_free(connection)))
    return waiting.order_by(jobs.c.served_at, jobs.c.id).limit(1)


def _retire(connection: sa.Connection, lease: Lease, **changes: Any) -> None:
    connection.execute(job_chunks.delete().filter_by(id=lease.id))
    _change_job(connection, lease, **changes)


def _change_job(connection: sa.Connection, lease: Lease, **changes: Any) -> None:
    if not change_active_job(connection, lease.job_id, **changes):
        raise LeaseLost


def _finish_if_all_ran(connection: sa.Connection, lease: Lease) -> None:
    """Move the job to its step `finish` if no chunk is left to run.

    The job's row is locked by now, so exactly one commit finds no chunk left.
    """
    left = sa.select(job_chunks.c.id).filter_by(job_id=lease.job_id, step="run").limit(1)
    if connection.scalar(left) is None:
        _change_job(connection, lease, step="finish")
        add_chunk(connection, lease.job_id, "finish")


def keep_examples(connection: sa.Connection, job_id: str, content: bytes) -> None:
    """Store a training's examples, in place of those of an earlier attempt at planning.

    Run in a transaction.
    """
    if not change_active_job(connection, job_id, status="running"):
        raise LeaseLost
    connection.execute(job_chunks.delete().filter_by(job_id=job_id, step=EXAMPLES))
    add_chunk(connection, job_id, EXAMPLES, content)


def kept_examples(connection: sa.Connection, job_id: str) -> bytes:
    content = connection.scalar(sa.select(job_chunks.c.content).filter_by(job_id=job_id, step=EXAMPLES))
    if content is None:
        raise LeaseLost
    return content
