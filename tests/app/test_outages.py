"""One service, on a Postgres of its own, through an overload, outages, a failover and a backup."""

import asyncio
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from itertools import islice

import httpx
import pytest
import sqlalchemy as sa

from app.demo import lender
from app.pool.pool import QUEUE_PER_WORKER
from benchmarks.servers import (
    execute,
    failed_over,
    own_pgbouncer,
    own_postgres,
    pgbouncer_program,
    postgres_folder,
)
from model_store.advice import find_advice
from model_store.database import Database
from model_store.files import read_file
from model_store.migrate import migrate
from model_store.storage import Storage
from tests.app.harness import eventually, ok, refused, running_service
from tests.app.threaded import threaded_service

pytestmark = pytest.mark.skipif(not postgres_folder(), reason="Postgres' initdb is not installed")


@pytest.fixture(scope="module")
def postgres():
    with own_postgres() as server:
        yield server


@pytest.fixture(scope="module")
def service(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outages")
    with running_service(folder, database_url=postgres.url, retention_days=30) as service:
        service.register(id="demo", defaults={"sigma": 0.02, "tau": 0.38})
        yield service


@pytest.mark.parametrize("fault", ["down", "frozen"])
def test_without_postgres_requests_get_503_and_then_it_recovers_with_all_advice(service, postgres, fault):
    answer = service.explain()
    with ThreadPoolExecutor(24) as threads, getattr(postgres, fault)():
        asked = [threads.submit(service.ask) for _ in range(12)]
        asked += [threads.submit(service.get, path) for path in ("/health/ready", "/v1/models")]
        ok(service.get("/health/live"))
        assert "trex_workers_warm 1.0" in service.get("/metrics").text
        for response in (future.result(60) for future in asked):
            assert refused(response, 503)["code"] == "database_unavailable"
            assert response.headers["Retry-After"]
    eventually(lambda: service.get("/health/ready").is_success and service.ask().is_success)
    assert ok(service.get(f"/v1/counterfactuals/{answer['id']}")) == answer


def test_past_the_line_requests_are_turned_away_while_liveness_answers(service):
    [worker], extra = service.workers(), 5
    count = 1 + QUEUE_PER_WORKER + extra
    service.explain()
    with (
        httpx.Client(base_url=service.url, timeout=120, limits=httpx.Limits()) as crowd,
        ThreadPoolExecutor(count) as threads,
    ):
        # An approval is the cheapest answer that needs a worker.
        body = {"model_id": "demo", "input": lender.APPLICANT | {"debt": 0, "card_use": 0}, "samples": 1}
        worker.suspend()
        try:
            asked = [threads.submit(crowd.post, "/v1/counterfactuals", json=body) for _ in range(count)]
            for future in islice(as_completed(asked), extra):
                assert refused(future.result(), 503)["code"] == "overloaded"
            ok(service.get("/health/live"))
            assert f"trex_line_length {QUEUE_PER_WORKER}.0" in service.get("/metrics").text
        finally:
            worker.resume()
        assert sum(future.result().is_success for future in asked) == count - extra


def test_after_a_failover_it_is_not_ready_until_it_has_reconnected_and_can_write(service, postgres):
    with failed_over(postgres), ThreadPoolExecutor(8) as threads:
        # Reads work, and so fill the pools with connections that will never write.
        eventually(lambda: service.get("/v1/models").is_success)
        assert refused(service.get("/health/ready"), 503)["code"] == "database_unavailable"
        refused(service.ask(), 503)
        list(threads.map(lambda _: service.explain(store=False), range(8)))
    service.explain()
    eventually(lambda: service.get("/health/ready").is_success, 10)
    service.upload(b"written")


def test_a_connection_that_only_reads_is_replaced_too(postgres, monkeypatch):
    async def sessions(storage):
        question = sa.select(sa.func.pg_backend_pid())
        found = [
            await storage.read(sa.Connection.scalar, question),
            await storage.fast_path.read(question, {}),
        ]
        await asyncio.sleep(0.05)
        return found

    async def twice():
        with closing(Storage(Database(postgres.url))) as storage:
            found = await sessions(storage), await sessions(storage)
            await storage.fast_path.close()
        return [first == second for first, second in zip(*found, strict=True)]

    assert asyncio.run(twice()) == [True, True]
    monkeypatch.setattr("model_store.postgres.LIFETIME_SECONDS", 0.01)
    assert asyncio.run(twice()) == [False, False]


def test_of_several_hosts_the_one_that_can_write_is_taken(postgres):
    with own_postgres() as primary, failed_over(postgres):
        hosts = "&".join(f"host=127.0.0.1:{sa.make_url(each.url).port}" for each in (postgres, primary))
        with closing(Database(f"postgresql://trex@/postgres?{hosts}")) as database:
            port = database.read(sa.Connection.scalar, sa.select(sa.func.inet_server_port()))
        assert port == sa.make_url(primary.url).port


@pytest.mark.skipif(not pgbouncer_program(), reason="PgBouncer is not installed")
def test_through_pgbouncer_no_request_fails_and_none_waits_for_a_frozen_server(postgres, tmp_path):
    url = new_database(postgres, "pooled")
    with (
        own_pgbouncer(postgres) as pooler,
        threaded_service(tmp_path, database_url=url.replace(host_of(postgres), host_of(pooler))) as service,
        ThreadPoolExecutor(8) as threads,
    ):
        service.register(id="demo", defaults={"sigma": 0.02, "tau": 1})
        answers = list(threads.map(lambda _: service.explain(), range(100)))
        assert (
            list(threads.map(lambda a: ok(service.get(f"/v1/counterfactuals/{a['id']}")), answers)) == answers
        )
        with postgres.frozen():
            # PgBouncer would hold the statement for as long as the server is frozen.
            assert refused(service.get("/v1/models", timeout=60), 503)["code"] == "database_unavailable"
        eventually(lambda: service.ask().is_success)


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_new_database_that_is_not_in_utf8_is_refused(postgres, encoding, trex, monkeypatch):
    url = new_database(postgres, encoding.lower(), f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    monkeypatch.setenv("TREX_DATABASE_URL", url)
    status, output = trex("migrate")
    assert status == 1 and encoding in output and "UTF8" in output
    execute(url, "CREATE TABLE alembic_version (version_num text)")
    assert trex("migrate")[0] == 0


def test_a_backup_restores_into_an_empty_database(service, postgres, trex, monkeypatch, tmp_path):
    answer, url, file = service.ask(), new_database(postgres, "restored"), tmp_path / "trex.dump"
    monkeypatch.setenv("PATH", str(postgres_folder()), prepend=os.pathsep)
    monkeypatch.setenv("TREX_DATABASE_URL", postgres.url.replace("trex@", "trex:unused@"))
    assert trex("backup", file)[0] == 0
    subprocess.run(["pg_restore", "--no-owner", f"--dbname={url}", file], check=True)
    with closing(Database(url)) as restored:
        migrate(restored)
        assert restored.read(find_advice, ok(answer)["id"]).body == answer.text
        assert read_file(restored, ok(answer)["file_id"]) == lender.train()
    monkeypatch.setenv("TREX_DATABASE_URL", f"{url}_absent")
    status, output = trex("backup", tmp_path / "other.dump")
    assert status == 1 and "restored_absent" in output and list(tmp_path.iterdir()) == [file]


def new_database(postgres, name, options=""):
    execute(postgres.url, f"CREATE DATABASE {name} {options}")
    return f"postgresql://trex@{host_of(postgres)}/{name}"


def host_of(server):
    return f"127.0.0.1:{sa.make_url(server.url).port}"
