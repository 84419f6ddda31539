"""The state of a training between two chunks, from which any process can continue it."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.training.network import Floats


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The state of the networks with these `numbers` after `epoch` epochs.

    `values` is [3, networks, parameters]: the parameters and Adam's two moments. No random state is kept,
    because each draw follows from the seed, the network's number and the epoch.
    """

    numbers: tuple[int, ...]
    epoch: int
    values: Floats

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, numbers=self.numbers, epoch=self.epoch, values=self.values, allow_pickle=False)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return cls(tuple(arrays["numbers"].tolist()), int(arrays["epoch"]), arrays["values"])
