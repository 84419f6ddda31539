"""Describe a model as a sum of leaves or of weighted features, which is the form that a proof needs."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from core.arrays import Array
from core.decision import finite_logit
from core.features.schema import Schema
from core.models.networks.design import Design
from core.models.networks.network import Network
from core.models.onnx.scores import Scores
from core.models.trees.flat_trees import FlatTrees

PROBES = 384
# A total's error is taken to be SAFETY times the largest one that the probes show, plus LEAST_ERROR.
SAFETY, LEAST_ERROR = 5, 1e-5
# Probabilities nearer than this to 0 or 1 have too few digits to show an error in log-odds.
SATURATED = 0.02
# If fewer than FEW_PROBES probes have unsaturated probabilities, UNMEASURED_ERROR replaces LEAST_ERROR.
FEW_PROBES, UNMEASURED_ERROR = 16, 2e-3
# The relative rounding error of a float32, with room for a few steps of arithmetic.
FLOAT32_ERROR = 4e-7


@dataclass(frozen=True)
class Additive:
    """A model whose *total* is `bias` plus the leaves of `trees`, or plus `weights` times the design vector.

    It is the favorable log-odds, or the probability where the trees say so. It lies within `error` of
    onnxruntime's, plus `relative_error` times the size of the weighted terms. A probability is then rounded
    by up to `score_error`.
    """

    bias: float
    trees: FlatTrees | None = None
    weights: Array = field(default_factory=lambda: np.empty(0))
    error: float = 0.0
    relative_error: float = 0.0
    score_error: float = 0.0

    @property
    def is_logit(self) -> bool:
        return not self.trees or self.trees.is_logit

    @property
    def scores_all(self) -> bool:
        """True if every leaf has a score."""
        return not self.trees or not np.isnan(self.trees.value[self.trees.is_leaf]).any()

    def total_at(self, logit: float) -> float:
        """Return the least total whose probability can reach these log-odds once it has been rounded."""
        probability = expit(logit) - self.score_error
        if not self.is_logit:
            return probability
        return float(finite_logit(np.asarray(probability))) if self.score_error else logit

    def logit_at(self, totals: Array) -> Array:
        return totals if self.is_logit else finite_logit(totals)


def read_additive(scores: Scores, schema: Schema, source: FlatTrees | Network) -> Additive:
    """Return the sum behind flat trees or behind a network without hidden layers, and measure its error."""
    points = _probes(schema)
    if isinstance(source, FlatTrees):
        model, totals = Additive(source.bias, source), source.totals(points)
    else:
        weights, bias = source.head.weights[0].double().numpy()[:, 0], float(source.head.bias)
        vectors = Design(schema).encode(points)
        # The weights were measured across the features' whole ranges, and carry the rounding of sums there.
        size = abs(bias) + np.abs(vectors).max(0) @ np.abs(weights)
        model = Additive(bias, None, weights, FLOAT32_ERROR * size, FLOAT32_ERROR)
        totals = bias + vectors @ weights
    probabilities = scores.probability(points)
    is_telling = np.abs(probabilities - 0.5) < 0.5 - SATURATED * model.is_logit
    errors = np.abs(totals - (finite_logit(probabilities) if model.is_logit else probabilities))[is_telling]
    least = LEAST_ERROR if len(errors) >= FEW_PROBES else UNMEASURED_ERROR
    error = model.error + least + SAFETY * float(errors.max(initial=0))
    return replace(model, error=error, score_error=0 if scores.decision.points else FLOAT32_ERROR)


def _probes(schema: Schema) -> Array:
    """Return test points across the ranges and near their low ends. A third of them have missing values."""
    points, random = schema.examples(PROBES, seed=4), np.random.default_rng(0)
    numbers = ~schema.has_levels & ~schema.is_derived
    low, shares = schema.low[numbers], random.random((PROBES // 2, numbers.sum())) ** 4
    points[::2, numbers] = low + (points[::2, numbers] - low) * shares
    points = np.where([feature.kind == "integer" for feature in schema.features], np.rint(points), points)
    is_missing = (random.random(points[::3].shape) < 0.3) & [f.nullable for f in schema.features]
    points[::3][is_missing] = np.nan
    return points
