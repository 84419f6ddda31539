"""Measure how long work takes on this machine."""

import time
from collections.abc import Callable


def cpu_seconds(work: Callable[[], object]) -> float:
    """Return the CPU time of the quicker of two runs, since the first may have to load something.

    Time spent waiting for other processes does not count.
    """
    marks = [time.thread_time()]
    for _ in range(2):
        work()
        marks.append(time.thread_time())
    return min(marks[1] - marks[0], marks[2] - marks[1]) or time.get_clock_info("thread_time").resolution
