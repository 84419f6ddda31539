"""Chooses a σ and a τ that suit one model.

The paper's values suit overconfident networks, and ask far too much of other models.
"""

import math

import numpy as np

from core.arrays import Array
from core.examples import synthetic_applicants
from core.models.model import Model
from core.risk.neighborhood import Neighborhood
from core.settings import Settings

# A model is overconfident where its median approved applicant has less risk than this at the paper's σ.
OVERCONFIDENT_RISK = 0.05
# The first σ is enough to move advice off a narrow bin of a tree. The smaller ones are for features whose
# scales have been stretched by outliers.
SIGMAS = (0.02, 0.01, 0.005, 0.002, 0.001, 0.0001, 0.00001)
# Noise may add so much to the risk of the approved applicants, on average.
MAX_ADDED_RISK = 0.03
# This τ is half a unit of log-odds above the cutoff, which is about as far as a retrain moves a calibrated
# score.
TAU = 0.38
# At least this share of the approved meet τ. It is above a half by more than the sampling error.
MEETING_SHARE = 0.6
APPLICANTS = 200
SAMPLES = 128


def derive_defaults(model: Model, approved: Array) -> dict[str, float]:
    """Return a default `sigma` and `tau`, from approved applicants in rising order of score.

    Because of that order, an evenly spaced sample of them stands for all.
    """
    points = approved[np.linspace(0, len(approved) - 1, min(len(approved), APPLICANTS)).round().astype(int)]
    if is_card(model):
        # Noise would ask for moves inside a bin, which earn no points.
        return {"sigma": 0, "tau": _tau_for(model.decision.loss(model.predict(points)))}
    paper = Settings()
    risks = _risks(model, points, paper.sigma)
    if np.median(risks) < OVERCONFIDENT_RISK and np.quantile(risks, MEETING_SHARE) < paper.tau:
        return {"sigma": paper.sigma, "tau": paper.tau}
    without_noise = model.decision.loss(model.predict(points))
    for sigma in SIGMAS:
        risks = _risks(model, points, sigma)
        if np.mean(risks - without_noise) <= MAX_ADDED_RISK:
            break
    return {"sigma": sigma, "tau": _tau_for(risks)}


def is_card(model: Model) -> bool:
    """Return whether a model is a scorecard, as a table of points or as PMML."""
    return model.output == "points" and model.format != "onnx"


def defaults_without_data(model: Model) -> dict[str, float]:
    """Return the defaults of a model without reference data. Only a scorecard's own points can give any."""
    if not is_card(model):
        return {}
    points = synthetic_applicants(model.schema)
    scores = model.predict(points)
    order = np.argsort(scores)
    approved = points[order[model.decision.approves(scores, points)[order]]]
    return derive_defaults(model, approved) if len(approved) else {"sigma": 0, "tau": 1}


def _tau_for(risks: Array) -> float:
    met = math.floor(100 * np.quantile(risks, MEETING_SHARE) + 1) / 100
    return min(max(TAU, met), 1.0)


def _risks(model: Model, points: Array, sigma: float) -> Array:
    return Neighborhood(model, Settings(sigma=sigma, samples=SAMPLES)).risk(points)
