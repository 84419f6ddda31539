"""Compare what would have been promised at past dates with what the later model kept.

Resampling a table cannot show that the applicants or the economy change. The lender's history can. Where it
shows that promises fell short, every bound is lowered by a *discount*, so that the same promise takes a more
cautious τ. The discount is on the scale of normal quantiles, on which validity is about linear in the margin.
"""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from scipy.special import ndtr, ndtri

# Past promises must have been kept on average, and none of them may have fallen short by more than this.
MOST_SHORTFALL = 0.05


@dataclass(frozen=True)
class Replay:
    """A promise as it would have been made on the `loans` before a `date`, and how it fared.

    `promised` is the validity that was asked for or, where that was out of reach, the best there was. It
    took this `tau`. Of the applicants who were declined afterwards, `applicants` got robust advice, which is
    the `covered_share`. A model fitted on the date `retrained` approved the share `kept` of that advice with
    its cutoff set again to decline as many as before, and the share `kept_at_old_cutoff` without that.
    """

    date: datetime.date
    retrained: datetime.date
    loans: int
    promised: float
    tau: float
    applicants: int
    covered_share: float
    kept: float
    kept_at_old_cutoff: float


def discount_for(replays: Sequence[Replay]) -> float:
    """Return the least discount with which these promises would have been kept, which is often 0."""
    if not replays:
        return 0.0
    # Half an applicant on each side keeps a share of 0 or 1 finite on the normal scale.
    kept = [(each.kept * each.applicants + 0.5) / (each.applicants + 1) for each in replays]
    shortfalls = [
        ndtri(each.promised - MOST_SHORTFALL) - ndtri(share)
        for each, share in zip(replays, kept, strict=True)
        if each.kept < each.promised - MOST_SHORTFALL
    ]
    if (promised := fmean(each.promised for each in replays)) > fmean(each.kept for each in replays):
        shortfalls.append(ndtri(promised) - ndtri(fmean(kept)))
    return float(max([0, *shortfalls]))


def discounted(bound: float, discount: float) -> float:
    """Return a bound on validity, lowered by a discount."""
    return float(ndtr(ndtri(bound) - discount)) if discount else bound
