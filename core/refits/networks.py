"""Linear models, and networks with the live model's layers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise

import numpy as np
from onnx import TensorProto

from core.arrays import Array, Indices
from core.models.formats.builder import GraphBuilder
from core.models.networks.design import Design
from core.refits.backpropagation import NetworkTrainer, forward
from core.refits.family import Family, Fit, Recipe, Scaling
from core.refits.inputs import Inputs, add_first_layer
from core.refits.logistic import fit_logistic, log_loss

# The activation that a refit has in place of each of the live model's.
STAND_INS = {
    **dict.fromkeys(("Relu", "LeakyRelu", "PRelu", "Elu", "Selu", "Gelu", "Erf", "Softplus"), "Relu"),
    **dict.fromkeys(("Tanh", "Softsign"), "Tanh"),
    "Sigmoid": "Sigmoid",
}
MAX_LAYERS, MAX_UNITS, USUAL_LAYERS = 4, 256, [[32, "Relu"]]
BATCH_ROWS = 256
# Training is looked at after these numbers of steps, and ends at the last.
CHECKED_STEPS = np.geomspace(40, 2000, 18).astype(int).tolist()


@dataclass(frozen=True)
class Layers(Fit):
    """A dense network. Each layer is a weight and a bias, and the first one reads the `design` vector."""

    design: Design
    affines: Sequence[tuple[Array, Array]]
    activations: Sequence[str] = ()

    def totals(self, points: Array) -> Array:
        return forward(self.design.encode(points), self.affines, self.activations)[-1][:, 0].astype(float)

    def add_to(self, graph: GraphBuilder, scaling: Scaling) -> str:
        *hidden, (weight, bias) = self.affines
        first, *others = [*hidden, (scaling.slope * weight, scaling.slope * bias + scaling.shift)]
        values = add_first_layer(graph, self.design, *first)
        if not others:
            return values
        # onnxruntime has few activations in double precision.
        values = graph.add("Cast", values, to=TensorProto.FLOAT)
        for activation, affine in zip(self.activations, others, strict=True):
            values = graph.add("Gemm", graph.add(activation, values), *(a.astype(np.float32) for a in affine))
        return graph.add("Cast", values, to=TensorProto.DOUBLE)


class _Lowered(Family):
    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.loans, self.model.network)


class LinearFamily(_Lowered):
    name = "linear model"

    def is_own(self) -> bool:
        """Return whether the model is linear, apart from adding up the probabilities of several classes."""
        network = self.model.network
        return network is not None and all(layer.operator == "LogSumExp" for layer in network.layers)

    def recipes(self) -> Iterator[Recipe]:
        return ({"ridge": ridge} for ridge in (1, 10, 100, 1000))

    def fit(self, recipe: Recipe, weights: Array, random: np.random.Generator) -> Layers:
        fitted = fit_logistic(self.inputs.table, self.loans.is_favorable, weights, recipe["ridge"])
        return Layers(self.inputs.design, [self.inputs.on_design(fitted[:-1, None], fitted[-1:])])

    def around_live(self, fit: Fit, recipe: Recipe, scaling: Scaling) -> Fit:
        assert isinstance(fit, Layers)
        if not (network := self.model.network) or network.layers:
            return fit
        whole = self.fit(recipe, self.loans.weights, np.random.default_rng(0))
        live = network.head.weights[0].double().numpy(), network.head.bias[0].double().numpy() - scaling.shift
        triples = zip(fit.affines[0], whole.affines[0], live, strict=True)
        weight, bias = (own - usual + wanted / scaling.slope for own, usual, wanted in triples)
        return replace(fit, affines=[(weight, bias)])


class NetworkFamily(_Lowered):
    name = "network"
    repeats = 3

    def is_own(self) -> bool:
        return bool(self._live_layers())

    def _live_layers(self) -> list[list[int | str]]:
        """Return the number of units and the activation of each hidden layer."""
        layers = self.model.network.layers if self.model.network else ()
        hidden = [layer for layer in layers if layer.operator in STAND_INS][:MAX_LAYERS]
        return [[min(own.operands[0].bias.shape[1], MAX_UNITS), STAND_INS[own.operator]] for own in hidden]

    def recipes(self) -> Iterator[Recipe]:
        """Yield the live layers, and the number of steps at which they fit the table as well as it does."""
        layers, loans = self._live_layers() or USUAL_LAYERS, self.loans
        points, outcomes, weights = loans.points[:20_000], loans.is_favorable[:20_000], loans.weights[:20_000]

        def loss(totals: Array) -> float:
            # Scale and shift are matched later, and so are left out here.
            totals = np.nan_to_num(totals).clip(-12, 12)
            slope, shift = fit_logistic(totals[:, None], outcomes, weights, 1e-6)
            return log_loss(slope * totals + shift, outcomes, weights)

        wanted = loss(self.live_totals(points))
        stages = zip(
            CHECKED_STEPS,
            self._train(layers, loans.weights, np.random.default_rng(0), CHECKED_STEPS),
            strict=True,
        )
        steps = next(
            (steps for steps, fit in stages if loss(fit.totals(points)) <= wanted), CHECKED_STEPS[-1]
        )
        yield {"layers": layers, "steps": steps}

    def fit(self, recipe: Recipe, weights: Array, random: np.random.Generator) -> Layers:
        return next(self._train(recipe["layers"], weights, random, [recipe["steps"]]))

    def _train(
        self, layers: Sequence[Sequence], weights: Array, random: np.random.Generator, stops: Sequence[int]
    ) -> Iterator[Layers]:
        """Train from random weights, and yield the network after each of these numbers of steps."""
        sizes, activations = zip(*layers, strict=True)
        table, outcomes, counts = (
            array.astype(np.float32) for array in (self.inputs.table, self.loans.is_favorable, weights)
        )
        training = NetworkTrainer([table.shape[1], *sizes, 1], activations, random)
        batches = _batches(np.flatnonzero(weights), random)
        for done, stop in pairwise([0, *stops]):
            for rows in islice(batches, stop - done):
                training.step(table[rows], outcomes[rows], counts[rows])
            first, *others = ((weight.astype(float), bias.astype(float)) for weight, bias in training.affines)
            yield Layers(self.inputs.design, [self.inputs.on_design(*first), *others], activations)


def _batches(rows: Indices, random: np.random.Generator) -> Iterator[Indices]:
    while True:
        yield from np.array_split(random.permutation(rows), math.ceil(len(rows) / BATCH_ROWS))
