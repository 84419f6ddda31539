"""Real processes are killed and frozen in the middle of a batch, and every row still comes out once."""

import json
import shutil
import signal
from contextlib import ExitStack, closing, contextmanager, suppress

import psutil
import pytest
import redis
import sqlalchemy as sa

from app.demo import lender
from benchmarks.servers import own_redis
from model_store.database import Database
from model_store.tables import advice, job_chunks
from tests.app.harness import TREX, environment, eventually, ok, running_service
from tests.app.threaded import threaded_service

ROWS = 500
pytestmark = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


@contextmanager
def running(command, **options):
    """Gives a process, and at the end kills it with its children."""
    with psutil.Popen(command, **options) as process:
        try:
            yield process
        finally:
            signal_family(process, signal.SIGKILL)


def signal_family(process, number):
    with suppress(psutil.NoSuchProcess):
        for member in [*process.children(recursive=True), process]:
            member.send_signal(number)


@pytest.fixture
def broker():
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    with own_redis() as server:
        yield server


def start_batch(service, model_id):
    header, *lines = lender.reference_csv(ROWS).decode().splitlines()
    content = "\n".join([f"id,{header}", *(f"{number},{line}" for number, line in enumerate(lines))])
    body = {"model_id": model_id, "file_id": service.upload(content), "reference_column": "id"}
    return ok(service.post("/v1/batches", json=body | {"sigma": 0.02, "tau": 0.3}), 202)


def scalars(database, query):
    return database.read(lambda connection: connection.scalars(query).all())


def freeze_in_a_turn(database, process):
    """Stop a process, the only one at work, while it holds a chunk. Returns a query for that chunk."""
    held = sa.select(job_chunks.c.id).where(job_chunks.c.step == "run", job_chunks.c.token.is_not(None))
    held = held.where(job_chunks.c.position > 0)

    def caught():
        assert process.status() != psutil.STATUS_ZOMBIE
        if not scalars(database, held):
            return []
        signal_family(process, signal.SIGSTOP)
        if not (ids := scalars(database, held)):
            signal_family(process, signal.SIGCONT)
        return ids

    return held.where(job_chunks.c.id.in_(eventually(caught, 300)))


def assert_each_row_once(service, database, job):
    job = service.ended(job)
    assert (job["status"], job["done"], sum(job["result"].values())) == ("succeeded", ROWS, ROWS)
    rows = [json.loads(line) for line in service.get(f"/v1/batches/{job['id']}/rows").iter_lines()]
    assert [(row["row"], row["reference"]) for row in rows] == [(n, str(n)) for n in range(ROWS)]
    assert sorted(scalars(database, sa.select(advice.c.id))) == sorted(row["id"] for row in rows)
    database.write(sa.Connection.execute, advice.delete())


def test_a_batch_outlives_its_killed_service(tmp_path, database_url):
    variables = {"database_url": database_url, "lease_seconds": 2}
    with closing(Database(database_url)) as database:
        with running_service(tmp_path, **variables) as service:
            job = start_batch(service, service.register()["id"])
            process = psutil.Process(service.process.pid)
            freeze_in_a_turn(database, process)
            signal_family(process, signal.SIGKILL)
        assert 0 < len(scalars(database, sa.select(advice.c.id))) < ROWS
        with threaded_service(tmp_path, **variables) as service:
            assert_each_row_once(service, database, job)


def assert_a_report_runs(service, model_id):
    """With a broker, the service runs no job itself, so every step is a Celery worker's."""
    rows = [lender.APPLICANT] * 12
    table = "\n".join(
        [
            ",".join(rows[0]),
            *(",".join("" if value is None else str(value) for value in row.values()) for row in rows),
        ]
    )
    body = {"model_id": model_id, "file_id": service.upload(table.encode())}
    report = service.ended(ok(service.post("/v1/reports", json=body), 202))
    assert [report["result"]["overall"][name] for name in ("declined", "searched")] == [12, 12]
    assert "declines 12 of the 12" in service.get(f"/v1/reports/{report['id']}/html").text


def test_a_batch_outlives_a_restarted_broker_and_frozen_and_killed_workers(tmp_path, database_url, broker):
    variables = {"database_url": database_url, "broker_url": broker.url, "lease_seconds": 2}
    worker_environment = environment(**variables, workers=1, device="cpu")
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(database_url)))
        queue = stack.enter_context(redis.from_url(broker.url))
        service = stack.enter_context(threaded_service(tmp_path, **variables))
        model_id = service.register()["id"]

        job = start_batch(service, model_id)
        eventually(lambda: queue.keys("trex-*"))
        queue.flushall()
        assert ok(service.get(f"/v1/jobs/{job['id']}"))["status"] == "queued"
        first = stack.enter_context(running([*TREX, "worker"], env=worker_environment))
        frozen_chunk = freeze_in_a_turn(database, first)
        broker.kill()
        broker.start()
        second = stack.enter_context(running([*TREX, "worker"], env=worker_environment))
        eventually(lambda: not scalars(database, frozen_chunk))
        signal_family(first, signal.SIGCONT)
        assert_each_row_once(service, database, job)
        assert_a_report_runs(service, model_id)

        signal_family(first, signal.SIGSTOP)
        job = start_batch(service, model_id)
        freeze_in_a_turn(database, second)
        signal_family(second, signal.SIGKILL)
        with broker.down():
            signal_family(first, signal.SIGCONT)
            assert_each_row_once(service, database, job)

        start_batch(service, model_id)
        in_hand = freeze_in_a_turn(database, first)
        first.terminate()
        signal_family(first, signal.SIGCONT)
        assert first.wait(60) == 0
        assert not scalars(database, in_hand)
