"""Collect decision trees into one `TreeEnsemble` operator."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import numpy_helper

from core.errors import require
from core.models.formats.builder import GraphBuilder
from core.models.onnx.writer import INPUT

MAX_SPLITS = 2_000_000
# onnxruntime loads a tree by recursion.
MAX_DEPTH = 2000
TOO_LARGE = f"The model has more than {MAX_SPLITS:,} splits, or a tree more than {MAX_DEPTH:,} deep."
# The operator's numbers for the two comparisons that are used.
BRANCH_LEQ, BRANCH_MEMBER = 0, 6


class SplitCondition(NamedTuple):
    """A condition holds if a value is one of `members` or, where there are none, at most `threshold`.

    `column` is a column of the matrix, or the name of an `[n, 1]` tensor.
    """

    column: int | str
    threshold: float = 0.0
    members: Sequence[float] = ()
    holds_for_missing: bool = False


class Split(NamedTuple):
    """A split is an inner node. A child is a split, a leaf's value, or a function that returns either."""

    condition: SplitCondition
    if_true: "Node"
    if_false: "Node"


Node = Split | float | Callable[[], "Node"]


class TreeEnsemble:
    """An ensemble collects trees, and sums them for each of `targets` outputs."""

    def __init__(self, graph: GraphBuilder, targets: int) -> None:
        self._graph, self._targets = graph, targets
        self._roots: list[int] = []
        self._conditions: list[SplitCondition] = []
        # For each split, its true and its false child: a split's index, or the complement of a leaf's.
        self._children: list[list[int]] = []
        self._leaf_values: list[float] = []
        self._leaf_targets: list[int] = []

    def add_tree(self, root: Node, target: int = 0) -> None:
        root = _resolved(root)
        if not isinstance(root, Split):
            # The operator has no tree without a split.
            root = Split(SplitCondition(0, np.inf, holds_for_missing=True), root, root)
        self._roots.append(len(self._conditions))
        pending: list[tuple[Node, list[int], int, int]] = [(root, [0], 0, 0)]
        while pending:
            node, siblings, side, depth = pending.pop()
            node = _resolved(node)
            if isinstance(node, Split):
                require(depth < MAX_DEPTH and len(self._conditions) < MAX_SPLITS, "file_id", TOO_LARGE)
                siblings[side], children = len(self._conditions), [0, 0]
                self._conditions.append(node.condition)
                self._children.append(children)
                pending += [(node.if_false, children, 1, depth + 1), (node.if_true, children, 0, depth + 1)]
            else:
                siblings[side] = ~len(self._leaf_values)
                self._leaf_values.append(node)
                self._leaf_targets.append(target)

    def add_to_graph(self) -> str:
        """Add the operator, and return the name of its `[n, targets]` sums."""
        graph, conditions = self._graph, self._conditions
        tensors = list(dict.fromkeys(c.column for c in conditions if isinstance(c.column, str)))
        appended: dict[int | str, int] = {name: graph.width + i for i, name in enumerate(tensors)}
        children = np.array(self._children)
        is_leaf, indices = (children < 0).astype(int), np.where(children < 0, ~children, children)
        members = [value for c in conditions if c.members for value in (*c.members, np.nan)]
        optional: dict[str, Any] = {"membership_values": _tensor(members)} if members else {}
        return graph.add(
            "TreeEnsemble",
            graph.add("Concat", INPUT, *tensors, axis=1) if tensors else INPUT,
            domain="ai.onnx.ml",
            n_targets=self._targets,
            tree_roots=self._roots,
            nodes_featureids=[appended.get(c.column, c.column) for c in conditions],
            nodes_modes=_tensor([BRANCH_MEMBER if c.members else BRANCH_LEQ for c in conditions], np.uint8),
            nodes_splits=_tensor([c.threshold for c in conditions]),
            nodes_missing_value_tracks_true=[int(c.holds_for_missing) for c in conditions],
            nodes_truenodeids=indices[:, 0].tolist(),
            nodes_trueleafs=is_leaf[:, 0].tolist(),
            nodes_falsenodeids=indices[:, 1].tolist(),
            nodes_falseleafs=is_leaf[:, 1].tolist(),
            leaf_targetids=self._leaf_targets,
            leaf_weights=_tensor(self._leaf_values),
            **optional,
        )


def _resolved(node: Node) -> Split | float:
    while callable(node):
        node = node()
    return node


def _tensor(values: Sequence[float], dtype: type = np.float64) -> Any:
    return numpy_helper.from_array(np.array(values, dtype))
