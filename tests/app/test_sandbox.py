import asyncio
import sys

import pytest

from app.pool import sandbox
from app.pool.errors import Overloaded, WorkerLost
from app.pool.limits import WORKER_BYTES
from app.pool.sandbox import MEMORY_BYTES, Sandbox
from core.errors import InputError
from tests.app import chores
from tests.app.pools import together, with_pool


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(sandbox, "PATIENCE", 200)


def confined(folder, *task, seconds=120):
    return asyncio.run(Sandbox(f"sqlite:///{folder}/trex.db", seconds).run(*task))


def test_a_crash_or_endless_work_is_blamed_on_the_file(tmp_path):
    with pytest.raises(InputError, match=r"file_id: .* crashed"):
        confined(tmp_path, chores.die)
    with pytest.raises(InputError, match=r"took more than 0\.5 seconds of CPU time"):
        confined(tmp_path, chores.spin, seconds=0.5)


def test_time_without_a_core_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    assert confined(tmp_path, chores.nap, 0.6, seconds=0.5)
    monkeypatch.setattr(sandbox, "PATIENCE", 0.2)
    with pytest.raises(Overloaded):
        confined(tmp_path, chores.nap, 600, seconds=1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits memory")
def test_memory_is_bounded(tmp_path):
    assert confined(tmp_path, chores.hoard, MEMORY_BYTES // 2) == MEMORY_BYTES // 2
    with pytest.raises(InputError, match="memory"):
        confined(tmp_path, chores.hoard, 2 * MEMORY_BYTES)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits memory")
def test_a_worker_that_asks_for_too_much_is_replaced(tmp_path):
    async def scenario(pool):
        sizes = 2 * WORKER_BYTES, WORKER_BYTES // 2
        greedy, modest = await together(pool, *([chores.hoard, size] for size in sizes))
        assert isinstance(greedy, WorkerLost) and modest == WORKER_BYTES // 2

    with_pool(scenario, tmp_path)
