"""`trex serve` and `trex worker` as real processes, for benchmarks that measure over HTTP."""

import csv
import io
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import cycle, islice, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil

from benchmarks.reference import Case

SOURCE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Service:
    http: httpx.Client
    processes: Sequence[psutil.Process]

    def post(self, path: str, **options: Any) -> Any:
        return self.http.post(path, **options).raise_for_status().json()

    def upload(self, content: bytes) -> str:
        return self.post("/v1/files", content=content)["id"]

    def finish(self, job: Mapping[str, Any]) -> None:
        """Wait for a job, which must succeed."""
        while not job["ended_at"]:
            time.sleep(0.25)
            job = self.http.get(f"/v1/jobs/{job['id']}").raise_for_status().json()
        assert job["status"] == "succeeded", job["error"]

    def register(self, case: Case) -> str:
        return self.post("/v1/models", json={**case.body, "file_id": self.upload(case.content)})["id"]

    def upload_rows(self, rows: Sequence[Mapping[str, Any]]) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        return self.upload(text.getvalue().encode())

    def latencies(self, bodies: Sequence[Mapping[str, Any]], seconds: float, clients: int = 1) -> list[float]:
        """The seconds of each answer, while each client sends requests for counterfactuals back to back."""
        deadline = time.perf_counter() + seconds

        def client(first: int) -> list[float]:
            in_time = takewhile(lambda _: time.perf_counter() < deadline, islice(cycle(bodies), first, None))
            return [latency for latency, _ in self.ask(in_time)]

        with ThreadPoolExecutor(clients) as threads:
            return [latency for share in threads.map(client, range(clients)) for latency in share]

    def ask(self, bodies: Iterable[Mapping[str, Any]]) -> Iterator[tuple[float, bytes]]:
        """Each counterfactual's seconds and JSON. The standard library's client takes least of the cores."""
        with closing(HTTPConnection(self.http.base_url.host, self.http.base_url.port)) as connection:
            for body in bodies:
                content, began = json.dumps(body).encode(), time.perf_counter()
                connection.request(
                    "POST", "/v1/counterfactuals", content, {"Content-Type": "application/json"}
                )
                response = connection.getresponse()
                answer = response.read()
                assert response.status == 200, answer
                yield time.perf_counter() - began, answer

    def resident_bytes(self) -> int:
        return sum(member.memory_info().rss for member in self._family())

    def largest_process_bytes(self) -> int:
        return max(member.memory_info().rss for member in self._family())

    def cpu_seconds(self) -> float:
        """A process that ends during the count passes its time on to its parent, so the count is repeated."""
        while all(process.is_running() for process in self.processes):
            with suppress(psutil.NoSuchProcess):
                return sum(sum(member.cpu_times()[:4]) for member in self._family())
        raise RuntimeError("The service has ended.")

    def _family(self) -> list[psutil.Process]:
        """The service, its workers and all their children."""
        return [member for process in self.processes for member in (process, *process.children(True))]


def environment(source: Path) -> dict[str, str]:
    """The variables of a process with one thread that imports the packages in `source`."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("TREX_")}
    threads = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")}
    return variables | threads | {"PYTHONPATH": str(source), "PYTHONSAFEPATH": "1"}


@contextmanager
def serving(job_workers: int = 0, source: Path = SOURCE, **settings: object) -> Iterator[Service]:
    """An open service with one worker and a new SQLite database, unless `settings` say otherwise.

    `settings` are TREX_ variables, as `workers=2`. With a `broker_url`, `job_workers` counts `trex worker`s.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        settings = {"data_dir": folder, "workers": 1, "device": "cpu", **settings}
        variables = environment(source)
        variables |= {f"TREX_{name.upper()}": str(value) for name, value in settings.items() if value}
        commands = [["serve", "--port", "0"], *[["worker"]] * job_workers]
        logs = [folder / f"{number}.log" for number in range(len(commands))]
        processes = [
            stack.enter_context(_running(command, variables, log))
            for command, log in zip(commands, logs, strict=True)
        ]
        url, *_ = map(_announcement, processes, logs)
        yield Service(
            stack.enter_context(httpx.Client(base_url=url, timeout=300, trust_env=False)), processes
        )


@contextmanager
def _running(command: Sequence[str], variables: Mapping[str, str], log: Path) -> Iterator[psutil.Popen]:
    with (
        log.open("w") as output,
        psutil.Popen(
            [sys.executable, "-m", "app", *command], env=variables, stdout=output, stderr=subprocess.STDOUT
        ) as process,
    ):
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()


def _announcement(process: psutil.Popen, log: Path) -> str:
    """Wait until a process is ready. The service gives its address."""
    while not (found := re.search(r"Serving at (\S+)|Ready for jobs", log.read_text())):
        if process.poll() is not None:
            sys.exit(log.read_text())
        time.sleep(0.1)
    return found[1]
