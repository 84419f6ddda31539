"""A kind of job that spells words, a letter a turn. Workers import this, so it imports nothing slow."""

import json
import os
import time

from app.jobs.steps import JobPlan, JobResult
from app.resources import KINDS, run_job_step
from core.errors import require
from model_store.chunks import ChunkResult
from model_store.jobs import JobRow


def run_spelling_step(workspace, lease_seconds):
    KINDS["spelling"] = __name__
    return run_job_step(workspace, lease_seconds)


def plan(workspace, job):
    words = json.loads(job.params)
    return JobPlan(len("".join(words)), (word.encode() for word in words))


def run(workspace, job, chunk):
    letter = chunk.decode()[0]
    require(letter != "?", "word", "Holds no letter.")
    if letter == "!":
        os._exit(1)
    if letter == "…":
        time.sleep(600)
    return ChunkResult(1, chunk[:1], chunk[1:] or None, [JobRow(ord(letter), "{}")])


def finish(workspace, job, outputs):
    return JobResult(b"".join(outputs).decode())
