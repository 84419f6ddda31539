"""Warnings about a model that loads, but may not be what its owner meant to register."""

from contextlib import suppress

import numpy as np

from core.answers import Notice
from core.arrays import Array
from core.features.schema import Schema
from core.models.model import Model
from core.models.onnx.editing import nodes_of
from core.models.onnx.export_faults import is_lightgbm, lossy_export
from core.models.onnx.graph import ENSEMBLES, attribute
from core.models.onnx.validation import are_probabilities

# A logit of 10 stands for odds of 22,000 to 1, and one of 20 for 500 million to 1.
HIGH_LOGIT = 10.0
EXTREME_LOGIT = 20.0


def model_warnings(model: Model, reference_points: Array | None) -> list[Notice]:
    """List what looks wrong with a model. `reference_points` are its `[n, F]` reference data, if any."""
    reference = reference_points if reference_points is not None and len(reference_points) else None
    found = [
        *model.scores.notices,
        _implausible_logits(model, reference),
        lossy_export(model.session.proto) if model.format == "onnx" else None,
        _summed_forest(model),
        _lost_missing_branches(model),
        _one_sided_decisions(model, reference),
        _not_lowered(model),
    ]
    return [notice for notice in found if notice]


def _not_lowered(model: Model) -> Notice | None:
    if not (reason := model.why_not_lowered):
        return None
    return Notice("not_lowered", f"The model has no gradients, so it gets the gradient-free search. {reason}")


def _one_sided_decisions(model: Model, reference: Array | None) -> Notice | None:
    if reference is None:
        return None
    scores = model.predict(reference)
    approved = model.decision.passes(scores[np.isfinite(scores)])
    advice = "Check cutoff, output, favorable_class, and the features' order and units."
    if not approved.any():
        return Notice("approves_none", f"The model approves no row of its reference data. {advice}")
    if approved.all():
        return Notice("approves_all", f"The model approves every row of its reference data. {advice}")
    return None


def _implausible_logits(model: Model, reference: Array | None) -> Notice | None:
    """Warn if outputs that were registered as logits look like a scorecard's points or like probabilities."""
    if model.output != "logit" or model.scores.link != "sigmoid":
        return None
    probes = _probes(model.schema)
    logits, typical = _logits(model, probes), _logits(model, probes if reference is None else reference)
    if not logits.size or not typical.size:
        return None
    span = f"The model's outputs run from {typical.min():.4g} to {typical.max():.4g}"
    # A sound linear model has extreme logits far from its data. Without data, only those of trees are
    # suspect.
    is_extreme = (reference is not None or model.has_trees) and np.median(np.abs(typical)) > EXTREME_LOGIT
    if is_extreme or (typical.min() >= 0 and np.median(typical) > HIGH_LOGIT):
        return Notice(
            "logits_look_like_points",
            f"{span}, which looks like a scorecard's points, not like logits. "
            "For points, set output to 'points' and give the cutoff in points.",
        )
    if are_probabilities(logits[:, None]):
        return Notice(
            "logits_look_like_probabilities",
            f"{span}, which looks like a probability. If it is one, set output to 'probability'.",
        )
    return None


def _logits(model: Model, points: Array) -> Array:
    """Return the finite values of the output that the sigmoid is applied to."""
    values = model.session.table_or_nan(points, model.scores.width)[:, model.scores.columns[0]]
    return values[np.isfinite(values)]


def _probes(schema: Schema) -> Array:
    """Return synthetic rows across the ranges. Half of them lie near the low ends, as skewed data does."""
    points = schema.examples(512, seed=4)
    numbers = ~schema.has_levels & ~schema.is_derived
    low, shares = schema.low[numbers], np.random.default_rng(0).random((256, numbers.sum())) ** 8
    points[256:, numbers] = low + (points[256:, numbers] - low) * shares
    return points


def _lost_missing_branches(model: Model) -> Notice | None:
    """Warn if missing values reach scikit-learn's trees, whose file sends them one way at every split."""
    session, is_nullable = model.session, np.array([feature.nullable for feature in model.schema.features])
    if session.proto.producer_name != "skl2onnx" or not is_nullable.any():
        return None
    points = np.where(is_nullable, np.nan, model.schema.examples(1))
    seen = {
        node.input[0]
        for node in nodes_of(session.proto, *ENSEMBLES)
        if not any(attribute(node, "nodes_missing_value_tracks_true", []))
    }
    for name in seen:
        with suppress(Exception):  # A graph that refuses missing values gives no wrong score for them.
            if np.isnan(session.tapped(name).table(points)).any():
                return Notice(
                    "missing_values_misread",
                    "Missing values reach trees whose file does not say which branch they take, so "
                    "applicants with one may get a wrong score. Fit the model behind a SimpleImputer, and "
                    "export it again.",
                )
    return None


def _summed_forest(model: Model) -> Notice | None:
    """Recognize the Booster of a LightGBM random forest, whose file does not say to average its trees.

    Boosted trees take small steps, or correct each other. A forest's trees each give the whole logit.
    """
    if not is_lightgbm(model.session.proto) or not model.trees or not (flat := model.trees.flat):
        return None
    logits = flat.value[flat.leaves(_probes(model.schema))]
    if logits.shape[1] < 5:
        return None
    first, last = np.array_split(logits, 2, axis=1)
    first, last = first.mean(1), last.mean(1)
    is_alike = last.std() > 0.3 and (first - last).std() < 0.4 * last.std()
    if not is_alike or abs(first.mean() - last.mean()) > 0.5 * last.std():
        return None
    return Notice(
        "forest_not_averaged",
        "The trees look like a LightGBM random forest, and the file adds them up where LightGBM averages "
        "them. Export the LGBMClassifier, not its Booster, and give checks.",
    )
