"""Limit a process's memory and CPU time, and forbid core dumps, which would hold applicants' values."""

import ctypes
import re
import resource
import signal
import sys
from pathlib import Path

PR_SET_DUMPABLE = 4

WORKER_BYTES = 4 * 2**30


def forbid_core_dumps() -> None:
    """Forbid core dumps of this process and of those forked from it. A spawned process must call it again."""
    _, ceiling = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (0, ceiling))
    # Linux ignores that limit where it pipes dumps to a program, such as systemd-coredump or apport.
    if sys.platform == "linux" and ctypes.CDLL(None, use_errno=True).prctl(
        PR_SET_DUMPABLE, ctypes.c_ulong(0)
    ):
        raise OSError(ctypes.get_errno(), "Core dumps cannot be turned off")


def limit_memory(extra_bytes: int) -> None:
    """Allow the process this much memory beyond what it has now. Only Linux enforces such a limit."""
    if sys.platform == "linux":
        [taken] = re.findall(r"VmData:\s*(\d+) kB", Path("/proc/self/status").read_text())
        _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
        limit = int(taken) * 1024 + extra_bytes
        limit = limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, ceiling))


def limit_cpu_time(seconds: float) -> None:
    """End the process with SIGPROF once it has computed for so long. Time in numba's compiler is left out."""
    from numba.core import event

    # Functions compile within one another, so there is an entry for each that has begun.
    left: list[float] = []

    class Pause(event.Listener):
        def on_start(self, _: object) -> None:
            left.append(signal.setitimer(signal.ITIMER_PROF, 0)[0])

        def on_end(self, _: object) -> None:
            signal.setitimer(signal.ITIMER_PROF, left.pop())

    event.register("numba:compile", Pause())
    signal.setitimer(signal.ITIMER_PROF, seconds)


def limit_worker(device: str, cache_bytes: int) -> None:
    """Limit a CPU worker's memory.

    A GPU's worker gets no limit, since CUDA reserves far more than it uses.
    """
    if device == "cpu":
        limit_memory(WORKER_BYTES + cache_bytes)
