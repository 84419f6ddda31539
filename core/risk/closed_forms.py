"""The risk where a retrained model's score follows a known distribution around the live model's.

These are the paper's Examples 1 and 2. Below, `M` is the retrained model's score, and `m` is the live one.
"""

from abc import abstractmethod

import numpy as np
from scipy.optimize import brentq
from scipy.special import erfcx, log_ndtr, ndtr, ndtri

from core.arrays import Array
from core.models.model import Model
from core.risk.source import Measured, RiskSource, exact
from core.risk.surrogate import Surrogate
from core.settings import Settings

QUANTILES = 10_000
# A narrower law has the same risk to within this, and dividing by its spread would overflow.
LEAST_SPREAD = 1e-15


def uniform_risk(loss: Array, spread: float, theta: float) -> Array:
    """Return `1 − m + (1/θ) · log(sinh(θδ) / (θδ))`, the risk of `M ~ U[m − δ, m + δ]`.

    It can exceed 1, since `M` is not cut to [0, 1].
    """
    x = theta * spread
    excess = x * x / 6 - x**4 / 180 if x < 1e-2 else x + np.log(-np.expm1(-2 * x) / (2 * x))
    return loss + excess / theta


def truncated_gaussian_risk(loss: Array, spread: float, theta: float) -> Array:
    """Return `1 − m + θs²/2 + (1/θ) · log K`, the risk of `M ~ N(m, s²)` cut to [0, 1].

    `K = (Φ(β + sθ) − Φ(α + sθ)) / (Φ(β) − Φ(α))`, with `α = −m/s` and `β = (1 − m)/s`.
    """
    alpha, beta, shift = (loss - 1) / spread, loss / spread, spread * theta
    mass = ndtr(beta) - ndtr(alpha)
    if shift < 1e-4:
        # Dividing log K by so small a θ would lose its digits. The mean plus θ/2 times the variance is just
        # as exact here.
        low, high = (np.exp(-end * end / 2) / np.sqrt(2 * np.pi) / mass for end in (alpha, beta))
        variance = 1 + alpha * low - beta * high - (low - high) ** 2
        return loss - spread * (low - high) + shift * spread * variance / 2
    start, stop = alpha + shift, beta + shift
    rest = np.log(-np.expm1(log_ndtr(-stop) - log_ndtr(-start))) - np.log(mass)
    # Far in the tail, θs²/2 and log Φ are huge and cancel. The scaled erfc cancels them exactly.
    tail = 1 + (np.log(erfcx(np.maximum(start, 0) / np.sqrt(2)) / 2) - alpha * alpha / 2 + rest) / theta
    return np.where(start > 0, tail, loss + shift * spread / 2 + (log_ndtr(-start) + rest) / theta)


class ClosedForm(RiskSource):
    """A risk that rises with the live model's loss, and depends on nothing else."""

    def __init__(self, model: Model, settings: Settings, device: str = "cpu") -> None:
        super().__init__(model, settings, device)
        assert settings.spread
        self.spread = max(settings.spread, LEAST_SPREAD)

    @abstractmethod
    def of_loss(self, loss: Array) -> Array: ...

    @abstractmethod
    def approved_share(self, loss: Array) -> Array: ...

    @abstractmethod
    def quantiles(self, loss: Array, shares: Array) -> Array: ...

    def distribution(self, point: Array) -> tuple[Array, Array]:
        loss = self.decision.loss(self.model.predict(point[None]))
        shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
        return self.quantiles(loss, shares), np.full(QUANTILES, 1 / QUANTILES)

    def measure(self, points: Array) -> Measured:
        loss = self.decision.loss(self.model.predict(points))
        return exact(self.of_loss(loss), self.approved_share(loss))

    def _build_surrogate(self) -> Surrogate:
        return Surrogate(self.model, self.decision, self._networks, self.weights, self.theta, self.device)

    def equivalent_loss(self, tau: Array) -> Array:
        least, most = self.of_loss(np.array([0.0, 1.0]))

        def loss_at(risk: float) -> float:
            if risk == 1 or not least < risk < most:
                return float(risk > least or risk == 1)
            return brentq(lambda loss: self.of_loss(np.array(loss)) - risk, 0, 1)

        distinct, index = np.unique(tau, return_inverse=True)
        return np.array([loss_at(risk) for risk in distinct])[index]


class Uniform(ClosedForm):
    def __init__(self, model: Model, settings: Settings, device: str = "cpu") -> None:
        super().__init__(model, settings, device)
        self.least_loss = -self.spread

    def of_loss(self, loss: Array) -> Array:
        return uniform_risk(loss, self.spread, self.theta)

    def approved_share(self, loss: Array) -> Array:
        return (0.5 + (0.5 - loss) / (2 * self.spread)).clip(0, 1)

    def quantiles(self, loss: Array, shares: Array) -> Array:
        return loss + self.spread * (2 * shares - 1)


class TruncatedGaussian(ClosedForm):
    def of_loss(self, loss: Array) -> Array:
        return truncated_gaussian_risk(loss, self.spread, self.theta)

    def approved_share(self, loss: Array) -> Array:
        least, middle, most = (ndtr((end - loss) / self.spread) for end in (0, 0.5, 1))
        return (middle - least) / (most - least)

    def quantiles(self, loss: Array, shares: Array) -> Array:
        least, most = (ndtr((end - loss) / self.spread) for end in (0, 1))
        return loss + self.spread * ndtri(least + shares * (most - least))
