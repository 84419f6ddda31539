"""Correct the graphs that exporters are known to write wrongly, where the file still holds the right score.

Each repair recognizes one pattern and rewrites it in place. The stored file is never changed.
"""

import re

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, numpy_helper
from scipy.special import logit

from core.answers import Notice
from core.models.onnx.editing import (
    PASSING,
    PICKING,
    class_count,
    constant,
    insert_node,
    nodes_of,
    origin,
    replace_node,
    set_attributes,
)
from core.models.onnx.graph import Output, attribute, attributes, class_labels, constants, real_inputs

TRAINING_MODE = Notice(
    "training_mode",
    "The network was exported in training mode. It is run for inference: Dropout is off, and batch "
    "normalization uses the running statistics in the file, which the export's example may have moved. "
    "Call eval() on the trained module and export it again.",
)
ASSUMED_LDA = Notice(
    "assumed_discriminant_analysis",
    "The file has a two-class linear model with a softmax, which skl2onnx writes for "
    "LinearDiscriminantAnalysis with twice the right logit, so the logit is halved. If it is a "
    "LogisticRegression with multi_class='multinomial', fit it without that option and export it again.",
)
# A sigmoid calibration of logits has a slope of about 1 or less, and one of probabilities of 3 or more.
DIVIDING_SLOPE = 2.5
# Both slopes are steeper after few rounds of boosting, whose scores are too timid. So the dividing slope
# rises by this number over the number of rounds.
FEW_ROUNDS = 10


def repair(proto: ModelProto, output: Output) -> list[Notice]:
    """Apply every repair that fits the graph, and return what the model's owner should be told."""
    notices = [TRAINING_MODE] if _switch_to_inference(proto) else []
    if proto.producer_name == "skl2onnx":
        if _halve_discriminant_logit(proto) and "LinearDiscriminantAnalysis" not in proto.graph.name:
            notices.append(ASSUMED_LDA)
        _undo_negated_svc_probabilities(proto, output)
        _narrow_stacked_scores(proto)
        _undo_negated_distances(proto)
        notices += filter(None, [_feed_lightgbm_logits(proto)])
        _interpolate_isotonic_calibration(proto)
    # A pipeline that ends in LightGBM or XGBoost is written by both exporters, and names the first.
    if proto.producer_name in ("skl2onnx", "OnnxMLTools"):
        _average_lightgbm_forest(proto)
        _merge_xgboost_parallel_trees(proto)
    for node in nodes_of(proto, "TreeEnsembleClassifier"):
        _move_base_values_into_leaves(node)
        # Gradient boosting with init="zero" has one base value for all classes, which onnxruntime refuses.
        if class_count(node) > 2 and attribute(node, "base_values") == [0]:
            set_attributes(node, base_values=None)
    return notices


def _switch_to_inference(proto: ModelProto) -> bool:
    """Turn off training mode in Dropout and BatchNormalization, and say whether it was on anywhere."""
    was_training = False
    for node in nodes_of(proto, "Dropout"):
        is_training = constant(proto, node.input[2]) if len(node.input) > 2 else None
        if is_training is not None and is_training.any():
            del node.input[1:]
            was_training = True
    for node in nodes_of(proto, "BatchNormalization"):
        # Before opset 14, further outputs are what selects training mode.
        if attributes(node).get("training_mode") or any(node.output[1:]):
            set_attributes(node, training_mode=None)
            del node.output[1:]
            was_training = True
    return was_training


def _halve_discriminant_logit(proto: ModelProto) -> bool:
    """Repair two-class discriminant analysis, and return whether the graph had any.

    Its probability is `sigmoid(z)`, but its file computes `softmax([−z, z])`, which doubles the logit.
    """
    if "LogisticRegression" in proto.graph.name:
        return False
    found = False
    for node in nodes_of(proto, "LinearClassifier"):
        given = attributes(node)
        if (
            class_count(node) == 2
            and given.get("post_transform") == b"SOFTMAX"
            and not given.get("multi_class")
        ):
            set_attributes(node, post_transform="LOGISTIC")
            found = True
    # A float64 export spells the same model as MatMul, Add and Softmax.
    for node in nodes_of(proto, "Softmax"):
        total = origin(proto, node.input[0])
        if total.op_type == "Add" and (product := origin(proto, total.input[0])).op_type == "MatMul":
            weights = constant(proto, product.input[1])
            if weights is not None and weights.shape[1:] == (2,) and not weights.sum(1).any():
                replace_node(node, "Sigmoid", node.input[0])
                found = True
    return found


def _undo_negated_svc_probabilities(proto: ModelProto, output: Output) -> None:
    """Repair a two-class `SVC(probability=True)`, which `raw_scores` exports with negated probabilities.

    Inside `CalibratedClassifierCV`, those stand where decision values belong.
    """
    for node in nodes_of(proto, "Mul"):
        if not node.input[1].startswith("minus_one"):
            continue
        machine = origin(proto, node.input[0])
        if "prob_a" not in attributes(machine):
            continue
        if output == "logit" or "uncal_probability" in node.output[0]:
            set_attributes(machine, prob_a=None, prob_b=None)
        else:
            replace_node(node, "Identity", node.input[0])


def _undo_negated_distances(proto: ModelProto) -> None:
    """Repair nearest neighbors with `weights="distance"`.

    Their file negates the distances, so that all neighbors get the same weight.
    """
    for node in nodes_of(proto, "Max"):
        product = origin(proto, node.input[0])
        if product.op_type != "Mul" or attribute(origin(proto, product.input[0]), "largest") != 0:
            continue
        if (factor := constant(proto, product.input[1])) is not None and (factor == -1).all():
            replace_node(product, "Identity", product.input[0])


def _narrow_stacked_scores(proto: ModelProto) -> None:
    """Repair a two-class `StackingClassifier`.

    It takes one column from each estimator, but decision values are exported as two columns.
    """
    for node in nodes_of(proto, "Concat"):
        if node.output[0].startswith("stack_tra_merged") and len(class_labels(proto.graph)) == 2:
            for index, name in enumerate(node.input):
                if "_castio" in name and origin(proto, name).op_type not in PICKING:
                    node.input[index] = _second_class_column(proto, name)


def svm_margins(proto: ModelProto, scores: str) -> str | None:
    """Add a tensor with the right decision values, if `scores` are those of one SVC or of one-vs-rest SVMs.

    A two-class SVC's come with the opposite sign. `OneVsRestClassifier` also divides them by their sum.
    """
    if (last := origin(proto, scores)).op_type == "SVMClassifier" and _gives_margins(last):
        return _second_class_column(proto, scores)
    joined = origin(proto, scores, (*PASSING, "Div"))
    if joined.op_type == "Concat" and joined.output[0].startswith("merged_prob"):
        joined = origin(proto, joined.input[-1])
    if joined.op_type != "Concat" or not joined.output[0].startswith("concatenated"):
        return None
    machines = [origin(proto, name, PASSING + PICKING) for name in joined.input]
    if not all(map(_gives_margins, machines)):
        return None
    columns = [_second_class_column(proto, machine.output[-1]) for machine in machines]
    return insert_node(proto, "Concat", *columns, axis=1)


def _gives_margins(node: NodeProto) -> bool:
    """Return whether a node gives the decision values of a two-class model.

    An Add counts, since a linear model in float64 ends in one.
    """
    given = attributes(node)
    is_raw = class_count(node) == 2 and given.get("post_transform") == b"NONE" and "prob_a" not in given
    return node.op_type == "Add" or (is_raw and node.op_type in ("LinearClassifier", "SVMClassifier"))


def _second_class_column(proto: ModelProto, scores: str) -> str:
    """Add a tensor with only the second class's score. SVMClassifier has that decision value first."""
    machine = origin(proto, scores)
    column = 0 if machine.op_type == "SVMClassifier" and _gives_margins(machine) else 1
    return insert_node(proto, "ArrayFeatureExtractor", scores, np.array([column]), domain="ai.onnx.ml")


def _average_lightgbm_forest(proto: ModelProto) -> None:
    """Repair a LightGBM random forest, which averages its trees' logits.

    Its file sums them instead, and then divides the probability.
    """
    for node in nodes_of(proto, "Concat"):
        division = origin(proto, node.input[-1])
        if division.op_type != "Div" or not division.output[0].startswith("modified_first_col"):
            continue
        trees = origin(proto, division.input[0], PICKING)
        given = attributes(trees)
        rounds = len(set(given["class_treeids"])) / len(set(given["class_ids"]))
        set_attributes(trees, class_weights=[weight / rounds for weight in given["class_weights"]])
        replace_node(node, "Identity", trees.output[1])


def _merge_xgboost_parallel_trees(proto: ModelProto) -> None:
    """Repair a two-class XGBoost model whose `num_parallel_tree` trees onnxmltools took for as many classes.

    It then repeats the base score, which is a probability, once for each. A real softmax over two classes has
    base values that are opposite, or both 0.5.
    """
    for node in nodes_of(proto, "TreeEnsembleClassifier"):
        bases = attribute(node, "base_values", [])
        is_repeated = len(bases) > 1 and len(set(bases)) == 1 and 0 < bases[0] < 1
        is_softmax = attribute(node, "post_transform") == b"SOFTMAX"
        if class_count(node) == 2 and is_softmax and is_repeated and (len(bases) > 2 or bases[0] != 0.5):
            set_attributes(
                node,
                class_ids=[0] * len(attribute(node, "class_ids")),
                base_values=[float(logit(bases[0]))],
                post_transform="LOGISTIC",
            )


def _move_base_values_into_leaves(node: NodeProto) -> None:
    """Work around onnxruntime, which swaps two classes that each have weights and a base value.

    CatBoost's files can be like that. Every row reaches one leaf of the first tree, so the base values can be
    added to those leaves instead.
    """
    bases = attribute(node, "base_values", [])
    if len(bases) != 2 or set(attribute(node, "class_ids")) != {0, 1} or not attribute(node, "class_weights"):
        return
    given = attributes(node)
    first = given["nodes_treeids"][0]
    nodes = zip(given["nodes_treeids"], given["nodes_nodeids"], given["nodes_modes"], strict=True)
    leaves = [number for tree, number, mode in nodes if tree == first and mode == b"LEAF"]
    set_attributes(
        node,
        base_values=None,
        class_treeids=given["class_treeids"] + [first] * 2 * len(leaves),
        class_nodeids=given["class_nodeids"] + np.repeat(leaves, 2).tolist(),
        class_ids=given["class_ids"] + [0, 1] * len(leaves),
        class_weights=given["class_weights"] + bases * len(leaves),
    )


def mixes_precisions(proto: ModelProto) -> bool:
    """Return whether this is a float64 export with trees, which give float32 whatever skl2onnx expects."""
    kinds = [value.type.tensor_type.elem_type for value in real_inputs(proto.graph)]
    return TensorProto.DOUBLE in kinds and bool(nodes_of(proto, "TreeEnsembleClassifier"))


def convert_to_float32(proto: ModelProto) -> None:
    """Make every float64 input, weight and cast of a graph float32."""
    for value in proto.graph.input:
        if value.type.tensor_type.elem_type == TensorProto.DOUBLE:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    settings = [setting for node in proto.graph.node for setting in node.attribute]
    for tensor in [*proto.graph.initializer, *(setting.t for setting in settings)]:
        if tensor.data_type == TensorProto.DOUBLE:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for setting in settings:
        if setting.name == "to" and setting.i == TensorProto.DOUBLE:
            setting.i = TensorProto.FLOAT


def _feed_lightgbm_logits(proto: ModelProto) -> Notice | None:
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
            f"{'logits' if takes_logits else 'probabilities'}. If that is wrong, calibrate with "
            "method='isotonic'.",
        )
    for node in boosters if takes_logits else ():
        set_attributes(node, post_transform="NONE")
    return notice


def _constants_named(proto: ModelProto, stem: str) -> list[float]:
    """Return the values of all constants with this name. The exporter numbers a name that repeats."""
    tensors = [tensor for name, tensor in constants(proto.graph).items() if re.fullmatch(rf"{stem}\d*", name)]
    return [value for tensor in tensors for value in numpy_helper.to_array(tensor).ravel().tolist()]


def _interpolate_isotonic_calibration(proto: ModelProto) -> None:
    """Make an isotonic calibration interpolate between its thresholds, as scikit-learn does.

    The exported file takes the nearest threshold's value instead. The right value is the first threshold's,
    plus a part of each rise from one threshold to the next.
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
