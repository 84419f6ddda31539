"""`trex worker`, and how a command follows the job that it started."""

import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from app.cli.client import Client, NoAnswer
from app.cli.output import CommandFailed, console
from app.cli.service import operating

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
POLL_SECONDS = 0.25
# A job outlives a restart of the service, so the command that follows it waits for one.
OUTAGE_SECONDS = 120


def worker() -> None:
    """Run jobs for a service with the same TREX_DATABASE_URL and TREX_BROKER_URL."""
    with operating() as config:
        if not config.broker_url:
            raise CommandFailed("Set TREX_BROKER_URL. Without a broker, `trex serve` runs its jobs itself.")
        from app.jobs.celery_worker import JobWorker

        raise typer.Exit(JobWorker(config).run())


def follow_job(client: Client, job: dict[str, Any]) -> dict[str, Any]:
    """Show a job's progress, and return the job once it has succeeded. Ctrl-C cancels it."""
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    try:
        with Progress(*columns, console=console(stderr=True)) as progress:
            bar = progress.add_task(job["status"], total=None)
            while not job["ended_at"]:
                job = _poll(client, job["id"])
                progress.update(bar, description=job["status"], completed=job["done"], total=job["total"])
    except KeyboardInterrupt:
        job = client.request("POST", f"/v1/jobs/{job['id']}/cancel")
    if job["status"] != "succeeded":
        raise CommandFailed(job["error"] or f"The {job['kind']} {job['id']} was cancelled.")
    return job


def save_rows(client: Client, path: str, output: Path | None) -> None:
    path += "?format=jsonl" if output and output.suffix.lower() in JSON_SUFFIXES else "?format=csv"
    if output is None:
        client.download(path, sys.stdout.buffer)
        return
    # Rows that break off must neither pass for the whole nor replace an earlier file.
    with TemporaryFile() as rows:
        try:
            client.download(path, rows)
        except NoAnswer as error:
            raise CommandFailed(f"{error} The rows can still be read at {path}.") from None
        rows.seek(0)
        with output.open("wb") as file:
            shutil.copyfileobj(rows, file)


def _poll(client: Client, job_id: str) -> dict[str, Any]:
    deadline = time.monotonic() + OUTAGE_SECONDS
    while True:
        time.sleep(POLL_SECONDS)
        try:
            return client.request("GET", f"/v1/jobs/{job_id}")
        except NoAnswer as error:
            if time.monotonic() > deadline:
                raise CommandFailed(f"{error} The job {job_id} goes on when the service does.") from None
