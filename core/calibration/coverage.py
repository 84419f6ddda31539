"""The share of the declined whom a promise covers.

A double bootstrap advises with stand-ins, which are noisier than the live model and so reach a small τ for
more applicants than it does. Its shares are therefore measured again on the live model.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from core.calibration.curve import Point
from core.calibration.validation import Validation
from core.features.feature import Row


def least_taus(live: Validation, taus: Collection[float], rows: Sequence[Row]) -> list[float | None]:
    """Return, for each applicant, the least of these τ at which they get robust advice, or None.

    As in a `Study`, whoever misses one τ misses the smaller ones, and advice serves every τ above its risk.
    """
    found, risks = dict[int, float](), dict.fromkeys(range(len(rows)), 1.0)
    for tau in sorted(taus, reverse=True):
        plans = live.plans({number: rows[number] for number, risk in risks.items() if risk >= tau}, tau)
        risks = {number: risk for number, risk in risks.items() if risk < tau}
        risks |= {number: plan.risk or 0 for number, plan in plans.items()}
        found |= dict.fromkeys(risks, tau)
    return [found.get(number) for number in range(len(rows))]


def with_live_shares(
    points: Sequence[Point],
    overall: Sequence[Point],
    taus: Collection[float],
    reached: Sequence[float | None],
) -> list[Point]:
    """Return the points with the live model's shares, given the least of `taus` that each applicant reached.

    `overall` are the stand-ins' points for everyone. The shares of a group or a lock are scaled as those are.
    A τ that covers nobody promises nothing.
    """
    scaled, shares = [], {point.tau: point.robust_share for point in overall}
    for point in points:
        if point.tau not in taus:
            scaled.append(point)
            continue
        live = sum(tau is not None and tau <= point.tau for tau in reached) / len(reached)
        share = min(point.robust_share / shares.get(point.tau, 1) * live, 1)
        scaled.append(
            replace(point, robust_share=share, validity_lower_bound=point.validity_lower_bound * (live > 0))
        )
    return scaled
