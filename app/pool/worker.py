"""The service's side of the connection to one worker process."""

import asyncio
import pickle
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.context import ForkServerProcess, SpawnProcess
from multiprocessing.process import BaseProcess
from typing import Any, cast

import psutil

from app.pool.errors import WorkerLost, WorkerTimedOut
from app.pool.messages import HEADER, GroupMember, Report
from app.pool.process import Setup, work

START_SECONDS = 300
LOAD_SECONDS = 300


@dataclass(eq=False)
class Call:
    """A task that is queued or running.

    One clock at a time limits it: first for its wait, and then for its run.

    With a `share`, it may merge with others in the line.
    """

    payload: bytes
    seconds: float
    outcome: asyncio.Future[Any]
    share: GroupMember | None = None
    clock: asyncio.TimerHandle | None = None

    def stop_clock(self) -> None:
        if self.clock:
            self.clock.cancel()

    def expire_in(self, seconds: float, action: Callable[[], None]) -> None:
        self.stop_clock()
        self.clock = self.outcome.get_loop().call_later(seconds, action)

    def settle(self, report: Report) -> None:
        self.stop_clock()
        if self.outcome.done():
            return
        if report.kind == "error":
            self.outcome.set_exception(report.value)
        else:
            self.outcome.set_result(report.value)


class Worker(asyncio.Protocol):
    """One worker process. `on_free` is called when it can take a call, and `on_gone` when it has died.

    `on_gone` gets the call that the worker never began, if there is one, so that another can take it.
    `on_slow` is called when a task has reported that it is slow, and `is_slow` then holds until it ends.
    """

    def __init__(
        self,
        on_free: Callable[["Worker"], None],
        on_gone: Callable[["Worker", Call | None], None],
        on_slow: Callable[[], None],
    ) -> None:
        self._on_free, self._on_gone, self._on_slow = on_free, on_gone, on_slow
        self._received = bytearray()
        self._call: Call | None = None
        self._process: psutil.Process | None = None
        self._start_clock: asyncio.TimerHandle | None = None
        self._gone = asyncio.Event()
        self.was_ready = self.is_slow = self.was_dismissed = False

    async def live(self, setup: Setup) -> int | None:
        """Start the process, and return its exit code once it has ended. Cancelling this kills it."""
        loop = asyncio.get_running_loop()
        ours, theirs = socket.socketpair()
        # A GPU's worker is spawned instead, since CUDA does not work in every forked process.
        kind = ForkServerProcess if setup.device == "cpu" else SpawnProcess
        process = kind(target=work, args=(theirs, setup))
        # Starting waits for the fork server's imports, and cannot be interrupted.
        starting = loop.run_in_executor(None, self._start, process, theirs)
        try:
            await asyncio.shield(starting)
            self._start_clock = loop.call_later(START_SECONDS, self._kill)
            await loop.create_unix_connection(lambda: self, sock=ours)
            await self._gone.wait()
        finally:
            await starting
            self._kill()
            await asyncio.to_thread(process.join)
        return process.exitcode

    def _start(self, process: BaseProcess, channel: socket.socket) -> None:
        with channel:
            process.start()
        # Once the fork server has died, `process` counts as ended and would send no signal. This one does.
        with suppress(psutil.NoSuchProcess):
            self._process = psutil.Process(process.pid)

    def _kill(self) -> None:
        if self._start_clock:
            self._start_clock.cancel()
        if self._process:
            with suppress(psutil.NoSuchProcess):
                self._process.kill()

    def dismiss(self) -> None:
        """End a worker that is no longer needed."""
        self.was_dismissed = True
        self._kill()

    def begin(self, call: Call) -> None:
        self._call = call
        call.expire_in(call.seconds, self._time_out)
        self._transport.write(call.payload)

    @property
    def is_alive(self) -> bool:
        return not self._transport.is_closing()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        while len(self._received) >= HEADER.size:
            end = HEADER.size + HEADER.unpack_from(self._received)[0]
            if len(self._received) < end:
                return
            report = pickle.loads(self._received[HEADER.size : end])
            del self._received[:end]
            self._handle(report)

    def connection_lost(self, error: Exception | None) -> None:
        call, self._call = self._call, None
        # The kernel resets a socket that is closed with unread data. So an error here means that the worker
        # never read the call.
        if call and error is None:
            call.settle(Report("error", WorkerLost()))
        self._gone.set()
        self._on_gone(self, call if error else None)

    def _handle(self, report: Report) -> None:
        if report.kind == "ready" and self._start_clock:
            self._start_clock.cancel()
            self.was_ready = True
            self._on_free(self)
        elif self._call and report.kind in ("loading", "alive"):
            seconds = LOAD_SECONDS if report.kind == "loading" else self._call.seconds
            self._call.expire_in(seconds, self._time_out)
        elif self._call and report.kind == "slow":
            self.is_slow = True
            self._on_slow()
        elif self._call:
            call, self._call, self.is_slow = self._call, None, False
            call.settle(report)
            if report.kind == "abandoned":
                self.dismiss()
            else:
                self._on_free(self)

    def _time_out(self) -> None:
        if self._call:
            self._call.settle(Report("error", WorkerTimedOut()))
            self._call = None
            self._kill()
