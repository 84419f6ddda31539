"""Calls that a worker takes together, because they are waiting anyway and cost less as a group."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from app.pool.messages import frame

# Larger groups gain little on the CPU, and leave the worker idle while the service sends their answers.
GROUP_SIZES = {"cpu": 16, "cuda": 128}


@dataclass(frozen=True)
class Share:
    """One item's part in `task(workspace, common, items)`.

    The task gives a list with each item's result or exception, or None for one that is to run again alone.
    """

    task: Callable[..., Sequence[Any]]
    common: object
    item: object

    @cached_property
    def key(self) -> bytes:
        """Equal for shares that can merge. `==` on `common` would take `True` for 1."""
        return pickle.dumps((self.task, self.common))

    def payload(self, group: Sequence[Self]) -> bytes:
        return frame((self.task, (self.common, [share.item for share in group])))
