"""Recognize and explain the faults of exporters that cannot be repaired, since part of the model is lost.

`lossy_export` finds the marks that such a loss leaves in a graph. A sound file can have such a mark by
chance, so it only warns. `mismatch_causes` lists the likely causes once the lender's own scores disagree.
"""

from collections import defaultdict

import numpy as np
from onnx import ModelProto, NodeProto

from core.answers import Notice
from core.models.onnx.editing import nodes_of, origin
from core.models.onnx.graph import attribute, attributes

FEATURES = "Check the features' order, encoding and units."
SPARSE_XGBOOST = "XGBoost fitted on a sparse one-hot matrix, where a zero counts as missing (make it dense)"
NATIVE_CATEGORIES = (
    "histogram boosting with categorical_features, whose splits on categories are lost (one-hot encode them)"
)
CALIBRATED_PIPELINE = (
    "a whole pipeline inside CalibratedClassifierCV (put the preprocessing in front of the calibration)"
)
XGBOOST_OPTIONS = (
    "An XGBoost file is also wrong with the objective binary:logitraw, as a Booster with reg:logistic, and "
    "with num_parallel_tree for three or more classes (fit an XGBClassifier with its default objective)."
)
LIGHTGBM_OPTIONS = (
    "A LightGBM file is also wrong with linear_tree, a sigmoid other than 1 or multiclassova, and as a "
    "Booster of a random forest (export the LGBMClassifier, without those options)."
)
CALIBRATED_SVC = (
    "A calibrated SVC is also wrong with probability=True and three or more classes (leave the option out)."
)
CATBOOST_OPTIONS = "A CatBoost file is also wrong with the loss MultiClassOneVsAll (use MultiClass)."
# XGBoost separates a column's present values from its missing ones at twice the largest value, plus 0.00001.
# In a sparse one-hot column every present value is 1, which gives this threshold.
ABOVE_ALL_ONES = float(np.float32(2.00001))


def mismatch_causes(proto: ModelProto, *, is_export: bool) -> str:
    """Return sentences that say what to check when the lender's scores differ from the file's.

    The faults of exporters that could have produced this very graph come first.
    """
    if not is_export:
        return FEATURES
    trees = nodes_of(proto, "TreeEnsembleClassifier", "TreeEnsembleRegressor")
    is_catboost = proto.producer_name == "CatBoost"
    # Of these exporters only XGBoost's leaves out the hit rates, also inside a scikit-learn pipeline.
    is_xgboost = not is_lightgbm(proto) and any("nodes_hitrates" not in attributes(node) for node in trees)
    is_xgboost &= proto.producer_name in ("OnnxMLTools", "skl2onnx")
    is_boosting = any(attributes(node).get("base_values") for node in trees)
    is_likely = {
        CALIBRATED_PIPELINE: _has_name(proto, "uncal_probability"),
        SPARSE_XGBOOST: is_xgboost,
        NATIVE_CATEGORIES: proto.producer_name == "skl2onnx" and is_boosting and not is_xgboost,
    }
    likely = "; ".join(cause for cause in is_likely if is_likely[cause])
    others = "; ".join(cause for cause in is_likely if not is_likely[cause])
    sentences = [
        likely and f"A graph like this one is exported wrongly from {likely}.",
        FEATURES,
        others and f"Exporters also write a wrong file from {others}.",
        is_likely[CALIBRATED_PIPELINE] and bool(nodes_of(proto, "SVMClassifier")) and CALIBRATED_SVC,
        is_xgboost and XGBOOST_OPTIONS,
        is_lightgbm(proto) and LIGHTGBM_OPTIONS,
        is_catboost and CATBOOST_OPTIONS,
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str) and sentence)


def is_lightgbm(proto: ModelProto) -> bool:
    return _has_name(proto, "lgbm") or _has_name(proto, "lightgbm")


def _has_name(proto: ModelProto, part: str) -> bool:
    """Return whether the name of some node or tensor contains `part`.

    That identifies an exporter's converter.
    """
    return any(part in name.lower() for node in proto.graph.node for name in (node.name, *node.output))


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
