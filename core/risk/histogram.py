"""The spread of the scores behind a risk, for a person to look at."""

import numpy as np

from core.answers import Bin
from core.arrays import Array
from core.decision import Decision

BINS = 30
LEAST_SPAN = 1e-3


def histogram(losses: Array, weights: Array, decision: Decision) -> list[Bin]:
    """Return the scores behind these losses in bins of equal width.

    The cutoff is an edge, and empty bins are left out.
    """
    scores, cutoff = decision.score_at_loss(losses), decision.cutoff
    width = max(np.ptp(np.append(scores, cutoff)), LEAST_SPAN) / BINS
    least, most = (-np.inf, np.inf) if decision.points else (0, 1)
    # A score on the cutoff belongs to the bin on the approved side. A score of exactly 1 belongs to the bin
    # that ends at 1.
    steps = np.where(losses == 0.5, -1.0 * (decision.approved_when == "at_most"), (scores - cutoff) // width)
    steps = np.minimum(steps, np.ceil((most - cutoff) / width - 1e-9) - 1)
    filled, index = np.unique(steps, return_inverse=True)
    lows, highs = ((cutoff + edges * width).clip(least, most).tolist() for edges in (filled, filled + 1))
    return list(map(Bin, lows, highs, np.bincount(index, weights).tolist()))
