"""Read any of ONNX's three tree operators into one set of flat arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, numpy_helper
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from core.arrays import Array, Indices, Mask
from core.models.onnx.graph import attributes

# The comparisons in the order in which the operator TreeEnsemble numbers them. Its last, a test for
# membership of a set, is read as one test for equality per member.
MODES = np.array(
    [b"BRANCH_LEQ", b"BRANCH_LT", b"BRANCH_GTE", b"BRANCH_GT", b"BRANCH_EQ", b"BRANCH_NEQ", b"BRANCH_EQ"]
)
MEMBER = 6


@dataclass(frozen=True)
class TreeNodes:
    """The nodes of all trees of an ensemble, leaves included. Each array but `roots` has a row per node."""

    # The comparison, such as b"BRANCH_LEQ", or b"LEAF".
    mode: NDArray[np.bytes_]
    column: Indices
    threshold: Array
    # Whether a missing value passes the comparison.
    tracks_missing: Mask
    # The next node where the comparison holds, and where it does not. A leaf leads to itself.
    passed: Indices
    failed: Indices
    # `[nodes, outputs]`: what a leaf adds to each of the outputs that have weights.
    weights: Array
    tree: Indices
    roots: Indices


def read_nodes(node: NodeProto) -> TreeNodes:
    given = attributes(node)
    return _from_opset_5(given) if node.op_type == "TreeEnsemble" else _from_older_operator(given)


def _field(given: Mapping[str, Any], *names: str) -> NDArray[Any]:
    """The first of these attributes that the node has, as a list or as a tensor."""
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
    """TreeEnsembleClassifier and TreeEnsembleRegressor name a node by its tree and its number there."""
    mode, trees, numbers = (_field(given, f"nodes_{name}") for name in ("modes", "treeids", "nodeids"))
    keys = trees + 1j * numbers
    order = np.argsort(keys)

    def find(tree: Indices, number: Indices) -> Indices:
        return order[np.searchsorted(keys[order], tree + 1j * number)]

    def of_leaves(name: str) -> NDArray[Any]:
        return _field(given, f"class_{name}", f"target_{name}")

    is_leaf = mode == b"LEAF"
    leaves = find(of_leaves("treeids"), of_leaves("nodeids"))
    _, roots, tree = np.unique(trees, return_index=True, return_inverse=True)
    return TreeNodes(
        mode=mode,
        column=np.where(is_leaf, 0, _field(given, "nodes_featureids")),
        threshold=_field(given, "nodes_values").astype(float),
        tracks_missing=_tracks_missing(given, len(mode)),
        passed=find(trees, np.where(is_leaf, numbers, _field(given, "nodes_truenodeids"))),
        failed=find(trees, np.where(is_leaf, numbers, _field(given, "nodes_falsenodeids"))),
        weights=_weight_table(len(mode), leaves, of_leaves("ids"), of_leaves("weights")),
        tree=tree,
        roots=roots,
    )


def _from_opset_5(given: Mapping[str, Any]) -> TreeNodes:
    """TreeEnsemble lists its splits and its leaves apart, and a split may test membership of a set.

    Such a split becomes a chain of equality tests, each of which leads to the next where it fails. The result
    has the tests first, and then a leaf for each branch that ends in one, since trees may share leaves.
    """
    modes = _field(given, "nodes_modes")
    split, threshold = _tests(modes, _field(given, "nodes_splits"), _field(given, "membership_values"))
    first_test = np.searchsorted(split, np.arange(len(modes)))

    # `[2, splits]`: the true branches, and the false ones.
    targets = np.array([given["nodes_truenodeids"], given["nodes_falsenodeids"]])
    ends = np.array([given["nodes_trueleafs"], given["nodes_falseleafs"]]) > 0
    leaves, listed = len(split) + np.arange(ends.sum()), targets[ends]
    targets[ends], targets[~ends] = leaves, first_test[targets[~ends]]
    is_last = np.append(split[1:] != split[:-1], True)
    passed = np.concatenate([targets[0, split], leaves])
    failed = np.concatenate([np.where(is_last, targets[1, split], np.arange(len(split)) + 1), leaves])

    roots = first_test[given["tree_roots"]]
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
        tree=_tree_numbers(passed, failed, roots),
        roots=roots,
    )


def _tests(modes: Indices, splits: Array, members: Array) -> tuple[Indices, Array]:
    """The split that each test belongs to, in order, and the value that it compares with.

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


def _tree_numbers(passed: Indices, failed: Indices, roots: Indices) -> Indices:
    """The tree of each node, numbered in the order of the roots."""
    count = len(passed)
    branches = np.tile(np.arange(count), 2), np.concatenate([passed, failed])
    groups, group = connected_components(coo_array((np.ones(2 * count), branches), shape=(count, count)))
    if len(set(group[roots])) < len(roots):
        raise ValueError("Some trees share a split.")
    number = np.zeros(groups, np.intp)
    number[group[roots]] = np.arange(len(roots))
    return number[group]
