import asyncio
import multiprocessing
import os
import signal
from types import SimpleNamespace

import psutil
import pytest

from app.pool import preparing, standby
from app.pool.errors import Overloaded, StartFailed, TaskFailed, WorkerLost, WorkerTimedOut
from core.errors import InputError
from tests.app import chores
from tests.app.harness import eventually
from tests.app.pools import together, with_pool


def test_a_dead_or_hung_worker_fails_only_its_own_call(tmp_path):
    async def scenario(pool):
        before, lost, after = await together(pool, [chores.nap], [chores.die], [chores.nap])
        assert isinstance(lost, WorkerLost) and isinstance(after, int) and after != before
        lost, replaced = await together(pool, [chores.lose_the_gpu], [chores.nap])
        assert isinstance(lost, WorkerLost) and isinstance(replaced, int) and replaced != after
        hung = pool.run(chores.nap, 600, seconds=0.2)
        hung, later = await asyncio.gather(hung, pool.run(chores.nap, seconds=60), return_exceptions=True)
        assert isinstance(hung, WorkerTimedOut) and isinstance(later, int) and later != replaced

    with_pool(scenario, tmp_path)


def test_workers_outlive_the_fork_server_and_are_still_killed_and_replaced(tmp_path):
    async def scenario(pool):
        worker, server = await together(pool, [chores.nap], [chores.fork_server])
        os.kill(server, signal.SIGKILL)
        # With this, the standard library notices the death, and takes the worker for dead too.
        eventually(lambda: worker not in [child.pid for child in multiprocessing.active_children()])
        assert await pool.run(chores.nap, seconds=60) == worker
        with pytest.raises(WorkerTimedOut):
            await pool.run(chores.nap, 600, seconds=0.2)
        assert await pool.run(chores.nap, seconds=60) != worker

    with_pool(scenario, tmp_path)


def test_the_line_is_bounded_and_errors_leave_the_worker_alive(tmp_path):
    async def scenario(pool):
        await pool.run(chores.log_to, tmp_path / "log", seconds=60)
        *served, turned_away = await together(pool, *[[chores.nap]] * 5)
        assert len(set(served)) == 1 and isinstance(turned_away, Overloaded)
        refusal, failure, pid = await together(pool, [chores.refuse], [chores.fail, "secret"], [chores.nap])
        assert isinstance(refusal, InputError) and refusal.faults[0].field == "income"
        assert isinstance(failure, TaskFailed) and pid == served[0]

    with_pool(scenario, tmp_path)
    log = (tmp_path / "log").read_text()
    assert "ValueError" in log and "secret" not in log


def test_a_worker_that_cannot_start_stops_the_start(tmp_path):
    with pytest.raises(StartFailed):
        with_pool(None, tmp_path, chores.die)


def test_waiting_calls_merge_and_none_suffers_for_another(tmp_path):
    async def merged(pool, *shares):
        calls = [pool.run_merged(chores.name_groups, common, item, 60) for common, item in shares]
        return (await asyncio.gather(pool.run(chores.nap, seconds=60), *calls, return_exceptions=True))[1:]

    async def scenario(pool):
        assert await merged(pool, (1, "a"), (True, "b"), (1, "c")) == [["a", "c"], ["b"], ["a", "c"]]
        good, bad, slow = await merged(pool, (1, "a"), (1, "bad"), (1, "slow"))
        assert good == ["a", "bad", "slow"] and isinstance(bad, InputError) and slow == ["slow"]
        before, deadly, after = await merged(pool, (1, "a"), (1, "deadly"), (1, "b"))
        assert before == ["a"] and isinstance(deadly, WorkerLost) and after == ["b"]

    with_pool(scenario, tmp_path)


def test_a_call_for_each_worker_waits_for_a_busy_one_and_outlives_a_dead_one(tmp_path):
    async def scenario(pool):
        for before, is_run in ((chores.nap, True), (chores.die, False)):
            busy, path = asyncio.create_task(pool.run(before, seconds=60)), tmp_path / before.__name__
            await asyncio.sleep(0)
            await pool.run_on_each(chores.log_to, path, seconds=60)
            await asyncio.wait([busy])
            assert path.exists() == is_run
        assert await pool.run(chores.nap, seconds=60)

    with_pool(scenario, tmp_path)


def test_a_spare_worker_takes_calls_only_while_the_others_are_slow(tmp_path, monkeypatch):
    async def scenario(pool):
        slow = asyncio.create_task(pool.run(chores.wait_for, tmp_path / "go", seconds=60))
        await asyncio.sleep(0)
        spare = await pool.run(chores.nap, seconds=60)
        (tmp_path / "go").touch()
        worker = await slow
        assert worker != spare
        assert await together(pool, [chores.nap, 0.05], [chores.nap]) == [worker, worker]
        await asyncio.to_thread(eventually, lambda: not psutil.pid_exists(spare))

    monkeypatch.setattr(standby, "IDLE_SECONDS", 0.3)
    with_pool(scenario, tmp_path)


def test_a_spare_worker_that_dies_is_replaced_for_the_calls_that_wait(tmp_path):
    async def scenario(pool):
        slow = asyncio.create_task(pool.run(chores.wait_for, tmp_path / "go", seconds=60))
        await asyncio.sleep(0)
        lost, answered = await together(pool, [chores.die], [chores.nap])
        (tmp_path / "go").touch()
        assert isinstance(lost, WorkerLost) and isinstance(answered, int) and answered != await slow

    with_pool(scenario, tmp_path)


def test_only_so_many_requests_wait_for_a_model_to_load_and_only_for_so_long(monkeypatch):
    async def scenario():
        is_loaded, pool = asyncio.Event(), SimpleNamespace(queue_limit=1)
        preparer = preparing.Preparer(None, pool, None, 0)
        preparer._load = lambda *_: is_loaded.wait()
        first = asyncio.create_task(preparer.ready_pool(None, "large"))
        await asyncio.sleep(0)
        with pytest.raises(Overloaded):
            await preparer.ready_pool(None, "large")
        assert not first.done()
        with pytest.raises(Overloaded):
            await first
        is_loaded.set()
        assert await preparer.ready_pool(None, "large") is pool

    monkeypatch.setattr(preparing, "WAIT_SECONDS", 0.05)
    asyncio.run(scenario())
