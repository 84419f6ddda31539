"""What every source of risk offers. Searches do not know which one they have."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from core.answers import Notice
from core.arrays import Array
from core.decision import Decision
from core.device import Device, Values
from core.models.model import Model
from core.models.networks.network import Network
from core.models.trees.stacked_trees import StackedTrees
from core.risk.surrogate import Surrogate
from core.settings import Settings
from core.timing import cpu_seconds

# In logits, how near to the cutoff a total of flat trees counts as lying on it.
ON_CUTOFF = 1e-6
# In logits, far more than the size of a batch can move a network's score.
NEAR_CUTOFF = 0.01


class Measured(NamedTuple):
    """Arrays over the points."""

    risk: Array
    approved_share: Array
    # Infinite where the risk is exact.
    effective_samples: Array


class RiskSource(ABC):
    """Turns `[n, F]` points into entropic risks, for one live model and one choice of θ, σ, k and seed."""

    # No score of the source has a smaller loss.
    least_loss = 0.0

    def __init__(self, model: Model, settings: Settings, device: str = "cpu") -> None:
        self.model, self.theta, self.device = model, settings.theta, Device(device)
        self.decision = model.decision.at_tier(settings.tier)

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

    @abstractmethod
    def distribution(self, point: Array) -> tuple[Array, Array]:
        """The losses behind the risk at one `[F]` point, and their weights."""

    def score(self, points: Array) -> Array:
        """`Model.score`. On a GPU that would hold up the card, so only points near a cutoff run alone."""
        if self.device.is_numpy or not self.model.network:
            return self.model.score(points)
        scores, decision = self.model.predict(points), self.decision
        cutoffs = decision.logit(np.array([decision.cutoff, *decision.tiers.values()]))
        is_near = (np.abs(decision.logit(scores)[:, None] - cutoffs) < NEAR_CUTOFF).any(1)
        scores[is_near] = self.model.score(points[is_near])
        return scores

    def risk(self, points: Array) -> Array:
        return self.measure(points).risk

    def estimate(self, points: Array, samples: int) -> Array:
        """The risk for a search to steer by, from at most `samples` runs of a model per point.

        A sampled source uses other samples here than in `measure`, which a search must not be fitted to.
        """
        return self.risk(points)

    @cached_property
    def check_seconds(self) -> float:
        """What `measure` takes for one point, on this machine."""
        point = self.model.schema.examples(1)[:1]
        return cpu_seconds(lambda: self.measure(point))

    @property
    def check_runs(self) -> int:
        """The runs of a model that `measure` makes for each point."""
        return len(self.models)

    def estimate_runs(self, samples: int) -> int:
        """The runs of a model that `estimate` makes for each point."""
        return self.check_runs

    @abstractmethod
    def _build_surrogate(self) -> Surrogate: ...

    @cached_property
    def surrogate(self) -> Surrogate | None:
        """The risk with its gradient, on the source's device, where every model lowers to torch."""
        return self._build_surrogate() if all(model.network for model in self.models) else None

    @property
    def lowered(self) -> "RiskSource | None":
        """The same risk by the lowered networks, if that is much quicker. Its last digits may differ."""
        return None

    @cached_property
    def trees(self) -> StackedTrees | None:
        """The flat trees of all `models`, if each has them. They agree with onnxruntime, and are quicker."""
        return self.model.stacked_trees

    def linearizer(self, tau: Array, softened: bool = True) -> Callable[[Values], tuple[Values, Values]]:
        """From `[B, D]` design vectors to the surrogate's `[B, 1]` margins at `tau`, and their gradients."""
        assert self.surrogate
        if not np.count_nonzero(tau < 1):
            return self.surrogate.approval
        return partial(self.surrogate.margin, target=self.surrogate.target(self.surrogate_tau(tau), softened))

    def resampled(self, draw: int) -> Surrogate:
        """The surrogate on a full set of fresh samples, if the source has samples."""
        assert self.surrogate
        return self.surrogate

    def surrogate_tau(self, tau: Array) -> Array:
        """The surrogate's risk where this source's is τ."""
        return tau

    @property
    def _networks(self) -> list[Network]:
        """Those of the `models` that lower."""
        return [model.network for model in self.models if model.network]


def tree_losses(logits: Array, decision: Decision) -> Array:
    """The losses at logits from flat trees. Points right on the cutoff pass, however their sum rounds."""
    margins = logits - decision.cutoff_logit
    return expit(-margins * (np.abs(margins) > ON_CUTOFF))


def exact(risk: Array, approved_share: Array) -> Measured:
    return Measured(risk, approved_share, np.full(len(risk), np.inf))
