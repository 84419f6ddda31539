"""Which τ a calibration tries: down a coarse grid while that helps, then finer where promises are made."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from scipy.special import expit, logit

from core.calibration.curve import LEAST_REACH, Point

COARSE = (1.0, 0.7, 0.5, 0.4, 0.25, 0.1, 0.03)
# Overconfident networks need these too. They are tried for as long as some judge still declines.
DEEP = (0.005, 0.001, 1e-4, 1e-5, 1e-6)
MAX_TAUS = 20
# A gap is left alone below this share of the best bound, and where it holds less than this share of the cost.
LEAST_BOUND, LEAST_SAVING = 0.9, 0.04


def next_tau(points: Sequence[Point], tried: Collection[float]) -> float | None:
    """The τ that could do most to make a promise cheaper or higher, or None when the curve is good enough."""
    if not tried:
        return COARSE[0]
    enough = LEAST_REACH * max((point.robust_share for point in points), default=0)
    usable = {point.tau: point for point in points if point.robust_share >= enough}
    if last := usable.get(min(tried)):
        ladder = COARSE + DEEP if last.validity < 1 else COARSE
        if lower := [tau for tau in ladder if tau < last.tau]:
            return lower[0]
    gaps = (gap for gap in _gaps(usable, sorted(tried, reverse=True)) if gap[1] not in tried)
    saving, middle = max(gaps, default=(0, None))
    return middle if saving > LEAST_SAVING and len(tried) < MAX_TAUS else None


def _gaps(usable: dict[float, Point], tried: Sequence[float]) -> Iterator[tuple[float, float]]:
    """For each gap across which the bound may rise: the share of the cost at stake, and its middle."""
    best = max((point.validity_lower_bound for point in usable.values()), default=0)
    for larger, smaller in pairwise(tried):
        loose, strict = usable.get(larger), usable.get(smaller)
        if loose and strict:
            if strict.validity_lower_bound > max(loose.validity_lower_bound, LEAST_BOUND * best):
                yield abs(1 - loose.cost / strict.cost), _middle(larger, smaller)
        elif loose and loose.validity < 1:
            # Too few reach the smaller τ, so its cost is unknown, and the gap's width stands in for it.
            yield 1 - smaller / larger, _middle(larger, smaller)


def _middle(larger: float, smaller: float) -> float:
    """Halfway in log-odds, in which cost grows about evenly, and with few digits."""
    middle = expit((logit(larger) + logit(smaller)) / 2) if larger < 1 else 1 - (1 - smaller) / 5
    return float(f"{middle:.3g}")
