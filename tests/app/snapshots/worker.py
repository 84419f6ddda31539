"""A job worker that a snapshot drives one step at a time, so that a job can be left at any stage."""

import socket
from contextlib import contextmanager
from unittest.mock import patch

import sqlalchemy as sa

from app.pool.workspace import Workspace
from app.resources import run_job_step
from model_store.chunks import claim_chunk
from model_store.tables import job_chunks, jobs

LEASE_SECONDS = 60
NEVER = 1e12


@contextmanager
def silent_broker():
    """The URL of a broker that never answers. A service that is given it runs no job itself."""
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        yield f"redis://127.0.0.1:{silent.getsockname()[1]}/0"


class ManualWorker:
    def __init__(self, database):
        self._database, self._workspace = database, Workspace(database, "cpu")

    def finish_all(self):
        while self._step():
            pass

    def advance(self, job_id, stage):
        """Work on the only job that is not paused, until it is at `stage`. Then pause it."""
        reached = {
            "queued": lambda job: True,
            "half done": lambda job: job.step == "run" and job.done > 0,
            "replaying": lambda job: self._has_chunk_with(job.id, b'"replaying":{', b'"promise":{'),
            "finishing": lambda job: job.step == "finish",
        }[stage]
        while not reached(self._database.read(lambda c: c.execute(jobs.select().filter_by(id=job_id)).one())):
            assert self._step(), f"The job {job_id} ended before it was {stage}."
        if stage == "half done":
            # As a worker that died would leave it.
            self._database.write(claim_chunk, 0)
        self._free_chunks_at(NEVER)

    def resume_all(self):
        self._free_chunks_at(0)

    def _has_chunk_with(self, job_id, *parts):
        query = sa.select(job_chunks.c.content).filter_by(job_id=job_id)
        contents = self._database.read(lambda connection: connection.scalars(query).all())
        return any(all(part in content for part in parts) for content in contents)

    def _free_chunks_at(self, seconds):
        self._database.write(sa.Connection.execute, job_chunks.update().values(free_at=seconds))

    def _step(self):
        """Steps are made tiny, so that a small job leaves the checkpoints that a large one does."""
        with (
            patch("app.jobs.steps.STEP_SECONDS", 0),
            patch("app.audits.tasks.MOST_RECORDS", 5),
            patch("app.mailings.tasks.CHUNK_ROWS", 2),
            patch("core.training.training._CPU_OPERATIONS", 1),
        ):
            return run_job_step(self._workspace, LEASE_SECONDS)
