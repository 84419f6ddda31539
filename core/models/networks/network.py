"""A lowered model: affine maps with activations between them, from a design vector to the favorable logit."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from core.models.networks.activations import ACTIVATIONS

# The CPU multiplies this many rows at a time, since layers of that height stay in its cache.
BLOCK_ROWS = 512


@dataclass(frozen=True)
class Affine:
    """The affine map `bias + Σ values[source] @ weight`.

    Source 0 is the design vector, and source `i` is the output of layer `i`.

    A weight is `[in, out]` and the bias `[1, out]`. In a stack both have a leading axis over the networks.
    """

    bias: Tensor
    weights: dict[int, Tensor]

    def __call__(self, values: Sequence[Tensor]) -> Tensor:
        add_product = torch.addmm if self.bias.dim() == 2 else torch.baddbmm
        total = self.bias
        for source, weight in self.weights.items():
            total = add_product(total, values[source], weight)
        return total

    @cached_property
    def _transposed(self) -> dict[int, Tensor]:
        return {source: weight.mT.contiguous() for source, weight in self.weights.items()}

    def pull_back(self, gradient: Tensor, gradients: dict[int, Tensor]) -> None:
        for source, transposed in self._transposed.items():
            share = gradient @ transposed
            gradients[source] = gradients[source] + share if source in gradients else share

    def map(self, function: Callable[[Tensor], Tensor]) -> "Affine":
        return Affine(function(self.bias), {source: function(w) for source, w in self.weights.items()})


@dataclass(frozen=True)
class Layer:
    operator: str
    attributes: dict[str, Any]
    operands: Sequence[Affine]


@dataclass(frozen=True)
class Network:
    """One network, or a stack of networks of one shape that is evaluated as one product per layer."""

    layers: Sequence[Layer]
    head: Affine

    def logits(self, vectors: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Return the logits at `[n, D]` vectors, as `[n, 1]` or, for a stack of V networks, `[V, n, 1]`.

        The second result takes a gradient by the logits to the `[n, D]` gradient by the vectors.
        """
        is_stack = self.head.bias.dim() == 3
        if len(vectors) > BLOCK_ROWS and vectors.is_cpu and not is_stack:
            return self._logits_by_blocks(vectors)
        values = [vectors.expand(len(self.head.bias), -1, -1) if is_stack else vectors]
        inputs = []
        for layer in self.layers:
            inputs.append([operand(values) for operand in layer.operands])
            values.append(ACTIVATIONS[layer.operator].forward(*inputs[-1], **layer.attributes))

        def pull_back(gradient: Tensor) -> Tensor:
            gradients: dict[int, Tensor] = {}
            self.head.pull_back(gradient, gradients)
            for index in range(len(self.layers), 0, -1):
                layer = self.layers[index - 1]
                backward = ACTIVATIONS[layer.operator].backward
                shares = backward(gradients[index], values[index], *inputs[index - 1], **layer.attributes)
                for operand, share in zip(layer.operands, shares, strict=False):
                    operand.pull_back(share, gradients)
            return gradients[0].sum(0) if is_stack else gradients[0]

        return self.head(values), pull_back

    def _logits_by_blocks(self, vectors: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        logits, ways_back = zip(*map(self.logits, vectors.split(BLOCK_ROWS)), strict=True)

        def pull_back(gradient: Tensor) -> Tensor:
            parts = zip(ways_back, gradient.split(BLOCK_ROWS), strict=True)
            return torch.cat([back(part) for back, part in parts])

        return torch.cat(logits), pull_back

    def lipschitz(self, units: Tensor) -> float:
        """Return a bound on the logit's ℓ2 slope when the design vector is measured in `units`.

        It is the product of the spectral norms along each path, summed over the paths.
        """
        slopes = [1.0]

        def slope(affine: Affine) -> float:
            scaled = {s: w if s else units[:, None] * w for s, w in affine.weights.items()}
            return sum(slopes[s] * float(torch.linalg.matrix_norm(w.double(), 2)) for s, w in scaled.items())

        for layer in self.layers:
            steepest = ACTIVATIONS[layer.operator].slope(**layer.attributes)
            slopes.append(steepest * sum(map(slope, layer.operands)))
        return math.inf if math.isnan(bound := slope(self.head)) else bound

    def _affines(self) -> list[Affine]:
        return [*(operand for layer in self.layers for operand in layer.operands), self.head]

    def _with_affines(self, affines: Sequence[Affine]) -> Self:
        rest = iter(affines)
        layers = [replace(layer, operands=[next(rest) for _ in layer.operands]) for layer in self.layers]
        return type(self)(layers, next(rest))

    def to(self, device: torch.device) -> Self:
        return self._with_affines([affine.map(lambda t: t.to(device)) for affine in self._affines()])

    @property
    def shape(self) -> Hashable:
        """The operators and the sizes of the layers. Only networks of one shape can be stacked."""
        operators = [(layer.operator, layer.attributes) for layer in self.layers]
        return repr((operators, [(a.bias.shape, list(a.weights)) for a in self._affines()]))


def stack(networks: Sequence[Network]) -> Network:
    return networks[0]._with_affines(
        [
            Affine(
                torch.stack([affine.bias for affine in same]),
                {
                    source: torch.stack([affine.weights[source] for affine in same])
                    for source in same[0].weights
                },
            )
            for same in zip(*(network._affines() for network in networks), strict=True)
        ]
    )
