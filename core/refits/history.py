"""The models that a lender would have had at past dates, for a backtest of its promise.

A loan's date is given as a day, counted as `date.toordinal` does. Its outcome is taken as known at once,
although a real lender learns it later.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Mask
from core.models.model import Model
from core.refits.checks import COMPARED_ROWS, LEAST_OF_A_CLASS
from core.refits.export import export
from core.refits.family import Scaling
from core.refits.fitting import family_of
from core.refits.plans import RefitPlan

MAX_DATES, YEAR = 3, 365
# A date is replayed only with so many loans before it, and so many between it and the retrain.
LEAST_BEFORE, LEAST_AFTER = 1000, 400


class Period(NamedTuple):
    """A model is fitted on the loans before the day `start`, and retrained on those before `end`."""

    start: int
    end: int

    def later_loans(self, days: Array, on_all_loans: bool) -> Mask:
        """Return the retrain's loans: all before its day, or as many of the latest as the model had."""
        before = np.flatnonzero(days < self.end)
        latest = before[np.argsort(days[before], kind="stable")][-np.count_nonzero(days < self.start) :]
        return np.isin(np.arange(len(days)), before if on_all_loans else latest)


def periods_in(days: Array, is_favorable: Mask) -> list[Period]:
    """Return the latest periods that have enough loans to be replayed, the earliest first.

    A period lasts a year, or a third of a shorter history. Each one overlaps half of the next.
    """
    known = np.unique(days[~np.isnan(days)])
    length, periods = min(YEAR, (known[-1] - known[0]) // 3), list[Period]()
    for number in reversed(range(MAX_DATES)):
        end = known[-1] + 1 - number * (length // 2)
        start = known[min(np.searchsorted(known, end - length), len(known) - 1)]
        before, period = is_favorable[days < start], Period(int(start), int(end))
        has_both = min(before.sum(), (~before).sum()) >= LEAST_OF_A_CLASS
        is_large = len(before) >= LEAST_BEFORE and ((days >= start) & (days < end)).sum() >= LEAST_AFTER
        if has_both and is_large and all(period.start != other.start for other in periods):
            periods.append(period)
    return periods


def declined_share(model: Model, points: Array) -> float:
    """Return the share of a table's scored loans whose score the model's cutoff declines."""
    scores = model.predict(points[:: 1 + len(points) // COMPARED_ROWS])
    return float(1 - model.decision.passes(scores[~np.isnan(scores)]).mean())


class PastModel(NamedTuple):
    """A fit of all the loans of a past date, as two ONNX files, and the `plan` for its refits.

    The cutoff of `file` is set so that it declines the given share of those loans. `at_old_cutoff` is the
    same fit on the scale of the plan that it was given.
    """

    plan: RefitPlan
    file: bytes
    at_old_cutoff: bytes


def fit_past_model(
    model: Model, plan: RefitPlan, points: Array, is_favorable: Mask, declined: float
) -> PastModel:
    """Fit these loans by the plan's recipe. Files share one cutoff, so it is set by shifting the scores."""
    family, decision = family_of(model, plan, points, is_favorable), model.decision
    fit = family.fit(plan.recipe, family.loans.weights, np.random.default_rng([plan.seed, len(points)]))
    cutoff = decision.cutoff_logit if family.is_logit else decision.probability(np.array(decision.cutoff))
    totals = fit.totals(family.loans.points[:: 1 + len(family.loans) // COMPARED_ROWS])
    shift = float(cutoff - plan.slope * np.quantile(totals, declined))
    files = (export(model, fit, Scaling(plan.slope, each), family.is_logit) for each in (shift, plan.shift))
    return PastModel(replace(plan, shift=shift, is_past=True), *files)
