"""ReLU networks of one shape, as stacked tensors, with a hand-written backward pass.

Inputs are [networks, rows, inputs]. Activations and logits are [networks, units, rows]: with the rows last,
the narrow output layer and its softmax still fill the processor's vectors.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float32]

# The parameters are padded to a multiple of this. Vectorized loops round their last few elements differently,
# and padding keeps every parameter out of that tail.
_PADDING = 64


def initial_parameters(widths: Sequence[int], random: np.random.Generator) -> Floats:
    """Return a new network as one vector: each layer's Glorot-uniform weights, then zero biases."""
    parts = []
    for inputs, outputs in pairwise(widths):
        bound = (6 / (inputs + outputs)) ** 0.5
        parts += [random.uniform(-bound, bound, outputs * inputs), np.zeros(outputs)]
    return np.concatenate(parts, dtype=np.float32)


class Stack:
    """Several networks of one shape, which are run and trained together.

    `weights[i]` is [networks, out, in] and `biases[i]` is [networks, out, 1]. All are views of `flat`.
    """

    def __init__(self, widths: Sequence[int], vectors: Floats, device: torch.device) -> None:
        """Build the stack from one vector of parameters per network. `widths` run from inputs to classes."""
        self.widths = tuple(widths)
        shapes = [
            shape for inputs, outputs in pairwise(widths) for shape in ((outputs, inputs), (outputs, 1))
        ]
        sizes = [rows * columns for rows, columns in shapes]
        blocks = [block.ravel() for block in np.split(vectors, np.cumsum(sizes)[:-1], axis=1)]
        padding = np.zeros(-vectors.size % _PADDING)
        self.flat = torch.tensor(np.concatenate([*blocks, padding], dtype=np.float32), device=device)
        views = self.flat[: vectors.size].split([block.size for block in blocks])
        self._blocks = [view.view(len(vectors), *shape) for view, shape in zip(views, shapes, strict=True)]
        self.weights, self.biases = self._blocks[::2], self._blocks[1::2]

    def __len__(self) -> int:
        return len(self.weights[0])

    def __getitem__(self, index: int) -> Self:
        """Return a copy of one network, as a stack of one."""
        vector = torch.cat([block[index].flatten() for block in self._blocks])
        return type(self)(self.widths, vector.cpu().numpy()[None], self.flat.device)

    def vectors(self) -> Floats:
        return torch.cat([block.flatten(1) for block in self._blocks], dim=1).cpu().numpy()

    def forward(self, inputs: Tensor) -> list[Tensor]:
        """Return the input of each layer, followed by the logits."""
        activations = [inputs.mT]
        for weight, bias in zip(self.weights, self.biases, strict=True):
            if len(activations) > 1:
                activations[-1].relu_()
            activations.append(torch.bmm(weight, activations[-1]).add_(bias))
        return activations

    def logits(self, inputs: Tensor) -> Tensor:
        """Return the [networks, classes, rows] logits for shared inputs of [rows, inputs]."""
        return self.forward(inputs.expand(len(self), -1, -1))[-1]

    def backward(self, activations: Sequence[Tensor], slope: Tensor, into: Self) -> None:
        """Write the gradient by the parameters to `into`, given the gradient by the logits."""
        for layer in reversed(range(len(self.weights))):
            torch.bmm(slope, activations[layer].mT, out=into.weights[layer])
            torch.sum(slope, dim=2, keepdim=True, out=into.biases[layer])
            if layer:
                slope = self._through(layer, activations[layer], slope)

    def input_gradient(self, activations: Sequence[Tensor], slope: Tensor) -> Tensor:
        """Return the gradient by the inputs, in their shape, given the gradient by the logits."""
        for layer in reversed(range(1, len(self.weights))):
            slope = self._through(layer, activations[layer], slope)
        return torch.bmm(slope.mT, self.weights[0])

    def _through(self, layer: int, entering: Tensor, slope: Tensor) -> Tensor:
        """Carry a gradient back through a layer and the ReLU before it."""
        return torch.bmm(self.weights[layer].mT, slope).mul_(entering.sign())
