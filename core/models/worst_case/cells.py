"""Find the lowest score in a box, for a model that is constant or linear between its thresholds.

A scorecard that was exported with its binning is such a model. Its thresholds divide each feature into bins,
and a *cell* is a combination of one bin of each feature. The score is lowest at a corner of some cell, so
onnxruntime scores all of those corners.
"""

import math
from typing import NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, helper

from core.arrays import Array, Indices, Mask
from core.features.schema import Schema
from core.models.onnx.cuts import MAX_CUTS, find_cuts, influence
from core.models.onnx.graph import ENSEMBLES, attributes, with_outputs
from core.models.onnx.linearity import thresholds_of
from core.models.onnx.scores import Scores
from core.models.onnx.session import Session
from core.models.rounding import Rounding
from core.models.trees.ensemble import Ensemble
from core.models.worst_case.bound import Bound, Boxes

# The most points that one call scores.
MAX_POINTS = 4096


class Cells(NamedTuple):
    # The thresholds of each numeric feature, in the form of `TreeStructure.cuts`.
    cuts: dict[int, Array]
    # True if the model has one score in each cell. Otherwise its log-odds are linear within a cell.
    is_constant: bool


class ComparisonOperator:
    """An operator that compares two tensors.

    Its columns are the differences between the two, and the sign of a difference is its bin.
    """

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
        # The side on which two equal values fall. For `Equal`, they have a bin of their own.
        self._tie = {"Equal": 0, "Less": 1, "GreaterOrEqual": 1}.get(node.op_type, -1)

    def columns(self, points: Array) -> Array:
        return self.front.table_or_nan(points, self._width)

    def bins(self, values: Array, columns: Indices | None = None) -> Indices:
        return np.where(values == 0, self._tie, np.nan_to_num(np.sign(values), nan=2)).astype(np.intp)

    def thresholds(self, columns: Indices) -> Array:
        return np.empty(0)


def find_cells(scores: Scores, schema: Schema) -> Cells | None:
    """Return the model's cells.

    The result is None if a threshold mixes features, or if the model may curve or jump between its
    thresholds.
    """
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
        test = (Ensemble if node.op_type in ENSEMBLES else ComparisonOperator)(node, session, base)
        follows = influence(test, schema, base)
        if (follows.sum(0) > 1).any():
            return None
        for column in np.flatnonzero(follows.any(1) & ~schema.has_levels).tolist():
            own = find_cuts(test, schema, base, column, np.flatnonzero(follows[column]))
            cuts[column] = np.unique(np.concatenate([cuts.get(column, own), own]), axis=0)
    return Cells(cuts, is_constant) if all(len(own) < MAX_CUTS for own in cuts.values()) else None


class CellBound(Bound):
    """An exact bound from the corners of cells. A box that has too many cells gets −∞."""

    is_proof, runs = True, MAX_POINTS

    def __init__(self, cells: Cells, scores: Scores, schema: Schema, rounding: Rounding) -> None:
        super().__init__(schema, cells.cuts if cells.is_constant else None)
        self._cells, self._logits, self._rounding = cells, scores.logits, rounding

    def lowest(self, boxes: Boxes) -> Array:
        lowest, parts, room = np.full(len(boxes.low), -np.inf), [], MAX_POINTS
        has_slope = (boxes.low < boxes.high) & (not self._cells.is_constant)
        for low, high, slopes in zip(*self._rounding.widened(boxes.low, boxes.high), has_slope, strict=True):
            axes = self._axes(low, high, slopes)
            if (room := room - math.prod(map(len, axes.values()))) < 0:
                break
            grids = np.meshgrid(*axes.values(), indexing="ij", sparse=True)
            points = np.tile(low, (*map(len, axes.values()), 1))
            for column, grid in zip(axes, grids, strict=True):
                points[..., column] = grid
            parts.append(points.reshape(-1, len(low)))
        if parts:
            starts = np.cumsum([0, *map(len, parts[:-1])])
            lowest[: len(parts)] = np.minimum.reduceat(self._logits(np.concatenate(parts)), starts)
        return lowest

    def _axes(self, low: Array, high: Array, has_slope: Mask) -> dict[int, Array]:
        """Return the positions to try for each feature that varies in the box.

        They are one position in each of its bins or, where the score has a slope, both ends of each bin.
        """
        axes = {}
        for column in np.flatnonzero(low < high).tolist():
            cuts = self._cells.cuts.get(column, np.empty((0, 2)))
            cuts = cuts[(cuts[:, 0] >= low[column]) & (cuts[:, 1] <= high[column])]
            later = [*cuts.ravel(), high[column]] if has_slope[column] else cuts[:, 1]
            axes[column] = np.append(low[column], later)
        return axes
