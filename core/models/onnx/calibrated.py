"""Correct the graphs that skl2onnx writes for scikit-learn's `CalibratedClassifierCV`."""

import re

import numpy as np
from onnx import ModelProto, numpy_helper

from core.answers import Notice
from core.models.onnx.editing import constant, insert_node, nodes_of, origin, replace_node, set_attributes
from core.models.onnx.graph import attribute, constants

# A sigmoid calibration of logits has a slope of about 1 or less, and one of probabilities of 3 or more.
DIVIDING_SLOPE = 2.5
# Both are steeper after few rounds of boosting, whose scores are too timid. The divide rises by this /
# rounds.
FEW_ROUNDS = 10


def feed_lightgbm_logits(proto: ModelProto) -> Notice | None:
    """Give a calibration LightGBM's logits, if it was fitted on those. The file always gives probabilities.

    It was fitted on logits from LightGBM 4.7, which added `decision_function`, and on probabilities before.
    The file names no version, so the calibration's own numbers have to tell. The notice says what was
    assumed.
    """
    columns = [node for node in nodes_of(proto, "ArrayFeatureExtractor") if node.name.startswith("CaliAFE")]
    boosters = [
        node
        for node in (origin(proto, column.input[0]) for column in columns)
        if attribute(node, "post_transform") in (b"LOGISTIC", b"SOFTMAX")
        and node.op_type == "TreeEnsembleClassifier"
        and node.output[1].startswith("probability_tensor")
    ]
    if not boosters:
        return None
    notice = None
    if thresholds := _constants_named(proto, "calibrator_x"):
        takes_logits = min(thresholds) < 0 or max(thresholds) > 1
    else:
        trees, classes = (len(set(attribute(boosters[0], name))) for name in ("class_treeids", "class_ids"))
        slope = np.median(np.abs(_constants_named(proto, "a")))
        takes_logits = bool(slope < DIVIDING_SLOPE + FEW_ROUNDS * classes / trees)
        notice = Notice(
            "assumed_calibration_input",
            "The file calibrates a LightGBM model, and does not say whether the calibration was fitted on "
            "logits, as from LightGBM 4.7, or on probabilities, as before. Going by its slope, it is given "
            f"{'logits' if takes_logits else 'probabilities'}. Give checks to confirm that. If they fail, "
            "calibrate with method='isotonic'.",
        )
    for node in boosters if takes_logits else ():
        set_attributes(node, post_transform="NONE")
    return notice


def _constants_named(proto: ModelProto, stem: str) -> list[float]:
    """The values of all constants with this name, which the exporter numbers where it repeats."""
    tensors = [tensor for name, tensor in constants(proto.graph).items() if re.fullmatch(rf"{stem}\d*", name)]
    return [value for tensor in tensors for value in numpy_helper.to_array(tensor).ravel().tolist()]


def interpolate_isotonic_calibration(proto: ModelProto) -> None:
    """Isotonic calibration interpolates between its thresholds. Its file takes the nearest one's value.

    The right value is the first threshold's, plus a part of each rise from one threshold to the next.
    """
    for name in [node.output[0] for node in nodes_of(proto, "ArrayFeatureExtractor")]:
        lookup = origin(proto, name)
        if not lookup.input[0].startswith("calibrator_y"):
            continue
        scores, thresholds = origin(proto, lookup.input[1], ("ArgMin", "Abs")).input
        x, y = constant(proto, thresholds), constant(proto, lookup.input[0])
        if x is None or y is None or len(x) < 2:
            continue
        # Two thresholds may have become one in float32.
        widths = np.maximum(np.diff(x), np.finfo(x.dtype).tiny)
        parts = insert_node(proto, "Div", insert_node(proto, "Sub", scores, x[:-1]), widths)
        parts = insert_node(proto, "Min", insert_node(proto, "Relu", parts), np.ones(1, x.dtype))
        rise = insert_node(proto, "MatMul", parts, np.diff(y)[:, None])
        replace_node(lookup, "Identity", insert_node(proto, "Add", rise, y[:1]))
