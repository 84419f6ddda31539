"""Small ONNX files with the operator TreeEnsemble, and a grid of points to try them on."""

import itertools

import numpy as np
from onnx import helper, numpy_helper

from core import Model, Schema

LEQ, MEMBER = 0, 6
FEATURES = [{"name": name, "kind": "integer", "min": 0, "max": 11, "nullable": True} for name in "abc"]
GRID = np.array(list(itertools.product([*range(12), np.nan], repeat=3)))


def ensemble_file(splits, leaves, roots, dtype, head, width=3):
    """A split is (mode, column, threshold or members, missing passes, true branch, false branch).

    A branch is (is a leaf, index), and a leaf (target, weight).
    """
    modes, columns, values, tracks, passed, failed = zip(*splits, strict=True)
    members = [
        m for mode, value in zip(modes, values, strict=True) if mode == MEMBER for m in (*value, np.nan)
    ]
    targets, weights = zip(*leaves, strict=True)
    node = helper.make_node(
        "TreeEnsemble",
        ["x"],
        ["sum"],
        domain="ai.onnx.ml",
        n_targets=2 if head == "Softmax" else 1,
        tree_roots=roots,
        nodes_modes=numpy_helper.from_array(np.array(modes, np.uint8)),
        nodes_featureids=columns,
        nodes_splits=numpy_helper.from_array(np.array([0 if np.ndim(v) else v for v in values], dtype)),
        nodes_missing_value_tracks_true=tracks,
        nodes_trueleafs=[branch[0] for branch in passed],
        nodes_truenodeids=[branch[1] for branch in passed],
        nodes_falseleafs=[branch[0] for branch in failed],
        nodes_falsenodeids=[branch[1] for branch in failed],
        leaf_targetids=targets,
        leaf_weights=numpy_helper.from_array(np.array(weights, dtype)),
        membership_values=numpy_helper.from_array(np.array(members, dtype)) if members else None,
    )
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    source, result = (
        helper.make_tensor_value_info(n, kind, [None, w]) for n, w in [("x", width), ("y", None)]
    )
    graph = helper.make_graph([node, helper.make_node(head, ["sum"], ["y"])], "trees", [source], [result])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 5)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets).SerializeToString()


def random_model(seed, dtype, head):
    random, splits, leaves = np.random.default_rng(seed), [], []

    def grow(depth, target):
        if not depth:
            leaves.append((target, random.normal(0, 0.6)))
            return 1, len(leaves) - 1
        index, mode = len(splits), int(random.choice([0, 1, 2, 3, 4, 5, MEMBER, MEMBER, MEMBER]))
        value = (
            random.choice(12, random.integers(1, 5), replace=False) if mode == MEMBER else random.integers(12)
        )
        splits.append((mode, int(random.integers(3)), value, int(random.integers(2))))
        branches = [grow(random.integers(depth), target) for _ in range(2)]
        splits[index] += tuple(branches)
        return 0, index

    roots = [grow(4, tree % 2 if head == "Softmax" else 0)[1] for tree in range(8)]
    content = ensemble_file(splits, leaves, roots, dtype, head)
    return Model(
        content, Schema.from_json(FEATURES), "1", output="logit" if head == "Identity" else "probability"
    )
