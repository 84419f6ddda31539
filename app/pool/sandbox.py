"""Disposable processes, with limits on memory and time, for the first run of an untrusted file."""

import asyncio
import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from app.pool.errors import Overloaded
from app.pool.fork_server import start_fork_server
from app.pool.limits import limit_cpu_time, limit_memory
from app.pool.messages import Report
from app.pool.process import become_child, run_task
from app.pool.workspace import Workspace
from core.errors import InputError
from model_store.database import Database

T = TypeVar("T")

MEMORY_BYTES = 2 * 2**30
# The limit is on CPU time, so that a busy machine gives the same verdict on a file. A task that has not ended
# after PATIENCE times as long on the clock is given up as overloaded.
SECONDS, PATIENCE = 120, 5
AT_ONCE = 2
LINE = 64


class Sandbox:
    def __init__(self, database_url: str, seconds: float = SECONDS) -> None:
        self._database_url, self._seconds = database_url, seconds
        self._places = asyncio.Semaphore(AT_ONCE)
        self._callers = 0
        start_fork_server()

    async def run(self, task: Callable[..., T], *args: object) -> T:
        """Run `task(workspace, *args)` in its own process.

        Exceeding a limit is an error of the field `file_id`.
        """
        if self._callers >= LINE:
            raise Overloaded
        self._callers += 1
        try:
            async with self._places:
                report = await asyncio.to_thread(self._supervise, task, args)
        finally:
            self._callers -= 1
        if report.kind == "error":
            raise report.value
        return report.value

    def _supervise(self, task: Callable[..., Any], args: tuple[object, ...]) -> Report:
        context = multiprocessing.get_context("forkserver")
        ours, theirs = context.Pipe(duplex=False)
        with theirs:
            process = context.Process(
                target=_confined, args=(theirs, self._database_url, self._seconds, task, args)
            )
            process.start()
        try:
            return ours.recv() if ours.poll(PATIENCE * self._seconds) else Report("error", Overloaded())
        except EOFError:
            process.join(1)
            if process.exitcode == -signal.SIGPROF:
                return _refusal(f"took more than {self._seconds:g} seconds of CPU time")
            return _refusal(f"crashed or needed more than {MEMORY_BYTES // 2**30} GiB of memory")
        finally:
            ours.close()
            process.kill()
            process.join()


def _refusal(cause: str) -> Report:
    return Report("error", InputError("file_id", f"Loading and running the file {cause}. Use a smaller one."))


def _confined(
    channel: Connection, database_url: str, seconds: float, task: Callable[..., Any], args: tuple[object]
) -> None:
    become_child()
    limit_memory(MEMORY_BYTES)
    limit_cpu_time(seconds)
    report = run_task(task, Workspace(Database(database_url), "cpu"), *args)
    channel.send(report)
