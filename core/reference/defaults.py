"""A σ and τ that suit one model. The paper's suit overconfident networks, and no constant transfers."""

import math

import numpy as np

from core.features import Array
from core.models.model import Model
from core.risk.neighborhood import Neighborhood
from core.settings import Settings

SIGMAS = (0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
# Noise may add so much to the risk of the approved applicants, on average.
MAX_ADDED_RISK = 0.02
# The share of the approved applicants that meet τ. It is above a half by more than the sampling error.
MEETING_SHARE = 0.75
APPLICANTS = 200
SAMPLES = 128


def derive_defaults(model: Model, approved: Array) -> dict[str, float]:
    """`approved` is in rising order of score, so an even pick from it stands for all."""
    points = approved[np.linspace(0, len(approved) - 1, min(len(approved), APPLICANTS)).round().astype(int)]
    still = model.loss(model.probability(points))
    for sigma in SIGMAS:
        risks = Neighborhood(model, Settings(sigma=sigma, samples=SAMPLES)).risk(points)
        if np.mean(risks - still) <= MAX_ADDED_RISK:
            break
    tau = max(Settings().tau, float(np.quantile(risks, MEETING_SHARE)))
    return {"sigma": sigma, "tau": min(1.0, math.floor(100 * tau + 1) / 100)}
