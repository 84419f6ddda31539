"""A Postgres and a Redis of our own on loopback, which can be killed, frozen and started again."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import psycopg
import redis

START_SECONDS = 120


class Server:
    """`greet` raises until the server answers."""

    def __init__(
        self, url: str, command: Sequence[str], greet: Callable[[], object], user: str | None
    ) -> None:
        self.url, self._command, self._greet, self._user = url, command, greet, user

    def start(self) -> None:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = psutil.Popen(self._command, user=self._user, cwd="/", **quiet)
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline and self._process.poll() is None:
            with suppress(psycopg.OperationalError, redis.RedisError):
                self._greet()
                return
            time.sleep(0.1)
        raise RuntimeError(f"{self._command[0]} did not start.")

    def kill(self) -> None:
        """As a crash does: nothing is flushed or closed."""
        family = self._freeze()
        _to_each(family, psutil.Process.kill)
        self._process.wait()
        while any(map(_is_alive, family)):
            time.sleep(0.05)

    @contextmanager
    def down(self) -> Iterator[None]:
        self.kill()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Its connections stay open, and nothing is answered."""
        family = self._freeze()
        try:
            yield
        finally:
            _to_each(family, psutil.Process.resume)

    def _freeze(self) -> list[psutil.Process]:
        self._process.suspend()
        family = [self._process, *self._process.children(recursive=True)]
        _to_each(family, psutil.Process.suspend)
        return family


def _to_each(processes: Sequence[psutil.Process], act: Callable[[psutil.Process], None]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            act(process)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def postgres_folder() -> Path | None:
    """Where Postgres' server programs are. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


@contextmanager
def own_postgres() -> Iterator[Server]:
    if (programs := postgres_folder()) is None:
        raise RuntimeError("Postgres' initdb is not installed.")
    # Postgres refuses to run as root.
    user, port = "postgres" if os.geteuid() == 0 else None, _free_port()
    with TemporaryDirectory() as data:
        if user:
            shutil.chown(data, user)
        create = [
            programs / "initdb",
            data,
            "--username=trex",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-sync",
        ]
        subprocess.run(create, user=user, cwd="/", check=True, stdout=subprocess.DEVNULL)
        url = f"postgresql://trex@127.0.0.1:{port}/postgres"
        command = [str(programs / "postgres"), "-D", data, "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        yield from _running(Server(url, command, lambda: psycopg.connect(url).close(), user))


@contextmanager
def own_redis() -> Iterator[Server]:
    port = _free_port()
    url = f"redis://127.0.0.1:{port}"
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    yield from _running(Server(url, command, redis.Redis.from_url(url).ping, None))


def _running(server: Server) -> Iterator[Server]:
    server.start()
    try:
        yield server
    finally:
        server.kill()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
