"""How much each feature matters to a model, and how often the model runs against a meaning's direction."""

import numpy as np

from core.answers import Notice
from core.arrays import Array
from core.models.model import Model

APPLICANTS = 500
# With many features fewer applicants are tried, to score at most about so many values in all.
MAX_CELLS = 200_000_000
# A change of the score below this, in log-odds, is too small to speak of.
LEAST_EFFECT = 0.02
# The owner is told of a feature where the model runs against its meaning for this share of applicants.
NOTABLE_SHARE = 0.05


def effects(model: Model, points: Array) -> tuple[Array, Array]:
    """Give each of some applicants another one's value, in one feature at a time.

    Return how far that moves the feature, and the score in log-odds, as `[features, applicants]` arrays.
    The feature's move is NaN where either value is missing or special.
    """
    schema, random = model.schema, np.random.default_rng(0)
    count = max(10, min(APPLICANTS, MAX_CELLS // len(schema) ** 2))
    own, others = random.permutation(points)[:count], random.permutation(points)[:count]
    before = model.predict(own)
    gains = np.zeros((len(schema), len(own)))
    for column in range(len(schema)):
        tried = own.copy()
        tried[:, column] = others[:, column]
        after = model.predict(schema.derive(tried, own))
        gain = model.decision.logit(after) - model.decision.logit(before)
        gains[column] = np.where(np.isnan(before + after), 0, gain)
    return np.where(schema.is_unknown(own) | schema.is_unknown(others), np.nan, others - own).T, gains


def against_meanings(model: Model, moves: Array, gains: Array) -> dict[str, float]:
    """Return the share of each feature's `effects` that go against its meaning, if that has a direction."""
    shares = {}
    for feature, move, gain in zip(model.schema.features, moves, gains, strict=True):
        entry, is_tried = feature.meaning_entry, np.abs(move) > 0
        if entry and entry.better and feature.kind != "category" and is_tried.any():
            sign = (1 if entry.better == "higher" else -1) * (-1 if (feature.ages_by or 0) < 0 else 1)
            shares[feature.name] = float((sign * np.sign(move) * gain < -LEAST_EFFECT)[is_tried].mean())
    return shares


def direction_notice(shares: dict[str, float]) -> list[Notice]:
    """Return the warning for a model's owner, if the model often runs against a meaning."""
    often = sorted((name for name in shares if shares[name] >= NOTABLE_SHARE), key=lambda name: -shares[name])
    if not often:
        return []
    listed = ", ".join(f"{name} ({shares[name]:.0%})" for name in often)
    message = (
        "The model runs against the direction that lenders expect, so that a better value gets a worse "
        f"score, for these shares of applicants: {listed}. No step goes that way, but a reason can. "
        "Monotone constraints in training prevent it."
    )
    return [Notice("against_meaning", message)]


def direction_warnings(model: Model, points: Array) -> list[Notice]:
    """Try a model on applicants, and return its `direction_notice`."""
    if not (len(points) and any(f.meaning_entry and f.meaning_entry.better for f in model.schema.features)):
        return []
    return direction_notice(against_meanings(model, *effects(model, points)))
