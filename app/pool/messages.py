"""What passes between the service and a worker: pickles of our own making, each preceded by its length."""

import pickle
import struct
from typing import Any, Literal, NamedTuple

HEADER = struct.Struct("!Q")


class Report(NamedTuple):
    """A worker's word: it is warm, its task ended, it is loading a model, or the task's clock restarts."""

    kind: Literal["ready", "result", "error", "loading", "alive"]
    value: Any = None


def frame(message: object) -> bytes:
    payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return HEADER.pack(len(payload)) + payload
