"""Advice for a sample of applicants, each judged by variants that its search never saw."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from core.answers import Answer, Plan
from core.arrays import differs
from core.calibration.curve import LockTrial, Trial
from core.errors import require
from core.explainer import Explainer, robust_plans
from core.features.feature import Row
from core.models.model import Model
from core.problem.constraints import Constraints
from core.problem.limits import FeatureLimits
from core.settings import Constraint, Settings

FOLDS = 5


class CrossValidation:
    """The judges are the variants of positive weight but the live model. One listed twice is one judge.

    For the source `variants`, judges and applicants are dealt into folds, and a fold judges advice that was
    hedged against all the rest. That advice knows fewer retrains than a request's does, which errs on the
    safe side. No other source looks at the variants, so there every judge sees every answer.
    """

    def __init__(
        self, model: Model, variants: Sequence[tuple[Model, float]], settings: Settings, device: str = "cpu"
    ) -> None:
        self._model, self._variants, self._device = model, variants, device
        self._settings = replace(
            settings, alternatives=0, include_reasons=False, prove=False, timeout_ms=None
        )
        weights: dict[Model, float] = defaultdict(float)
        for variant, weight in variants:
            if variant is not model and weight > 0:
                weights[variant] += weight
        require(weights, "variants", "A calibration needs a retrain besides the live model.")
        self._judges, self.weights = list(weights), list(weights.values())
        self._folds = min(FOLDS, len(weights)) if settings.source == "variants" else 1
        self._explainers: dict[int, Explainer] = {}

    def fold_of(self, number: int) -> int:
        """The fold of an applicant or of a judge."""
        return number % self._folds

    def run(self, applicants: Mapping[int, Row], tau: float) -> list[Trial]:
        """The robust answers of numbered applicants. Neighbors of one fold are solved together."""
        return [trial for trial, _ in self._trials(applicants, replace(self._settings, tau=tau))]

    def verdicts(self, answers: Mapping[int, Answer]) -> dict[int, str]:
        """The verdicts for numbered applicants whose answers, at the settings' τ, are robust.

        Advice that was hedged against the judges is searched again without them.
        """
        robust = {number: answer for number, answer in answers.items() if answer.status == "robust"}
        if self._settings.source == "variants":
            trials = self.run({number: answer.input for number, answer in robust.items()}, self._settings.tau)
        else:
            trials = self._judge(robust, 0)
        return {trial.applicant: trial.verdicts for trial in trials}

    def run_with_locks(
        self, applicants: Mapping[int, Row], tau: float, locks: Collection[str]
    ) -> list[LockTrial]:
        """The robust answers, each with the answers when one of the `locks` that it changes is frozen."""
        settings = replace(self._settings, tau=tau)
        limits = FeatureLimits(self._model.schema, settings)
        found = {
            trial.applicant: LockTrial(
                trial,
                {name: None for name in _levers(limits, applicants[trial.applicant], plan) if name in locks},
            )
            for trial, plan in self._trials(applicants, settings)
        }
        for name in locks:
            users = {number: applicants[number] for number, own in found.items() if name in own.without}
            frozen = replace(settings, constraints={**settings.constraints, name: Constraint(change="none")})
            for trial, _ in self._trials(users, frozen):
                found[trial.applicant].without[name] = trial
        return list(found.values())

    def _trials(self, applicants: Mapping[int, Row], settings: Settings) -> Iterator[tuple[Trial, Plan]]:
        for fold, group in groupby(applicants, self.fold_of):
            numbers = list(group)
            found = robust_plans(self._explainer(fold), [applicants[number] for number in numbers], settings)
            plans = {numbers[index]: plan for index, plan in found.items()}
            yield from zip(self._judge(plans, fold), plans.values(), strict=True)

    def _judges_of(self, fold: int) -> dict[int, Model]:
        return {seat: judge for seat, judge in enumerate(self._judges) if self.fold_of(seat) == fold}

    def _explainer(self, fold: int) -> Explainer:
        """An explainer that knows none of the fold's judges."""
        if fold not in self._explainers:
            judges = self._judges_of(fold).values()
            hedged = [(variant, weight) for variant, weight in self._variants if variant not in judges]
            self._explainers[fold] = Explainer(self._model, hedged, device=self._device)
        return self._explainers[fold]

    def _judge(self, answers: Mapping[int, Answer | Plan], fold: int) -> list[Trial]:
        points = np.array([self._model.schema.point(a.counterfactual or {}) for a in answers.values()])
        verdicts = np.full((len(points), len(self._judges)), "-")
        for seat, judge in self._judges_of(fold).items():
            verdicts[:, seat] = np.where(
                judge.decision.at_tier(self._settings.tier).passes(judge.predict(points)), "y", "n"
            )
        return [
            Trial(number, answer.cost or 0.0, "".join(own))
            for (number, answer), own in zip(answers.items(), verdicts, strict=True)
        ]


def _levers(limits: FeatureLimits, applicant: Row, plan: Plan) -> list[str]:
    """The features that the advice changes, the costliest first."""
    schema = limits.schema
    before, after = (schema.point(row or {})[None] for row in (applicant, plan.counterfactual))
    efforts, columns = Constraints(limits, before).efforts(after)[0], np.flatnonzero(differs(before, after))
    return [schema.names[column] for column in columns[np.argsort(-efforts[columns], kind="stable")]]
