"""The entropic risk measure, in each form that the search uses.

`entropic_risk` is the definition, and gives every risk that an answer reports. The tree solver steers by the
same formula as a compiled running sum (`add_loss` and `risk_of_sums`). The gradient solver steers by a smooth
form with its gradient (`smooth_risk` and `smooth_margin`).
"""

import math
from typing import Any

import numpy as np

from core.arrays import Array
from core.compiling import Matrix, Vector, elementwise, for_gradients, internal
from core.decision import TINY
from core.device import Values

# The width, in log-odds, of the zone in which `smooth_margin` blends the risk margin and the approval margin.
BLEND = 0.15


def entropic_risk(losses: Array, theta: float, weights: Array | None = None, xp: Any = np) -> Array:
    """Return `(1/θ) · log Σ w_i · exp(θ · loss_i)` over the last axis, with equal weights by default.

    It runs from the mean loss (θ → 0) to the worst (θ → ∞). Taking out the worst loss and reducing with
    `expm1` and `log1p` keeps its digits for any θ, and for risks near 0. For tensors, `xp` is torch.
    """
    worst = xp.amax(losses, -1)
    terms = xp.expm1(theta * (losses - worst[..., None]))
    mean = terms.sum(-1) / terms.shape[-1] if weights is None else terms @ weights
    # The worst term's weight can be too small to survive in 1 + mean.
    least = 1 / losses.shape[-1] if weights is None else max(weights.min(), 1e-15)
    return worst + xp.log1p(xp.where(mean < least - 1, least - 1, mean)) / theta


def effective_samples(losses: Array, theta: float, xp: Any = np) -> Array:
    """Return how many samples of equal weight the risk rests on.

    This is Kish's effective sample size of the terms `exp(θ · loss) − 1`.
    """
    worst = xp.amax(losses, -1, keepdims=True)
    terms = xp.exp(theta * (losses - worst)) - xp.exp(-theta * worst) + 1e-100
    return terms.sum(-1) ** 2 / (terms * terms).sum(-1)


@internal
def logit(probability: float) -> float:
    """Return finite log-odds in compiled code. NaN counts as a probability of 0."""
    within = min(probability, 1 - TINY) if probability > TINY else TINY
    return math.log(within / (1 - within))


@elementwise
def risk_margin(risk: float, tau: float) -> float:
    """Return `logit τ − logit risk`, which is 0 or more where the risk is below τ. τ = 1 admits any risk."""
    return math.inf if tau == 1 else logit(tau) - logit(risk) - 1e-12


@internal
def add_loss(
    sums: tuple[float, float, float], loss: float, weight: float, theta: float
) -> tuple[float, float, float]:
    """Add one loss to the running sums of `entropic_risk`, for compiled code that keeps no array of losses.

    The sums start at 0. They are the worst loss so far, `Σ w_i · expm1(θ · (loss_i − worst))` and `Σ w_i`.
    """
    worst, mean, total_weight = sums
    term = math.expm1(-theta * abs(loss - worst))
    mean += term * (mean + total_weight if loss > worst else weight)
    return max(worst, loss), mean, total_weight + weight


@internal
def risk_of_sums(sums: tuple[float, float, float], theta: float) -> float:
    """Return the entropic risk from the sums of `add_loss`, once the weights add up to 1."""
    worst, mean, _ = sums
    return worst + math.log1p(max(mean, TINY - 1)) / theta


def smooth_risk(
    margins: Values, weights: Values, first_counted: int, theta: Values, xp: Any
) -> tuple[Values, Values]:
    """Return the `[B, 1]` risk of scores with `[B, K]` approval margins, and how fast it falls with each.

    The scores before the column `first_counted` have no weight. `xp` is numpy or torch.
    """
    losses = 1 / (1 + xp.exp(margins))
    worst = xp.amax(losses[:, first_counted:], 1, keepdims=True)
    tilts = xp.exp(xp.minimum(losses, worst) * theta - worst * theta) * weights
    total = tilts.sum(1, keepdims=True)
    return xp.log(total) / theta + worst, tilts * (losses - losses * losses) / total


def smooth_margin(
    margins: Values, weights: Values, first_counted: int, level: Values, theta: Values, xp: Any
) -> tuple[Values, Values]:
    """Return a smooth minimum of the risk margin and the approval margin, and its gradient by `margins`.

    The first of the `[B, K]` margins is the live model's, and `level` is logit τ. The result is `[B, 1]`.
    """
    risk, falls = smooth_risk(margins, weights, first_counted, theta, xp)
    risk = risk.clip(1e-13, 1 - 1e-13)
    approval, rest = margins[:, :1], 1 - risk
    lead = level - xp.log(risk / rest) - approval
    # Far from approval the risk is saturated and says little, so there the live model's margin steers.
    share = 1 / (1 + xp.exp(lead / BLEND))
    gradient = falls * (share / (risk * rest))
    gradient[:, :1] += 1 - share
    return approval + share * lead, gradient


@for_gradients
def compiled_smooth_margin(
    margins: Matrix, weights: Vector, first_counted: int, level: Matrix, theta: Matrix
) -> tuple[Array, Array]:
    """The compiled form of `smooth_margin`, for numpy's arrays."""
    rows, count = margins.shape
    found, gradient, losses = np.empty((rows, 1)), np.empty((rows, count)), np.empty(count)
    for row in range(rows):
        own, worst, total = min(row, len(level) - 1), 0.0, 0.0
        for k in range(count):
            losses[k] = 1 / (1 + math.exp(margins[row, k]))
            worst = max(worst, losses[k] if k >= first_counted else 0)
        for k in range(count):
            tilt = math.exp(min(losses[k] - worst, 0) * theta[own, 0]) * weights[k]
            gradient[row, k], total = tilt * (losses[k] - losses[k] * losses[k]), total + tilt
        risk = min(max(math.log(total) / theta[own, 0] + worst, 1e-13), 1 - 1e-13)
        lead = level[own, 0] - math.log(risk / (1 - risk)) - margins[row, 0]
        share = 1 / (1 + math.exp(lead / BLEND))
        for k in range(count):
            gradient[row, k] *= share / (total * risk * (1 - risk))
        found[row, 0] = margins[row, 0] + share * lead
        gradient[row, 0] += 1 - share
    return found, gradient
