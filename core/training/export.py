"""A trained binary network as an ONNX file that takes the features in their own units."""

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from core.features import Array
from core.training.encoding import Encoding
from core.training.network import Stack

OPSET = 17
IR_VERSION = 8


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *operands: str | ArrayLike, output: str = "") -> str:
        """Append a node, whose operands are names or constants, and give the name of its result."""
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output]))
        return output

    def _constant(self, values: ArrayLike) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype=np.float32), name))
        return name


def export(network: Stack, encoding: Encoding) -> bytes:
    """A stack of one as a file with one float matrix in, and the probability of class 1 out."""
    layers = [
        (weight[0].T.double().cpu().numpy(), bias[0].T.double().cpu().numpy())
        for weight, bias in zip(network.weights, network.biases, strict=True)
    ]
    weight, bias = layers.pop()
    layers.append((np.diff(weight), np.diff(bias)))

    graph = _Graph()
    total = _first_layer(graph, encoding, *layers[0])
    for weight, bias in layers[1:]:
        total = graph.add("Gemm", graph.add("Relu", total), weight, bias[0])
    graph.add("Sigmoid", total, output="probability")

    features = helper.make_tensor_value_info("features", TensorProto.FLOAT, ["rows", len(encoding.gain)])
    probability = helper.make_tensor_value_info("probability", TensorProto.FLOAT, ["rows", 1])
    body = helper.make_graph(graph.nodes, "network", [features], [probability], graph.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(
        body, opset_imports=opsets, ir_version=IR_VERSION, producer_name="entropic-trex"
    )
    return model.SerializeToString()


def _first_layer(graph: _Graph, encoding: Encoding, weight: Array, bias: Array) -> str:
    """Clip has one pair of bounds, so each column is mapped to [−1, 1] and the weights take up the rest."""
    width = len(encoding.gain)
    middle = ((encoding.ceiling + encoding.floor) / 2).astype(np.float32).astype(float)
    reach = (encoding.ceiling - encoding.floor) / 2
    values, indicated = "features", ""
    if len(encoding.flagged) or any(f.nullable or f.derived for f in encoding.schema.features):
        missing = graph.add("IsNaN", values)
        values = graph.add("Where", missing, encoding.fill, values)
        if len(encoding.flagged):
            shifts = np.zeros_like(weight[:width])
            shifts[encoding.flagged] = weight[width:]
            indicated = graph.add("MatMul", graph.add("Where", missing, 1, 0), shifts)
    values = graph.add("Div", graph.add("Sub", values, middle), reach)
    if encoding.clips:
        values = graph.add("Clip", values, -1, 1)
    offset = bias[0] + ((middle - encoding.center) * encoding.gain) @ weight[:width]
    total = graph.add("Gemm", values, (reach * encoding.gain)[:, None] * weight[:width], offset)
    return graph.add("Add", total, indicated) if indicated else total
