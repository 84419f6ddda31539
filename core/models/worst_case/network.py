"""Bound a lowered network's logit in a box from below, by linear relaxation.

Each activation is enclosed between two parallel lines over the values that it can get, as in Fast-Lin (Weng
et al., 2018). The logit is then linear in the box's sides and in one bounded error for each unit. For a
linear model, the bound is exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import torch

from core.arrays import Array, Indices
from core.features.schema import Schema
from core.models.networks.activations import ACTIVATIONS
from core.models.networks.design import Design
from core.models.networks.network import Affine, Layer, Network
from core.models.onnx.scores import Scores
from core.models.worst_case.bound import Bound, Boxes

# The activations that can be relaxed, each with a bound on its second derivative away from 0. That of the two
# exponential ones is for an `alpha` of 1, and grows with it.
CURVATURES = {
    **{"Relu": 0, "LeakyRelu": 0, "Abs": 0, "Tanh": 0.77, "Sigmoid": 0.1, "Softplus": 0.25},
    **{"Gelu": 0.81, "Softsign": 2, "Erf": 0.97, "Elu": 1, "Selu": 1.76},
}
# A curved activation is compared with its chord at so many evenly spaced values.
SAMPLES = 9
# The weights were measured in float32. These are their errors as a share of the logit's change, and in
# logits.
RELATIVE_ERROR, ABSOLUTE_ERROR = 1e-3, 1e-3


@dataclass(frozen=True)
class Zonotope:
    """A value in affine arithmetic: `center + Σ side · slopes[side]` within `error`, for sides from −1 to 1.

    `center` and `error` have one shape, and `slopes` has a leading axis over the sides as well. The operators
    are those that the formula of a derived feature uses.
    """

    center: Array
    slopes: Array
    error: Array

    @property
    def radius(self) -> Array:
        return np.abs(self.slopes).sum(0) + self.error

    def scaled(self, factor: Array | float, shift: Array | float = 0, error: Array | float = 0) -> "Zonotope":
        return Zonotope(
            self.center * factor + shift, self.slopes * factor, self.error * np.abs(factor) + error
        )

    def __matmul__(self, weights: tuple[Array, Array]) -> "Zonotope":
        """Multiply by a matrix, which is given together with its absolute values."""
        slopes = self.slopes.reshape(-1, self.slopes.shape[-1]) @ weights[0]
        return Zonotope(
            self.center @ weights[0], slopes.reshape(*self.slopes.shape[:-1], -1), self.error @ weights[1]
        )

    def __add__(self, other: "Zonotope") -> "Zonotope":
        return Zonotope(self.center + other.center, self.slopes + other.slopes, self.error + other.error)

    def __radd__(self, shift: Array | float) -> "Zonotope":
        return Zonotope(self.center + shift, self.slopes, self.error)

    def __rmul__(self, factor: float) -> "Zonotope":
        return self.scaled(factor)

    def __mul__(self, other: "Zonotope") -> "Zonotope":
        linear = self.scaled(other.center) + other.scaled(self.center)
        return linear.scaled(1, -self.center * other.center, self.radius * other.radius)

    def __truediv__(self, other: "Zonotope") -> "Zonotope":
        """Divide by enclosing 1/x between its chord and the parallel tangent. That fails if x can be 0."""
        low, high = other.center - other.radius, other.center + other.radius
        chord, tangent = 1 / low + 1 / high, 2 * np.sign(low) / np.sqrt(low * high)
        return self * other.scaled(-1 / (low * high), (chord + tangent) / 2, np.abs(chord - tangent) / 2)


class Weights:
    """An `Affine` map in float64, which can be applied to zonotopes."""

    def __init__(self, affine: Affine) -> None:
        self.bias = affine.bias.double().numpy()
        matrices = {source: weight.double().numpy() for source, weight in affine.weights.items()}
        self.matrices = {source: (matrix, np.abs(matrix)) for source, matrix in matrices.items()}

    def __call__(self, values: Sequence[Zonotope]) -> Zonotope:
        terms = (values[source] @ pair for source, pair in self.matrices.items())
        return reduce(add, terms).scaled(1, self.bias)

    def pull_back(self, gradient: Array, gradients: dict[int, Array]) -> None:
        for source, (matrix, _) in self.matrices.items():
            gradients[source] = gradients.get(source, 0) + gradient @ matrix.T


def can_relax(network: Network) -> bool:
    return all(layer.operator in CURVATURES and layer.operands[0].weights for layer in network.layers)


class NetworkBound(Bound):
    is_proof = True

    def __init__(self, network: Network, scores: Scores, schema: Schema) -> None:
        super().__init__(schema)
        self._layers, self._head = network.layers, Weights(network.head)
        self._weights = [Weights(layer.operands[0]) for layer in network.layers]
        self._logits, self._design = scores.logits, Design(schema)
        self._last_offset = b"", 0.0

    def lowest(self, boxes: Boxes) -> Array:
        """Return a lower bound for each box. All of the boxes must have the same `point`."""
        is_moved = (boxes.low < boxes.point) | (boxes.high > boxes.point)
        columns = np.flatnonzero(is_moved.any(0) & ~self._is_derived)
        center, slopes, error = self._relax(boxes, columns)
        # The error of the weights grows with the distance from the point, so `start` says where that lies on
        # each side.
        point, low, high = (values[:, columns].T for values in boxes)
        start = np.where(low < high, (2 * point - low - high) / (high - low), 0)
        ends = [end * slopes - RELATIVE_ERROR * np.abs((end - start) * slopes) for end in (-1, 1)]
        return center + np.minimum(*ends).sum(0) - error + self._offset(boxes.point[:1])

    def _offset(self, point: Array) -> float:
        """Return how far onnxruntime's logit lies above the network's at one point."""
        if self._last_offset[0] != point.tobytes():
            own = self._relax(Boxes(point, point, point), np.zeros(1, np.intp))[0]
            self._last_offset = point.tobytes(), min((self._logits(point) - own)[0], ABSOLUTE_ERROR)
        return self._last_offset[1]

    def _relax(self, boxes: Boxes, columns: Indices) -> tuple[Array, Array, Array]:
        """Return the logit in each box as a zonotope: `[n]` centers, `[sides, n]` slopes and `[n]` errors."""
        values, lines = [self._vectors(boxes, columns)], []
        for layer, weights in zip(self._layers, self._weights, strict=True):
            operand = weights(values)
            lines.append(_enclose(layer, operand))
            values.append(operand.scaled(*lines[-1]))
        logit = self._head(values)
        # The errors are carried backwards, so that the paths by which a unit's error reaches the logit can
        # cancel.
        gradients: dict[int, Array] = {}
        self._head.pull_back(np.ones_like(logit.center), gradients)
        error = np.zeros(len(boxes.low))
        for index in reversed(range(len(lines))):
            gradient, (slope, _, own_error) = gradients.get(index + 1, np.zeros(1)), lines[index]
            error += (np.abs(gradient) * own_error).sum(1)
            self._weights[index].pull_back(gradient * slope, gradients)
        error += (np.abs(gradients[0]) * values[0].error).sum(1)
        return logit.center[:, 0], logit.slopes[..., 0], error

    def _vectors(self, boxes: Boxes, columns: Indices) -> Zonotope:
        """Return the zonotope of the design vectors in the boxes, whose sides are these columns."""
        center, schema = self._design.encode(boxes.point).copy(), self._design.schema
        low, high = boxes.low[:, columns], boxes.high[:, columns]
        is_moved = (low < high) | (low < boxes.point[:, columns]) | (low > boxes.point[:, columns])
        slopes, error = np.zeros((len(columns), *center.shape)), np.zeros(center.shape)
        center[:, columns] = np.where(is_moved, (low + high) / 2, center[:, columns])
        slopes[np.arange(len(columns)), :, columns] = np.where(is_moved, (high - low) / 2, 0).T
        # A special value is a mark to the network, and a number to a formula.
        numbers = np.where(schema.is_unknown(boxes.point), boxes.point, center[:, : len(schema)])
        for column, formula, sources in schema.derivations:
            value = formula.value([Zonotope(numbers[:, s], slopes[..., s], error[:, s]) for s in sources])
            rows = boxes.low[:, column] < boxes.high[:, column]
            numbers[rows, column] = center[rows, column] = value.center[rows]
            slopes[:, rows, column], error[rows, column] = value.slopes[:, rows], value.error[rows]
        return Zonotope(center, slopes, error)


def _enclose(layer: Layer, operand: Zonotope) -> tuple[Array, Array, Array]:
    """Return a line for each unit, as its slope and intercept, and how far the activation can lie from it."""
    radius, curvature = operand.radius, CURVATURES[layer.operator]
    shares = np.linspace(-1, 1, SAMPLES if curvature else 2)[:, None, None]
    inputs = operand.center + shares * radius
    inputs = np.concatenate([inputs, np.clip(0, inputs[:1], inputs[-1:])])
    outputs = ACTIVATIONS[layer.operator].forward(torch.tensor(inputs), **layer.attributes).numpy()
    slope = (outputs[-2] - outputs[0]) / np.maximum(2 * radius, 1e-300)
    gaps = outputs - slope * inputs
    least, most = gaps.min(0), gaps.max(0)
    curvature *= max(1, abs(layer.attributes.get("alpha", 1))) * max(1, layer.attributes.get("gamma", 1))
    return slope, (least + most) / 2, (most - least) / 2 + curvature * (radius / (SAMPLES - 1)) ** 2 / 2
