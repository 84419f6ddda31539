"""Large jobs in a service with one worker: how they grow, and whether they hold up anything else.

    python -m benchmarks.large_job [--loans 10000 100000 300000] [--rows 500 5000] [--promise 0.8]

The model is LightGBM with 120 trees, fitted on synthetic loans with 20 features and a date. Each refit makes
four variants. With `--promise` it also calibrates and backtests them, which takes minutes more. A batch of
one row is sent again and again beside it. A second refit is cancelled while it reads its file, and a third
in its first fit. Each counts as stopped once a batch that was sent after the cancel is done, and the service
is idle.

Waits are on the clock, so they need a quiet machine. CPU time is that of all processes, with the
small batches, and memory that of the largest.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import psutil

from benchmarks.service import Service, serving

FEATURES, TRAINED_ON, VARIANTS = 20, 20_000, 4
NAMES = [f"f{number}" for number in range(FEATURES)]
POLL_SECONDS, PAUSE_SECONDS = 0.2, 3
# A service that uses less than this share of a core is idle.
IDLE_SHARE = 0.1

Job = dict[str, Any]


class Watched(NamedTuple):
    """What a job took. A stretch is the longest time in which its progress stood still."""

    seconds: float
    cpu_seconds: float
    mebibytes: float
    stretch: float
    cpu_stretch: float


def loans(count: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(count, FEATURES)).round(2), columns=NAMES)
    merit = table.to_numpy() @ (1 / np.arange(1, FEATURES + 1)) + random.logistic(size=count) + 1
    days = np.datetime64("2020-01-01") + random.integers(1500, size=count)
    return table.assign(repaid=(merit > 0).astype(int), issued=days)


def register(service: Service) -> pd.DataFrame:
    """Register the model, and return applicants whom it declines."""
    table = loans(TRAINED_ON, 0)
    options = {"objective": "binary", "num_leaves": 15, "num_threads": 1, "verbose": -1}
    trees = lightgbm.train(options, lightgbm.Dataset(table[NAMES], table.repaid), 120)
    features = [{"name": name, "min": -6, "max": 6} for name in NAMES]
    body = {"id": "model", "format": "lightgbm", "favorable_class": "1", "features": features}
    body |= {"file_id": service.upload(trees.model_to_string().encode()), "defaults": {"tau": 1}}
    service.post("/v1/models", json=body)
    return table[trees.predict(table[NAMES]) < 0.5][NAMES]


def upload(service: Service, table: pd.DataFrame) -> dict[str, Any]:
    return {"model_id": "model", "file_id": service.upload(table.to_csv(index=False).encode())}


def poll(service: Service, job: Job) -> Job:
    time.sleep(POLL_SECONDS)
    job = service.http.get(f"/v1/jobs/{job['id']}").raise_for_status().json()
    assert not job["error"], job["error"]
    return job


def watch(service: Service, kind: str, body: dict[str, Any]) -> Watched:
    began = moved = now = np.array([time.perf_counter(), service.cpu_seconds()])
    job, stretches, peak = service.post(f"/v1/{kind}", json=body), np.zeros(2), 0
    while not job["ended_at"]:
        before, job = job, poll(service, job)
        with suppress(psutil.NoSuchProcess):
            now = np.array([time.perf_counter(), service.cpu_seconds()])
            peak = max(peak, service.largest_process_bytes())
        stretches = np.maximum(stretches, now - moved)
        moved = moved if job["done"] == before["done"] else now
    return Watched(*(now - began), peak / 2**20, *stretches)


def time_to_stop(
    service: Service, refit: dict[str, Any], one_row: dict[str, Any], is_due: Callable[[Job], object]
) -> float:
    """Cancel a refit as soon as it `is_due`, and return the seconds until the service is free again."""
    job = service.post("/v1/refits", json=refit)
    while not is_due(job):
        job = poll(service, job)
    began = time.perf_counter()
    service.post(f"/v1/jobs/{job['id']}/cancel")
    watch(service, "batches", one_row)
    while True:
        stopped, cpu_before = time.perf_counter(), service.cpu_seconds()
        time.sleep(1)
        if service.cpu_seconds() - cpu_before < IDLE_SHARE:
            return stopped - began


def measure_refit(service: Service, refit: dict[str, Any], one_row: dict[str, Any]) -> list[float]:
    stops = [
        time_to_stop(service, refit, one_row, is_due)
        for is_due in (lambda job: job["status"] == "running", lambda job: job["total"])
    ]
    with ThreadPoolExecutor(1) as thread:
        running, waits = thread.submit(watch, service, "refits", refit), []
        while not running.done():
            waits.append(watch(service, "batches", one_row).seconds)
            time.sleep(PAUSE_SECONDS)
    return [*running.result(), max(stops), max(waits)]


def show(name: str, figures: list[float]) -> None:
    print(f"| {name} |", " | ".join(f"{figure:,.1f}" for figure in figures), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--loans", type=int, nargs="*", default=[10_000, 100_000, 300_000])
    parser.add_argument("--rows", type=int, nargs="*", default=[500, 5000])
    parser.add_argument("--promise", type=float)
    options = parser.parse_args()
    fields = {"label": "repaid", "favorable_value": 1, "variants": VARIANTS, "retrain_on": "all_loans"}
    if options.promise:
        fields |= {"promise": options.promise, "date_column": "issued"}
    columns = "Seconds", "CPU s", "Peak MiB", "No progress s", "CPU s", "Cancel to stop s", "One row s"
    print("| Job |", " | ".join(columns), "|\n" + "| --- " * (1 + len(columns)) + "|")
    with serving() as service:
        declined = register(service)
        one_row = upload(service, declined[:1]) | {"source": "neighborhood", "sigma": 0, "tau": 1}
        watch(service, "batches", one_row)
        for count in options.rows:
            batch = one_row | upload(service, declined.sample(count, replace=True, random_state=0))
            show(f"A batch of {count:,} rows", list(watch(service, "batches", batch)))
        for count in options.loans:
            refit = upload(service, loans(count, 1)) | fields
            show(f"A refit on {count:,} loans", measure_refit(service, refit, one_row))


if __name__ == "__main__":
    main()
