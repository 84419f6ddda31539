"""Search for advice, and have it judged by models that the search never saw.

Applicants take turns among *folds*. A fold has a model that gives the advice, the variants that the advice is
hedged against, and the judges who are asked about it. `CrossValidation` makes its folds from a model's own
variants. `DoubleBootstrap` makes them from refits, so that the judges seem to have been fitted on new loans.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from core.answers import Answer, Plan
from core.arrays import Array, Mask, differs
from core.calibration.curve import Trial
from core.errors import require
from core.explainer import Explainer, robust_plans
from core.explanation.reference import Reference
from core.features.feature import Row
from core.features.schema import Schema
from core.models.model import Model
from core.problem.constraints import Constraints
from core.problem.limits import FeatureLimits
from core.settings import Constraint, Settings

FOLDS = 5
SCORED_AT_ONCE = 1000

Variants = Sequence[tuple[Model, float]]


class Fold(NamedTuple):
    """An explainer, and the places of the judges who are asked about its advice."""

    explainer: Explainer
    seats: Sequence[int]


class Validation:
    """Advice for numbered applicants, with the verdicts of the `judges`, who are given with their weights.

    `advisers` are the models that give the advice. Either one of them advises in all folds, or each has a
    fold of its own. `make_fold` is called when a fold is first needed.
    """

    def __init__(
        self,
        advisers: Sequence[Model],
        judges: Mapping[Model, float],
        folds: int,
        make_fold: Callable[[int], Fold],
        settings: Settings,
    ) -> None:
        self._advisers, self._judges, self._folds, self._fold = (
            advisers,
            list(judges),
            folds,
            cache(make_fold),
        )
        self._settings = replace(
            settings, alternatives=0, include_reasons=False, prove=False, timeout_ms=None
        )
        self.schema, self.advisers, self.weights = advisers[0].schema, len(advisers), list(judges.values())

    def fold_of(self, number: int) -> int:
        """Return the fold of the applicant with this number."""
        return number % self._folds

    def by_fold(self, numbers: Iterable[int]) -> list[int]:
        """Sort applicants so that those of one fold are neighbors, and so are searched together."""
        return sorted(numbers, key=lambda number: (self.fold_of(number), number))

    def declines(self, adviser: int, points: Array) -> Mask:
        """Return which of `[n, F]` points one of the advisers scores and declines."""
        model, parts = self._advisers[adviser], np.array_split(points, 1 + len(points) // SCORED_AT_ONCE)
        scores = np.concatenate(list(map(model.predict, parts)))
        return ~model.decision.at_tier(self._settings.tier).approves(scores, points) & ~np.isnan(scores)

    def plans(self, applicants: Mapping[int, Row], tau: float, lock: str | None = None) -> dict[int, Plan]:
        """Return the plans of those applicants who get robust advice at τ, with the `lock` frozen."""
        frozen = {lock: Constraint(change="none")} if lock else {}
        settings = replace(self._settings, tau=tau, constraints={**self._settings.constraints, **frozen})
        plans: dict[int, Plan] = {}
        for fold, group in groupby(applicants, self.fold_of):
            numbers = list(group)
            found = robust_plans(self._fold(fold).explainer, [applicants[n] for n in numbers], settings)
            plans |= {numbers[index]: plan for index, plan in found.items()}
        return plans

    def run(self, applicants: Mapping[int, Row], tau: float, lock: str | None = None) -> list[Trial]:
        """Return a trial for each of the `plans`, with the verdicts of its fold's judges."""
        plans, trials = self.plans(applicants, tau, lock), []
        for fold, numbers in groupby(plans, self.fold_of):
            trials += self._judge(applicants, {number: plans[number] for number in numbers}, fold)
        return trials

    def verdicts(self, answers: Mapping[int, Answer]) -> dict[int, str]:
        """Return the verdicts for the applicants whose answers are robust at the settings' τ.

        The answers themselves may have been hedged against the judges, so their advice is searched again.
        """
        robust = {number: answer.input for number, answer in answers.items() if answer.status == "robust"}
        return {trial.applicant: trial.verdicts for trial in self.run(robust, self._settings.tau)}

    def _judge(
        self, applicants: Mapping[int, Row], plans: Mapping[int, Plan | Answer], fold: int
    ) -> list[Trial]:
        """Ask the fold's judges about each plan's advised values, and about the far ends of its ranges."""
        if not plans:
            return []
        schema, tier = self.schema, self._settings.tier
        own = np.array([schema.point(applicants[number]) for number in plans])
        advised = np.array([schema.point(plan.counterfactual or {}) for plan in plans.values()])
        points = np.vstack([advised, far_ends(schema, list(plans.values()), own)])
        verdicts = np.full((len(plans), len(self._judges)), "-")
        for seat in self._fold(fold).seats:
            judge = self._judges[seat]
            passes = judge.decision.at_tier(tier).passes(judge.predict(points))
            at_advised, at_far_ends = passes.reshape(2, -1)
            verdicts[:, seat] = np.array(list("nafy"))[at_advised + 2 * at_far_ends]
        efforts = Constraints(FeatureLimits(schema, self._settings), own).efforts(advised)
        is_lever = differs(own, advised) & ~schema.is_follower
        trials = []
        for index, (number, plan) in enumerate(plans.items()):
            columns = np.argsort(-efforts[index], kind="stable")
            levers = [schema.names[column] for column in columns if is_lever[index, column]]
            trials.append(Trial(number, plan.cost or 0.0, "".join(verdicts[index]), plan.risk or 0.0, levers))
        return trials


class CrossValidation(Validation):
    """The live model advises, and its other variants of positive weight judge. One listed twice is one judge.

    For the source `variants`, the judges are dealt into folds, and a fold judges advice that was hedged
    against all the rest. That advice knows fewer retrains than a request's does, which errs on the safe side.
    No other source looks at the variants, so there every judge sees every answer.

    A plan of real actions heeds the applicant's reasons, so it needs the `reference` that requests have.
    """

    def __init__(
        self,
        model: Model,
        variants: Variants,
        settings: Settings,
        device: str = "cpu",
        reference: Reference | None = None,
    ) -> None:
        judges = _judges(model, variants)
        folds = min(FOLDS, len(judges)) if settings.source == "variants" else 1

        def make_fold(fold: int) -> Fold:
            unseen = list(judges)[fold::folds]
            hedged = [(variant, weight) for variant, weight in variants if variant not in unseen]
            return Fold(Explainer(model, hedged, reference, device), range(fold, len(judges), folds))

        super().__init__([model], judges, folds, make_fold, settings)

    def verdicts(self, answers: Mapping[int, Answer]) -> dict[int, str]:
        """Advice that was not hedged against the variants needs no second search."""
        if self._settings.source == "variants":
            return super().verdicts(answers)
        robust = {number: answer for number, answer in answers.items() if answer.status == "robust"}
        trials = self._judge({number: answer.input for number, answer in robust.items()}, robust, 0)
        return {trial.applicant: trial.verdicts for trial in trials}


class DoubleBootstrap(Validation):
    """Measures advice as if the next retrain had new loans.

    Refits resample the very loans that the live model saw. They share its noise, and the search is drawn to
    where that noise is kind, so they are too mild as its judges. Here the table plays the whole population
    instead. Each of the `stand_ins` is a refit that plays the live model. Its advice is hedged against refits
    of its own sample, and judged by the other variants, whose samples are independent of that one.
    `explainer_of` returns the explainer of a stand-in with its own refits, by its place among the stand-ins.
    """

    def __init__(
        self,
        model: Model,
        variants: Variants,
        stand_ins: Sequence[Model],
        explainer_of: Callable[[int], Explainer],
        settings: Settings,
    ) -> None:
        judges = _judges(model, variants)

        def make_fold(fold: int) -> Fold:
            seats = [seat for seat, judge in enumerate(judges) if judge is not stand_ins[fold]]
            return Fold(explainer_of(fold), seats)

        super().__init__(stand_ins, judges, len(stand_ins), make_fold, settings)


class Holdout(Validation):
    """The live model advises with all of its variants, as it does for a request, and other models judge."""

    def __init__(
        self, model: Model, explainer: Explainer, judges: Sequence[Model], settings: Settings
    ) -> None:
        fold = Fold(explainer, range(len(judges)))
        super().__init__([model], dict.fromkeys(judges, 1.0), 1, lambda _: fold, settings)


def far_ends(schema: Schema, plans: Sequence[Plan | Answer], applicants: Array) -> Array:
    """Return each plan's point with all of its changes taken to the far ends of their ranges."""
    points = np.array([schema.point(plan.counterfactual or {}) for plan in plans])
    for point, plan in zip(points, plans, strict=True):
        for change in plan.changes:
            if ends := change.range:
                column = schema.columns[change.feature]
                is_rising = ends.max - point[column] > point[column] - ends.min
                point[column] = ends.max if is_rising else ends.min
    schema.follow(points, applicants)
    return points


def _judges(model: Model, variants: Variants) -> dict[Model, float]:
    """Return the variants of positive weight other than the live model, with their weights."""
    weights: dict[Model, float] = defaultdict(float)
    for variant, weight in variants:
        if variant is not model and weight > 0:
            weights[variant] += weight
    require(weights, "variants", "A calibration needs a retrain besides the live model.")
    return weights
