"""Weighted shares and means, with confidence intervals.

An interval is for applicants like those in the file and for retrains like the judges, so it keeps a width
even where every row was searched. Variances are by linearization: a term for each applicant or judge says how
far that one pulls the estimate, and the squares of the terms add up.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from core.answers import Range
from core.arrays import Array, Mask
from core.calibration.bounds import effective_count, judges_ceiling

# The chance that the truth lies beyond one given end of a 95% interval.
TAIL = 0.025
# The least standard deviation that is assumed among retrains, in the log-odds of an approval.
LEAST_SPREAD = 1.0
# A wider interval says nothing more, and could overflow.
MAX_LOG_WIDTH = 50


class Estimate(Protocol):
    @property
    def value(self) -> float: ...

    def interval(self, tail: float = TAIL) -> Range: ...


@dataclass(frozen=True)
class Share:
    """A share that is as certain as one of `trials` independent trials (Korn and Graubard, 1998).

    The interval is Clopper and Pearson's. It widens as Student's t does where the variance has few `degrees`
    of freedom. It also allows for a kind of applicant so rare that none of the `applicants` is of it.
    """

    value: float
    trials: float
    applicants: float
    degrees: float = math.inf

    def interval(self, tail: float = TAIL) -> Range:
        trials = self.trials * (ndtri(tail) / stdtrit(min(self.degrees, 1e9), tail)) ** 2
        seen = tail ** (1 / self.applicants)

        def lower_end(share: float) -> float:
            exact = betaincinv(trials * share, trials * (1 - share) + 1, tail) if share > 0 else 0
            return float(min(exact, share * seen))

        return Range(lower_end(self.value), 1 - lower_end(1 - self.value))


@dataclass(frozen=True)
class Validity:
    """The share of advice that the `judges`, which are retrains, approve.

    The differences between the judges give it the standard error `judges_error`. A few retrains are far
    harsher than the rest, and the judges may include none of those. So the interval's lower end assumes that
    judges differ by LEAST_SPREAD or more, allows for that on the logarithm of the share declined, and has the
    same ceiling as a calibration's bound.
    """

    share: Share
    judges_error: float
    judges: float

    @property
    def value(self) -> float:
        return self.share.value

    def interval(self, tail: float = TAIL) -> Range:
        plain, declined = self.share.interval(tail), 1 - self.value
        error = max(self.judges_error, LEAST_SPREAD * self.value * declined / math.sqrt(self.judges))
        most_declined = Mean(declined, error, max(self.judges - 1, 1)).interval(tail).max
        return Range(max(min(plain.min, 1 - most_declined, judges_ceiling(self.judges)), 0), plain.max)


@dataclass(frozen=True)
class Mean:
    """A mean of costs. Costs have a long tail, so the t interval is on the logarithm of the mean."""

    value: float
    error: float
    degrees: float

    def interval(self, tail: float = TAIL) -> Range:
        width = -stdtrit(self.degrees, tail) * self.error / self.value if self.value else 0
        factor = math.exp(min(width, MAX_LOG_WIDTH))
        return Range(self.value / factor, self.value * factor)


def counted_share(count: int, total: int) -> Share:
    return Share(count / total, total, total)


def weighted_share(hits: Mask, weights: Array) -> Share:
    value, applicants = float(np.average(hits, weights=weights)), effective_count(weights.tolist())
    variance = float(((weights * (hits - value) / weights.sum()) ** 2).sum())
    return Share(value, _trials(value, variance, applicants), applicants)


def weighted_mean(costs: Array, weights: Array) -> Mean:
    """Return the weighted mean of costs, with its standard error.

    Where a few applicants make up most of the variance, it has few degrees of freedom (Satterthwaite).
    """
    value = float(np.average(costs, weights=weights))
    terms = weights * (costs - value) / weights.sum()
    if not (largest := np.abs(terms).max()):
        return Mean(value, 0, 1)
    squares = (terms / largest) ** 2
    degrees = max(squares.sum() ** 2 / (squares**2).sum(), 2)
    return Mean(value, math.sqrt(_variance(terms)), float(degrees))


def judged_share(approved: Mask, judged: Mask, weights: Array, judge_weights: Array) -> Validity:
    """Return the share of approvals among the `judged` cells of an `[applicants, judges]` table.

    One harsh retrain declines many applicants at once, so the variance is clustered both by applicant and by
    judge (Cameron, Gelbach and Miller, 2011).
    """
    is_asked = judged.any(0)
    cells = (judged * np.outer(weights, judge_weights / judge_weights.max()))[:, is_asked]
    approved, judges = approved[:, is_asked], effective_count(judge_weights[is_asked].tolist())
    value = float(np.average(approved, weights=cells))
    terms = cells * (approved - value) / cells.sum()
    by_applicant, by_judge = _variance(terms.sum(1)), _variance(terms.sum(0))
    variance = max(by_applicant + by_judge - (terms**2).sum(), by_applicant, by_judge)
    applicants = effective_count(cells.sum(1).tolist())
    most = cells.sum() ** 2 / (cells**2).sum() if 0 < value < 1 else applicants
    degrees = max(judges - 1, 1) * (variance / by_judge) ** 2 if by_judge > 1e-20 else math.inf
    share = Share(value, _trials(value, variance, most), applicants, degrees)
    return Validity(share, math.sqrt(by_judge), judges)


def is_above(first: Estimate, second: Estimate, tail: float) -> bool:
    """Return whether the first estimate is above the second, with a chance of `tail` of saying so in error.

    The interval of the difference is put together from those of the two (Newcombe's method, or MOVER).
    """
    margins = first.value - first.interval(tail).min, second.interval(tail).max - second.value
    return first.value - second.value > max(math.hypot(*margins), 1e-9 * first.value)


def _variance(terms: Array) -> float:
    return float((terms**2).sum() * len(terms) / (len(terms) - 1)) if len(terms) > 1 else 0.0


def _trials(share: float, variance: float, most: float) -> float:
    """Return how many independent trials would give a share this variance."""
    return min(share * (1 - share) / variance, most) if 0 < share < 1 and variance else most
