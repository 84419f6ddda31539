"""Which τ a calibration tries when it is for one promise.

Searches take most of a calibration's time. So a *pilot* of a few applicants first shows about where the
promise's τ lies. The whole sample is then searched at that τ, and at a few more only if the aim was off.
Both stages work on scales on which the curve is about straight: validity as a normal quantile, and τ as the
margin in log-odds that it asks for.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, ndtri

from core.calibration.curve import LEAST_REACH, Point
from core.calibration.grid import DEEP

PILOT_APPLICANTS = 50
DESCENT = (1.0, 0.4, 0.25, 0.1, 0.03, *DEEP)
# How often the pilot may halve the gap that holds the τ, and how many τ the whole sample may be searched at.
PILOT_HALVINGS, MAX_PASSES = 2, 4
# In normal quantiles: how far a bound usually lies below the measured validity, how far above the target a
# pass aims, and how far above it a bound may lie without another pass for a cheaper τ.
BOUND_GAP, HEADROOM, MOST_SLACK = 0.3, 0.05, 0.12
# The pilot does not interpolate towards a point whose validity lies further above the goal than this.
MOST_OVERSHOOT = 0.6
# A lock that falls short at the promise's τ is tried again with so many times its margin, or with the least.
LOCK_FACTOR, LEAST_LOCK_MARGIN = 1.3, 0.1


def next_pilot_tau(pilot: Sequence[Point], tried: Sequence[float], goal: float) -> float | None:
    """Return the pilot's next τ, or None once it has found a narrow gap that holds the goal.

    The `goal` is the normal quantile of the validity that the promise needs as its lower bound.
    """
    if not tried:
        return DESCENT[0]
    loose, strict_tau, strict = _gap(pilot, tried, goal)
    if loose is None:
        return None
    if strict_tau is None:
        return next((tau for tau in DESCENT if tau < loose.tau), None)
    is_near = strict and _quantile(strict.validity) <= goal + BOUND_GAP + MOST_OVERSHOOT
    if is_near or len(set(tried).difference(DESCENT)) >= PILOT_HALVINGS:
        return None
    return _tau((_margin(loose.tau) + _margin(strict_tau)) / 2)


def next_pass_tau(
    pilot: Sequence[Point],
    pilot_taus: Sequence[float],
    points: Sequence[Point],
    tried: Sequence[float],
    target: float,
    goal: float,
) -> float | None:
    """Return the next τ for the whole sample, or None when it is done. `points` are those of its passes."""
    loose, strict_tau, strict = _gap(pilot, pilot_taus, goal)
    if loose is None:
        return None if tried or not pilot else DESCENT[0]
    if strict and strict_tau:
        rise = _quantile(strict.validity) - _quantile(loose.validity)
        per_quantile = (_margin(strict_tau) - _margin(loose.tau)) / rise
    else:
        # Validity is about a half at no margin.
        per_quantile = max(_margin(loose.tau), 0.1) / max(_quantile(loose.validity), 0.5)
    if not tried:
        missing = goal + BOUND_GAP - _quantile(loose.validity)
        return _tau(_margin(loose.tau) + per_quantile * missing) if strict else loose.tau
    passing = [point.tau for point in points if point.validity_lower_bound >= target]
    if len(tried) >= MAX_PASSES:
        return None
    # The next τ lies between those that are known to be too lax, and those that pass or that too few reach.
    bounded = {point.tau: point for point in points if point.validity_lower_bound}
    strictest = max([*passing, *(tau for tau in tried if tau not in bounded)], default=None)
    laxest = min((tau for tau in bounded if tau > (strictest or 0)), default=None)
    if (nearest := bounded.get(max(passing) if passing else laxest or 0)) is None:
        return _tau(_margin(max(tried)) / 1.5)
    slack = _quantile(nearest.validity_lower_bound) - _quantile(target)
    if (passing and slack <= MOST_SLACK) or (not passing and nearest.validity == 1):
        return None
    # A bound can rise more slowly than validity does. So each miss aims higher, before the passes run out.
    headroom = HEADROOM if passing else HEADROOM * 3 ** (len(tried) - 1)
    margin = _margin(nearest.tau) + per_quantile * (headroom - slack)
    low, high = _margin(laxest or 1), _margin(strictest) if strictest else np.inf
    if not low < margin < high:
        margin = (low + high) / 2 if strictest else 1.5 * low
    return None if (tau := _tau(margin)) in tried else tau


def stricter_tau(tau: float) -> float:
    """Return the τ at which a lock is tried again."""
    return _tau(max(LOCK_FACTOR * _margin(tau), LEAST_LOCK_MARGIN))


def _gap(
    pilot: Sequence[Point], tried: Sequence[float], goal: float
) -> tuple[Point | None, float | None, Point | None]:
    """Return the pilot's last point that falls short of the goal, the next smaller τ, and that τ's point.

    That point is None where too few applicants reach its τ.
    """
    enough = LEAST_REACH * max((point.robust_share for point in pilot), default=0)
    usable, loose = {point.tau: point for point in pilot if point.robust_share >= enough}, None
    for tau in sorted(tried, reverse=True):
        if tau not in usable or _quantile(usable[tau].validity) >= goal + BOUND_GAP:
            return loose, tau, usable.get(tau)
        loose = usable[tau]
    return loose, None, None


def _quantile(validity: float) -> float:
    return float(ndtri(np.clip(validity, 1e-4, 1 - 1e-4)))


def _margin(tau: float) -> float:
    """Return the margin that a τ asks for. Advice that only just passes has a risk of about a half."""
    return float(max(-logit(tau), 0))


def _tau(margin: float) -> float:
    return float(f"{expit(-margin):.3g}")
