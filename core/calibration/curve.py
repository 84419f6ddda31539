"""The curve of cost and validity over τ, and the choice of the τ that keeps a promise."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.arrays import Mask
from core.calibration.bounds import applicants_ceiling, effective_count, judges_ceiling, lower_bound

# A τ bears no promise where it is reached by a smaller share of the applicants who can be approved at all.
LEAST_REACH = 0.25
# A group with fewer robust answers than this is too small to be bounded on its own.
FEW_APPLICANTS = 100


class Trial(NamedTuple):
    """A robust answer. `verdicts` has a letter per judge: approves (y), declines (n) or not asked (-).

    A judge may also approve only the advised values (a), or only the far ends of their ranges (f).
    `levers` are the features that the advice changes, the costliest first. The answer also serves every
    smaller τ that is still above its `risk`.
    """

    applicant: int
    cost: float
    verdicts: str
    risk: float = 1.0
    levers: Sequence[str] = ()


class LockTrial(NamedTuple):
    """A robust answer, and for each lock that it changes, costliest first, the one `without` that feature."""

    free: Trial
    without: dict[str, Trial | None]


class Tally(NamedTuple):
    """The sum of the `trials` at one τ. `robust` lists their applicants, and `bound` looks at no other τ."""

    tau: float
    robust: Sequence[int]
    cost: float
    validity: float
    bound: float
    trials: Sequence[Trial] = ()


@dataclass(frozen=True)
class Point:
    """What one τ buys. `robust_share` of the declined got a robust answer, and so would get the promise.

    `cost` and `validity` are means over those answers. The bound is 0 where they are too few for a promise.
    """

    tau: float
    cost: float
    validity: float
    validity_lower_bound: float
    robust_share: float


def approvals(verdicts: NDArray[np.str_]) -> list[Mask]:
    """Return which of these letters approve the advised values and, if that differs, the ranges' far ends.

    An applicant returns with one value, so the promise has to hold at each end. It does not need one retrain
    to approve both ends at once, which would take a smaller τ.
    """
    advised, far = np.isin(verdicts, ["y", "a"]), np.isin(verdicts, ["y", "f"])
    return [advised, far] if (advised != far).any() else [advised]


def tally(tau: float, trials: Sequence[Trial], weights: Sequence[float], advisers: int = 1) -> Tally:
    """Sum up the trials at one τ. Where several models advised, the applicants took turns among them."""
    trials = sorted(trials)
    robust, verdicts = [each.applicant for each in trials], np.array([list(each.verdicts) for each in trials])
    judged, turns = verdicts != "-", [number % advisers for number in robust] if advisers > 1 else None
    ends = approvals(verdicts)
    validity = min(float((approved.sum(0) @ weights) / (judged.sum(0) @ weights)) for approved in ends)
    bound = min(lower_bound(approved, judged, weights, turns) for approved in ends)
    return Tally(tau, robust, fmean(each.cost for each in trials), validity, bound, trials)


def curve(
    tallies: Sequence[Tally], applicants: int, weights: Sequence[float], approvable: float = 0
) -> list[Point]:
    """Return a point for each tally, from the largest τ to the smallest.

    Picking the largest τ with a good bound would favor a lucky one. So no τ promises more than a smaller one
    was measured to keep. `approvable` applicants can be approved at all, if that is more than a tally has.
    """
    enough = LEAST_REACH * max([approvable, *(len(own.robust) for own in tallies)])
    points, least = [], judges_ceiling(effective_count(weights))
    for own in sorted(tallies):
        count, bound = len(own.robust), 0.0
        if count >= enough:
            least = min(least, own.validity)
            bound = min(least, own.bound, applicants_ceiling(count))
        points.append(Point(own.tau, own.cost, own.validity, bound, count / applicants))
    return points[::-1]


def choose(points: Iterable[Point], target: float) -> Point | None:
    """Return the point of the largest τ whose bound reaches the target."""
    reaching = (point for point in points if point.validity_lower_bound >= target)
    return max(reaching, key=lambda point: point.tau, default=None)


def best_validity(points: Iterable[Point]) -> float:
    """Return the highest validity that can be promised, rounded down to a tenth of a percent."""
    return math.floor(1000 * max((point.validity_lower_bound for point in points), default=0)) / 1000
