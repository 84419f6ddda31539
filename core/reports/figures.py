"""The figures of one set of applicants: all of them, a group, or everyone outside a group."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from core.answers import Range
from core.arrays import Array
from core.calibration.curve import approvals
from core.explanation.movement import Movement
from core.reports.estimates import Estimate, Share, counted_share, judged_share, weighted_mean, weighted_share
from core.reports.groups import ENOUGH, FEWEST
from core.reports.impact import ImpactRatio
from core.reports.outcomes import Outcome

Measure = Literal["declined_share", "robust_share", "cost", "validity"]

MEASURES: tuple[Measure, ...] = get_args(Measure)
STATUSES = ("robust", "not_robust", "impossible", "not_found")


@dataclass(frozen=True)
class LeverShare:
    """The `share` of the robust advice that changes a feature, and its usual `direction`.

    To supply a feature's missing value is a lever of its own.
    """

    feature: str
    share: float
    direction: Movement


@dataclass(frozen=True)
class ReasonShare:
    """The `share` of the applicants who are given the reason with this `code`."""

    code: str
    share: float


@dataclass(frozen=True, kw_only=True)
class Figures:
    """`searched` of the `declined` applicants were searched, and `advised` of those got robust advice.

    `robust_share`, `statuses` and `reasons` are among the declined, and `reasons_without_advice` among those
    of them with no robust advice. `cost`, `validity` and `levers` are over the robust advice. Intervals are
    at 95%. A figure that would rest on fewer than 10 applicants is null or empty. `too_small` says that fewer
    than 30 were advised, so that the lack of a finding means little.

    With the setting `counteroffers`, `counteroffer_share` of the declined have one, and `counteroffer_amount`
    is what their largest offers add up to. Both are estimated for all of the declined.
    """

    applicants: int
    declined: int
    searched: int
    advised: int
    too_small: bool
    declined_share: float | None
    declined_share_interval: Range | None
    robust_share: float | None
    robust_share_interval: Range | None
    cost: float | None
    cost_interval: Range | None
    validity: float | None
    validity_interval: Range | None
    statuses: dict[str, float]
    levers: list[LeverShare]
    reasons: list[ReasonShare]
    reasons_without_advice: list[ReasonShare]
    counteroffer_share: float | None = None
    counteroffer_share_interval: Range | None = None
    counteroffer_amount: float | None = None


@dataclass(frozen=True, kw_only=True)
class GroupFigures(Figures):
    """The figures of the applicants who have one `value`, or a band of values, in one `column`.

    The three ratios are adverse impact ratios: of approvals, and of plans and counteroffers among the
    declined. `proxy_auc` is how well the model's other inputs predict who is in the group.
    """

    column: str
    value: str
    approval_ratio: ImpactRatio | None = None
    plan_ratio: ImpactRatio | None = None
    counteroffer_ratio: ImpactRatio | None = None
    proxy_auc: float | None = None


@dataclass(frozen=True)
class Cohort:
    """A set of applicants, with the outcomes of those who were searched. `judges` has the judges' weights."""

    applicants: int
    declined: int
    outcomes: Sequence[Outcome]
    judges: Sequence[float]

    @cached_property
    def _robust(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "robust"]

    @cached_property
    def estimates(self) -> dict[Measure, Estimate]:
        """The estimate of each measure that rests on enough applicants."""
        found: dict[Measure, Estimate] = {}
        if self.applicants >= FEWEST:
            found["declined_share"] = counted_share(self.declined, self.applicants)
        if len(self.outcomes) >= FEWEST:
            is_robust = np.array([outcome.status == "robust" for outcome in self.outcomes])
            found["robust_share"] = weighted_share(is_robust, _weights(self.outcomes))
        if len(self._robust) >= FEWEST:
            costs = np.array([outcome.cost for outcome in self._robust], dtype=float)
            found["cost"] = weighted_mean(costs, _weights(self._robust))
        if len(judged := [outcome for outcome in self.outcomes if outcome.verdicts]) >= FEWEST:
            letters = np.array([outcome.verdicts for outcome in judged]).view("U1").reshape(len(judged), -1)
            weights = _weights(judged)
            approved = min(approvals(letters), key=lambda end: weights @ end @ self.judges)
            found["validity"] = judged_share(approved, letters != "-", weights, np.array(self.judges))
        return found

    @cached_property
    def rates(self) -> dict[str, Share]:
        """The rates of good results that rest on enough applicants, by the names of their ratios."""
        found = {}
        if self.applicants >= FEWEST:
            found["approval_ratio"] = counted_share(self.applicants - self.declined, self.applicants)
        if len(self.outcomes) >= FEWEST:
            has_plan = np.array([outcome.status in ("robust", "not_robust") for outcome in self.outcomes])
            has_offer = np.array([bool(outcome.offered) for outcome in self.outcomes])
            found["plan_ratio"] = weighted_share(has_plan, _weights(self.outcomes))
            found["counteroffer_ratio"] = weighted_share(has_offer, _weights(self.outcomes))
        return found

    def fields(self) -> dict[str, Any]:
        """Return the fields of `Figures` for this cohort."""
        measured: dict[str, Any] = {}
        for measure in MEASURES:
            estimate = self.estimates.get(measure)
            measured[measure] = estimate and estimate.value
            measured[f"{measure}_interval"] = estimate and estimate.interval()
        statuses = _shares(self.outcomes, ([outcome.status] for outcome in self.outcomes))
        measured |= self._counteroffers()
        return measured | {
            "applicants": self.applicants,
            "declined": self.declined,
            "searched": len(self.outcomes),
            "advised": len(self._robust),
            "too_small": len(self._robust) < ENOUGH,
            "statuses": {status: statuses.get(status, 0.0) for status in STATUSES if statuses},
            "levers": _levers(self._robust),
            "reasons": _reasons(self.outcomes),
            "reasons_without_advice": _reasons([each for each in self.outcomes if each.status != "robust"]),
        }

    def _counteroffers(self) -> dict[str, Any]:
        if len(self.outcomes) < FEWEST or all(outcome.offered is None for outcome in self.outcomes):
            return {}
        amounts = np.array([outcome.offered or 0 for outcome in self.outcomes], dtype=float)
        share = weighted_share(amounts > 0, weights := _weights(self.outcomes))
        # The sum of a few offers would tell of single applicants. That of none tells nothing more.
        is_shown = not 0 < np.count_nonzero(amounts) < FEWEST
        total = round(float(np.average(amounts, weights=weights)) * self.declined, 2)
        return {
            "counteroffer_share": share.value,
            "counteroffer_share_interval": share.interval(),
            "counteroffer_amount": total if is_shown else None,
        }


def _weights(outcomes: Sequence[Outcome]) -> Array:
    return np.array([outcome.weight for outcome in outcomes], dtype=float)


def _shares(outcomes: Sequence[Outcome], keys: Iterable[Iterable[Any]]) -> dict[Any, float]:
    """Return the weighted share of the outcomes that have each key, with the most common key first."""
    if len(outcomes) < FEWEST:
        return {}
    sums: dict[Any, float] = defaultdict(float)
    for outcome, own in zip(outcomes, keys, strict=True):
        for key in own:
            sums[key] += outcome.weight
    total = sum(outcome.weight for outcome in outcomes)
    return {key: min(sums[key] / total, 1.0) for key in sorted(sums, key=lambda key: (-sums[key], key))}


def _levers(outcomes: Sequence[Outcome]) -> list[LeverShare]:
    moves = _shares(outcomes, (outcome.levers for outcome in outcomes))
    # The moves are read in reverse, so that a feature's most common direction is written last and stays.
    directions = {(name, way == "supply"): way for name, way in reversed(moves.keys())}
    levers = _shares(outcomes, ({(name, way == "supply") for name, way in each.levers} for each in outcomes))
    return [LeverShare(lever[0], share, directions[lever]) for lever, share in levers.items()]


def _reasons(outcomes: Sequence[Outcome]) -> list[ReasonShare]:
    return [ReasonShare(*each) for each in _shares(outcomes, (own.reasons for own in outcomes)).items()]
