"""Ranks and their correlation. `scipy.stats` has both, but importing it would slow every start."""

import numpy as np

from core.arrays import Array


def ranks(values: Array) -> Array:
    """Return each value's rank, from 1. Equal values share their mean rank, and any NaN makes all NaN."""
    if np.isnan(values).any():
        return np.full(len(values), np.nan)
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[places]


def rank_correlation(first: Array, second: Array) -> float:
    """Return Spearman's correlation, or 0 if one of the two is constant."""
    return float(np.corrcoef(ranks(first), ranks(second))[0, 1]) if np.ptp(first) and np.ptp(second) else 0
