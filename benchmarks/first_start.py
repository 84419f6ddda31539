"""The time to the first answer, with no compiled code on disk and with it.

    python -m benchmarks.first_start

Each command runs on a fresh copy of the packages, and then again. `trex serve` counts until a small network
with meanings has been registered and has answered. The time on the clock needs a quiet machine.
"""

import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from app.demo import lender, registration
from benchmarks.service import SOURCE, environment, serving


def demo(source: Path) -> float:
    """Return the CPU seconds. The fork server outlives the command, so its family is counted as it runs."""
    seen: dict[int, float] = {}
    command = [sys.executable, "-m", "app", "demo"]
    with psutil.Popen(command, env=environment(source), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                seen |= {each.pid: sum(each.cpu_times()[:2]) for each in (process, *process.children(True))}
            time.sleep(0.1)
    assert process.returncode == 0
    return sum(seen.values())


def serve(source: Path) -> float:
    with serving(source=source, workers=None) as service:
        table = lender.reference_csv(with_scores=True)
        files = {"file_id": service.upload(lender.train()), "reference_file_id": service.upload(table)}
        service.post("/v1/models", json=registration.BODY | files | {"id": "model"})
        service.post("/v1/counterfactuals", json={"model_id": "model", "input": registration.APPLICANT})
        return service.cpu_seconds()


def main() -> None:
    print("| Command | Compiled code | Seconds on the clock | CPU seconds |\n| --- | --- | --- | --- |")
    for command in (demo, serve):
        with TemporaryDirectory() as folder:
            for package in ("alembic", "app", "core", "model_store"):
                shutil.copytree(
                    SOURCE / package, Path(folder, package), ignore=shutil.ignore_patterns("__pycache__")
                )
            for code in ("none", "on disk"):
                began, cpu_seconds = time.perf_counter(), command(Path(folder))
                seconds = time.perf_counter() - began
                print(
                    f"| `trex {command.__name__}` | {code} | {seconds:.1f} | {cpu_seconds:.1f} |", flush=True
                )


if __name__ == "__main__":
    main()
