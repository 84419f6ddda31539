"""Train a small dense network on the log loss with Adam (Kingma and Ba, 2015).

This is numpy, since at these sizes a step in torch is mostly overhead.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

# Training runs in float32, and a finished network in float64.
Array = NDArray[np.floating]

LEARNING_RATE, MOMENTUM, SQUARES_DECAY = 0.003, 0.9, 0.999


class ArrayActivation(NamedTuple):
    function: Callable[[Array], Array]
    # The derivative, in terms of the function's result.
    slope: Callable[[Array], Array]


ACTIVATIONS = {
    "Relu": ArrayActivation(lambda values: np.maximum(values, 0), np.sign),
    "Tanh": ArrayActivation(np.tanh, lambda results: 1 - results**2),
    "Sigmoid": ArrayActivation(expit, lambda results: results * (1 - results)),
}


def forward(inputs: Array, affines: Sequence[tuple[Array, Array]], activations: Sequence[str]) -> list[Array]:
    """Return the input of each layer, and then the `[n, 1]` logits."""
    values = [inputs]
    for (weight, bias), name in zip(affines, activations, strict=False):
        values.append(ACTIVATIONS[name].function(values[-1] @ weight + bias))
    return [*values, values[-1] @ affines[-1][0] + affines[-1][1]]


class NetworkTrainer:
    """A network in training. `affines` has each layer's weight and bias, as views of one vector."""

    def __init__(self, sizes: Sequence[int], activations: Sequence[str], random: np.random.Generator) -> None:
        # Glorot's uniform weights, with the bias as the last row.
        layers = [
            random.uniform(-1, 1, (inputs + 1, units)) * math.sqrt(6 / (inputs + units))
            for inputs, units in pairwise(sizes)
        ]
        self._parameters = np.concatenate(layers, axis=None, dtype=np.float32)
        parts = np.split(self._parameters, np.cumsum([layer.size for layer in layers[:-1]]))
        views = (part.reshape(layer.shape) for part, layer in zip(parts, layers, strict=True))
        self.affines = [(view[:-1], view[-1]) for view in views]
        self._activations, self._steps = activations, 0
        self._mean, self._squares = np.zeros((2, len(self._parameters)), np.float32)

    def gradient(self, inputs: Array, outcomes: Array, weights: Array) -> Array:
        """Return the gradient of the mean weighted log loss with respect to the parameters."""
        *values, logits = forward(inputs, self.affines, self._activations)
        errors = (expit(logits) - outcomes[:, None]) * weights[:, None] / len(inputs)
        parts: list[Array] = []
        for layer in reversed(range(len(values))):
            parts = [values[layer].T @ errors, errors.sum(0), *parts]
            if layer:
                slopes = ACTIVATIONS[self._activations[layer - 1]].slope(values[layer])
                errors = errors @ self.affines[layer][0].T * slopes
        return np.concatenate(parts, axis=None)

    def step(self, inputs: Array, outcomes: Array, weights: Array) -> None:
        gradient = self.gradient(inputs, outcomes, weights)
        self._steps += 1
        self._mean += (1 - MOMENTUM) * (gradient - self._mean)
        self._squares += (1 - SQUARES_DECAY) * (gradient**2 - self._squares)
        rate = LEARNING_RATE * math.sqrt(1 - SQUARES_DECAY**self._steps) / (1 - MOMENTUM**self._steps)
        self._parameters -= rate * self._mean / (np.sqrt(self._squares) + 1e-8)
