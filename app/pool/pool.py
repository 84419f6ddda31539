"""A fixed number of warmed-up workers, with a bounded queue of calls in front of them."""

import asyncio
import logging
import math
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from functools import partial
from itertools import islice
from typing import Any, Self, TypeVar

from app.pool.errors import Overloaded, StartFailed, WorkerLost
from app.pool.fork_server import start_fork_server
from app.pool.messages import GROUP_SIZES, GroupMember, Report, frame
from app.pool.process import Setup
from app.pool.standby import RESTART_PAUSE_SECONDS, Standby
from app.pool.worker import Call, Worker

logger = logging.getLogger(__name__)
T = TypeVar("T")

QUEUE_PER_WORKER = 128
WAIT_SECONDS = 30

# This function waits until the current request's client has disconnected. A call that is then still queued is
# dropped.
until_abandoned: ContextVar[Callable[[], Awaitable[None]] | None] = ContextVar("abandoned", default=None)


class Pool:
    """A pool with one worker for each setup. A worker that dies is replaced, and only its own call fails.

    With a `standby`, one more worker of that setup takes calls while all the others are on slow tasks.
    """

    def __init__(
        self, setups: Sequence[Setup], queue_per_worker: int = QUEUE_PER_WORKER, standby: Setup | None = None
    ) -> None:
        self._setups = setups
        self._standby = standby and Standby(standby, self._dispatch, self._put_back)
        self.queue_limit = queue_per_worker * len(setups)
        self._group_size = GROUP_SIZES[setups[0].device.partition(":")[0]]
        self._queue: deque[Call] = deque()
        self._warm: set[Worker] = set()
        self._idle: list[Worker] = []
        # A call that only one worker may take, as soon as it is free. See `run_on_each`.
        self._reserved: dict[Worker, Call] = {}
        self._taking_turns = asyncio.Lock()

    async def __aenter__(self) -> Self:
        """Start the workers, and return once all of them are warm."""
        start_fork_server()
        self._started: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._keepers = [asyncio.create_task(self._keep_worker(setup)) for setup in self._setups]
        try:
            await self._started
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.wait(self._keepers)
        if self._standby:
            await self._standby.close()
        while self._queue:
            self._queue.pop().settle(Report("error", WorkerLost()))

    @property
    def warm_workers(self) -> int:
        return len(self._warm)

    @property
    def queue_length(self) -> int:
        return len(self._queue)

    @property
    def is_held_up(self) -> bool:
        """Whether every worker is on a task that has reported itself as slow."""
        return bool(self._warm) and all(worker.is_slow for worker in self._warm)

    async def run(self, task: Callable[..., T], *args: object, seconds: float) -> T:
        """Run `task(workspace, *args)`.

        Its worker is killed after `seconds`, not counting loads of models.
        """
        return await self._wait_in_queue(frame((task, args)), seconds)

    async def run_on_each(self, task: Callable[..., object], *args: object, seconds: float) -> None:
        """Run a task in every worker, in half of them at a time so that the others stay free."""
        async with self._taking_turns:
            workers, payload = list(self._warm), frame((task, args))
            for half in (workers[::2], workers[1::2]):
                turns = [self._reserve(worker, payload, seconds) for worker in half if worker in self._warm]
                for outcome in await asyncio.gather(*turns, return_exceptions=True):
                    if isinstance(outcome, Exception):
                        raise outcome

    def _reserve(self, worker: Worker, payload: bytes, seconds: float) -> asyncio.Future[Any]:
        call = self._reserved[worker] = Call(payload, seconds, asyncio.get_running_loop().create_future())
        if worker in self._idle and worker.is_alive:
            self._idle.remove(worker)
            self._on_free(worker)
        return call.outcome

    async def run_merged(
        self,
        task: Callable[..., Sequence[T | Exception | None]],
        common: object,
        item: object,
        seconds: float,
    ) -> T:
        """Return one item's result, from a task that may take other waiting items too. See `GroupMember`."""
        share = GroupMember(task, common, item)
        [result] = await self._wait_in_queue(share.payload([share]), seconds, share)
        if isinstance(result, Exception):
            raise result
        return result

    async def _wait_in_queue(self, payload: bytes, seconds: float, share: GroupMember | None = None) -> Any:
        if len(self._queue) >= self.queue_limit:
            raise Overloaded
        call = Call(payload, seconds, asyncio.get_running_loop().create_future(), share)
        self._queue.append(call)
        call.expire_in(WAIT_SECONDS, partial(self._reject, call))
        self._dispatch()
        # Only a call that has to wait watches for a disconnect. Most find an idle worker, and are spared that
        # cost.
        watch = asyncio.create_task(self._drop_if_abandoned(call)) if self._queue else None
        try:
            return await call.outcome
        except asyncio.CancelledError:
            self._drop(call)
            raise
        finally:
            if watch:
                watch.cancel()

    async def _drop_if_abandoned(self, call: Call) -> None:
        if wait := until_abandoned.get():
            await wait()
            self._drop(call)

    def _drop(self, call: Call) -> None:
        """Drop a queued call.

        One that has begun is left to end, which costs less than replacing its worker.
        """
        if call in self._queue:
            self._reject(call)

    def _dispatch(self) -> None:
        """Give queued calls to idle workers.

        The one that finished last goes first, since its caches are warmest.
        """
        while self._queue and self._idle:
            if self._queue[0].outcome.done():
                self._queue.popleft().settle(Report("result"))
            elif (worker := self._idle.pop()).is_alive:
                worker.begin(self._take_next())
        if self._queue and self._standby and self.is_held_up and (spare := self._standby.take()):
            spare.begin(self._take_next())

    def _take_next(self) -> Call:
        """Take the first call, merged with like ones up to this worker's fair share of the queue."""
        first = self._queue[0]
        size = min(self._group_size, math.ceil(len(self._queue) / len(self._setups)))
        if first.share is None or size == 1:
            return self._queue.popleft()
        alike = (
            (call, call.share) for call in self._queue if call.share and call.share.key == first.share.key
        )
        members = dict(islice(alike, size))
        for member in members:
            self._queue.remove(member)
            member.stop_clock()
        if len(members) == 1:
            return first
        payload = first.share.payload(list(members.values()))
        group = Call(payload, first.seconds, first.outcome.get_loop().create_future())
        group.outcome.add_done_callback(partial(self._split, list(members)))
        return group

    def _split(self, members: Sequence[Call], outcome: asyncio.Future[Sequence[object]]) -> None:
        """Hand a group's results to its members.

        If it failed, any may be the cause, so each is queued alone.
        """
        results = [None] * len(members) if outcome.exception() else outcome.result()
        unanswered = []
        for member, result in zip(members, results, strict=True):
            if result is None:
                member.share = None
                unanswered.append(member)
            else:
                member.settle(Report("result", [result]))
        self._put_back(unanswered)

    def _put_back(self, calls: Sequence[Call]) -> None:
        for call in reversed(calls):
            self._queue.appendleft(call)
            call.expire_in(WAIT_SECONDS, partial(self._reject, call))
        self._dispatch()

    def _reject(self, call: Call) -> None:
        self._queue.remove(call)
        call.settle(Report("error", Overloaded()))

    def _on_free(self, worker: Worker) -> None:
        if call := self._reserved.pop(worker, None):
            worker.begin(call)
            return
        self._warm.add(worker)
        self._idle.append(worker)
        if not self._started.done() and len(self._warm) == len(self._setups):
            self._started.set_result(None)
        self._dispatch()

    def _on_gone(self, worker: Worker, unread: Call | None) -> None:
        self._warm.discard(worker)
        if call := self._reserved.pop(worker, None):
            call.settle(Report("result"))
        if worker in self._idle:
            self._idle.remove(worker)
        if unread:
            self._put_back([unread])

    async def _keep_worker(self, setup: Setup) -> None:
        while True:
            worker = Worker(self._on_free, self._on_gone, self._dispatch)
            try:
                cause = f"exit code {await worker.live(setup)}"
            except (OSError, EOFError) as error:
                cause = str(error)
            if not self._started.done():
                self._started.set_exception(StartFailed(f"A worker could not start ({cause})."))
                return
            if not worker.was_dismissed:
                logger.warning("A worker ended (%s). Starting another.", cause)
            if not worker.was_ready:
                await asyncio.sleep(RESTART_PAUSE_SECONDS)
