"""`Explainer` turns applicants' rows into answers.

It is the way into `core` for the service and for Python.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from cachetools import LRUCache

from core.advice import advise, advise_robustly
from core.alternatives import with_asked_plan
from core.answers import FILE_NO_LONGER_ACCEPTED, Answer, Assessment, Plan, Reason
from core.applicant import read_applicants, scored_point
from core.errors import InputError, inside
from core.explanation import wording
from core.explanation.protected import protected_inputs, protected_notices
from core.explanation.reasons import MAX_REASONS, policy_reasons
from core.explanation.reference import Reference, policy_first
from core.extremes import Extremes
from core.features.feature import Row
from core.features.offer_terms import require_offers
from core.models.model import Model
from core.offers.search import with_counteroffers
from core.problem.clock import TimeLimit
from core.problem.constraints import Constraints
from core.problem.limits import FeatureLimits
from core.risk.closed_forms import TruncatedGaussian, Uniform
from core.risk.guarantee import guarantee
from core.risk.histogram import histogram
from core.risk.neighborhood import Neighborhood
from core.risk.source import RiskSource
from core.risk.variants import Variants
from core.settings import Settings
from core.warming import needed_by, warm_up

# This many applicants are solved together. More would overflow a CPU's cache, and fewer would leave a GPU
# idle.
BATCH_ROWS = {"cpu": 64, "cuda": 16384}
CACHED_SOURCES = 4
SINGLE_MODEL_SOURCES: dict[str, Callable[[Model, Settings, str], RiskSource]] = {
    "neighborhood": Neighborhood,
    "uniform": Uniform,
    "truncated_gaussian": TruncatedGaussian,
}


class Explainer:
    """Advice from one live model. `variants` are its retrains with their weights, and may include it.

    It keeps the noise samples of recent settings and nothing about an applicant. Use it from one thread.
    """

    def __init__(
        self,
        model: Model,
        variants: Sequence[tuple[Model, float]] = (),
        reference: Reference | None = None,
        device: str = "cpu",
    ) -> None:
        self._model, self._variants, self.reference, self._device = model, variants, reference, device
        # Reading a file for its search can take a second, which no request's deadline should pay for.
        for each in [model, *(variant for variant, _ in variants)]:
            _ = each.network, each.trees
        warm_up(needed_by(model))
        if model.stacked_trees:
            _ = Variants(model, variants, Settings()).trees
        _ = model.rounding, model.additive, model.row_seconds
        self.extremes = Extremes(model.schema, reference.points if reference else None)
        # Reasons are worked out even if nobody asks for them, in two cases: if a protected feature may be
        # among them, and if a plan's steps must not go against them.
        self._needs_reasons = bool(reference and (protected_inputs(model.schema) or model.schema.has_actions))
        self._batch_rows = BATCH_ROWS[torch.device(device).type]
        self._sources: LRUCache[tuple[object, ...], RiskSource] = LRUCache(CACHED_SOURCES)

    def prepare(self) -> None:
        """Do now what the first answer would otherwise do before its search. A calibration needs less."""
        if self.reference:
            self.reference.prepare()

    def explain(self, row: Row, settings: Settings) -> Answer:
        """Return the cheapest change that gets the applicant approved with a risk below τ."""
        (answer,) = self.explain_batch([row], settings)
        if isinstance(answer, InputError):
            raise answer
        return answer

    def explain_batch(
        self,
        rows: Sequence[Row],
        settings: Settings,
        *,
        keep_first: bool = False,
        plan_settings: Settings | None = None,
    ) -> list[Answer | InputError]:
        """Return the answer that each row would get alone, or its error. One `timeout_ms` covers them all.

        An alternative that turns out cheaper becomes the advice, and so does a cheaper plan that `prove`
        finds. With `keep_first` neither does, so that the advice is what a calibration has measured.

        `plan_settings` may differ from `settings` in `soonest` and `counteroffers`. The advice is then
        searched with them. The answer still gets the counteroffers that `settings` ask for, and a plan for
        their `soonest` as its first alternative.
        """
        self.prepare()
        start, offers = time.monotonic(), self._model.offers
        require_offers(not settings.counteroffers or (offers and offers.rates))
        searched = plan_settings or settings
        searched = replace(searched, include_reasons=True) if self._needs_reasons else searched
        limits, source = FeatureLimits(self._model.schema, searched), self._source(settings)
        time_limit = TimeLimit.of(settings, source, start)
        answers: list[Answer | InputError] = []
        # A model may overflow anywhere. That needs no warning, since a value that is not finite fails
        # verification.
        with torch.inference_mode(), np.errstate(all="ignore"):
            while len(answers) < len(rows):
                part = rows[len(answers) : len(answers) + self._batch_rows]
                try:
                    answers += self._explain_part(part, limits, source, time_limit, keep_first, settings)
                except torch.OutOfMemoryError:
                    if len(part) == 1:
                        raise
                    self._batch_rows = len(part) // 2
        return answers

    def assess(
        self,
        counterfactual: Row,
        settings: Settings,
        input: Row | None = None,
        include_histogram: bool = False,
    ) -> Assessment:
        """Measure the risk of any counterfactual.

        With the applicant's `input`, add its cost and violations.
        """
        schema, source = self._model.schema, self._source(settings)
        with inside("counterfactual"):
            point, score = scored_point(self._model, counterfactual)
        cost, violations, is_assumed = None, None, False
        if input is not None:
            with inside("input"):
                origin = schema.point(input)
            constraints = Constraints(FeatureLimits(schema, settings), origin[None]).at_best_fit(point)
            cost, violations = float(constraints.cost(point[None])[0]), constraints.violations(point)
            is_assumed = bool(constraints.supplies(point[None])[0])
        risk, approved_share, effective_samples = (float(value[0]) for value in source.measure(point[None]))
        approved = bool(source.decision.approves(score, point))
        bins = histogram(*source.distribution(point), source.decision) if include_histogram else None
        return Assessment(
            score=score,
            approved=approved,
            risk=risk,
            robust=approved and not is_assumed and (risk < settings.tau or settings.tau == 1),
            approved_share=approved_share,
            guarantee=guarantee(source, Variants(self._model, self._variants, settings), point, risk),
            cost=cost,
            violations=violations,
            histogram=bins,
            approved_when=source.decision.approved_when,
            tier=source.decision.tier_of(score, point),
            failed_policy=[rule.code for rule in source.decision.failed_policy(point)],
            warnings=source.notices
            + wording.sample_notices(effective_samples)
            + self.extremes.notices(point),
        )

    def reasons(self, row: Row, tier: str | None = None) -> list[Reason]:
        """Return the principal reasons for a decline, without sentences, and without searching for advice.

        There are none where some are owed for the score, and no past applicants can show which.
        """
        model = self._model
        (point, score), decision = scored_point(model, row), model.decision.for_advice(tier)
        reasons = policy_reasons(decision, model.schema.names, point)
        if len(reasons) < MAX_REASONS and not decision.passes(score):
            with np.errstate(all="ignore"):
                for_score = self.reference.reasons(point, tier) if self.reference else []
            reasons = policy_first(reasons, for_score) if for_score else []
        return reasons[:MAX_REASONS]

    def _checked(self, answer: Answer, settings: Settings, is_far_out: bool) -> Answer:
        """Add the warnings that hold a letter back, and drop the reasons if they were not asked for."""
        notices = protected_notices(answer, self._model, self.reference, settings.tier)
        if is_far_out:
            notices += self.extremes.notices(self._model.schema.point(answer.input))
        notices += [each for each in self._model.scores.notices if each.code == FILE_NO_LONGER_ACCEPTED]
        if not notices and (settings.include_reasons or not answer.reasons):
            return answer
        reasons = answer.reasons if settings.include_reasons else []
        return replace(answer, reasons=reasons, warnings=[*answer.warnings, *notices])

    def _source(self, settings: Settings) -> RiskSource:
        key = (
            settings.source,
            settings.theta,
            settings.sigma,
            settings.samples,
            settings.seed,
            settings.spread,
            settings.tier,
        )
        if key not in self._sources:
            if settings.source == "variants":
                self._sources[key] = Variants(self._model, self._variants, settings, self._device)
            else:
                self._sources[key] = SINGLE_MODEL_SOURCES[settings.source](
                    self._model, settings, self._device
                )
        return self._sources[key]

    def _explain_part(
        self,
        rows: Sequence[Row],
        limits: FeatureLimits,
        source: RiskSource,
        time_limit: TimeLimit,
        keep_first: bool,
        asked: Settings,
    ) -> list[Answer | InputError]:
        usable, errors = read_applicants(source, rows, limits.settings.start)
        answers = (
            advise(usable, limits, source, time_limit, self.reference, keep_first) if usable.rows else []
        )
        if answers and asked.months is not None and asked.soonest != limits.settings.soonest:
            own = replace(limits.settings, soonest=asked.soonest, alternatives=0, prove=False)
            others = advise(
                usable, FeatureLimits(limits.schema, own), source, time_limit, self.reference, True
            )
            answers = [
                with_asked_plan(*pair, asked.alternatives) for pair in zip(answers, others, strict=True)
            ]
        if asked.counteroffers:
            offered = replace(limits.settings, counteroffers=asked.counteroffers)
            answers = [with_counteroffers(answer, source, offered) for answer in answers]
        far_out = np.any(self.extremes.find(usable.points), axis=1).tolist()
        in_order = (self._checked(each, asked, is_far) for each, is_far in zip(answers, far_out, strict=True))
        return [errors.get(index) or next(in_order) for index in range(len(rows))]


def robust_plans(explainer: Explainer, rows: Sequence[Row], settings: Settings) -> dict[int, Plan]:
    """Return each plan that `explain_batch` would call robust, by the index of its row.

    There is no deadline.
    """
    model, source = explainer._model, explainer._source(settings)
    with torch.inference_mode(), np.errstate(all="ignore"):
        applicants, errors = read_applicants(source, rows, settings.start)
        usable, plans = [index for index in range(len(rows)) if index not in errors], {}
        if usable:
            limits = FeatureLimits(model.schema, settings)
            plans = advise_robustly(applicants, limits, source, explainer.reference)
    return {usable[row]: plan for row, plan in plans.items()}
