"""Full load on loopback while workers, Redis and Postgres are killed, frozen and started again.

    python -m benchmarks.faults --seconds 300

It starts its own Postgres and Redis, and uses the synthetic lender. It exits with 1 on a wrong answer, a lost
or doubled record, a hang, an unexpected status, or memory that grew by more than a tenth.
"""

import argparse
import hashlib
import json
import random
import secrets
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from itertools import cycle
from typing import Any

import numpy as np
import onnxruntime
import psutil
import psycopg

from app.demo import lender
from benchmarks.servers import Server, own_postgres, own_redis
from benchmarks.service import Service, serving

APPLICANTS = 100
# A request with no response for this long has hung. The line gives up after 30 seconds.
HANG_SECONDS = 60
RETRY_SECONDS = 0.2
CALM_SECONDS = 10
DOWN_SECONDS, FROZEN_SECONDS, BETWEEN_SECONDS = 2, 7, 4
MAX_GROWTH = 0.1
NAMES = [feature["name"] for feature in lender.FEATURES]
SETTINGS = {"model_id": lender.MODEL_ID, "sigma": 0.02, "tau": 0.38}


class Truth:
    """Declined applicants, their risks as a calm service gave them, and the model straight in onnxruntime."""

    def __init__(self, service: Service) -> None:
        content = lender.train()
        names = {"id": lender.MODEL_ID, "file_id": service.upload(content)}
        service.post("/v1/models", json=lender.DEFINITION | names)
        self._session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        rows = (dict(zip(NAMES, point, strict=True)) for point in lender.applicants(1000, 7).tolist())
        self.rows = [row for row in rows if 0.3 < self._score(row) < 0.69][:APPLICANTS]
        self.risks = [
            service.post("/v1/risk", json=SETTINGS | {"counterfactual": r})["risk"] for r in self.rows
        ]

    def _score(self, row: Mapping[str, float]) -> float:
        point = np.array([[row[name] for name in NAMES]], np.float32)
        return self._session.run(None, {"applicant": point})[0].item()

    def accepts(self, request: Mapping[str, Any], answer: Mapping[str, Any]) -> bool:
        """The answer is this request's, and its advice is approved and within every feature's limits."""
        row, advice = request["input"], answer["counterfactual"]
        if (answer["input"], answer["reference"]) != (row, request["reference"]):
            return False
        if advice is None:
            return answer["timed_out"]
        allowed = all(_may_move(f, row[f["name"]], advice[f["name"]]) for f in lender.FEATURES)
        return allowed and self._score(advice) >= answer["cutoff"] == lender.DEFINITION["cutoff"]


def _may_move(feature: Mapping[str, Any], before: float, after: float) -> bool:
    direction = "increase" if after > before else "decrease"
    in_range = feature["min"] <= after <= feature["max"] and after % feature.get("step", 1) == 0
    return after == before or (in_range and feature.get("change", "any") in ("any", direction))


@dataclass
class Client:
    """Sends requests back to back, and each again under its Idempotency-Key while it gets a 503."""

    connection: HTTPConnection
    truth: Truth
    chance: random.Random
    outcomes: Counter[str] = field(default_factory=Counter)
    records: dict[str, bytes] = field(default_factory=dict)
    slowest: float = 0.0

    def keep_asking(self, stop: threading.Event) -> None:
        with closing(self.connection):
            while not stop.is_set():
                ask = self._ask_for_risk if self.chance.random() < 0.2 else self._ask_for_advice
                ask(self.chance.randrange(len(self.truth.rows)))

    def _ask_for_advice(self, number: int) -> None:
        request = SETTINGS | {"input": self.truth.rows[number], "reference": secrets.token_hex(8)}
        if body := self._post("/v1/counterfactuals", request, {"Idempotency-Key": request["reference"]}):
            answer = json.loads(body)
            self.records[answer["id"]] = hashlib.sha256(body).digest()
            self.outcomes["right" if self.truth.accepts(request, answer) else "wrong"] += 1

    def _ask_for_risk(self, number: int) -> None:
        if body := self._post("/v1/risk", SETTINGS | {"counterfactual": self.truth.rows[number]}, {}):
            self.outcomes["right" if json.loads(body)["risk"] == self.truth.risks[number] else "wrong"] += 1

    def _post(self, path: str, request: object, headers: Mapping[str, str]) -> bytes | None:
        first_at = time.monotonic()
        while (began_at := time.monotonic()) < first_at + 2 * HANG_SECONDS:
            try:
                content = json.dumps(request).encode()
                self.connection.request(
                    "POST", path, content, {"Content-Type": "application/json", **headers}
                )
                response = self.connection.getresponse()
                body = response.read()
            except (OSError, HTTPException) as error:
                self.connection.close()
                self.outcomes["hung" if isinstance(error, TimeoutError) else "unexpected"] += 1
                return None
            self.slowest = max(self.slowest, time.monotonic() - began_at)
            if response.status == 200:
                return body
            if response.status != 503 or not response.getheader("Retry-After"):
                self.outcomes["unexpected"] += 1
                return None
            self.outcomes[f"503 {json.loads(body)['code']}"] += 1
            time.sleep(RETRY_SECONDS)
        self.outcomes["hung"] += 1
        return None


def workers(service: Service) -> list[psutil.Process]:
    return [c for c in service.processes[0].children() if "--multiprocessing-fork" in c.cmdline()]


@contextmanager
def worker_killed(service: Service) -> Iterator[None]:
    random.choice(workers(service)).kill()
    yield


def wreak(service: Service, postgres: Server, redis: Server, seconds: float) -> Counter[str]:
    """One fault after another, for that long."""
    faults: dict[str, tuple[Callable[[], AbstractContextManager[None]], float]] = {
        "worker killed": (lambda: worker_killed(service), 0),
        "Postgres killed": (postgres.down, DOWN_SECONDS),
        "Redis killed": (redis.down, DOWN_SECONDS),
        "Postgres frozen": (postgres.frozen, FROZEN_SECONDS),
        "Redis frozen": (redis.frozen, DOWN_SECONDS),
    }
    done, names, deadline = Counter[str](), cycle(faults), time.monotonic() + seconds
    while time.monotonic() < deadline:
        fault, duration = faults[name := next(names)]
        with fault():
            time.sleep(duration)
        done[name] += 1
        time.sleep(BETWEEN_SECONDS)
    return done


def settled_memory(service: Service, worker_count: int) -> tuple[int, int]:
    """Resident bytes of the service's own process and of all, once every worker has been warm for a while."""
    while f"trex_workers_warm {worker_count}.0" not in service.http.get("/metrics").text:
        time.sleep(0.5)
    time.sleep(CALM_SECONDS)
    return service.processes[0].memory_info().rss, service.resident_bytes()


def compare_records(postgres: Server, clients: list[Client]) -> dict[str, int]:
    with psycopg.connect(postgres.url) as connection:
        rows = connection.execute(
            "SELECT id, reference, sha256(convert_to(body, 'UTF8')) FROM advice"
        ).fetchall()
    stored = {(advice_id, digest) for advice_id, _, digest in rows}
    received = {record for client in clients for record in client.records.items()}
    return {"lost": len(received - stored), "doubled": len(rows) - len({row[1] for row in rows})}


def run(seconds: float, client_count: int, worker_count: int) -> bool:
    with (
        own_postgres() as postgres,
        own_redis() as redis,
        serving(database_url=postgres.url, redis_url=redis.url, workers=worker_count) as service,
        ThreadPoolExecutor(client_count) as threads,
    ):
        truth, stop, address = Truth(service), threading.Event(), service.http.base_url
        connections = (HTTPConnection(address.host, address.port, HANG_SECONDS) for _ in range(client_count))
        clients = [Client(connection, truth, random.Random(n)) for n, connection in enumerate(connections)]
        asking = [threads.submit(client.keep_asking, stop) for client in clients]
        try:
            before = settled_memory(service, worker_count)
            faults = wreak(service, postgres, redis, seconds)
            after = settled_memory(service, worker_count)
        finally:
            stop.set()
        for future in asking:
            future.result()
        outcomes = sum((client.outcomes for client in clients), Counter[str]())
        failures = {n: outcomes.pop(n, 0) for n in ("wrong", "hung", "unexpected")}
        failures |= compare_records(postgres, clients)
    for name, count in {**faults, **outcomes, **failures}.items():
        print(f"{name:28}{count:>8,}")
    print(f"{'slowest response':28}{max(client.slowest for client in clients):>8.1f} s")
    for name, first, last in zip(("the service", "all processes"), before, after, strict=True):
        print(f"{f'memory of {name}':28}{first >> 20:>8} → {last >> 20} MiB ({last / first - 1:+.1%})")
    is_flat = all(last <= first * (1 + MAX_GROWTH) for first, last in zip(before, after, strict=True))
    return is_flat and outcomes["right"] > 0 and not any(failures.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=300, help="how long the faults go on")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    sys.exit(0 if run(options.seconds, options.clients, options.workers) else 1)


if __name__ == "__main__":
    main()
