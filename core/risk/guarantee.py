"""Bounds on the risk that hold with a stated probability."""

import math

import numpy as np

from core.answers import Guarantee
from core.arrays import Array
from core.risk.entropic import entropic_risk
from core.risk.neighborhood import GUARANTEE_STREAM, Neighborhood
from core.risk.source import RiskSource
from core.risk.variants import Variants

CONFIDENCE = 0.95
# Above this θ, `exp(θ)` and Theorem 2's terms with it leave float64.
LARGEST_EXPONENT = 700


def bernstein_bound(losses: Array, theta: float) -> float:
    """Return an upper confidence bound on the risk of independent losses in [0, 1] (Maurer and Pontil, 2009).

    It bounds the mean of `y = (exp(θ · loss) − 1) / (exp(θ) − 1)`, which lies in [0, 1] too, by `ȳ + √(2 ·
    var · L / k) + 7L / (3(k − 1))` with `L = log(2 / (1 − confidence))`.
    """
    count, log = len(losses), math.log(2 / (1 - CONFIDENCE))
    if count < 2:
        return 1.0
    scaled = np.exp(theta * (losses - 1)) * np.expm1(-theta * losses) / math.expm1(-theta)
    mean = scaled.mean() + math.sqrt(2 * scaled.var(ddof=1) * log / count) + 7 * log / (3 * (count - 1))
    return 1.0 if mean >= 1 else float(entropic_risk(np.array([0.0, 1.0]), theta, np.array([1 - mean, mean])))


def declined_share_bound(risk: float, theta: float, least_loss: float = 0) -> float:
    """Return Markov's bound on the weight of losses above ½: `(exp(θ · risk) − 1) / (exp(θ/2) − 1)`.

    Where losses can be negative, they are counted from `least_loss`.
    """
    if risk >= 0.5:
        return 1.0
    ratio = math.expm1(-theta * (risk - least_loss)) / math.expm1(-theta * (0.5 - least_loss))
    return max(0.0, math.exp(theta * (risk - 0.5)) * ratio)


def lipschitz_risk_bound(losses: Array, theta: float, slope: float, mismatch: float) -> float:
    """Theorem 2: `(1/θ) · log(mean exp(θ · loss) + ε + ε̃)`, where `slope` is γσ and `mismatch` is ε̃.

    `ε = γσθe^θ · √(2 · log(1 / (1 − confidence)) / k)`, and at least the 2ε̃ for which the theorem is stated.
    """
    error = slope * theta * math.exp(theta) * math.sqrt(-2 * math.log(1 - CONFIDENCE) / len(losses))
    return math.log1p(np.expm1(theta * losses).mean() + max(error, 2 * mismatch) + mismatch) / theta


def guarantee(source: RiskSource, variants: Variants, point: Array, risk: float) -> Guarantee:
    """Return the bounds at one `[F]` point, at which `source` has measured `risk`."""
    theta, notes = source.theta, []

    def telling(bound: float, name: str) -> float | None:
        if bound >= 1:
            notes.append(f"{name} is 1 or more, which says nothing.")
        return bound if bound < 1 else None

    lipschitz = theorem = mismatch = None
    if isinstance(source, Neighborhood):
        offsets = source.normal(GUARANTEE_STREAM, source.samples) * source.noise
        losses = source.losses(point[None], offsets)[0]
        risk, lipschitz = bernstein_bound(losses, theta), source.lipschitz
        if len(variants.models) > 1 and theta <= LARGEST_EXPONENT:
            retrained = np.expm1(theta * variants.losses(point[None])[0]) @ variants.weights
            mismatch = float(abs(retrained - np.expm1(theta * losses).mean()))
        if lipschitz is None:
            notes.append("Theorem 2 needs a Lipschitz constant, and this model's weights give none.")
        else:
            slope, is_in_range = lipschitz * source.sigma, theta <= LARGEST_EXPONENT
            bound = lipschitz_risk_bound(losses, theta, slope, mismatch or 0) if is_in_range else 1
            theorem = telling(bound, "lipschitz_risk_bound")
        if len(variants.models) == 1:
            notes.append("Without variants, nothing shows that retrains behave like the neighborhood.")
        elif mismatch is None:
            notes.append(f"measured_mismatch is too large a number to give above theta = {LARGEST_EXPONENT}.")
    else:
        notes.append(
            "This source's risk is exact, with no sampling error. Theorem 2 is for the neighborhood."
        )
    return Guarantee(
        confidence=CONFIDENCE,
        risk_upper_bound=telling(risk, "risk_upper_bound"),
        declined_share_bound=telling(
            declined_share_bound(risk, theta, source.least_loss), "declined_share_bound"
        ),
        lipschitz=lipschitz,
        lipschitz_risk_bound=theorem,
        measured_mismatch=mismatch,
        notes=notes,
    )
