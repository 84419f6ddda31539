"""Test whether returning applicants fare worse than they were promised, anew after every return.

A confidence interval that is looked at again and again will exclude the truth sooner or later. So this uses a
test martingale (Ville, 1939): the likelihood ratio of the returns so far, between a failure rate that is
higher than promised and the promised one. While the promise holds, the chance that this ratio *ever* reaches
1/α is at most α, however often it is looked at.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

# The chance of ever stopping a promise that holds.
FALSE_ALARMS = 0.05
# The ratio is averaged over these alternatives: the odds of a failure are so many times the promised ones.
ODDS_RATIOS = np.array([1.25, 1.5, 2, 4, 8, 32])
# A promise is never stopped on the word of fewer applicants.
FEWEST = 10


class PromiseCount(NamedTuple):
    """So many applicants were `tested` who had been `promised` this validity, and for `kept` it held."""

    promised: float
    tested: int
    kept: int


def is_broken(counts: Sequence[PromiseCount]) -> bool:
    """Return whether the realized validity is significantly below the promised one."""
    if sum(each.tested for each in counts) < FEWEST:
        return False
    log_ratios = sum(
        (tested - kept) * np.log(ODDS_RATIOS) - tested * np.log(promised + (1 - promised) * ODDS_RATIOS)
        for promised, tested, kept in counts
    )
    return bool(logsumexp(log_ratios) - math.log(len(ODDS_RATIOS)) >= -math.log(FALSE_ALARMS))
