import asyncio
import sys

import pytest

from app.pool.sandbox import MEMORY_BYTES, Sandbox
from core.errors import InputError
from tests.app import chores


def confined(folder, *task, seconds=120):
    return asyncio.run(Sandbox(f"sqlite:///{folder}/trex.db", seconds).run(*task))


def test_a_crash_or_a_hang_is_blamed_on_the_file(tmp_path):
    with pytest.raises(InputError, match=r"file_id: .* crashed"):
        confined(tmp_path, chores.die)
    with pytest.raises(InputError, match=r"took more than 0\.2 seconds"):
        confined(tmp_path, chores.nap, 600, seconds=0.2)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits memory")
def test_memory_is_bounded(tmp_path):
    assert confined(tmp_path, chores.hoard, MEMORY_BYTES // 2) == MEMORY_BYTES // 2
    with pytest.raises(InputError, match="memory"):
        confined(tmp_path, chores.hoard, 2 * MEMORY_BYTES)
