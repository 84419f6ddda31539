"""Run networks of dense layers with ReLU in compiled code.

On the CPU a call of torch takes longer than a small network's arithmetic. Most of such a network's units
are also 0 at any one point, so only the others' weights are read, on the way forward and on the way back.
"""

from collections.abc import Callable, Sequence
from typing import Annotated

import numba
import numpy as np
import torch
from numpy.typing import NDArray

from core.arrays import Array, Indices
from core.compiling import IndexVector, Record, Records, for_gradients, vectorized
from core.models.networks.network import Affine, Network

Singles = NDArray[np.float32]
# Unsigned indices spare compiled code the test for a negative one.
Units = NDArray[np.uintp]

# A layer's `[inputs, width]` weights begin at `start`, and its bias follows them.
LAYER = np.dtype([("start", "u8"), ("inputs", "u8"), ("width", "u8")])
# With more weights than the processor's cache holds, torch's blocked products are quicker on many points.
MAX_WEIGHTS = 100_000
# Units are taken four at a time, which saves three in four reads and writes of their sum.
GROUP = 4
# A line of the cache holds this many numbers. An array that begins on a line is read twice as fast.
LINE = 16


def is_relu_network(network: Network) -> bool:
    """Return whether the network is small, and each of its layers is a ReLU that reads only the one
    before.
    """
    affines = _affines(network)
    return (
        all(layer.operator == "Relu" for layer in network.layers)
        and all(list(affine.weights) == [index] for index, affine in enumerate(affines))
        and sum(affine.weights[index].numel() for index, affine in enumerate(affines)) <= MAX_WEIGHTS
    )


def _affines(network: Network) -> list[Affine]:
    return [*(layer.operands[0] for layer in network.layers), network.head]


class ReluNetworks:
    """The compiled form of networks that pass `is_relu_network`.

    They share a design vector, but not a shape.
    """

    def __init__(self, networks: Sequence[Network]) -> None:
        parts, layers, start = [], [], 0
        for network in networks:
            for index, affine in enumerate(_affines(network)):
                table = torch.cat([affine.weights[index], affine.bias]).ravel()
                parts.append(torch.nn.functional.pad(table, (0, -len(table) % LINE)))
                layers.append((start, *affine.weights[index].shape))
                start += len(parts[-1])
        # torch begins its arrays on a line of the cache.
        self._weights, self._layers = torch.cat(parts).numpy(), np.array(layers, LAYER)
        self._firsts = np.cumsum([0, *(len(network.layers) + 1 for network in networks)])

    def logits(self, vectors: Singles) -> tuple[Array, Callable[[Array], Array]]:
        """Return the `[n, V]` logits at `[n, D]` vectors, and a function that backpropagates a gradient by
        them.
        """
        logits, slopes = _run(self._weights, self._layers, self._firsts, vectors, True)
        if slopes.shape[1] == 1:
            return logits, lambda gradient: gradient * slopes[:, 0]
        return logits, lambda gradient: (gradient[:, None] @ slopes)[:, 0]

    def values(self, vectors: Singles) -> Array:
        """Return the `[n, V]` logits without their gradients."""
        return _run(self._weights, self._layers, self._firsts, vectors, False)[0]


@vectorized
def _gather(sums: Singles, width: int, is_input: bool, units: Units, values: Singles) -> int:
    """Write the units that are not 0 to `units` and `values`, and return their count.

    The last group is padded with units of the value 0.
    """
    count = np.uintp(0)
    for unit in range(width):
        units[count], values[count] = unit, sums[unit]
        count += np.uintp(sums[unit] != 0 if is_input else not sums[unit] <= 0)
    for at in range(count, count + np.uintp(GROUP)):
        units[at], values[at] = units[0], 0
    return int(count)


@vectorized
def _forward(
    weights: Singles, layer: Record, units: Units, values: Singles, count: int, sums: Singles
) -> None:
    """Write a layer's weighted sums to `sums`, from the `values` of the `count` active `units` before it."""
    start, width = layer.start, layer.width
    bias = start + layer.inputs * width
    if width == 1:
        total = weights[bias]
        for at in range(count):
            total += values[at] * weights[start + units[at]]
        sums[0] = total
        return
    for out in range(width):
        sums[out] = weights[bias + out]
    for at in range(0, count, GROUP):
        a, b = start + units[at] * width, start + units[at + 1] * width
        c, d = start + units[at + 2] * width, start + units[at + 3] * width
        p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
        for out in range(width):
            sums[out] += (
                p * weights[a + out] + q * weights[b + out] + r * weights[c + out] + s * weights[d + out]
            )


@vectorized
def _backward(
    weights: Singles, layer: Record, units: Units, count: int, after: Singles, before: Singles
) -> None:
    """Backpropagate through a layer, from the slopes `after` it to the slopes `before` it.

    Only the `count` active `units` get a slope. That of the others is 0.
    """
    start, width = layer.start, layer.width
    for unit in range(layer.inputs):
        before[unit] = 0
    if width == 1:
        for at in range(count):
            before[units[at]] = weights[start + units[at]] * after[0]
        return
    for at in range(0, count, GROUP):
        a, b = start + units[at] * width, start + units[at + 1] * width
        c, d = start + units[at + 2] * width, start + units[at + 3] * width
        p = q = r = s = np.float32(0)
        for out in range(width):
            p += weights[a + out] * after[out]
            q += weights[b + out] * after[out]
            r += weights[c + out] * after[out]
            s += weights[d + out] * after[out]
        before[units[at]], before[units[at + 1]], before[units[at + 2]], before[units[at + 3]] = p, q, r, s


@vectorized
def _fill(
    weights: Singles,
    layers: Records,
    firsts: Indices,
    vectors: Singles,
    scratch: tuple[Units, Indices, Units, Singles, Singles],
    logits: Array,
    slopes: Array,
) -> None:
    """Write the logits and the slopes of every network at every vector.

    `scratch` has room for each layer's active units and their count, a list of every input, and two rows.
    """
    (rows, inputs), (units, counts, every, sums, values) = vectors.shape, scratch
    for network in range(len(firsts) - 1):
        first, stop = firsts[network], firsts[network + 1]
        for row in range(rows):
            for unit in range(inputs):
                sums[unit] = vectors[row, unit]
            for index in range(first, stop):
                counts[index] = _gather(sums, layers[index].inputs, index == first, units[index], values)
                _forward(weights, layers[index], units[index], values, counts[index], sums)
            logits[row, network] = sums[0]
            if slopes.size:
                sums[0] = 1
                for index in range(stop - 1, first, -1):
                    _backward(weights, layers[index], units[index], counts[index], sums, values)
                    sums, values = values, sums
                _backward(weights, layers[first], every, inputs, sums, values)
                for unit in range(inputs):
                    slopes[row, network, unit] = values[unit]


@for_gradients
def _run(
    weights: Annotated[Singles, numba.float32[::1]],
    layers: Annotated[Records, numba.from_dtype(LAYER)[::1]],
    firsts: IndexVector,
    vectors: Annotated[Singles, numba.float32[:, :]],
    with_slopes: bool,
) -> tuple[Array, Array]:
    """Return the `[n, V]` logits and their `[n, V, D]` slopes.

    Network `v` begins at the layer `firsts[v]`.
    """
    (rows, inputs), networks, room = vectors.shape, len(firsts) - 1, 0
    for layer in layers:
        room = max(room, (int(np.intp(layer.inputs)) + GROUP + LINE) // LINE * LINE)
    logits, slopes = np.empty((rows, networks)), np.empty((rows, networks, inputs * with_slopes))
    units, counts = np.empty((len(layers), room), np.uintp), np.empty(len(layers), np.intp)
    every, scratch = np.empty(room, np.uintp), np.empty(2 * room + LINE, np.float32)
    skip = -np.intp(scratch.ctypes.data) // scratch.itemsize % LINE
    sums, values = scratch[skip : skip + room], scratch[skip + room :]
    for unit in range(room):
        every[unit] = min(unit, inputs - 1)
    _fill(weights, layers, firsts, vectors, (units, counts, every, sums, values), logits, slopes)
    return logits, slopes
