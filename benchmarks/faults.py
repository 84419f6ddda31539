"""Full load and three jobs on loopback, while every part of a deployment fails in turn.

    python -m benchmarks.faults --requests 250000

It starts its own Postgres, PgBouncer and Redis, two replicas of the service, and a `trex worker`. Each round
starts a batch and goes through all the faults. It exits with 1 on a wrong answer, a lost or doubled record, a
hang, a false readiness, an unexpected status, or memory that grew by more than a tenth.
"""

import argparse
import os
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psycopg

from benchmarks.checked_load import HANG_SECONDS, Batch, Caller, Client, Truth
from benchmarks.servers import Server, failed_over, free_port, own_pgbouncer, own_postgres, own_redis

DOWN_SECONDS, FROZEN_SECONDS, CALM_SECONDS = 1, 7, 1
MAX_GROWTH = 0.1
REQUESTS_PER_ROW = 25
FAILURES = ("wrong", "lost", "doubled", "hung", "falsely ready", "unexpected")


@dataclass
class Deployment:
    """`pooled` and `job_worker` go through PgBouncer. `direct` is never restarted, so a leak shows in it."""

    postgres: Server
    pgbouncer: Server
    redis: Server
    direct: Server
    pooled: Server
    job_worker: Server
    outcomes: Counter[str] = field(default_factory=Counter)

    def faults(self) -> dict[str, tuple[Callable[[], AbstractContextManager[None]], float]]:
        """Each with the seconds that it lasts."""
        return {
            "Redis killed": (self.redis.down, DOWN_SECONDS),
            "Postgres killed": (self.postgres.down, DOWN_SECONDS),
            "Postgres back read-only": (self._read_only, DOWN_SECONDS),
            "trex worker killed": (self.job_worker.down, 0),
            "PgBouncer killed": (self.pgbouncer.down, DOWN_SECONDS),
            "Postgres frozen": (self.postgres.frozen, FROZEN_SECONDS),
            "Redis frozen": (self.redis.frozen, FROZEN_SECONDS),
            "a replica's worker killed": (self._worker_killed, 0),
            "a replica got SIGTERM": (self._terminated, 0),
        }

    @contextmanager
    def _read_only(self) -> Iterator[None]:
        with failed_over(self.postgres):
            yield
            self.outcomes["falsely ready"] += is_ready(self.direct.url) + is_ready(self.pooled.url)
        # PgBouncer's own connections stay read-only, so whatever manages a failover has to renew them.
        self.pgbouncer.kill()
        self.pgbouncer.start()

    @contextmanager
    def _worker_killed(self) -> Iterator[None]:
        [worker] = [worker for child in self.pooled.process.children() for worker in child.children()]
        worker.kill()
        yield

    @contextmanager
    def _terminated(self) -> Iterator[None]:
        self.outcomes["unexpected"] += self.pooled.terminate(HANG_SECONDS) != 0
        yield
        self.pooled.start()

    def await_readiness(self) -> None:
        deadline = time.monotonic() + HANG_SECONDS
        while not (is_ready(self.direct.url) and is_ready(self.pooled.url)):
            if time.monotonic() > deadline:
                self.outcomes["hung"] += 1
                return
            time.sleep(0.2)

    def resident_bytes(self) -> int:
        family = [self.direct.process, *self.direct.process.children(recursive=True)]
        return sum(each.memory_info().rss for each in family)


def is_ready(url: str) -> bool:
    try:
        return httpx.get(
            f"{url}/health/ready", timeout=HANG_SECONDS, trust_env=False, verify=False
        ).is_success
    except httpx.ConnectError:
        return False


@contextmanager
def deployed() -> Iterator[Deployment]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        postgres, redis = stack.enter_context(own_postgres()), stack.enter_context(own_redis())
        pgbouncer = stack.enter_context(own_pgbouncer(postgres))
        ours = [
            _trex(command, database, redis, folder)
            for command, database in (("serve", postgres), ("serve", pgbouncer), ("worker", pgbouncer))
        ]
        yield Deployment(postgres, pgbouncer, redis, *(stack.enter_context(s.running()) for s in ours))


def _trex(command: str, database: Server, redis: Server, folder: Path) -> Server:
    """`trex serve` or `trex worker`, with one process that computes."""
    port = free_port()
    variables = {name: value for name, value in os.environ.items() if not name.startswith("TREX_")}
    variables |= {"TREX_DATABASE_URL": database.url, "TREX_REDIS_URL": redis.url, "TREX_DEVICE": "cpu"}
    variables |= {"TREX_BROKER_URL": f"{redis.url}?db=3", "TREX_WORKERS": "1", "TREX_LOG_LEVEL": "warning"}
    log, url = folder / f"{port}.log", f"http://127.0.0.1:{port}"
    program = [sys.executable, "-m", "app", command]
    if command == "worker":
        return Server("", program, lambda: "Ready for jobs" in log.read_text(), variables=variables, log=log)
    return Server(url, [*program, "--port", str(port)], lambda: is_ready(url), variables=variables, log=log)


def wreak(site: Deployment, batch: Batch, pause: Callable[[], None]) -> None:
    """Each fault once. Both replicas must be ready again after it."""
    for name, (fault, seconds) in site.faults().items():
        site.outcomes.update({name: 1, "faults during a job": int(not batch.look()["ended_at"])})
        with fault():
            time.sleep(seconds)
        site.await_readiness()
        pause()


def await_answers(clients: Sequence[Client], count: float) -> None:
    """Wait until the clients have had that many right answers, or have stopped getting any."""
    time.sleep(CALM_SECONDS)
    answered, moved_at = 0, time.monotonic()
    while answered < count and time.monotonic() < moved_at + HANG_SECONDS:
        if (now := sum(client.caller.outcomes["right"] for client in clients)) > answered:
            answered, moved_at = now, time.monotonic()
        time.sleep(0.1)


def compare_records(postgres: Server, clients: Sequence[Client], ids_of_jobs: set[str]) -> Counter[str]:
    with psycopg.connect(postgres.url) as connection:
        query = "SELECT id, reference, sha256(convert_to(body, 'UTF8')) FROM advice"
        rows = connection.execute(query).fetchall()
    stored = {advice_id: digest for advice_id, _, digest in rows}
    lost = sum(stored.get(name) != digest for client in clients for name, digest in client.records)
    doubled = len(rows) - len({reference for _, reference, _ in rows})
    return Counter(stored=len(rows), lost=lost + len(ids_of_jobs - stored.keys()), doubled=doubled)


def run(requests: int, rounds: int, client_count: int) -> bool:
    with deployed() as site, ThreadPoolExecutor(client_count) as threads:
        replicas, stop, batches = [site.direct, site.pooled], threading.Event(), []
        truth = Truth(operator := Caller(replicas))
        callers = [Caller(replicas[:: (-1) ** number]) for number in range(client_count)]
        clients = [Client(caller, truth, random.Random(number)) for number, caller in enumerate(callers)]
        # The faults are spread evenly over the requests.
        stretches = 1 + rounds * len(site.faults())
        marks = (requests * number / stretches for number in range(1, stretches + 1))
        asking = [threads.submit(client.keep_asking, stop) for client in clients]
        try:
            await_answers(clients, next(marks))
            before = site.resident_bytes()
            for _ in range(rounds):
                batches.append(Batch(operator, truth, max(1, requests // REQUESTS_PER_ROW)))
                wreak(site, batches[-1], lambda: await_answers(clients, next(marks)))
            after = site.resident_bytes()
        finally:
            stop.set()
        for future in asking:
            future.result()
        counts, ids = zip(*(batch.check() for batch in batches), strict=True)
        records = compare_records(site.postgres, clients, set().union(*ids))
    outcomes = sum(
        (*(each.outcomes for each in (site, operator, *callers)), *counts, records), Counter[str]()
    )
    report(outcomes, max(caller.slowest for caller in callers), before, after)
    is_flat = after <= before * (1 + MAX_GROWTH)
    return is_flat and outcomes["right"] >= requests and not any(outcomes[name] for name in FAILURES)


def report(outcomes: Counter[str], slowest: float, before: int, after: int) -> None:
    for name in (*(name for name in outcomes if name not in FAILURES), *FAILURES):
        print(f"{name:28}{outcomes[name]:>8,}")
    print(f"{'slowest response':28}{slowest:>8.1f} s")
    print(f"{'memory of a replica':28}{before >> 20:>8} → {after >> 20} MiB ({after / before - 1:+.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--requests", type=int, default=250_000, help="the least to answer, retries apart")
    parser.add_argument("--rounds", type=int, default=3, help="each has one job, and every fault once")
    parser.add_argument("--clients", type=int, default=32)
    options = parser.parse_args()
    sys.exit(0 if run(options.requests, options.rounds, options.clients) else 1)


if __name__ == "__main__":
    main()
