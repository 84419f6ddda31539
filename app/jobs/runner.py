"""Run one step of a job: claim a chunk, compute while renewing its lease, and commit."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from app.jobs.steps import JobSteps
from app.pool.process import exit_after_cuda_error
from app.pool.workspace import Workspace
from core.errors import InputError
from model_store import chunks
from model_store.chunks import Lease, LeaseLost
from model_store.database import Database
from model_store.encoding import encode
from model_store.errors import NotFound, StoreError, Unavailable
from model_store.jobs import StoredJob, find_job

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
RENEWALS_PER_LEASE = 4
# Other jobs do not wait for a step that takes longer, and it is ended as soon as its job is cancelled.
SLOW_SECONDS, WATCH_SECONDS = 2, 0.5
# A step that takes longer is taken for hung, and its process exits.
MAX_STEP_SECONDS = 3600
# How long a step that lost the database waits to give its chunk back, and how often it tries.
OUTAGE_SECONDS, RETRY_SECONDS = 20, 0.5
GAVE_UP = (
    f"A part of this job was tried {MAX_ATTEMPTS} times, and each time its worker died, hung or failed. "
    "It may need more memory than a worker has. The workers' logs say more."
)


def run_next_step(workspace: Workspace, steps_of: Callable[[str], JobSteps], lease_seconds: float) -> bool:
    """Work on one free chunk, and say whether there was one. `steps_of` finds a kind of job by its name."""
    database = workspace.database
    if (lease := database.write(chunks.claim_chunk, lease_seconds)) is None:
        return False
    # `NotFound` here means that the job itself was deleted.
    with suppress(LeaseLost, NotFound), _released_after_outage(database, lease):
        job = database.read(find_job, lease.job_id)
        try:
            if lease.attempts > MAX_ATTEMPTS:
                raise StoreError("worker_lost", GAVE_UP)
            with _watched(workspace, lease, lease_seconds):
                _perform(workspace, steps_of(job.kind), job, lease)
        except (LeaseLost, Unavailable):
            raise
        except InputError as error:
            database.transact(chunks.fail_job, lease, "invalid_input", str(error))
        except StoreError as error:
            database.transact(chunks.fail_job, lease, error.code, error.message)
        except Exception as error:
            logger.exception("The step %s of the %s %s failed.", lease.step, job.kind, job.id)
            database.write(chunks.release_chunk, lease, counted=True)
            exit_after_cuda_error(error)
    return True


def _perform(workspace: Workspace, kind: JobSteps, job: StoredJob, lease: Lease) -> None:
    database = workspace.database
    match lease.step:
        case "plan":
            plan = kind.plan(workspace, job)
            # Each chunk has its own transaction, so that a large plan keeps no other writer waiting.
            database.transact(chunks.forget_planned_chunks, lease)
            for position, content in enumerate(plan.chunks):
                database.transact(chunks.add_planned_chunk, lease, position, content)
            database.transact(chunks.complete_plan, lease, plan.total, encode(plan.facts).decode())
        case "run":
            database.transact(chunks.complete_run, lease, kind.run(workspace, job, lease.content))
        case "finish":
            result, commit = kind.finish(workspace, job, chunks.read_outputs(database, job.id))
            database.transact(chunks.complete_job, lease, encode(result).decode(), commit)


@contextmanager
def _released_after_outage(database: Database, lease: Lease) -> Iterator[None]:
    """If the database fails within the block, free the chunk as soon as the database is back.

    An outage is not counted as an attempt. But if the database accepts this write at once, the step's own
    statement may be at fault, and then the attempt counts.
    """
    try:
        yield
    except Unavailable:
        deadline, was_away = time.monotonic() + OUTAGE_SECONDS, False
        while time.monotonic() < deadline:
            try:
                database.write(chunks.release_chunk, lease, counted=not was_away)
                break
            except Unavailable:
                was_away = True
                time.sleep(RETRY_SECONDS)
        raise


@contextmanager
def _watched(workspace: Workspace, lease: Lease, seconds: float) -> Iterator[None]:
    """Watch over a step from a thread.

    It renews the lease, so that this runs out only if the process dies or freezes. It also ends a slow step
    that could no longer be committed.
    """
    ended, database, began = threading.Event(), workspace.database, time.monotonic()

    def watch() -> None:
        renewed_at, interval = began, seconds / RENEWALS_PER_LEASE
        while not ended.wait(min(interval, WATCH_SECONDS)):
            if (now := time.monotonic()) > began + MAX_STEP_SECONDS:
                logger.error("The step %s of the job %s hangs.", lease.step, lease.job_id)
                os._exit(1)
            with suppress(Unavailable):
                if now >= renewed_at + interval:
                    workspace.show_life()
                    database.write(chunks.renew_lease, lease, seconds)
                    renewed_at = now
                if now >= began + SLOW_SECONDS:
                    workspace.show_slowness()
                    if not (database.read(chunks.is_wanted, lease) or ended.wait(WATCH_SECONDS)):
                        workspace.abandon(True)
                        return

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
