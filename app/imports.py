"""Import the large libraries quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collecting() -> Iterator[None]:
    """Import within this block. Imports make many objects and little garbage, so this saves most of a second.

    The objects are then frozen, so that no later collection visits them. In a forked child, that would also
    copy their memory.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
