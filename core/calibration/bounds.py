"""One-sided lower confidence bounds on validity.

Verdicts are far from independent: a harsh judge declines many applicants, and a weak plan is declined by many
judges. So the verdicts are counted in clusters, and each cluster gets its own rate of failure from a beta
distribution. `benchmarks/bounds.py` simulates how often a promise that rests on these bounds is false.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv, betaln, ndtr

from core.arrays import Array, Mask

# The chance that a calibration grants a promise which is false.
ERROR_RATE = 0.05
# The mean rates of failure that are weighed, which lie closer together near 0.
RATES = ndtr(np.linspace(-4.5, 3, 100))
# Jeffreys' prior on them.
PRIOR = np.gradient(RATES) / np.sqrt(RATES * (1 - RATES))
# The correlations between two verdicts of one cluster that are weighed. For one model they go up to 0.3,
# where a few retrains cause most of the failures. One applicant's verdicts can all be the same.
MODEL_CORRELATIONS, APPLICANT_CORRELATIONS = (
    np.linspace(0.02, 0.55, 10) ** 2,
    np.linspace(0.05, 0.98, 16) ** 2,
)


def effective_count(weights: Sequence[float]) -> float:
    """Return the number of equal judges that would give as steady an average: `(Σw)² / Σw²`."""
    shares = np.array(weights) / max(weights)
    return round(float(shares.sum() ** 2 / (shares**2).sum()), 6)


def applicants_ceiling(count: int) -> float:
    """Return the exact (Clopper–Pearson) bound for no failure among this many applicants: 98.5% for 200."""
    return ERROR_RATE ** (1 / count) if count else 0.0


def applicants_needed(validity: float) -> int:
    """Return the fewest applicants whose `applicants_ceiling` reaches a validity."""
    return math.ceil(math.log(ERROR_RATE) / math.log(validity))


def judges_ceiling(count: float) -> float:
    """Return the most that m judges can promise, `1 − 1/(m + 1)²`: 75% for one, and 99% for nine.

    One retrain in m + 1 is harsher than all the judges. This rule of thumb has that retrain decline one
    answer in m + 1.
    """
    return 1 - 1 / (count + 1) ** 2


def judges_needed(validity: float) -> int:
    """Return the fewest judges whose `judges_ceiling` reaches a validity."""
    return math.ceil(round((1 - validity) ** -0.5 - 1, 6))


def lower_bound(
    approved: Mask, judged: Mask, weights: Sequence[float], advisers: Sequence[int] | None = None
) -> float:
    """Return a lower bound on the weighted share of approvals in an `[applicants, judges]` table with gaps.

    The verdicts are clustered once by judge and once by applicant. The squares of the two margins of error
    are added, less that of independent verdicts, which both contain. Where several models gave the advice,
    `advisers` says which one advised each applicant, and the applicants are also clustered by that.
    """
    declined = judged & ~approved
    shares = np.array(weights) * effective_count(weights) / sum(weights)
    failures, verdicts = declined @ shares, judged @ shares
    by_judge = _margin(declined.sum(0), judged.sum(0), shares, MODEL_CORRELATIONS)
    counts, repeats = np.unique([failures, verdicts], axis=1, return_counts=True)
    by_row = _margin(counts[0], counts[1], repeats.astype(float), APPLICANT_CORRELATIONS)
    if advisers is not None:
        failed, judged_in_all = (np.bincount(advisers, each).astype(float) for each in (failures, verdicts))
        by_row = max(by_row, _margin(failed, judged_in_all, np.ones(len(failed)), MODEL_CORRELATIONS))
    rate = float(failures.sum() / verdicts.sum())
    alone = betaincinv(failures.sum() + 1, verdicts.sum() * (1 - rate) + 1, 1 - ERROR_RATE) - rate
    return max(0.0, 1 - rate - math.sqrt(by_judge**2 + by_row**2 - min(alone, by_judge, by_row) ** 2))


def _margin(failures: Array, verdicts: Array, weights: Array, correlations: Array) -> float:
    """Return how far the mean rate of failure may lie above the one that these clusters show.

    The margin comes from the beta-binomial posterior, with the `PRIOR` on the rate. Averaging over the
    `correlations` keeps it wide where a few clusters happen to look alike.
    """
    sizes = (1 / correlations - 1)[:, None]
    a, b = RATES[:, None, None] * sizes, (1 - RATES[:, None, None]) * sizes
    likelihood = (betaln(a + failures, b + verdicts - failures) - betaln(a, b)) @ weights
    posterior = np.exp(likelihood - likelihood.max()).sum(1) * PRIOR
    below = (np.cumsum(posterior) - posterior / 2) / posterior.sum()
    middle, highest = np.interp([0.5, 1 - ERROR_RATE], below, RATES)
    # The posterior makes light of one cluster that lies far out, so it is never centered below the mean.
    rate = (failures @ weights) / (verdicts @ weights)
    return float(highest * max(1, rate / middle) - rate)
