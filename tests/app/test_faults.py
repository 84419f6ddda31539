import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import sqlalchemy as sa

from app.demo import lender
from model_store.advice import find_advice
from model_store.database import Database
from tests.app import plain_lender
from tests.app.harness import eventually, ok, running_service


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="reads /proc")
def test_torch_is_loaded_by_the_workers_alone(embedded_service):
    embedded_service.explain()
    worker = min(embedded_service.workers(), key=psutil.Process.create_time)
    assert "libtorch" in Path(f"/proc/{worker.pid}/maps").read_text()
    assert "libtorch" not in Path(f"/proc/{embedded_service.process.pid}/maps").read_text()


def test_dropped_database_connections_go_unnoticed(deployed_service):
    deployed_service.explain()
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    with closing(Database(deployed_service.variables["database_url"])) as database:
        drop = f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}"
        database.write(sa.Connection.exec_driver_sql, drop)
    assert deployed_service.explain()["status"] == "robust"


def test_the_service_outlives_a_frozen_redis_and_a_killed_worker_and_stops_gently(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as frozen,
        running_service(tmp_path, redis_url=f"redis://127.0.0.1:{frozen.getsockname()[1]}") as service,
        ThreadPoolExecutor(1) as thread,
    ):
        plain_lender.register(service)
        request = {"model_id": "demo", "counterfactual": lender.APPLICANT}
        assert [ok(service.post("/v1/risk", json=request))["cached"] for _ in range(2)] == [False, False]

        service.workers()[0].kill()
        eventually(lambda: service.get("/health/ready").status_code == 503)
        ok(service.get("/health/live"))
        assert service.explain()["status"] == "robust"
        ok(service.get("/health/ready"))

        [worker], family = service.workers(), psutil.Process(service.process.pid).children()
        idle = worker.num_ctx_switches(), worker.cpu_times()
        in_flight = thread.submit(service.explain, samples=100_000, alternatives=2)
        eventually(lambda: (worker.num_ctx_switches(), worker.cpu_times()) != idle)
        service.process.send_signal(signal.SIGTERM)
        answer = in_flight.result()
        assert service.process.wait(60) == 0
        eventually(lambda: not any(map(is_running, family)))
    with closing(Database(f"sqlite:///{tmp_path}/trex.db")) as database:
        assert database.read(find_advice, answer["id"]).status == answer["status"]


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
