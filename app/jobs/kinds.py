"""What a kind of job provides, and the kinds that there are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from typing import NamedTuple, Protocol, cast

import sqlalchemy as sa

from app.pool.workspace import Workspace
from model_store.job_rows import JobRow
from model_store.jobs import StoredJob

# Only workers import these modules.
KINDS = {
    "batch": "app.batches.tasks",
    "calibration": "app.calibrations.tasks",
    "audit": "app.audits.tasks",
    "training": "app.trainings.tasks",
}
# Long enough that a commit costs little, and short enough that jobs share a worker and a crash loses little.
TURN_SECONDS = 1.0

Commit = Callable[[sa.Connection], object]


class Plan(NamedTuple):
    """`total` counts the work in the kind's own unit. `chunks` is stored as it is read, so it can be lazy.

    `facts` is plain data or a dataclass. Later steps and routes find its JSON in `job.facts`.
    """

    total: int
    chunks: Iterable[bytes]
    facts: object = None


class Progress(NamedTuple):
    """A turn did `done` more of the total. `output` is kept for `finish`, and `rest` is run next.

    `commit` runs before the rows are stored, so they can cite advice that it adds.
    """

    done: int
    output: bytes | None = None
    rest: bytes | None = None
    rows: Sequence[JobRow] = ()
    commit: Commit | None = None


class Outcome(NamedTuple):
    """`result` is plain data or a dataclass. `commit` takes effect if and only if the job succeeds."""

    result: object
    commit: Commit | None = None


class Kind(Protocol):
    """A module with these functions. Chunks and outputs outlive the process, so they are never pickles."""

    def plan(self, workspace: Workspace, job: StoredJob) -> Plan: ...

    def run(self, workspace: Workspace, job: StoredJob, chunk: bytes) -> Progress: ...

    def finish(self, workspace: Workspace, job: StoredJob, outputs: Iterator[bytes]) -> Outcome:
        """`outputs` come in the order of the plan's chunks, and within a chunk in the order of its turns."""


def kind_of(job: StoredJob) -> Kind:
    return cast(Kind, import_module(KINDS[job.kind]))
