"""Write a fit as an ONNX file that is read with the live model's own definition."""

import numpy as np
from onnx import TensorProto

from core.arrays import Mask
from core.models.formats.builder import GraphBuilder
from core.models.model import Model
from core.models.onnx.writer import CLASS_SCORES, ML
from core.refits.family import Fit, Scaling


def export(model: Model, fit: Fit, scaling: Scaling, is_logit: bool) -> bytes:
    """Return a file that takes the schema's matrix, and gives points or a score for each class."""
    graph = GraphBuilder(model.schema)
    total = fit.add_to(graph, scaling)
    if scale := model.decision.points:
        return graph.serialize(
            graph.add("Add", graph.add("Mul", total, 1 / scale.slope), float(scale.center)), "refit", ()
        )
    classes, is_favorable = _classes(model)
    # The favorable classes share their probability equally, and so do the others.
    shares = 1 / np.where(is_favorable, is_favorable.sum(), (~is_favorable).sum())
    if is_logit:
        scores = graph.add("Add", graph.add("MatMul", total, 1.0 * is_favorable[None]), np.log(shares))
        scores = scores if model.stated_output == "logit" else graph.add("Softmax", scores)
    else:
        slopes = np.where(is_favorable, shares, -shares)
        scores = graph.add("Add", graph.add("MatMul", total, slopes[None]), shares * ~is_favorable)
    scores = graph.add("Cast", scores, to=TensorProto.FLOAT)
    named = graph.add("ZipMap", scores, domain=ML, classlabels_strings=classes)
    return graph.serialize(named, "refit", classes, CLASS_SCORES)


def _classes(model: Model) -> tuple[list[str], Mask]:
    """Return the live model's classes, and which of them are favorable."""
    scores = model.scores
    if not scores.classes:
        return [f"not {model.favorable_class}", model.favorable_class], np.array([False, True])
    scored = [0] if scores.is_complement else [1] if scores.width == 1 else scores.columns
    is_scored = np.isin(range(len(scores.classes)), scored)
    return list(map(str, scores.classes)), is_scored == (model.decision.approved_when == "at_least")
