"""Tell from a graph's operators whether it is linear in the features, apart from its trees and thresholds.

Networks and trees are read by measuring a graph at some points. A proof may rely on that reading only if the
graph has no operator that could jump or curve between those points.
"""

from collections.abc import Collection

import numpy as np
from onnx import NodeProto, TensorProto

from core.arrays import Array
from core.features.schema import Schema
from core.models.onnx.graph import ENSEMBLES, attributes, real_inputs
from core.models.onnx.session import Session

SELECTING = {"ArrayFeatureExtractor", "Gather", "Slice", "Split"}
SHAPING = {"Flatten", "Identity", "Reshape", "Shape", "Squeeze", "Transpose", "Unsqueeze"}
AFFINE = {"Add", "BatchNormalization", "Concat", "FeatureVectorizer", "Neg", "Scaler", "Sub", "Sum"}
PRODUCTS = {"Gemm", "MatMul", "Mul"}
SQUASHING = {"Normalizer", "Sigmoid", "Softmax"}
# A float64 export makes its probabilities sum to 1 with these operators.
NORMALIZING = {"Abs", "Cast", "Div", "ReduceSum"}
# The graph that we build from a booster's file reads a span of numbers as missing with these operators.
# `find_cuts` looks at the ends of that span.
BLANKING = {"And", "GreaterOrEqual", "LessOrEqual", "Where"}
ESTIMATORS = {"LinearClassifier", "LinearRegressor", *ENSEMBLES}
AFTER_SQUASHING = SELECTING | SHAPING | NORMALIZING | {"Add", "Concat", "Normalizer", "Sub"}
THRESHOLDS = {"Binarizer", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", *ENSEMBLES}


def is_plain(session: Session, schema: Schema, activations: Collection[str] = ()) -> bool:
    """Return whether numeric features pass only affine operators, trees and the step to a probability.

    Anything else, such as binning, may hide a jump that no probe finds. Levels may meet any operator,
    and numbers the `activations` too.
    """
    points, fed = _probes(schema), {value.name for value in real_inputs(session.proto.graph)}

    def varies(name: str) -> bool:
        return name in fed and _varies(session, name, points)

    probabilities: set[str] = set()
    try:
        for node in session.proto.graph.node:
            is_normalizing = node.op_type in NORMALIZING and fed.intersection(node.input) <= probabilities
            if is_normalizing or node.op_type in SQUASHING:
                probabilities.update(node.output)
            elif node.op_type not in activations and (
                node.op_type in ("If", "Scan") or any(all(map(varies, names)) for names in _conditions(node))
            ):
                return False
            if node.op_type != "Shape" and fed.intersection(node.input):
                fed.update(node.output)
    except Exception:  # A tensor that cannot be read row by row is not known to be constant.
        return False
    return True


def thresholds_of(session: Session, schema: Schema) -> tuple[list[NodeProto], bool] | None:
    """Return the comparisons and trees that numbers reach, and whether they alone decide the score.

    The output of such an operator is treated as a level. Elsewhere, numbers may pass only affine operators, a
    choice by a level, and one last step that makes a probability. If they pass anything else, the result is
    None.
    """
    graph, points, found = session.proto.graph, _probes(schema), list[NodeProto]()
    fed = {value.name for value in real_inputs(graph)}
    # `numbers` will hold the tensors that depend smoothly on a numeric feature. `probabilities` are those
    # past the last step, `switched` are those in which another feature can switch the number off, and `tests`
    # are results of comparisons.
    probabilities, switched, tests = set[str](), set[str](), set[str]()
    try:
        numbers = {name for name in fed if _varies(session, name, points)}
        for node in graph.node:
            kind, operands = node.op_type, set(node.input)
            if kind in ("If", "Loop", "Scan") or (kind in THRESHOLDS and operands & switched):
                return None
            if kind != "Shape" and operands & fed:
                fed.update(node.output)
            if kind == "Shape" or not operands & numbers:
                continue
            if kind in THRESHOLDS | {"IsNaN", "IsInf"}:
                found += [node] * (kind in THRESHOLDS)
                tests.update(node.output)
                continue
            if not _is_smooth(node, numbers, probabilities):
                return None
            if operands & probabilities or _squashes(node):
                probabilities.update(node.output)
            is_product = kind in PRODUCTS and set(node.input[:2]) <= fed
            if is_product or (kind == "Where" and node.input[0] not in tests) or operands & switched:
                switched.update(node.output)
            # Picking a level out of a table, or multiplying by 0, leaves no number.
            may_drop = kind in SELECTING | {"Mul"} and not is_product
            may_drop = may_drop and all(_varies(session, name, points) for name in operands & numbers)
            numbers.update(name for name in node.output if not may_drop or _varies(session, name, points))
    except Exception:  # As in `is_plain`.
        return None
    return found, graph.output[0].name not in numbers


def _is_smooth(node: NodeProto, numbers: set[str], probabilities: set[str]) -> bool:
    """Return whether the score stays monotone in a function that is linear in each number."""
    if probabilities.intersection(node.input):
        return node.op_type in AFTER_SQUASHING
    if _squashes(node):
        return not probabilities
    return node.op_type == "Where" or not any(map(numbers.issuperset, _conditions(node)))


def _squashes(node: NodeProto) -> bool:
    return node.op_type in SQUASHING or attributes(node).get("post_transform", b"NONE") != b"NONE"


def _varies(session: Session, name: str, points: Array) -> bool:
    table = session.tapped(name).table(points)
    return bool((table != table[0]).any())


def before_link(session: Session) -> Session:
    """Return a session for the graph up to its last sigmoid or softmax, or for all of it if it has none."""
    links = [node for node in session.proto.graph.node if node.op_type in SQUASHING]
    return session.tapped(links[-1].input[0]) if links else session


def _conditions(node: NodeProto) -> list[list[str]]:
    """Return sets of operands.

    The node is not linear if all operands of one set depend on numeric features.
    """
    kind, operands = node.op_type, list(node.input)
    if kind in AFFINE | ESTIMATORS or kind == "IsNaN":
        return []
    if kind == "Where":
        return [operands[:1]]
    if kind in PRODUCTS:
        return [operands[:2]]
    keeps_numbers = (
        kind in SELECTING | SHAPING
        or kind == "Div"
        or (kind == "Cast" and attributes(node)["to"] in (TensorProto.FLOAT, TensorProto.DOUBLE))
        or (kind == "Imputer" and np.isnan(attributes(node).get("replaced_value_float", 0)))
    )
    return [[name] for name in operands[int(keeps_numbers) :]]


def _probes(schema: Schema) -> Array:
    """Return points that differ in every number and in no level. Both ends of the ranges are among them."""
    points = schema.examples(8, seed=3)
    points[:2] = np.where(schema.is_derived, points[:2], [schema.low, schema.high])
    return np.where(schema.has_levels, points[0], points)
