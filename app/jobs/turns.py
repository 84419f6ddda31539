"""A worker's turn: claim a chunk, compute while keeping its lease, and commit. Every worker runs this."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from app.encoding import encode
from app.jobs.kinds import Outcome, Plan, Progress, kind_of
from app.pool.workspace import Workspace
from core.errors import InputError
from model_store import chunks
from model_store.chunks import Lease, LeaseLost
from model_store.database import Database
from model_store.errors import NotFound, StoreError, Unavailable
from model_store.job_rows import add_rows
from model_store.jobs import StoredJob, find_job

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
RENEWALS_PER_LEASE = 4
# A step that takes longer is taken for hung, and its process exits.
MAX_STEP_SECONDS = 3600
GAVE_UP = (
    f"A part of this job was tried {MAX_ATTEMPTS} times, and each time its worker died, hung or failed. "
    "It may need more memory than a worker has. The workers' logs say more."
)


def take_turn(
    workspace: Workspace, lease_seconds: float, on_claim: Callable[[], None] = lambda: None
) -> bool:
    """Whether there was a chunk to work on."""
    if (lease := workspace.database.write(chunks.claim_chunk, lease_seconds)) is None:
        return False
    on_claim()
    # `NotFound` here is the job itself, which was deleted.
    with suppress(LeaseLost, NotFound):
        _attempt(workspace, workspace.database.read(find_job, lease.job_id), lease, lease_seconds)
    return True


def _attempt(workspace: Workspace, job: StoredJob, lease: Lease, lease_seconds: float) -> None:
    database = workspace.database
    if lease.attempts > MAX_ATTEMPTS:
        database.transact(chunks.fail_job, lease, "worker_lost", GAVE_UP)
        return
    try:
        with _kept(workspace, lease, lease_seconds):
            _perform(workspace, job, lease)
    except (LeaseLost, Unavailable):
        raise
    except InputError as error:
        database.transact(chunks.fail_job, lease, "invalid_input", str(error))
    except StoreError as error:
        database.transact(chunks.fail_job, lease, error.code, error.message)
    except Exception:
        logger.exception("The step %s of the %s %s failed.", lease.step, job.kind, job.id)
        database.write(chunks.renew_lease, lease, 0)


def _perform(workspace: Workspace, job: StoredJob, lease: Lease) -> None:
    database, kind = workspace.database, kind_of(job)
    match lease.step:
        case "plan":
            plan = kind.plan(workspace, job)
            _store_chunks(database, lease, plan)
            database.transact(_commit_plan, lease, plan)
        case "run":
            database.transact(_commit_progress, lease, kind.run(workspace, job, lease.content))
        case "finish":
            outcome = kind.finish(workspace, job, chunks.read_outputs(database, job.id))
            database.transact(_commit_outcome, lease, outcome)


def _store_chunks(database: Database, lease: Lease, plan: Plan) -> None:
    """One transaction each, so that a large plan keeps no other writer waiting."""
    database.transact(chunks.forget_planned_chunks, lease)
    for position, content in enumerate(plan.chunks):
        database.transact(chunks.add_planned_chunk, lease, position, content)


def _commit_plan(connection: sa.Connection, lease: Lease, plan: Plan) -> None:
    chunks.hold_chunk(connection, lease)
    chunks.complete_plan(connection, lease, plan.total, encode(plan.facts).decode())


def _commit_progress(connection: sa.Connection, lease: Lease, progress: Progress) -> None:
    chunks.hold_chunk(connection, lease)
    if progress.commit:
        progress.commit(connection)
    add_rows(connection, lease.job_id, progress.rows)
    chunks.complete_turn(connection, lease, progress.done, progress.output, progress.rest)


def _commit_outcome(connection: sa.Connection, lease: Lease, outcome: Outcome) -> None:
    chunks.hold_chunk(connection, lease)
    if outcome.commit:
        outcome.commit(connection)
    chunks.complete_job(connection, lease, encode(outcome.result).decode())


@contextmanager
def _kept(workspace: Workspace, lease: Lease, seconds: float) -> Iterator[None]:
    """Renew the lease from a thread, so that it runs out only if this process dies or freezes."""
    ended, deadline = threading.Event(), time.monotonic() + MAX_STEP_SECONDS

    def renew() -> None:
        while not ended.wait(seconds / RENEWALS_PER_LEASE):
            if time.monotonic() > deadline:
                logger.error("The step %s of the job %s hangs.", lease.step, lease.job_id)
                os._exit(1)
            workspace.show_life()
            with suppress(Unavailable):
                workspace.database.write(chunks.renew_lease, lease, seconds)

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
