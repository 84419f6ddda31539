"""Look up and rewrite the nodes of an ONNX graph."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, helper, numpy_helper

from core.models.onnx.graph import attribute, constants

# These operators hand their first input on with its values unchanged.
PASSING = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")
# These operators pick some of the columns of their first input.
PICKING = ("ArrayFeatureExtractor", "Gather", "Slice", "Split")


def nodes_of(proto: ModelProto, *operators: str) -> list[NodeProto]:
    return [node for node in proto.graph.node if node.op_type in operators]


def origin(proto: ModelProto, name: str, through: Collection[str] = PASSING) -> NodeProto:
    """Return the node that computes a tensor, looking back past the operators in `through`.

    The result is an empty node where the tensor is an input of the graph or a weight.
    """
    for node in reversed(proto.graph.node):
        if name in node.output:
            if node.op_type not in through:
                return node
            name = node.input[0]
    return NodeProto()


def ancestors(proto: ModelProto, name: str) -> list[NodeProto]:
    """Return every node that a tensor is computed from, in reverse order."""
    needed, found = {name}, []
    for node in reversed(proto.graph.node):
        if needed.intersection(node.output):
            found.append(node)
            needed.update(node.input)
    return found


def constant(proto: ModelProto, name: str) -> NDArray[Any] | None:
    tensor = constants(proto.graph).get(name)
    return None if tensor is None else numpy_helper.to_array(tensor)


def set_attributes(node: NodeProto, **changes: Any) -> None:
    """Set attributes of a node. A value of None removes the attribute."""
    for index in reversed(range(len(node.attribute))):
        if node.attribute[index].name in changes:
            del node.attribute[index]
    node.attribute.extend(helper.make_attribute(k, v) for k, v in changes.items() if v is not None)


def replace_node(node: NodeProto, operator: str, *inputs: str) -> None:
    """Compute a node's first output with another standard operator."""
    node.CopyFrom(helper.make_node(operator, inputs, node.output[:1]))


def insert_node(proto: ModelProto, operator: str, *operands: str | NDArray[Any], **options: Any) -> str:
    """Add a node right after its operands, which are names or constants, and return its output's name."""
    graph = proto.graph
    output = f"{operator} {len(graph.node)}"
    names = [value if isinstance(value, str) else f"{output}.{i}" for i, value in enumerate(operands)]
    for name, value in zip(names, operands, strict=True):
        if isinstance(value, np.ndarray):
            graph.initializer.append(numpy_helper.from_array(value, name))
    node = helper.make_node(operator, names, [output], **options)
    if not any(opset.domain == node.domain for opset in proto.opset_import):
        proto.opset_import.append(helper.make_opsetid(node.domain, 1 if node.domain else 13))
    place = max((i + 1 for i, other in enumerate(graph.node) if set(other.output) & set(names)), default=0)
    graph.node.insert(place, node)
    return output


def class_count(node: NodeProto) -> int:
    """Return how many classes a classifier of `ai.onnx.ml` names, or 0 for any other node."""
    return sum(len(attribute(node, f"classlabels_{kind}", [])) for kind in ("ints", "int64s", "strings"))
