"""Recognize exports that have lost a part of their model, by the marks that the loss leaves in the graph.

A sound file can have such a mark by chance, so the lender's own scores have the last word.
"""

from collections import defaultdict

import numpy as np
from onnx import ModelProto, NodeProto

from core.answers import Notice
from core.models.onnx.editing import nodes_of, origin
from core.models.onnx.graph import attribute
from core.models.onnx.mismatches import CALIBRATED_PIPELINE, NATIVE_CATEGORIES, SPARSE_XGBOOST

# XGBoost parts a column's present values from its missing ones at twice the largest value, plus 0.00001.
# In a sparse one-hot column, every present value is 1.
ABOVE_ALL_ONES = float(np.float32(2.00001))


def lossy_export(proto: ModelProto) -> Notice | None:
    """Return a warning that names the loss, if the graph has the mark of one."""
    if cause := _cause(proto):
        return Notice("lossy_export", f"The file looks like a wrong export from {cause}.")
    return None


def _cause(proto: ModelProto) -> str | None:
    for trees in nodes_of(proto, "TreeEnsembleClassifier", "TreeEnsembleRegressor"):
        thresholds = _thresholds_by_column(trees)
        if {ABOVE_ALL_ONES} in thresholds.values():
            return SPARSE_XGBOOST
        # Histogram boosting moves its categories to the front, and their splits are exported as "at most 0".
        is_boosting = proto.producer_name == "skl2onnx" and attribute(trees, "base_values")
        is_histogram = is_boosting and any(attribute(trees, "nodes_missing_value_tracks_true", ()))
        if is_histogram and thresholds and thresholds[min(thresholds)] == {0}:
            return NATIVE_CATEGORIES
    # The calibration of a linear model was fitted on logits. Around a pipeline, it is given probabilities.
    for column in nodes_of(proto, "ArrayFeatureExtractor"):
        if column.name.startswith("CaliAFE"):
            source = origin(proto, column.input[0], ("Identity", "Cast", "Normalizer"))
            if (
                source.op_type == "LinearClassifier"
                and attribute(source, "post_transform", b"NONE") != b"NONE"
            ):
                return CALIBRATED_PIPELINE
    return None


def _thresholds_by_column(trees: NodeProto) -> dict[int, set[float]]:
    found = defaultdict(set)
    parts = (attribute(trees, f"nodes_{name}", ()) for name in ("featureids", "values", "modes"))
    for column, threshold, mode in zip(*parts, strict=False):
        if mode != b"LEAF":
            found[column].add(threshold)
    return found
