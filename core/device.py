"""Keep a solver's arrays in numpy on the CPU, or in torch on any device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from core.arrays import Array, Indices

# A numpy array or a tensor, whichever the device holds.
Values = Any


class Device:
    """A place for arrays. Solvers use only the functions that numpy and torch share, which they find in `xp`.

    On `cpu` the arrays are numpy's, and the steps that take many operations have a compiled form. Every other
    name, `cpu:0` among them, keeps all of the work in torch.
    """

    def __init__(self, name: str) -> None:
        self.place, self.is_numpy = torch.device(name), name == "cpu"
        self.xp: Any = np if self.is_numpy else torch

    def put(self, values: Array | Indices) -> Values:
        return values if self.is_numpy else torch.as_tensor(values, device=self.place)

    def fetch(self, values: Values) -> Array:
        return values if self.is_numpy else values.cpu().numpy()

    def single(self, values: Values) -> Values:
        return values.astype(np.float32) if self.is_numpy else values.float()

    def double(self, values: Values) -> Values:
        return values.astype(np.float64, copy=False) if self.is_numpy else values.double()

    def to_torch(self, values: Values) -> Tensor:
        return torch.from_numpy(values) if self.is_numpy else values

    def from_torch(self, tensor: Tensor) -> Values:
        return tensor.numpy() if self.is_numpy else tensor

    def finite(self, values: Values) -> Values:
        """Return the values with 0 in place of NaN and infinities."""
        return self.xp.where(self.xp.isfinite(values), values, 0)
