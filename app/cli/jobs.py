"""The command `trex worker`, and the helpers with which other commands follow a job that they started."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from app.cli.client import Client, NoAnswer
from app.cli.output import CommandFailed, console, write_out
from app.cli.service import operating

T = TypeVar("T")

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
POLL_SECONDS = 0.25
# A job outlives a restart of the service, so the command that follows it waits for one.
OUTAGE_SECONDS = 120


def worker() -> None:
    """Run jobs for a service with the same TREX_DATABASE_URL and TREX_BROKER_URL."""
    with operating() as config:
        if not config.broker_url:
            raise CommandFailed("Set TREX_BROKER_URL. Without a broker, `trex serve` runs its jobs itself.")
        from app.worker import run_worker

        asyncio.run(run_worker(config))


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
    with downloaded(client, path) as rows:
        write_out(rows, output)


@contextmanager
def downloaded(client: Client, path: str) -> Iterator[IO[bytes]]:
    """Get a job's output into a temporary file, so that one which breaks off never passes for the whole."""
    with TemporaryFile() as content:

        def download() -> None:
            content.seek(0)
            content.truncate()
            client.download(path, content)

        _through_outage(download, f"The job's output can still be read at {path}.")
        content.seek(0)
        yield content


def _poll(client: Client, job_id: str) -> dict[str, Any]:
    time.sleep(POLL_SECONDS)
    read = partial(client.request, "GET", f"/v1/jobs/{job_id}")
    return _through_outage(read, f"The job {job_id} goes on when the service does.")


def _through_outage(call: Callable[[], T], advice: str) -> T:
    deadline = time.monotonic() + OUTAGE_SECONDS
    while True:
        try:
            return call()
        except NoAnswer as error:
            if time.monotonic() > deadline:
                raise CommandFailed(f"{error} {advice}") from None
        time.sleep(POLL_SECONDS)
