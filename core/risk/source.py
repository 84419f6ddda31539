"""The interface of a source of risk, which says whose scores stand for a retrained model.

A solver uses only what `RiskSource` offers, and never asks which subclass it has.
"""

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

# A total of flat trees that is this near to the cutoff, in log-odds, counts as lying on it.
ON_CUTOFF = 1e-6
# The size of a batch can change a network's score in its last digits. This margin, in log-odds, is far larger
# than that.
NEAR_CUTOFF = 0.01


class Measured(NamedTuple):
    """What `RiskSource.measure` returns. Each array has one entry for each point."""

    risk: Array
    approved_share: Array
    # Infinite where the risk is exact.
    effective_samples: Array


class RiskSource(ABC):
    """Turns `[n, F]` points into entropic risks, for one live model and one choice of θ, σ, k and seed."""

    # No score of the source has a smaller loss.
    least_loss = 0.0
    # True if the scores are taken at noisy copies of a point, and not at the point itself.
    is_sampled = False

    def __init__(self, model: Model, settings: Settings, device: str = "cpu") -> None:
        self.model, self.theta, self.device = model, settings.theta, Device(device)
        self.decision = model.decision.at_tier(settings.tier)
        # The weight of each of the `models`. The weights add up to 1.
        self.weights: Array = np.ones(1)
        # The `[F]` standard deviations of the noise, and the `[k, F]` offsets that `measure` adds to a point.
        self.noise: Array = np.zeros(len(model.schema))
        self.offsets: Array = self.noise[None]

    @property
    def has_noise(self) -> bool:
        return bool(self.noise.any())

    def search_offsets(self, samples: int) -> Array:
        """Return at most `samples` offsets for a search to steer by."""
        return self.offsets

    def around(self, points: Array, offsets: Array) -> Array:
        """Return the `[n, k, F]` noisy copies of `[n, F]` points at `[k, F]` offsets."""
        return points[:, None] + offsets

    def equivalent_loss(self, tau: Array) -> Array | None:
        """Return the live model's loss at which the risk is τ, if the risk is a formula of that loss alone.

        A risk below τ is then the same as a stricter cutoff. None says that the risk is the entropic risk of
        the `models`, with their `weights`, at the `offsets`.
        """
        return None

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
        """Return the full risk at `[n, F]` points. This is the risk that decides a status."""

    @abstractmethod
    def distribution(self, point: Array) -> tuple[Array, Array]:
        """Return the losses behind the risk at one `[F]` point, and their weights."""

    def score(self, points: Array) -> Array:
        """Return the live model's scores, as `Model.score` does.

        That method runs each point alone, which would keep a GPU waiting, so with a GPU only the points near
        a cutoff run alone.
        """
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
        """Return a risk for a search to steer by, from at most `samples` runs of a model per point.

        A sampled source uses other samples here than in `measure`, which a search must not be fitted to.
        """
        return self.risk(points)

    @cached_property
    def check_seconds(self) -> float:
        """How long `measure` takes for one point on this machine."""
        point = self.model.schema.examples(1)[:1]
        return cpu_seconds(lambda: self.measure(point))

    @property
    def check_runs(self) -> int:
        """How often `measure` runs a model for each point."""
        return len(self.models)

    def estimate_runs(self, samples: int) -> int:
        """Return how often `estimate` runs a model for each point."""
        return self.check_runs

    @abstractmethod
    def _build_surrogate(self) -> Surrogate: ...

    @cached_property
    def surrogate(self) -> Surrogate | None:
        """A smooth form of the risk with its gradient, or None unless every model can be lowered to torch."""
        return self._build_surrogate() if all(model.network for model in self.models) else None

    @property
    def lowered(self) -> "RiskSource | None":
        """A much quicker copy of this source that runs lowered networks in place of onnxruntime, or None.

        Its risks may differ in their last digits.
        """
        return None

    @cached_property
    def trees(self) -> StackedTrees | None:
        """The flat trees of all `models`, if each has them. They agree with onnxruntime, and are quicker."""
        return self.model.stacked_trees

    def linearizer(self, tau: Array, softened: bool = True) -> Callable[[Values], tuple[Values, Values]]:
        """Return a function from `[B, D]` design vectors to their `[B, 1]` smooth margins and gradients."""
        assert self.surrogate
        if not np.count_nonzero(tau < 1):
            return self.surrogate.approval
        return partial(self.surrogate.margin, target=self.surrogate.target(self.surrogate_tau(tau), softened))

    def resampled(self, draw: int) -> Surrogate:
        """Return the surrogate on a full set of fresh samples, if the source has samples."""
        assert self.surrogate
        return self.surrogate

    def surrogate_tau(self, tau: Array) -> Array:
        """Return the risk that the surrogate has where this source's risk is τ."""
        return tau if (loss := self.equivalent_loss(tau)) is None else loss

    @property
    def _networks(self) -> list[Network]:
        """The networks of those `models` that can be lowered to torch."""
        return [model.network for model in self.models if model.network]


def tree_losses(logits: Array, decision: Decision) -> Array:
    """Return the losses at logits from flat trees. A point on the cutoff passes, however its sum rounds."""
    margins = logits - decision.cutoff_logit
    return expit(-margins * (np.abs(margins) > ON_CUTOFF))


def exact(risk: Array, approved_share: Array) -> Measured:
    """Return the measurement of a risk that has no sampling error."""
    return Measured(risk, approved_share, np.full(len(risk), np.inf))
