"""What every source of risk offers. Searches do not know which one they have."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from core.answers import Notice
from core.features import Array
from core.models.model import Model
from core.risk.surrogate import Surrogate
from core.settings import Settings


class Measured(NamedTuple):
    """Arrays over the points."""

    risk: Array
    approved_share: Array
    # Infinite where the risk is exact.
    effective_samples: Array


class RiskSource(ABC):
    """Turns `[n, F]` points into entropic risks, for one live model and one choice of θ, σ, k and seed."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.theta = model, settings.theta

    @property
    def models(self) -> Sequence[Model]:
        """Every model whose scores count, the live one first."""
        return [self.model]

    @property
    def notices(self) -> list[Notice]:
        """Warnings that hold for every point."""
        return []

    @abstractmethod
    def measure(self, points: Array) -> Measured:
        """The risk that decides a status."""

    def risk(self, points: Array) -> Array:
        return self.measure(points).risk

    def estimate(self, points: Array, samples: int) -> Array:
        """The risk for a search to steer by, from at most `samples` runs of a model per point.

        A sampled source uses other samples here than in `measure`, which a search must not be fitted to.
        """
        return self.risk(points)

    @abstractmethod
    def surrogate(self) -> Surrogate | None:
        """The risk with its gradient, on the source's device, where every model lowers to torch."""


def exact(risk: Array, approved_share: Array) -> Measured:
    return Measured(risk, approved_share, np.full(len(risk), np.inf))
