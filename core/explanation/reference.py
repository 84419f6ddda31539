"""A model together with a sample of its past applicants."""

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from core.answers import Plausibility, Reason
from core.arrays import Array
from core.errors import require
from core.explanation.plausibility import OutlierFactor
from core.explanation.reasons import MAX_REASONS, MIN_PEERS, Affordable, Reasons
from core.models.model import Model
from core.risk.defaults import derive_defaults

# Fewer approved applicants than this say nothing about what is usual.
MIN_APPROVED = 10


def policy_first(for_policy: Sequence[Reason], for_score: Sequence[Reason]) -> list[Reason]:
    """Return the principal reasons. One for the score is left out if a failed policy has its features."""
    named = [set(reason.features) for reason in for_policy]
    return [*for_policy, *(reason for reason in for_score if set(reason.features) not in named)][:MAX_REASONS]


class Reference:
    """Past applicants as `[n, F]` points. Nothing is computed until it is asked for, or prepared.

    A promoted variant may approve few of them, and must still give advice. So reasons and plausibility are
    then absent, and only `defaults`, which is for registration, raises.
    """

    def __init__(self, model: Model, points: Array) -> None:
        self._model, self.points = model, points
        self._reasons: dict[str | None, Reasons | None] = {}

    def reworded(self, model: Model) -> "Reference":
        """Return these applicants with a model that approves the same ones. The two share their scores."""
        other = copy.copy(self)
        other._model, other._reasons = model, {}
        return other

    def prepare(self) -> None:
        """Do now what the first answer would otherwise spend its time on."""
        if len(self._different) >= MIN_APPROVED:
            _ = self._outliers
        self._reasons_at(None)

    @cached_property
    def _scores(self) -> Array:
        return self._model.predict(self.points)

    @cached_property
    def _approved(self) -> Array:
        return self._approved_in(None)

    def _approved_in(self, tier: str | None) -> Array:
        """The applicants who are approved at a tier's cutoff, or at the model's, worst score first."""
        scores, decision = self._scores, self._model.decision.at_tier(tier)
        order = np.argsort(decision.logit(scores), kind="stable")
        return self.points[order[decision.approves(scores, self.points)[order]]]

    @cached_property
    def _different(self) -> Array:
        """The approved applicants without repeats."""
        _, first = np.unique(np.nan_to_num(self._approved, nan=np.inf), axis=0, return_index=True)
        return self._approved[np.sort(first)]

    @cached_property
    def _outliers(self) -> OutlierFactor:
        return OutlierFactor(self._model.schema, self._different)

    def reasons(
        self,
        point: Array,
        tier: str | None = None,
        affordable: Affordable | None = None,
        score: float | None = None,
    ) -> list[Reason]:
        """Up to four principal reasons why a score does not pass, strongest first.

        Where no past applicant reaches the tier, the best of the approved stand in for those who do. Give
        the point's `score` if it is known.
        """
        score = self._model.score(point[None])[0] if score is None else score
        if self._model.decision.at_tier(tier).passes(score):
            return []
        reasons = self._reasons_at(tier)
        return reasons.of(point, affordable) if reasons else []

    def _reasons_at(self, tier: str | None) -> Reasons | None:
        if tier not in self._reasons:
            approved = self._approved_in(tier) if tier else self._approved
            peers = approved if len(approved) else self._approved[-MIN_PEERS:]
            self._reasons[tier] = Reasons(self._model, peers) if len(peers) else None
        return self._reasons[tier]

    def plausibility(self, points: Array) -> list[Plausibility | None]:
        """How usual each of `[n, F]` points is among approved applicants, or None if those are too few."""
        if len(self._different) < MIN_APPROVED:
            return [None] * len(points)
        factors = self._outliers.of(points).tolist()
        return [Plausibility(factor, factor <= self._outliers.usual_limit) for factor in factors]

    def defaults(self) -> dict[str, float]:
        """The `defaults` of a registration body: a `sigma` and `tau` that most approved applicants meet."""
        require(
            len(self._approved) >= MIN_APPROVED,
            "reference_file_id",
            f"The model approves {len(self._approved)} of the {len(self.points):,} applicants read from "
            f"this file, and at least {MIN_APPROVED} are needed to derive sigma and tau. Check "
            "favorable_class and cutoff, give a file with approved applicants too, or set both in defaults.",
        )
        return derive_defaults(self._model, self._approved)
