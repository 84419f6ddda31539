"""One tree operator of a graph, with whatever prepares its columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, NodeProto, numpy_helper

from core.arrays import Array, Indices
from core.models.onnx.graph import constants
from core.models.onnx.session import Session
from core.models.trees.tree_nodes import read_nodes

# Stands for a missing value, above every threshold.
MISSING = 1e300


class Ensemble:
    """Thresholds divide each of the trees' columns into *slots*, in which no tree tells values apart.

    Slots are numbered through all columns, and a column's last is for a missing value. A node's test holds
    for the slots from `first` to `last` or, where it is `negated`, for the others.
    """

    def __init__(self, node: NodeProto, session: Session, example: Array) -> None:
        self.node, self.front = node, session.tapped(node.input[0])
        self.width = self.front.table(example[None]).shape[1]
        self._direct = next((bound for bound in session.inputs if bound.name == node.input[0]), None)
        self._compared = _compared(self.front.proto.graph)
        self.nodes = read_nodes(node)
        modes, self.column = self.nodes.mode, self.nodes.column
        self.is_leaf = modes == b"LEAF"
        self.negated = np.isin(modes, [b"BRANCH_GTE", b"BRANCH_GT", b"BRANCH_NEQ"])
        self.passes_missing = (modes == b"BRANCH_NEQ") | self.nodes.tracks_missing

        # Every comparison becomes `start ≤ value < stop`, which float64 holds exactly for float32 too.
        thresholds = self.nodes.threshold.clip(-MISSING / 2, MISSING / 2)
        is_strict = np.isin(modes, [b"BRANCH_LT", b"BRANCH_GTE"])
        starts = np.where(np.isin(modes, [b"BRANCH_EQ", b"BRANCH_NEQ"]), thresholds, -MISSING)
        stops = np.where(is_strict, thresholds, np.nextafter(thresholds, np.inf))
        tests, columns = (self.column + 1j * np.stack([starts, stops])), np.arange(self.width)
        # Complex numbers sort by their real part first, so one sorted array serves all columns.
        ends = [columns - 1j * MISSING, columns + 1j * MISSING]
        self._edges = np.unique(np.concatenate([tests[:, ~self.is_leaf].ravel(), *ends]))
        self.first, self.last = np.searchsorted(self._edges, tests) - [[0], [1]]
        self.lowest_slot, self.missing_slot = np.searchsorted(self._edges, ends)
        self.slot_count = len(self._edges)

    def columns(self, points: Array) -> NDArray[Any]:
        """The `[n, C]` values that the trees see."""
        if self._direct:
            return self._direct.encode(points).reshape(len(points), -1)
        return self.front.table_or_nan(points, self.width)

    def slots(self, values: Array, columns: Indices | None = None) -> Indices:
        """The slots of values of the given columns, or of whole rows."""
        numbers = np.maximum(np.fmin(values, MISSING, dtype=float), -MISSING)
        keys = (np.arange(self.width) if columns is None else columns) + 1j * numbers
        return np.searchsorted(self._edges, keys, side="right") - 1

    def thresholds(self, columns: Indices) -> Array:
        """The columns' thresholds, and those of the graph in front of them."""
        is_own = np.isin(self._edges.real, columns) & (np.abs(self._edges.imag) < MISSING / 2)
        return np.append(self._edges.imag[is_own], self._compared)


def _compared(graph: GraphProto) -> Array:
    """The constants that a graph compares values with. It may jump there, however near they are together."""
    known, tests = constants(graph), ("GreaterOrEqual", "LessOrEqual")
    names = {name for node in graph.node if node.op_type in tests for name in node.input if name in known}
    return np.concatenate([[], *(numpy_helper.to_array(known[name]).ravel() for name in names)])
