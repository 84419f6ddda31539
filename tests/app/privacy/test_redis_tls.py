"""A rediss:// URL has the server's certificate and name checked. The Redis here is the tests' own."""

import asyncio
import shutil
import socket
import subprocess
from urllib.parse import urlencode

import psutil
import pytest
import redis

from app.config import Config
from app.demo import lender
from app.jobs.broker import Broker
from model_store.cache import open_cache
from tests.app.harness import TREX, environment, eventually, ok, running_service


class TlsRedis:
    """Its certificate is signed by itself, and is for `localhost` and not for 127.0.0.1."""

    def __init__(self, folder, port):
        self.folder, self.port = folder, port
        self.client = redis.Redis("localhost", port, ssl=True, ssl_ca_certs=str(folder / "server.crt"))

    def url(self, host="localhost", authority="server", **options):
        trusted = {"ssl_ca_certs": self.folder / f"{authority}.crt"} if authority else {}
        return f"rediss://{host}:{self.port}/0?{urlencode(trusted | options)}".rstrip("?")


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    if not (shutil.which("redis-server") and shutil.which("openssl")):
        pytest.skip("redis-server or openssl is not installed")
    folder = tmp_path_factory.mktemp("with spaces")
    for name in ("server", "stranger"):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
        command += (
            f" -subj /CN={name} -addext subjectAltName=DNS:localhost -keyout {name}.key -out {name}.crt"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = f"redis-server --bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no"
    command += " --tls-cert-file server.crt --tls-key-file server.key --logfile redis.log"
    (log := folder / "redis.log").touch()
    with subprocess.Popen([*command.split(), "--save", ""], cwd=folder) as process:
        try:
            eventually(lambda: "Ready to accept" in log.read_text() or process.poll() is not None)
            yield TlsRedis(folder, port)
        finally:
            process.kill()


@pytest.fixture
def server(shared_server):
    shared_server.client.flushall()
    return shared_server


CASES = pytest.mark.parametrize(
    ("address", "is_used"),
    [
        ({}, True),
        ({"ssl_cert_reqs": "CERT_REQUIRED"}, True),
        ({"authority": None}, False),
        ({"authority": None, "ssl_cert_reqs": "REQUIRED"}, False),
        ({"authority": "stranger"}, False),
        ({"host": "127.0.0.1"}, False),
        ({"host": "127.0.0.1", "ssl_check_hostname": "false"}, True),
        ({"authority": None, "ssl_cert_reqs": "none"}, True),
    ],
)


@CASES
def test_a_broker_is_used_only_if_it_is_trusted(server, address, is_used, tmp_path, caplog):
    Broker(Config(data_dir=tmp_path, broker_url=server.url(**address))).notify()
    assert bool(server.client.keys()) == is_used
    assert ("certificate verify failed" in caplog.text) != is_used


@CASES
def test_a_cache_is_used_only_if_it_is_trusted(server, address, is_used, monkeypatch):
    async def store():
        cache = open_cache(Config(redis_url=server.url(**address)).redis_url)
        await cache.set("key", b"value")
        await cache.close()

    monkeypatch.setattr("model_store.cache.REDIS_SECONDS", 60)
    asyncio.run(store())
    assert bool(server.client.keys()) == is_used


@pytest.mark.parametrize("option", [{"ssl_cert_reqs": "yes"}, {"ssl_ca_certs": "absent.crt"}])
def test_a_mistaken_option_is_named(server, option, trex, monkeypatch, tmp_path):
    monkeypatch.setenv("TREX_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("TREX_BROKER_URL", server.url(**option))
    status, output = trex("migrate")
    assert status == 1 and "TREX_BROKER_URL" in output and next(iter(option)) in output


def test_a_job_goes_through_tls_to_a_worker_that_leaves_no_trace(server, machine, tmp_path):
    urls = {"broker_url": server.url(), "redis_url": server.url()}
    with running_service(tmp_path, **urls) as service:
        worker = psutil.Popen([*TREX, "worker"], env=environment(**service.variables))
        try:
            model_id = service.register()["id"]
            batch = {"model_id": model_id, "file_id": service.upload(lender.reference_csv(3))}
            assert service.ended(ok(service.post("/v1/batches", json=batch), 202))["status"] == "succeeded"
            family = {child.pid for child in worker.children(recursive=True)}
            risk = {"model_id": model_id, "counterfactual": lender.APPLICANT}
            eventually(lambda: ok(service.post("/v1/risk", json=risk))["cached"])
            assert server.client.keys("trex:*")
        finally:
            worker.terminate()
            worker.wait(60)
    assert family & {note["pid"] for note in machine.processes()}
    assert machine.dumping_processes() == [] and machine.files_outside() == []
