"""Export a trained binary network as an ONNX file that takes the features in their own units."""

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from core.arrays import Array
from core.features.feature import level_key
from core.models.model import Output
from core.training.encoding import Encoding
from core.training.network import Stack

OPSET = 17
ML = "ai.onnx.ml"
ML_OPSET = 1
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

    def name_columns(self, scores: str, classes: list[str]) -> ValueInfoProto:
        node = helper.make_node("ZipMap", [scores], ["classes"], domain=ML, classlabels_strings=classes)
        self.nodes.append(node)
        row = helper.make_map_type_proto(
            TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, [])
        )
        return helper.make_value_info("classes", helper.make_sequence_type_proto(row))

    def file(self, features: ValueInfoProto, result: ValueInfoProto) -> bytes:
        body = helper.make_graph(self.nodes, "network", [features], [result], self.constants)
        domains = sorted({node.domain for node in self.nodes})
        opsets = [helper.make_opsetid(domain, ML_OPSET if domain else OPSET) for domain in domains]
        model = helper.make_model(
            body, opset_imports=opsets, ir_version=IR_VERSION, producer_name="entropic-trex"
        )
        return model.SerializeToString()

    def _constant(self, values: ArrayLike) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype=np.float32), name))
        return name


def export(
    network: Stack, encoding: Encoding, favorable_class: str = "1", output: Output = "probability"
) -> bytes:
    """Return the ONNX file of a `Stack` of one network. It takes one matrix, and gives the score of the label
    1.

    A variant is read with its model's definition. So for a `favorable_class` other than 1, the file gives two
    named columns instead.
    """
    layers = [
        (weight[0].T.double().cpu().numpy(), bias[0].T.double().cpu().numpy())
        for weight, bias in zip(network.weights, network.biases, strict=True)
    ]
    one_column = level_key(favorable_class) == 1
    if one_column:
        layers[-1] = np.diff(layers[-1][0]), np.diff(layers[-1][1])

    graph = _Graph()
    scores = _first_layer(graph, encoding, *layers[0])
    for weight, bias in layers[1:]:
        scores = graph.add("Gemm", graph.add("Relu", scores), weight, bias[0])
    squash = "Identity" if output == "logit" else "Sigmoid" if one_column else "Softmax"
    graph.add(squash, scores, output=output)
    if one_column:
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, ["rows", 1])
    else:
        result = graph.name_columns(output, [f"not {favorable_class}", favorable_class])
    features = helper.make_tensor_value_info("features", TensorProto.FLOAT, ["rows", len(encoding.gain)])
    return graph.file(features, result)


def _first_layer(graph: _Graph, encoding: Encoding, weight: Array, bias: Array) -> str:
    """Add the encoding and the first layer to the graph, and return the name of that layer's sums.

    Clip has only one pair of bounds, so each column is first mapped to [−1, 1], and the weights undo that.
    """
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
