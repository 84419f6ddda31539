"""What passes between the service and a worker: pickles of our own making, each preceded by its length."""

import pickle
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

HEADER = struct.Struct("!Q")

# The most requests that are merged into one call. Larger groups gain little on the CPU, and leave the worker
# idle while the service sends their answers.
GROUP_SIZES = {"cpu": 16, "cuda": 128}


class Report(NamedTuple):
    """A message from a worker.

    `ready` says that it has warmed up, and `result` or `error` that its task has ended. `loading` says that
    it is loading a model, and `alive` restarts the task's clock. `slow` says that the task takes too long for
    others to wait behind it. `abandoned` is like `result`, but the task still runs, so its worker is killed.
    """

    kind: Literal["ready", "result", "error", "loading", "alive", "slow", "abandoned"]
    value: Any = None


def frame(message: object) -> bytes:
    payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return HEADER.pack(len(payload)) + payload


@dataclass(frozen=True)
class GroupMember:
    """One item of a call `task(workspace, common, items)`, which may be merged with others in the queue.

    The task gives a list with each item's result or exception, or None for one that is to run again alone.
    """

    task: Callable[..., Sequence[Any]]
    common: object
    item: object

    @cached_property
    def key(self) -> bytes:
        """Members with equal keys can be merged. It is a pickle, since `==` would take `True` for 1."""
        return pickle.dumps((self.task, self.common))

    def payload(self, group: Sequence[Self]) -> bytes:
        return frame((self.task, (self.common, [share.item for share in group])))
