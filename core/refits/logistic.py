"""Weighted logistic regression, fitted by scikit-learn."""

import warnings

import numpy as np

from core.arrays import Array, Mask


def log_loss(logits: Array, is_favorable: Mask, weights: Array) -> float:
    """Return the weighted sum of the log losses of these log-odds."""
    return float(weights @ np.logaddexp(0, np.where(is_favorable, -logits, logits)))


def fit_logistic(inputs: Array, is_favorable: Mask, weights: Array, ridge: float) -> Array:
    """Return the coefficients of `[n, D]` inputs and then the intercept, with penalty `ridge · |β|² / 2`."""
    from sklearn.linear_model import LogisticRegression

    drawn = weights > 0
    regression = LogisticRegression(C=1 / ridge, solver="newton-cholesky", tol=1e-6)
    # Where the inputs are collinear, scikit-learn warns and goes on with another solver.
    with warnings.catch_warnings(action="ignore"):
        regression.fit(inputs[drawn], is_favorable[drawn], sample_weight=weights[drawn])
    return np.append(regression.coef_, regression.intercept_)
