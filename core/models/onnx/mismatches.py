"""Say why a file may score a row differently from the library that trained the model."""

from onnx import ModelProto

from core.models.onnx.editing import nodes_of
from core.models.onnx.graph import attributes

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


def mismatch_causes(proto: ModelProto, *, is_export: bool) -> str:
    """What to look at when a check fails. The exporter's faults that this graph allows come first."""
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
    """Whether some node or tensor has this in its name, which is how an exporter's converters can be told."""
    return any(part in name.lower() for node in proto.graph.node for name in (node.name, *node.output))
