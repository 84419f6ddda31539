"""A kind of job that spells words, a letter a turn. Workers import this, so it imports nothing slow."""

import json
import os

from app.jobs.kinds import KINDS, Outcome, Plan, Progress
from app.jobs.turns import take_turn
from core.errors import require
from model_store.job_rows import JobRow


def take_spelling_turn(workspace, lease_seconds):
    KINDS["spelling"] = __name__
    return take_turn(workspace, lease_seconds)


def plan(workspace, job):
    words = json.loads(job.order)
    return Plan(len("".join(words)), (word.encode() for word in words))


def run(workspace, job, chunk):
    letter = chunk.decode()[0]
    require(letter != "?", "word", "Holds no letter.")
    if letter == "!":
        os._exit(1)
    return Progress(1, chunk[:1], chunk[1:] or None, [JobRow(ord(letter), "{}")])


def finish(workspace, job, outputs):
    return Outcome(b"".join(outputs).decode())
