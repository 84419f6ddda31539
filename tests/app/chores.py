"""Tasks for the tests of the pool. Workers import this, so it imports nothing slow."""

import os
import time

from core.errors import InputError


def no_warm_up(workspace):
    pass


def nap(workspace, seconds=0):
    time.sleep(seconds)
    return os.getpid()


def wait_for(workspace, path):
    """A slow task, which ends once the file exists."""
    workspace.show_slowness()
    while not path.exists():
        time.sleep(0.01)
    return os.getpid()


def spin(workspace):
    while True:
        pass


def log_to(workspace, path):
    with path.open("w") as log:
        os.dup2(log.fileno(), 2)


def fork_server(workspace):
    return os.getppid()


def die(workspace):
    os._exit(1)


def refuse(workspace):
    raise InputError("income", "Too small.")


def fail(workspace, value):
    raise ValueError(value)


def hoard(workspace, size):
    return len(bytes(size))


def name_groups(workspace, common, items):
    """Each item's result is its group. Some items misbehave."""
    if "deadly" in items:
        die(workspace)
    special = {"bad": InputError("income", "Too small."), "slow": None if len(items) > 1 else items}
    return [special.get(item, items) for item in items]


def lose_the_gpu(workspace):
    raise RuntimeError("CUDA error: an illegal memory access was encountered")
