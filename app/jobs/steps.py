"""What a kind of job provides: its three steps and their results. `app.resources` lists the kinds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from time import monotonic
from typing import NamedTuple, Protocol, TypeVar

from app.pool.workspace import Workspace
from model_store.chunks import ChunkResult, Commit
from model_store.jobs import StoredJob

# A step aims to take this long. A commit then costs little, jobs can share a worker, and a crash loses
# little.
STEP_SECONDS = 1.0

T = TypeVar("T")
R = TypeVar("R")

FIRST_SLICE = 8
GROWTH = 8


class JobPlan(NamedTuple):
    """What `plan` returns. `total` counts the job's work in its own unit, such as rows.

    `chunks` are stored as they are read, so they can come from a generator. `facts` is plain data or a
    dataclass, whose JSON later steps and routes find in `job.facts`.
    """

    total: int
    chunks: Iterable[bytes]
    facts: object = None


class JobResult(NamedTuple):
    """What `finish` returns.

    `result` is plain data or a dataclass, and `commit` runs only if the job succeeds.
    """

    result: object
    commit: Commit | None = None


class JobSteps(Protocol):
    """The functions of a job's `tasks` module.

    Chunks and outputs outlive the process, so they are never pickles.
    """

    def plan(self, workspace: Workspace, job: StoredJob) -> JobPlan: ...

    def run(self, workspace: Workspace, job: StoredJob, chunk: bytes) -> ChunkResult: ...

    def finish(self, workspace: Workspace, job: StoredJob, outputs: Iterator[bytes]) -> JobResult:
        """Return the job's result.

        `outputs` come in the order of the chunks, and of the steps within each.
        """


def compute_for_one_step(compute: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T]) -> list[R]:
    """Return the results for as many of the first items as fit in one step, and for at least one.

    `compute` gets slices that grow while there is time, since it is faster on many items at once.
    """
    began, size = monotonic(), FIRST_SLICE
    results: list[R] = []
    while size and len(results) < len(items):
        results += compute(items[len(results) : len(results) + size])
        spent = max(monotonic() - began, 1e-9)
        fitting = len(results) * (STEP_SECONDS - spent) / spent
        size = int(min(fitting, GROWTH * size)) if fitting >= FIRST_SLICE else 0
    return results
