"""The lender's results: from letters sent to loans repaid, counted in applicants."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from core.answers import Range
from core.reports.estimates import Share, counted_share, weighted_share

# Loans that were approved at once are cut by score into at most so many bands, each of about so many or more.
MOST_BANDS, LEAST_IN_BAND = 20, 5


class Alike(NamedTuple):
    """Applicants to whom the same has happened. `size` is their number.

    `day` is that of their first letter, and None for those who were approved at once. `kept` means that they
    followed a plan and the live model approved them. `defaulted` is None unless a loan's outcome is known.
    `score` is that with which such a loan was approved, at once or after following a plan.
    """

    size: int
    day: date | None
    promised: float | None
    has_plan: bool
    returned: bool
    followed: bool
    kept: bool
    approved: bool
    honored: bool
    has_loan: bool
    defaulted: bool | None
    score: float | None


@dataclass(frozen=True, kw_only=True)
class Funnel:
    """Of the applicants who were `sent` a letter, so many got a plan, `returned`, and so on.

    Each counts once, however many letters and returns they have. `approved` are those whom the live model
    approved on their return, and `honored` those who were approved by the letter's commitment instead.
    `loans` and `defaults` come from the outcomes that were uploaded.

    `returned_share` is among those who were sent a letter. `followed_share`, `approved_share` and
    `honored_share` are among those who returned. `realized_validity` is the share of those who followed a
    plan whom the live model approved, and `promised_validity` the mean of what the letters promised.

    `default_rate` is of all these applicants' loans whose outcome is known, `followed_default_rate` of those
    made after a plan was followed, and `honored_default_rate` of the honored ones. `like_score_default_rate`
    is of loans that were approved at once, weighted to have the scores of those who followed a plan.

    Intervals are at 95%. A share of nobody is null.
    """

    sent: int
    with_plan: int
    returned: int
    followed: int
    approved: int
    honored: int
    loans: int
    defaults: int
    returned_share: float | None
    returned_share_interval: Range | None
    followed_share: float | None
    followed_share_interval: Range | None
    approved_share: float | None
    approved_share_interval: Range | None
    honored_share: float | None
    honored_share_interval: Range | None
    promised_validity: float | None
    realized_validity: float | None
    realized_validity_interval: Range | None
    default_rate: float | None
    default_rate_interval: Range | None
    followed_default_rate: float | None
    followed_default_rate_interval: Range | None
    honored_default_rate: float | None
    honored_default_rate_interval: Range | None
    like_score_default_rate: float | None
    like_score_default_rate_interval: Range | None


@dataclass(frozen=True, kw_only=True)
class MonthFunnel(Funnel):
    """The applicants whose first letter is of one `month`, such as `2026-03`."""

    month: str


def summarize(everyone: Sequence[Alike]) -> tuple[Funnel, list[MonthFunnel]]:
    """Return the figures of all applicants who were sent a letter, and those of each month in order."""
    at_once = _Bands([each for each in everyone if each.day is None and each.score is not None])
    by_month = defaultdict(list)
    for each in everyone:
        if each.day:
            by_month[each.day.year, each.day.month].append(each)
    months = [
        MonthFunnel(month=f"{year:04}-{month:02}", **_fields(by_month[year, month], at_once))
        for year, month in sorted(by_month)
    ]
    return Funnel(**_fields([each for each in everyone if each.day], at_once)), months


class _Bands:
    """The loans that were approved at once, in bands of their scores."""

    def __init__(self, loans: Sequence[Alike]) -> None:
        counts = [each.size for each in loans]
        scores = np.repeat([each.score for each in loans], counts)
        self._defaulted = np.repeat([bool(each.defaulted) for each in loans], counts)
        ordered, bands = np.sort(scores), min(max(len(scores) // LEAST_IN_BAND, 1), MOST_BANDS)
        # Each edge is a loan's score above the lowest, and starts a band, so no band is empty.
        edges = np.unique(ordered[len(ordered) * np.arange(1, bands) // bands])
        self._edges = edges[edges > ordered[0]] if len(edges) else edges
        self._bands = np.searchsorted(self._edges, scores, side="right")

    def default_rate_like(self, loans: Sequence[Alike]) -> Share | None:
        """Return the default rate that these bands give for loans with such scores (direct standardization).

        A score beyond all bands, as an honored loan's is, counts in the nearest.
        """
        if not (loans and len(self._bands)):
            return None
        places = np.searchsorted(self._edges, np.array([each.score for each in loans]), side="right")
        wanted = np.bincount(places, [each.size for each in loans], len(self._edges) + 1)
        weights = (wanted / np.bincount(self._bands))[self._bands]
        return weighted_share(self._defaulted[weights > 0], weights[weights > 0])


def _fields(applicants: Sequence[Alike], at_once: _Bands) -> dict[str, Any]:
    def count(has: Callable[[Alike], object], among: Sequence[Alike] = applicants) -> int:
        return sum(each.size for each in among if has(each))

    def default_rate(loans: Sequence[Alike]) -> Share | None:
        return _share(count(lambda each: each.defaulted, loans), count(lambda _: True, loans))

    counts = {
        "sent": count(lambda _: True),
        "with_plan": count(lambda each: each.has_plan),
        "returned": count(lambda each: each.returned),
        "followed": count(lambda each: each.followed),
        "approved": count(lambda each: each.approved and not each.honored),
        "honored": count(lambda each: each.honored),
        "loans": count(lambda each: each.has_loan),
        "defaults": count(lambda each: each.defaulted),
    }
    known = [each for each in applicants if each.defaulted is not None]
    after_plan = [each for each in known if each.score is not None]
    shares = {
        "returned_share": _share(counts["returned"], counts["sent"]),
        **{f"{n}_share": _share(counts[n], counts["returned"]) for n in ("followed", "approved", "honored")},
        "realized_validity": _share(count(lambda each: each.kept), counts["followed"]),
        "default_rate": default_rate(known),
        "followed_default_rate": default_rate(after_plan),
        "honored_default_rate": default_rate([each for each in known if each.honored]),
        "like_score_default_rate": at_once.default_rate_like(after_plan),
    }
    promised = count(lambda each: each.promised)
    total = sum(each.promised * each.size for each in applicants if each.promised)
    return {
        **counts,
        "promised_validity": round(total / promised, 9) if promised else None,
        **{name: share and share.value for name, share in shares.items()},
        **{f"{name}_interval": share and share.interval() for name, share in shares.items()},
    }


def _share(count: int, total: int) -> Share | None:
    return counted_share(count, total) if total else None
