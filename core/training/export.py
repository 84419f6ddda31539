"""Export a trained binary network as an ONNX file that takes the features in their own units."""

import numpy as np

from core.arrays import Array
from core.features.feature import level_key
from core.models.model import Output
from core.models.onnx.writer import CLASS_SCORES, INPUT, ML, GraphWriter
from core.training.encoding import Encoding
from core.training.network import Stack


def export(
    network: Stack, encoding: Encoding, favorable_class: str = "1", output: Output = "probability"
) -> bytes:
    """Return a `Stack` of one network as an ONNX file, which gives the score of the label 1.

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

    graph = GraphWriter(len(encoding.gain))
    scores = _first_layer(graph, encoding, *layers[0])
    for weight, bias in layers[1:]:
        scores = graph.add("Gemm", graph.add("Relu", scores), weight, bias[0])
    if output != "logit":
        scores = graph.add("Sigmoid" if one_column else "Softmax", scores)
    if one_column:
        return graph.file(scores, output, graph.table_type(1))
    classes = [f"not {favorable_class}", favorable_class]
    return graph.file(
        graph.add("ZipMap", scores, domain=ML, classlabels_strings=classes), "classes", CLASS_SCORES
    )


def _first_layer(graph: GraphWriter, encoding: Encoding, weight: Array, bias: Array) -> str:
    """Add the encoding and the first layer to the graph, and return the name of that layer's sums.

    Clip has only one pair of bounds, so each column is first mapped to [−1, 1], and the weights undo that.
    """
    width = len(encoding.gain)
    middle = ((encoding.ceiling + encoding.floor) / 2).astype(np.float32).astype(float)
    reach = (encoding.ceiling - encoding.floor) / 2
    values, indicated = INPUT, ""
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
