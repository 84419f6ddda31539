"""Full load, batches and mailings on loopback, while every part of a deployment fails in turn.

    python -m benchmarks.faults --requests 250000

It starts its own Postgres, PgBouncer and Redis, two replicas of the service, and a `trex worker`. Clients ask
for advice and risks, issue and read letters, and enter returns and outcomes. Each round goes through all the
faults, and each fault meets a batch and a mailing. At the end, the tables and the model's results are
compared with the clients' own ledger. It exits with 1 on a wrong answer, a lost or doubled record, a hang,
a false readiness, an unexpected status, or memory that grew by more than a tenth.
"""

import argparse
import itertools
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
import psutil
import psycopg

from app.jobs.processes import NICENESS
from benchmarks.checked_letters import MODEL_ID, Desk, Mailing, register_cards
from benchmarks.checked_load import HANG_SECONDS, Batch, Caller, Client, Truth
from benchmarks.ledger import Ledger
from benchmarks.servers import Server, failed_over, free_port, own_pgbouncer, own_postgres, own_redis
from core.warming import warm_up

DOWN_SECONDS, FROZEN_SECONDS, CALM_SECONDS = 1, 7, 1
MAX_GROWTH = 0.1
# The run has so many requests for each row of a batch, and for each row of a mailing.
REQUESTS_PER_ROW, REQUESTS_PER_MAILED_ROW = 500, 3500
# Jobs start up to so long before a fault, which therefore meets them at any stage.
MOST_HEAD_START_SECONDS = 3
# A client takes an applicant from letter to return after so many turns of eight other requests.
TURNS_PER_APPLICANT = 12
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
        worker_of(self.pooled).kill()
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
        family = [self.direct.process, *self.direct.process.children(), worker_of(self.direct)]
        return sum(each.memory_info().rss for each in family)


def worker_of(replica: Server) -> psutil.Process:
    """The fork server's other children are sandboxes, which last for one request."""
    children = [each for child in replica.process.children() for each in child.children()]
    return min(children, key=psutil.Process.create_time)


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
    # Jobs run at a low priority, and would starve here if the replicas' were any higher.
    program = ["nice", "-n", str(NICENESS), *program, "--port", str(port)]
    return Server(url, program, lambda: is_ready(url), variables=variables, log=log)


class Load:
    """Clients that each send requests back to back, half of them to each replica first."""

    def __init__(self, replicas: Sequence[Server], client_count: int) -> None:
        self.ledger, self.operator, self.stop = Ledger(), Caller(replicas), threading.Event()
        self.truth = Truth(self.operator)
        register_cards(self.operator)
        self.pairs = [[Caller(replicas[:: (-1) ** (n + k)]) for k in (0, 1)] for n in range(client_count)]

    @property
    def callers(self) -> list[Caller]:
        return [self.operator, *(caller for pair in self.pairs for caller in pair)]

    def keep_asking(self, number: int) -> None:
        pair, chance = self.pairs[number], random.Random(number)
        client, desk = Client(pair[0], self.truth, self.ledger, chance), Desk(pair, self.ledger, chance)
        for turn in itertools.count(number):
            if self.stop.is_set():
                break
            client.ask()
            if turn % TURNS_PER_APPLICANT == 0:
                desk.serve()
        desk.upload_outcomes()

    def await_answers(self, count: float) -> None:
        """Wait until the clients have had that many right answers, or have stopped getting any."""
        time.sleep(CALM_SECONDS)
        answered, moved_at = 0, time.monotonic()
        while answered < count and time.monotonic() < moved_at + HANG_SECONDS:
            if (now := sum(caller.outcomes["right"] for caller in self.callers)) > answered:
                answered, moved_at = now, time.monotonic()
            time.sleep(0.1)

    def compare_ledger(self, postgres: Server) -> Counter[str]:
        with psycopg.connect(postgres.url) as connection:
            tables = self.ledger.compare_tables(lambda query: connection.execute(query).fetchall())
        return tables + self.ledger.compare_results(self.operator.fetch(f"/v1/models/{MODEL_ID}/results"))


def wreak(site: Deployment, load: Load, requests: int, marks: Iterator[float]) -> Iterator[Batch | Mailing]:
    """Each fault once, at the next mark. Both replicas must be ready again after it. Yields the jobs."""
    for name, (fault, seconds) in site.faults().items():
        chance = random.Random(mark := next(marks))
        yield (
            mailing := Mailing(load.operator, load.ledger, chance, 1 + requests // REQUESTS_PER_MAILED_ROW)
        )
        load.await_answers(mark)
        mailing.start()
        yield (batch := Batch(load.operator, load.truth, load.ledger, 1 + requests // REQUESTS_PER_ROW))
        time.sleep(chance.uniform(0, MOST_HEAD_START_SECONDS))
        site.outcomes[name] += 1
        site.outcomes["faults during a batch"] += not batch.look()["ended_at"]
        site.outcomes["faults during a mailing"] += not mailing.has_ended()
        with fault():
            time.sleep(seconds)
        site.await_readiness()


def run(requests: int, rounds: int, client_count: int) -> bool:
    with deployed() as site, ThreadPoolExecutor(client_count) as threads:
        load = Load([site.direct, site.pooled], client_count)
        # The faults are spread evenly over the requests.
        stretches = 2 + rounds * len(site.faults())
        marks = (requests * number / stretches for number in range(1, stretches + 1))
        asking = [threads.submit(load.keep_asking, number) for number in range(client_count)]
        try:
            load.await_answers(next(marks))
            before = site.resident_bytes()
            jobs = [job for _ in range(rounds) for job in wreak(site, load, requests, marks)]
            load.await_answers(next(marks))
            after = site.resident_bytes()
        finally:
            load.stop.set()
        for future in asking:
            future.result()
        counts = [*(job.check() for job in jobs), load.compare_ledger(site.postgres)]
    outcomes = sum((*(each.outcomes for each in (site, *load.callers)), *counts), Counter[str]())
    report(outcomes, max(caller.slowest for caller in load.callers), before, after)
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
    parser.add_argument("--rounds", type=int, default=3, help="each has every fault once")
    parser.add_argument("--clients", type=int, default=32)
    options = parser.parse_args()
    # On a first run, compiling the searches would otherwise look like a request that hangs.
    warm_up()
    sys.exit(0 if run(options.requests, options.rounds, options.clients) else 1)


if __name__ == "__main__":
    main()
