"""Read an untrusted ONNX file, and cut its graph down to the part that gives the scores."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Literal

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError, Message  # type: ignore[import-untyped]
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from core.errors import InputError, require

# The kinds of score that a model's file can give.
Output = Literal["probability", "logit", "points"]

DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
LOOPS = ("Loop", "Scan", "SequenceMap")
RANDOM = (
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
)
ENSEMBLES = ("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor")
# The most operators that a graph may have. A whole tree ensemble counts as one.
MAX_OPERATORS = 50_000


def read_model(content: bytes) -> ModelProto:
    """Parse an ONNX file, and refuse one that could open a path, run without end or answer at random."""
    try:
        proto = onnx.load_model_from_string(content)
    except DecodeError:
        proto = ModelProto()
    require(proto.graph.node, "file_id", "The file is not an ONNX model. Export the model to ONNX first.")
    _check_size(proto)
    require(
        not any(
            t.data_location == TensorProto.EXTERNAL or t.external_data for t in _within(proto, TensorProto)
        ),
        "file_id",
        "The file keeps its weights in external tensors. Export one file: pass external_data=False to "
        "torch.onnx.export, or load it with onnx.load and save it again with onnx.save.",
    )
    if proto.functions:
        try:
            proto = onnx.inliner.inline_local_functions(proto)
        except Exception as error:  # The inliner's C++ raises no class of its own.
            raise InputError("file_id", f"The file's functions cannot be expanded: {error}") from None
    for node in _within(proto, NodeProto):
        is_allowed = node.domain in DOMAINS and node.op_type not in LOOPS + RANDOM
        if not is_allowed and not _measures_distances(node, proto.graph):
            raise InputError(
                "file_id",
                f"The operator {f'{node.domain}.{node.op_type}'.lstrip('.')} cannot run here. Allowed are "
                "those of ai.onnx and ai.onnx.ml, less loops and random numbers."
                + " Call eval() on a network before you export it."
                * (node.op_type in RANDOM),
            )
        if node.op_type in ENSEMBLES:
            _check_trees(node)
    return proto


def _measures_distances(node: NodeProto, graph: GraphProto) -> bool:
    """Return whether a node is one of the two forms in which nearest neighbors are exported.

    One is onnxruntime's CDist. The other is a Scan that makes a single pass over rows stored in the file.
    """
    if node.op_type != "Scan" or node.domain not in DOMAINS:
        return (node.domain, node.op_type) == ("com.microsoft", "CDist")
    scans_once = sum(inner.op_type in LOOPS for inner in _within(node, NodeProto)) == 1
    return scans_once and any(tensor.name in node.input[-1:] for tensor in graph.initializer)


def _check_trees(node: NodeProto) -> None:
    """Refuse a tree whose branches lead in a circle.

    onnxruntime would follow the circle for ever, and a trial run may never reach it.
    """
    try:
        parents, children = _branches(attributes(node))
    except (LookupError, OverflowError, TypeError, ValueError):
        raise InputError("file_id", "The lists of a tree ensemble's nodes do not fit together.") from None
    places, (sources, targets) = np.unique([parents, children], return_inverse=True)
    links = coo_array((np.ones(len(parents)), (sources, targets)), shape=(len(places), len(places)))
    require(
        (parents != children).all() and connected_components(links, connection="strong")[0] == len(places),
        "file_id",
        "A tree's branches lead in a circle, so the file is damaged. Export the model again.",
    )


def _branches(given: Mapping[str, Any]) -> NDArray[np.int64]:
    """Return `[2, branches]` numbers: the node that each branch leaves, and the one that it leads to."""
    sides = ("true", "false")
    children = np.array([given[f"nodes_{side}nodeids"] for side in sides], np.int64)
    if "tree_roots" in given:
        parents = np.arange(children.shape[1])
        goes_on = np.array([given[f"nodes_{side}leafs"] for side in sides]) == 0
    else:
        # The older operators number the nodes anew in each tree.
        trees = np.array(given["nodes_treeids"], np.int64) << 32
        parents, children = trees + np.array(given["nodes_nodeids"], np.int64), trees + children
        goes_on = np.array([[mode != b"LEAF" for mode in given["nodes_modes"]]] * 2, bool)
    return np.array([np.broadcast_to(parents, children.shape)[goes_on], children[goes_on]])


def _check_size(proto: ModelProto) -> None:
    """Refuse a graph with too many operators.

    They are counted as if functions were expanded, since a few functions that call each other can make
    billions.
    """
    bodies = {(function.domain, function.name, function.overload): function for function in proto.functions}
    too_large = f"The graph has more than {MAX_OPERATORS:,} operators. Export a smaller model."

    def count(nodes: Iterable[NodeProto]) -> int:
        total = 0
        for node in nodes:
            subgraphs = (graph for given in node.attribute for graph in (given.g, *given.graphs))
            total += cost((node.domain, node.op_type, node.overload)) + sum(count(g.node) for g in subgraphs)
            require(total <= MAX_OPERATORS, "file_id", too_large)
        return total

    @cache
    def cost(operator: tuple[str, str, str]) -> int:
        return 1 + (count(bodies[operator].node) if operator in bodies else 0)

    try:
        count(proto.graph.node)
    except RecursionError:
        raise InputError(
            "file_id", "The file's functions call each other without end, or too deeply."
        ) from None


def _within(message: Message, kind: type) -> Iterator[Any]:
    """Yield every protobuf message of a kind, however deeply it is nested."""
    if isinstance(message, kind):
        yield message
    if isinstance(message, TensorProto):
        return
    for field in message.DESCRIPTOR.fields:
        if field.message_type:
            value = getattr(message, field.name)
            present = [value] * message.HasField(field.name) if isinstance(value, Message) else value
            for child in present:
                yield from _within(child, kind)


def attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    """Return one attribute of a node. For a large tree ensemble, that is far quicker than `attributes`."""
    return next(
        (helper.get_attribute_value(given) for given in node.attribute if given.name == name), default
    )


def real_inputs(graph: GraphProto) -> list[onnx.ValueInfoProto]:
    """Return the inputs that a caller must feed. Old exporters list the weights as inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def constants(graph: GraphProto) -> dict[str, TensorProto]:
    found = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            found[node.output[0]] = node.attribute[0].t
    return found


def class_labels(graph: GraphProto) -> list[str | int]:
    """Return the classes that the file names, in the order of its score columns."""
    weights = constants(graph)
    for node in reversed(graph.node):
        labels = next((v for name, v in attributes(node).items() if name.startswith("classlabels_")), None)
        if node.op_type == "ArrayFeatureExtractor" and node.input[0] in weights and "class" in node.input[0]:
            labels = numpy_helper.to_array(weights[node.input[0]]).ravel().tolist()
        if labels:
            return [label.decode(errors="replace") if isinstance(label, bytes) else label for label in labels]
    return []


def with_outputs(proto: ModelProto, names: Sequence[str], nodes: Iterable[NodeProto] = ()) -> ModelProto:
    """Return a copy that computes only the named tensors, from the given nodes or else from its own."""
    needed, kept = set(names), []
    for node in reversed(list(nodes) or proto.graph.node):
        if needed.intersection(node.output):
            kept.append(node)
            needed.update(name for inner in _within(node, NodeProto) for name in inner.input)
    graph = helper.make_graph(
        kept[::-1],
        "scores",
        real_inputs(proto.graph),
        [helper.make_empty_tensor_value_info(name) for name in names],
        [tensor for tensor in proto.graph.initializer if tensor.name in needed],
        sparse_initializer=proto.graph.sparse_initializer,
    )
    return helper.make_model(
        graph,
        ir_version=max(proto.ir_version, 4),
        opset_imports=proto.opset_import,
        producer_name=proto.producer_name,
    )


def with_any_batch(proto: ModelProto, size: int) -> ModelProto:
    """Rewrite a graph that was exported for `size` rows so that it takes any number, and return the copy.

    This can fail in silence, so the caller has to check that the scores stay the same.
    """
    copy = ModelProto()
    copy.CopyFrom(proto)
    for value in copy.graph.input:
        value.type.tensor_type.shape.dim[0].dim_param = "rows"
    weights = constants(copy.graph)
    for number, node in enumerate(copy.graph.node):
        if node.op_type == "Reshape" and node.input[1] in weights and node.input[0] not in weights:
            shape = numpy_helper.to_array(weights[node.input[1]]).copy()
            if shape.size and shape[0] == size:
                shape[0] = 0 if -1 in shape else -1
                node.input[1] = f"any batch {number}"
                del node.attribute[:]
                copy.graph.initializer.append(numpy_helper.from_array(shape, node.input[1]))
    return copy
