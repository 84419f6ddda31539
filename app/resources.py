"""The list of resources. A new one is a folder and a line here.

Its modules are imported by name and on demand, since a job's `tasks` may load torch, which the service's own
process never does. Only the ways in import this module, so no cycle can pass through it.
"""

from importlib import import_module
from typing import Any

from app.jobs.runner import run_next_step
from app.pool.workspace import Workspace

# Each resource's folder, with the kind of job that it runs, if any. Routes are tried in this order, so the
# busiest come first.
RESOURCES = {
    "counterfactuals": None,
    "risk": None,
    "batches": "batch",
    "letters": None,
    "returns": None,
    "mailings": "mailing",
    "jobs": None,
    "models": None,
    "results": None,
    "variants": None,
    "calibrations": "calibration",
    "refits": "refit",
    "audits": "audit",
    "reports": "report",
    "trainings": "training",
    "drafts": None,
    "meanings": None,
    "files": None,
    "changes": None,
    "health": None,
}
KINDS = {kind: f"app.{folder}.tasks" for folder, kind in RESOURCES.items() if kind}


def routers() -> list[Any]:
    return [import_module(f"app.{folder}.routes").router for folder in RESOURCES]


def run_job_step(workspace: Workspace, lease_seconds: float) -> bool:
    """Run one step of any job, and return whether there was one. Every job process repeats this task."""
    return run_next_step(workspace, _steps_of, lease_seconds)


def _steps_of(kind: str) -> Any:
    return import_module(KINDS[kind])
