"""The cells into which a graph's comparisons and trees divide the features."""

from typing import NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, helper

from core.arrays import Array, Indices
from core.features.schema import Schema
from core.models.onnx.cuts import MAX_CUTS, find_cuts, influence
from core.models.onnx.graph import ENSEMBLES, attributes, with_outputs
from core.models.onnx.scores import Scores
from core.models.onnx.session import Session
from core.models.onnx.structure import thresholds_of
from core.models.trees.ensemble import Ensemble


class Cells(NamedTuple):
    # As in `Trees`.
    cuts: dict[int, Array]
    # Whether the model has one score in each cell. Otherwise its log-odds are linear there.
    is_constant: bool


class Comparison:
    """An operator that compares two tensors. Its columns are their differences, whose signs are the slots."""

    def __init__(self, node: NodeProto, session: Session, example: Array) -> None:
        left, right, gap = (f"{part} of {node.output[0]}" for part in ("left", "right", "gap"))
        nodes = [
            helper.make_node("Cast", node.input[:1], [left], to=TensorProto.DOUBLE),
            helper.make_node("Cast", node.input[1:], [right], to=TensorProto.DOUBLE),
            helper.make_node("Sub", [left, right], [gap]),
        ]
        if node.op_type == "Binarizer":
            value = helper.make_tensor("", TensorProto.DOUBLE, [], [attributes(node).get("threshold", 0)])
            nodes[1] = helper.make_node("Constant", [], [right], value=value)
        proto = with_outputs(session.proto, [gap], [*session.proto.graph.node, *nodes])
        self.front = Session(proto, session.inputs, session.fixed_rows)
        self._width = self.front.table(example[None]).shape[1]
        # The side on which two equal values fall. `Equal` sets them apart from both.
        self._tie = {"Equal": 0, "Less": 1, "GreaterOrEqual": 1}.get(node.op_type, -1)

    def columns(self, points: Array) -> Array:
        return self.front.table_or_nan(points, self._width)

    def slots(self, values: Array, columns: Indices | None = None) -> Indices:
        return np.where(values == 0, self._tie, np.nan_to_num(np.sign(values), nan=2)).astype(np.intp)

    def thresholds(self, columns: Indices) -> Array:
        return np.empty(0)


def find_cells(scores: Scores, schema: Schema) -> Cells | None:
    """None where a threshold mixes features, or the model may curve or jump between its thresholds."""
    session = scores.session
    if (found := thresholds_of(session, schema)) is None:
        return None
    nodes, is_constant = found
    # A sum of several classes' probabilities can be lowest inside a cell.
    if not is_constant and scores.width > 2:
        return None
    examples = schema.examples(64)
    cuts: dict[int, Array] = {}
    base = examples[np.isfinite(scores.values(examples)).argmax()]
    for node in nodes:
        test = (Ensemble if node.op_type in ENSEMBLES else Comparison)(node, session, base)
        follows = influence(test, schema, base)
        if (follows.sum(0) > 1).any():
            return None
        for column in np.flatnonzero(follows.any(1) & ~schema.has_levels).tolist():
            own = find_cuts(test, schema, base, column, np.flatnonzero(follows[column]))
            cuts[column] = np.unique(np.concatenate([cuts.get(column, own), own]), axis=0)
    return Cells(cuts, is_constant) if all(len(own) < MAX_CUTS for own in cuts.values()) else None
