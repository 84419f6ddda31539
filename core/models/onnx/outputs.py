"""Find the scores, the classes and the predicted label among a graph's outputs."""

import re

from onnx import GraphProto, ModelProto, TensorProto

from core.errors import require
from core.models.onnx.editing import PICKING, ancestors, insert_node, origin
from core.models.onnx.graph import Output, attribute, attributes

SCORE_TYPES = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
LABEL_TYPES = (TensorProto.INT64, TensorProto.INT32, TensorProto.STRING)


def score_outputs(graph: GraphProto, output: Output) -> list[str]:
    """Return the names of the tensors that may hold the scores, with the likeliest first.

    For a ZipMap, which only names the columns, its input is returned.
    """
    zipped: dict[str, str] = {}
    for node in graph.node:
        if node.op_type == "ZipMap":
            zipped[node.output[0]] = node.input[0]
        elif node.op_type == "Identity" and node.input[0] in zipped:
            zipped[node.output[0]] = zipped[node.input[0]]
    names = []
    for value in graph.output:
        if value.name in zipped:
            return [zipped[value.name]]
        if value.type.tensor_type.elem_type in SCORE_TYPES:
            names.append(value.name)
    require(names, "file_id", "The model has no probability output, only labels. Export its probabilities.")
    hint = "logit" if output == "logit" else "prob"
    return sorted(names, key=lambda name: (hint not in name.lower(), "label" in name.lower()))


def without_hidden_layers(proto: ModelProto, names: list[str]) -> list[str]:
    """Leave out each output that a further layer turns into another output, such as an embedding."""
    layers = [node for name in names for node in ancestors(proto, name) if node.op_type in ("Gemm", "MatMul")]
    hidden = {name for layer in layers for node in ancestors(proto, layer.input[0]) for name in node.output}
    visible = [name for name in names if hidden.isdisjoint(origin(proto, name).output)]
    return visible or names


def common_table(proto: ModelProto, names: list[str]) -> str | None:
    """Return the table of class scores that all of these outputs are columns of, if there is one.

    skl2onnx writes such outputs with `zipmap="columns"`.
    """
    picks = [origin(proto, name) for name in names]
    if len(names) < 2 or any(node.op_type not in PICKING for node in picks):
        return None
    table, *others = {node.input[0] for node in picks}
    is_of_classes = proto.producer_name == "skl2onnx" or origin(proto, table).op_type == "Softmax"
    return table if is_of_classes and not others else None


def in_declared_form(proto: ModelProto, name: str, output: Output) -> str:
    """Return the tensor that holds these scores as logits or as probabilities, whichever `output` says.

    That is the named tensor itself, unless its last step is a logarithm or, for logits, a sigmoid.
    """
    last = origin(proto, name)
    if last.op_type == "Log" and (inner := origin(proto, last.input[0])).op_type in ("Sigmoid", "Softmax"):
        return inner.input[0] if output == "logit" else last.input[0]
    if last.op_type == "LogSoftmax" and output == "probability":
        return insert_node(proto, "Softmax", last.input[0], **attributes(last))
    return last.input[0] if last.op_type in ("Sigmoid", "LogSoftmax") and output == "logit" else name


def column_classes(names: list[str], named: list[str | int]) -> list[str | int]:
    """Return the classes of `zipmap="columns"` outputs, whose names are like `sgood` or `i1`.

    If the file has `named` its classes elsewhere, those are returned, unless they merely count the columns.
    """
    only_count = named == list(range(len(named)))
    is_spelled = all(re.fullmatch(r"s.+|i-?\d+", name) for name in names)
    return [name[1:] for name in names] if only_count and is_spelled else named


def label_output(proto: ModelProto, scores: str) -> str | None:
    """Return the output with each row's predicted class, if it can show the order of the score columns."""
    for value in proto.graph.output:
        is_label = re.search("label|class|pred", value.name, re.IGNORECASE) and value.name != "class_labels"
        if is_label and value.type.tensor_type.elem_type in LABEL_TYPES:
            source = origin(proto, value.name)
            # One operator that gives both has its columns in the order of its classes. Trees with weights
            # for both of two classes get the labels 0 and 1 from onnxruntime, whatever the classes are.
            gives_both = source.output == origin(proto, scores).output
            return None if gives_both or set(attribute(source, "class_ids", [])) == {0, 1} else value.name
    return None
