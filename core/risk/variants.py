"""Risk over a model's registered retrains (the paper's P3)."""

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import expit

from core.answers import Notice
from core.arrays import Array
from core.models.model import Model
from core.models.trees.stacked_trees import StackedTrees
from core.risk.entropic import entropic_risk
from core.risk.source import Measured, RiskSource, exact, tree_losses
from core.risk.surrogate import Surrogate
from core.settings import Settings


class Variants(RiskSource):
    """The risk over the scores of every variant of positive weight.

    The live model always counts, with a weight of 1 if it was given none.
    """

    # This is set only in the `lowered` copy, where it runs the networks in place of onnxruntime.
    _lowered_by: Surrogate | None = None

    def __init__(
        self, model: Model, variants: Sequence[tuple[Model, float]], settings: Settings, device: str = "cpu"
    ) -> None:
        super().__init__(model, settings, device)
        others = [(other, weight) for other, weight in variants if other is not model and weight > 0]
        own = sum(weight for other, weight in variants if other is model) or 1
        self._models = [model, *(other for other, _ in others)]
        weights = np.array([own, *(weight for _, weight in others)], dtype=float)
        self.weights = weights / weights.sum()

    @property
    def models(self) -> Sequence[Model]:
        return self._models

    @property
    def notices(self) -> list[Notice]:
        if len(self.models) > 1:
            return []
        return [
            Notice(
                "nothing_to_vary", "The model has one variant, so the risk is only its loss. Add retrains."
            )
        ]

    @cached_property
    def trees(self) -> StackedTrees | None:
        return self.model.stacked_with(tuple(self.models[1:]))

    @cached_property
    def lowered(self) -> RiskSource | None:
        if not self.surrogate or len(self.models) == 1:
            return None
        other = copy.copy(self)
        other._lowered_by, other.lowered = self.surrogate, None
        return other

    def losses(self, points: Array) -> Array:
        """Return the `[n, V]` losses of the V models at `[n, F]` points."""
        if surrogate := self._lowered_by:
            logits = surrogate.values(points)
            return expit(self.decision.cutoff_logit - np.fmax(logits, -np.inf))
        if self.trees:
            return tree_losses(self.trees.logits(points), self.decision)
        return self.decision.loss(np.stack([model.predict(points) for model in self.models], axis=1))

    def measure(self, points: Array) -> Measured:
        losses = self.losses(points)
        return exact(
            entropic_risk(losses, self.theta, self.weights), ((losses <= 0.5) @ self.weights).clip(0, 1)
        )

    def risk(self, points: Array) -> Array:
        return entropic_risk(self.losses(points), self.theta, self.weights)

    def distribution(self, point: Array) -> tuple[Array, Array]:
        return self.losses(point[None])[0], self.weights

    def _build_surrogate(self) -> Surrogate:
        return Surrogate(self.model, self.decision, self._networks, self.weights, self.theta, self.device)
