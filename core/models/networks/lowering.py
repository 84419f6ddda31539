"""Lower an ONNX graph to torch by measuring it.

Exporters spell an affine map in endless ways: Gemm, MatMul and Add, Scaler, BatchNormalization, Imputer,
OneHotEncoder, Concat, Gather, LinearClassifier. None is translated here. The graph is cut at its activations,
what is left is taken to be affine, and onnxruntime is fed one unit step per input to read off the weights.
The result is kept only if it agrees with onnxruntime on other points, which is what rejects a graph with
anything else in it, such as binning.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, helper
from scipy.special import expit

from core.arrays import Array
from core.features.schema import Schema
from core.models.networks.activations import ACTIVATIONS
from core.models.networks.design import Design
from core.models.networks.network import Affine, Layer, Network
from core.models.onnx.graph import attributes, real_inputs, with_outputs
from core.models.onnx.inputs import Feed, Input
from core.models.onnx.linearity import AFFINE, PRODUCTS, SELECTING, SHAPING
from core.models.onnx.scores import Scores
from core.models.onnx.session import Session

# A hidden unit is probed with a large step, so that the bias takes few digits from its weights.
HIDDEN_STEP = 1024.0
# Beyond this many hidden units the dense weights between activations would not fit a worker.
MAX_UNITS = 8192
# These operators are never the reason why a graph does not lower.
LINEAR = AFFINE | PRODUCTS | SELECTING | SHAPING | {"Constant", "LinearClassifier", "LinearRegressor"}


class LoweringError(Exception):
    """The graph is not a network that can be lowered. The message says why."""


def lower(scores: Scores, schema: Schema) -> Network:
    """Build the favorable logit over the schema's `Design` in torch, or raise a `LoweringError`."""
    if scores.session.fixed_rows:
        raise LoweringError("The file runs only on batches of one size. Export it with an open batch size.")
    try:
        return _lower(scores, Design(schema))
    except LoweringError:
        raise
    except Exception as error:  # A graph can fail anywhere in onnxruntime once it is cut up.
        raise LoweringError(f"Its layers could not be measured: {error}") from error


def _lower(scores: Scores, design: Design) -> Network:
    points, inputs = _trial_points(design), scores.session.inputs
    proto, is_softmax = _split_at_head(scores)
    with np.errstate(all="ignore"):
        cut = _Cut(proto, inputs, design)
        body = cut.measure()
        expected = Session(proto, inputs).table(points)
    vectors = torch.from_numpy(design.encode(points)).float()
    scored = np.isfinite(expected).all(1)
    if not np.allclose(body.logits(vectors)[0].numpy()[scored], expected[scored], rtol=1e-3, atol=1e-3):
        suspects = sorted({node.op_type for node in cut.session.proto.graph.node} - LINEAR)
        hint = f" The cause may be among these operators: {', '.join(suspects)}." if suspects else ""
        raise LoweringError(f"The graph is not made of linear layers and known activations alone.{hint}")
    probabilities = scores.probability(points)[scored]
    for network in _readings(body, is_softmax, scores):
        logits, pull_back = network.logits(vectors)
        if np.allclose(expit(logits.numpy()[scored, 0]), probabilities, atol=1e-3):
            if not pull_back(torch.ones_like(logits)).nan_to_num().any():
                raise LoweringError("The score has no slope in any feature.")
            return network
    raise LoweringError(
        "The probability is not the sigmoid or softmax of one layer, as with an average of models."
    )


def _trial_points(design: Design) -> Array:
    """Return test points across the ranges, near their low ends where skewed data lies, and at every mark."""
    schema = design.schema
    points = schema.examples(256 + len(design.columns), seed=1)
    free = [f.kind == "real" and not f.derived and not f.step for f in schema.features]
    nearer = np.geomspace(1e-3, 1, 128)[:, None]
    points[:128, free] = schema.low[free] + (points[:128, free] - schema.low[free]) * nearer
    points[256 + np.arange(len(design.columns)), design.columns] = design.positions
    return points


def _split_at_head(scores: Scores) -> tuple[ModelProto, bool]:
    """Return the graph up to the logits, and whether a softmax turns those into probabilities."""
    proto = scores.session.proto
    if scores.link != "identity" or scores.decision.points:
        return proto, scores.link == "softmax"
    for index, node in reversed(list(enumerate(proto.graph.node))):
        if node.op_type in ("Sigmoid", "Softmax", "LogSoftmax"):
            return with_outputs(proto, node.input[:1]), node.op_type != "Sigmoid"
        if (transform := attributes(node).get("post_transform")) in (b"LOGISTIC", b"SOFTMAX"):
            kept = {**attributes(node), "post_transform": "NONE"}
            bare = helper.make_node(node.op_type, node.input, node.output, domain=node.domain, **kept)
            nodes = [*proto.graph.node[:index], bare]
            return with_outputs(proto, node.output[-1:], nodes), transform == b"SOFTMAX"
    raise LoweringError("The probability does not come from a sigmoid or a softmax.")


def _readings(body: Network, is_softmax: bool, scores: Scores) -> Iterator[Network]:
    """Yield a network for each way in which the graph's raw outputs could give the favorable logit."""
    count = body.head.bias.shape[1]
    unit = torch.eye(count, device="cpu")

    def mixed(columns: torch.Tensor) -> Affine:
        return body.head.map(lambda tensor: tensor @ columns)

    if scale := scores.decision.points:
        head = mixed(unit * scale.slope)
        yield replace(body, head=Affine(head.bias - scale.center * scale.slope, head.weights))
        return
    for chosen in [list(scores.columns)] if len(scores.columns) > 1 else [[index] for index in range(count)]:
        own, others = unit[:, chosen], unit[:, [i for i in range(count) if i not in chosen]]
        if not is_softmax or count == 1:
            yield from (replace(body, head=mixed(own)), replace(body, head=mixed(-own)))
        elif count == 2:
            yield replace(body, head=mixed(own - others))
        else:
            # The logit of some classes together is the difference between two log-sum-exps.
            sides = (own, others) if scores.decision.approved_when == "at_least" else (others, own)
            layers = [*body.layers, *(Layer("LogSumExp", {}, [mixed(side)]) for side in sides)]
            one = unit[:1, :1]
            yield Network(layers, Affine(0 * one, {len(layers) - 1: one, len(layers): -one}))


class _Cut:
    """A graph whose activations are taken out: their outputs become inputs, and their operands outputs."""

    def __init__(self, proto: ModelProto, inputs: Sequence[Input], design: Design) -> None:
        self.design = design
        self.activations: list[NodeProto] = []
        # For each tensor, the numbers of the sources that it is an affine function of. See `Affine`.
        self.sources = {value.name: {0} for value in real_inputs(proto.graph)}
        rest = [node for node in proto.graph.node if not self._take(node)]
        self.head = proto.graph.output[0].name
        self.names = list(dict.fromkeys([*(n for a in self.activations for n in a.input if n), self.head]))

        hidden = [node.output[0] for node in self.activations]
        whole = Session(with_outputs(proto, [*hidden, self.head]), inputs)
        self.hidden = dict(zip(hidden, whole.run(whole.feed(design.schema.examples(1))), strict=False))
        if sum(value.size for value in self.hidden.values()) > MAX_UNITS:
            raise LoweringError(f"The network has more than {MAX_UNITS:,} hidden units.")

        taps = [helper.make_node("Identity", [name], [f"tap {name}"]) for name in self.names]
        cut = with_outputs(proto, [tap.output[0] for tap in taps], rest + taps)
        for name, value in self.hidden.items():
            kind = helper.np_dtype_to_tensor_dtype(value.dtype)
            cut.graph.input.append(helper.make_tensor_value_info(name, kind, [None, *value.shape[1:]]))
        self.session = Session(cut, inputs)

    def _take(self, node: NodeProto) -> bool:
        """Record which sources a node's outputs depend on, and return whether the node is an activation."""
        varying = [bool(self.sources.get(name)) for name in node.input]
        is_scaling = node.op_type in ("Mul", "Div") and not (
            varying[1] and (varying[0] or node.op_type == "Div")
        )
        if node.op_type in ACTIVATIONS and any(varying) and not is_scaling:
            self.activations.append(node)
            self.sources[node.output[0]] = {len(self.activations)}
            return True
        reached = set().union(*(self.sources.get(name, ()) for name in node.input if node.op_type != "Shape"))
        self.sources.update(dict.fromkeys(node.output, reached))
        return False

    def _run(self, points: Array, hidden: Feed) -> dict[str, NDArray[Any]]:
        at_rest = {n: np.zeros((len(points), *v.shape[1:]), v.dtype) for n, v in self.hidden.items()}
        outputs = self.session.run({**self.session.feed(points), **at_rest, **hidden})
        return dict(zip(self.names, outputs, strict=True))

    def _input_probes(self) -> tuple[Array, Array]:
        """Return the points at which the first layer is measured, and the step that each feature takes.

        The first is a base point, and each later one differs from it in one entry of the design vector.
        """
        design, schema = self.design, self.design.schema
        base = np.where(schema.has_levels, 0, schema.examples(1)[0]).astype(np.float32).astype(float)
        while (is_special := schema.is_unknown(base) & ~schema.has_levels).any():
            base += is_special * np.maximum(1, np.abs(base))
        extent = np.where(schema.is_derived, 1, schema.high - schema.low)
        far = base + 4 * np.maximum(np.abs(base), np.where(extent > 0, extent, 1))
        far = np.where(schema.step >= 1, np.ceil(far), far).astype(np.float32)
        points = np.tile(base, (1 + design.width, 1))
        columns = np.concatenate([np.arange(len(schema)), design.columns])
        points[1 + np.arange(design.width), columns] = np.concatenate(
            [np.where(schema.has_levels, 0, far), design.positions]
        )
        return points, far - base

    def measure(self) -> Network:
        points, steps = self._input_probes()
        responses = [self._run(points, {})]
        for name, value in self.hidden.items():
            pushes = (HIDDEN_STEP * np.eye(value.size, dtype=value.dtype)).reshape(-1, *value.shape[1:])
            responses.append(self._run(np.tile(points[0], (value.size, 1)), {name: pushes}))
        layers = []
        for node in self.activations:
            shape = self.hidden[node.output[0]].shape[1:]
            operands = [self._affine(name, shape, responses, points[0], steps) for name in node.input]
            layers.append(Layer(node.op_type, attributes(node), operands))
        head = self._affine(self.head, responses[0][self.head].shape[1:], responses, points[0], steps)
        return Network(layers, head)

    def _affine(
        self, name: str, shape: Sequence[int], responses: list[Feed], base: Array, steps: Array
    ) -> Affine:
        """Return the tensor `name`, broadcast to `shape` and flattened, as an affine map of its sources."""

        def table(source: int) -> Array:
            rows = len(responses[source][self.head])
            values = responses[source][name] if name else np.array(-np.inf)  # Only Clip's min is left out so.
            return np.broadcast_to(values, (rows, *shape)).reshape(rows, -1).astype(float)

        bias, weights = table(0)[:1], {}
        for source in sorted(self.sources.get(name, ()), reverse=True):
            if source:
                weights[source] = (table(source) - bias) / HIDDEN_STEP
                continue
            # A value that the model cannot score gets no weights. onnxruntime refuses such a point later.
            rises = np.nan_to_num(table(0)[1:] - bias)
            slopes, marks = rises[: len(steps)] / steps[:, None], rises[len(steps) :]
            offsets = slopes * base[:, None]
            weights[0] = np.concatenate([slopes, marks + offsets[self.design.columns]])
            bias = bias - offsets.sum(0)
        return Affine(
            torch.from_numpy(bias).float(), {s: torch.from_numpy(w).float() for s, w in weights.items()}
        )
