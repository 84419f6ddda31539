"""Read one of ONNX's three tree operators, together with the part of the graph that prepares its columns.

An operator tests its own input *columns*, which a scaler or an encoder may have made from the features.
`reading.py` translates those tests into tests of the features themselves.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, NodeProto, TensorProto, numpy_helper
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from core.arrays import Array, Indices, Mask
from core.models.onnx.graph import attributes, constants
from core.models.onnx.session import Session
from core.models.trees.walk import find_leaves

# The comparisons in the order in which the operator TreeEnsemble numbers them. Its last, a test for
# membership of a set, is read as one test for equality per member.
MODES = np.array(
    [b"BRANCH_LEQ", b"BRANCH_LT", b"BRANCH_GTE", b"BRANCH_GT", b"BRANCH_EQ", b"BRANCH_NEQ", b"BRANCH_EQ"]
)
MEMBER = 6
# This number stands for a missing value. It lies above every threshold.
MISSING = 1e300


@dataclass(frozen=True)
class TreeNodes:
    """The nodes of all of an operator's trees, leaves included. Each array but `roots` has a row per node."""

    # The comparison, such as b"BRANCH_LEQ", or b"LEAF".
    mode: NDArray[np.bytes_]
    column: Indices
    threshold: Array
    # True where a missing value passes the comparison.
    tracks_missing: Mask
    # The next node where the comparison holds, and where it does not. A leaf leads to itself.
    passed: Indices
    failed: Indices
    # What each leaf adds to each of the outputs that have weights, as `[nodes, outputs]`.
    weights: Array
    roots: Indices


def read_nodes(node: NodeProto) -> TreeNodes:
    given = attributes(node)
    return _from_opset_5(given) if node.op_type == "TreeEnsemble" else _from_older_operator(given)


def _field(given: Mapping[str, Any], *names: str) -> NDArray[Any]:
    """Return the first of these attributes that the node has, whether it is a list or a tensor."""
    spellings = (name + suffix for name in names for suffix in ("", "_as_tensor"))
    value: Any = next((given[name] for name in spellings if name in given), [])
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.array(value)


def _tracks_missing(given: Mapping[str, Any], count: int) -> Mask:
    tracks = _field(given, "nodes_missing_value_tracks_true")
    return tracks > 0 if tracks.size else np.zeros(count, bool)


def _weight_table(count: int, leaves: Indices, outputs: Indices, values: Array) -> Array:
    used, index = np.unique(outputs, return_inverse=True)
    weights = np.zeros((count, len(used)))
    np.add.at(weights, (leaves, index), values)
    return weights


def _from_older_operator(given: Mapping[str, Any]) -> TreeNodes:
    """Read a TreeEnsembleClassifier or TreeEnsembleRegressor, which number the nodes anew in each tree."""
    mode, trees, numbers = (_field(given, f"nodes_{name}") for name in ("modes", "treeids", "nodeids"))
    keys = trees + 1j * numbers
    order = np.argsort(keys)

    def find(tree: Indices, number: Indices) -> Indices:
        return order[np.searchsorted(keys[order], tree + 1j * number)]

    def of_leaves(name: str) -> NDArray[Any]:
        return _field(given, f"class_{name}", f"target_{name}")

    is_leaf = mode == b"LEAF"
    leaves = find(of_leaves("treeids"), of_leaves("nodeids"))
    roots = np.unique(trees, return_index=True)[1]
    return TreeNodes(
        mode=mode,
        column=np.where(is_leaf, 0, _field(given, "nodes_featureids")),
        threshold=_field(given, "nodes_values").astype(float),
        tracks_missing=_tracks_missing(given, len(mode)),
        passed=find(trees, np.where(is_leaf, numbers, _field(given, "nodes_truenodeids"))),
        failed=find(trees, np.where(is_leaf, numbers, _field(given, "nodes_falsenodeids"))),
        weights=_weight_table(len(mode), leaves, of_leaves("ids"), of_leaves("weights")),
        roots=roots,
    )


def _from_opset_5(given: Mapping[str, Any]) -> TreeNodes:
    """Read a TreeEnsemble, which lists its splits and its leaves apart, and may test membership of a set.

    Such a split becomes a chain of equality tests, each of which leads to the next where it fails. The result
    has the tests first, and then a leaf for each branch that ends in one, since trees may share leaves.
    """
    modes = _field(given, "nodes_modes")
    split, threshold = _tests(modes, _field(given, "nodes_splits"), _field(given, "membership_values"))
    first_test = np.searchsorted(split, np.arange(len(modes)))

    # These arrays are `[2, splits]`, with the true branches first and the false ones second.
    targets = np.array([given["nodes_truenodeids"], given["nodes_falsenodeids"]])
    ends = np.array([given["nodes_trueleafs"], given["nodes_falseleafs"]]) > 0
    leaves, listed = len(split) + np.arange(ends.sum()), targets[ends]
    targets[ends], targets[~ends] = leaves, first_test[targets[~ends]]
    is_last = np.append(split[1:] != split[:-1], True)
    passed = np.concatenate([targets[0, split], leaves])
    failed = np.concatenate([np.where(is_last, targets[1, split], np.arange(len(split)) + 1), leaves])

    roots = first_test[given["tree_roots"]]
    branches = np.tile(np.arange(len(passed)), 2), np.concatenate([passed, failed])
    links = coo_array((np.ones(2 * len(passed)), branches), shape=(len(passed), len(passed)))
    if len(set(connected_components(links)[1][roots])) < len(roots):
        raise ValueError("Some trees share a split.")
    outputs, values = _field(given, "leaf_targetids")[listed], _field(given, "leaf_weights")[listed]
    padding = (0, len(leaves))
    return TreeNodes(
        mode=np.concatenate([MODES[modes[split]], np.full(len(leaves), b"LEAF")]),
        column=np.pad(_field(given, "nodes_featureids")[split], padding),
        threshold=np.pad(threshold, padding),
        tracks_missing=np.pad(_tracks_missing(given, len(modes))[split], padding),
        passed=passed,
        failed=failed,
        weights=_weight_table(len(passed), leaves, outputs, values),
        roots=roots,
    )


def _tests(modes: Indices, splits: Array, members: Array) -> tuple[Indices, Array]:
    """Return the split that each test belongs to, in order, and the value that the test compares with.

    `members` holds the sets of all membership splits in a row, with a NaN after each.
    """
    sets = iter(np.split(members.astype(float), np.flatnonzero(np.isnan(members)) + 1))
    values = list(splits.astype(float)[:, None])
    for index in np.flatnonzero(modes == MEMBER):
        found = next(sets)
        found = found[~np.isnan(found)]
        # An empty set becomes a test that no finite value passes.
        values[index] = found if found.size else np.array([np.inf])
    return np.repeat(np.arange(len(modes)), list(map(len, values))), np.concatenate(values)


class Ensemble:
    """One tree operator, whose thresholds divide each of its columns into intervals called *bins*.

    Bins are numbered through all columns, and a column's last bin is for a missing value. A node's test holds
    for the bins from `first` to `last` or, where it is `negated`, for the others.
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
        self.missing_bin = np.searchsorted(self._edges, ends[1])

    def columns(self, points: Array) -> NDArray[Any]:
        """Return the `[n, C]` values that the trees see at `[n, F]` points."""
        if self._direct:
            return self._direct.encode(points).reshape(len(points), -1)
        return self.front.table_or_nan(points, self.width)

    def bins(self, values: Array, columns: Indices | None = None) -> Indices:
        """Return the bins of values of the given columns or, without `columns`, of whole rows."""
        numbers = np.maximum(np.fmin(values, MISSING, dtype=float), -MISSING)
        keys = (np.arange(self.width) if columns is None else columns) + 1j * numbers
        return np.searchsorted(self._edges, keys, side="right") - 1

    def leaves(self, points: Array) -> Indices:
        """Return the `[n, trees]` leaves that `[n, F]` points reach."""
        ways = self.nodes.passed, self.nodes.failed
        inside, outside = np.where(self.negated, ways[::-1], ways)
        nodes = self.column, self.first, self.last, inside, outside, np.where(self.passes_missing, *ways)
        return find_leaves(self.bins(self.columns(points)), self.nodes.roots, self.missing_bin, *nodes)

    def thresholds(self, columns: Indices) -> Array:
        """Return the thresholds of these columns, and those of the graph in front of them."""
        is_own = np.isin(self._edges.real, columns) & (np.abs(self._edges.imag) < MISSING / 2)
        return np.append(self._edges.imag[is_own], self._compared)


def _compared(graph: GraphProto) -> Array:
    """Return the constants that a graph compares values with. It may jump at each, however near they are."""
    known, tests = constants(graph), ("GreaterOrEqual", "LessOrEqual")
    names = {name for node in graph.node if node.op_type in tests for name in node.input if name in known}
    return np.concatenate([[], *(numpy_helper.to_array(known[name]).ravel() for name in names)])
