"""Compile on several cores at the first start. numba's compiler uses only one in a process."""

import os
from collections.abc import Callable, Sequence

MOST_PROCESSES = 8


def compile_in_children(tasks: Sequence[Callable[[], None]], cores: int) -> None:
    """Run each task in one of several forked processes, for the code that it leaves on disk.

    The tasks begin in their order. Failures are ignored, since they recur where the code is needed.
    """
    queue, filling = os.pipe()
    os.write(filling, bytes(range(min(len(tasks), 256))))
    os.close(filling)
    children = []
    for _ in range(min(cores, len(tasks), MOST_PROCESSES)):
        if child := os.fork():
            children.append(child)
            continue
        try:
            while number := os.read(queue, 1):
                tasks[number[0]]()
        finally:
            os._exit(0)
    os.close(queue)
    for child in children:
        os.waitpid(child, 0)
