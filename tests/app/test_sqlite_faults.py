"""One service on SQLite, through a full disk, other programs' locks, a backup and a stop."""

import random
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest

from model_store import advice, files
from model_store.database import Database
from tests.app import harness
from tests.app.harness import eventually, ok, refused, running_service
from tests.app.sqlite_files import bytes_of_sqlite

DISK_BYTES = 32 * 2**20
# The service itself, with shorter waits.
IMPATIENT = """
import app.cli, app.housekeeping, app.server
app.server.DRAIN_SECONDS, app.housekeeping.SWEEP_SECONDS = 1, 0.5
app.cli.main()
"""


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    """A small file system of its own, or a plain folder where none may be mounted."""
    folder = tmp_path_factory.mktemp("disk")
    with suppress(FileNotFoundError):
        mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", folder]
        subprocess.run(mount, capture_output=True)
    yield folder
    if folder.is_mount():
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="module")
def service(disk, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(harness, "TREX", [sys.executable, "-c", IMPATIENT])
        with running_service(tmp_path_factory.mktemp("log"), data_dir=disk) as service:
            patch.undo()
            service.register(id="demo", defaults={"sigma": 0.02, "tau": 0.38})
            yield service


@contextmanager
def another_program(disk, *statements):
    with closing(sqlite3.connect(disk / "trex.db", isolation_level=None)) as connection:
        for statement in statements:
            connection.execute(statement).fetchall()
        yield connection


def count_parts(disk):
    with another_program(disk) as connection:
        return connection.execute("SELECT count(*) FROM file_parts").fetchone()[0]


@contextmanager
def filled(disk):
    with (ballast := disk / "ballast").open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(4096))
    try:
        yield
    finally:
        ballast.unlink()


def test_an_upload_cannot_fill_the_disk_and_a_full_one_is_not_ready_until_it_has_room(service, disk):
    if not disk.is_mount():
        pytest.skip("no tmpfs can be mounted")
    parts, content = count_parts(disk), random.Random(0).randbytes(DISK_BYTES)
    assert "no room" in refused(service.post("/v1/files", content=content), 503)["detail"]
    assert count_parts(disk) == parts
    service.explain()

    def upload_while_the_disk_fills():
        yield content[: 3 * files.PART_BYTES]
        eventually(lambda: count_parts(disk) == parts + 3)
        with another_program(disk, "PRAGMA wal_checkpoint(TRUNCATE)"):
            full.enter_context(filled(disk))
        yield content[: files.PART_BYTES]

    with ExitStack() as full:
        refused(service.post("/v1/files", content=upload_while_the_disk_fills()), 503)
        assert refused(service.get("/health/ready"), 503)["code"] == "database_unavailable"
        refused(service.ask(), 503)
    ok(service.get("/health/ready"))
    service.explain()
    eventually(lambda: count_parts(disk) == parts)
    service.upload(content[: 2 * files.PART_BYTES])


def test_an_erasure_does_not_wait_for_a_reader_and_empties_the_log_after_it(service, disk):
    service.explain(reference="A-erased")
    with another_program(disk, "BEGIN", "SELECT count(*) FROM advice"):
        # SQLite would wait 30 seconds for the reader.
        ok(service.delete("/v1/counterfactuals", params={"reference": "A-erased"}, timeout=20), 204)
        service.explain()
        assert b"A-erased" in bytes_of_sqlite(disk / "trex.db")
    eventually(lambda: not (disk / "trex.db-wal").stat().st_size)
    assert b"A-erased" not in bytes_of_sqlite(disk / "trex.db")


def test_while_another_program_writes_reads_go_on_and_the_service_is_not_ready(service, disk):
    with ThreadPoolExecutor(12) as threads:
        with another_program(disk, "BEGIN IMMEDIATE"):
            writes = [threads.submit(service.delete, "/v1/counterfactuals/absent") for _ in range(12)]
            refused(service.get("/health/ready"), 503)
            ok(service.get("/v1/models/demo"))
            assert not any(write.done() for write in writes)
        assert {write.result().status_code for write in writes} <= {404, 503}
    ok(service.get("/health/ready"))


def test_a_backup_ends_under_writes_and_restores_all_that_came_before(
    service, disk, trex, monkeypatch, tmp_path
):
    before, stop = service.ask(), threading.Event()

    def keep_writing():
        while not stop.is_set():
            ok(service.get("/health/ready"))

    monkeypatch.setenv("TREX_DATA_DIR", str(disk))
    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(keep_writing)
        status, _ = trex("backup", tmp_path / "trex.db")
        stop.set()
    writing.result()
    assert status == 0 and [file.name for file in tmp_path.iterdir()] == ["trex.db"]
    assert (tmp_path / "trex.db").stat().st_mode & 0o077 == 0
    status, output = trex("backup", tmp_path / "trex.db")
    assert status == 1 and "exists" in output
    with running_service(tmp_path) as restored:
        assert restored.get(f"/v1/counterfactuals/{ok(before)['id']}").content == before.content
        assert restored.explain()["counterfactual"] == ok(before)["counterfactual"]


def test_a_backup_of_no_database_is_refused(trex, monkeypatch, tmp_path):
    monkeypatch.setenv("TREX_DATA_DIR", str(tmp_path))
    status, output = trex("backup", tmp_path / "copy")
    assert status == 1 and "no database" in output and not list(tmp_path.iterdir())


def test_an_old_sqlite_is_refused(trex, monkeypatch, tmp_path):
    monkeypatch.setenv("TREX_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    status, output = trex("migrate")
    assert status == 1 and "3.34.1" in output and "3.35" in output


def test_requests_that_outlast_a_stop_get_a_503_and_leave_nothing(service, disk):
    """The last test, since it ends the service."""
    [worker] = service.workers()
    worker.suspend()
    with ThreadPoolExecutor(4) as threads:
        asked = [threads.submit(service.ask, reference="A-late") for _ in range(4)]
        eventually(lambda: "trex_line_length 3.0" in service.get("/metrics").text)
        service.process.send_signal(signal.SIGTERM)
        for response in (future.result() for future in asked):
            assert refused(response, 503)["code"] == "shutting_down"
            assert response.headers["Retry-After"] and response.headers["X-Request-Id"]
    assert service.process.wait(60) == 0
    with closing(Database(f"sqlite:///{disk}/trex.db")) as database:
        assert database.read(advice.list_advice, None, "A-late", None, 5) == []
