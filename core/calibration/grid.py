"""Which τ a calibration tries for a whole curve: down a coarse grid, and then finer where promises are made.

A gap is only ever split in its middle, so all values of τ come from a set that is fixed beforehand.
`benchmarks/bounds.py` measures how often the promises from such a curve are false.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from scipy.special import expit, logit

from core.calibration.curve import LEAST_REACH, Point

COARSE = (1.0, 0.7, 0.5, 0.4, 0.25, 0.1, 0.03)
# Overconfident networks need these too. They are tried for as long as some judge still declines.
DEEP = (0.005, 0.001, 1e-4, 1e-5, 1e-6)
MAX_TAUS = 26
# A gap between two τ is left alone where it holds less than this share of the cost.
LEAST_SAVING = 0.04
# Targets of at least this share of the best bound are the usual ones. Gaps below them weigh less.
USUAL_TARGETS, MODEST_WEIGHT = 0.9, 0.5


class Gap(NamedTuple):
    """The gap between two tried τ. `saving` is the share of the cost that its `middle` could save.

    `weight` is below 1 where only low targets fall into the gap, so that the usual ones are served first.
    """

    middle: float
    saving: float
    weight: float


def next_tau(points: Sequence[Point], tried: Collection[float]) -> float | None:
    """Return the τ that could do most to make a promise cheaper or higher, or None if the curve will do."""
    if not tried:
        return COARSE[0]
    enough = LEAST_REACH * max((point.robust_share for point in points), default=0)
    usable = {point.tau: point for point in points if point.robust_share >= enough}
    if last := usable.get(min(tried)):
        grid = COARSE + DEEP if last.validity < 1 else COARSE
        if lower := [tau for tau in grid if tau < last.tau]:
            return lower[0]
    gaps = _gaps(usable, sorted(tried, reverse=True))
    worthwhile = [gap for gap in gaps if gap.saving > LEAST_SAVING and gap.middle not in tried]
    if not worthwhile or len(tried) >= MAX_TAUS:
        return None
    return max(worthwhile, key=lambda gap: gap.saving * gap.weight).middle


def _gaps(usable: dict[float, Point], tried: Sequence[float]) -> Iterator[Gap]:
    """Yield the gaps that can hold the largest τ for some target."""
    best = max((point.validity_lower_bound for point in usable.values()), default=0)
    for larger, smaller in pairwise(tried):
        loose, strict = usable.get(larger), usable.get(smaller)
        if loose and strict and _bound_may_rise(loose, strict):
            # Each cost is a mean over those who reach its τ. The applicants whom the smaller τ loses had the
            # dearest advice, so the means can be level however much dearer it is for the rest.
            lost = 1 - strict.robust_share / loose.robust_share
            saving = abs(1 - loose.cost / strict.cost) + lost
            weight = 1 if strict.validity > USUAL_TARGETS * best else MODEST_WEIGHT
            yield Gap(_middle(larger, smaller), saving, weight)
        elif loose and not strict and loose.validity < 1:
            # Too few reach the smaller τ, so its cost is unknown, and the gap's width stands in for it.
            yield Gap(_middle(larger, smaller), 1 - smaller / larger, 1)


def _bound_may_rise(loose: Point, strict: Point) -> bool:
    """Return whether a τ in between may promise more than the larger one does.

    The smaller τ's bound can be low only because few applicants reach it. A τ in between keeps more of them.
    """
    is_thinner = strict.robust_share < loose.robust_share and strict.validity > loose.validity
    return is_thinner or strict.validity_lower_bound > loose.validity_lower_bound


def _middle(larger: float, smaller: float) -> float:
    """Return the τ halfway in log-odds, in which cost grows about evenly, rounded to three digits."""
    middle = expit((logit(larger) + logit(smaller)) / 2) if larger < 1 else 1 - (1 - smaller) / 5
    return float(f"{middle:.3g}")
