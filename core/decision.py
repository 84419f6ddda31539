"""The lender's decision: which scores pass, on what scale, and the policy that must hold as well."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from core.answers import ApprovedWhen
from core.arrays import Array, Mask
from core.errors import require
from core.features.feature import is_number
from core.features.rules import PolicyRule

# A probability is kept this far from 0 and 1, so that its logit is finite.
TINY = 1e-15
# Advice stays this many logits above the cutoff, since the lender's library may round the score differently.
CLEARANCE = 1e-4


class PointScale(NamedTuple):
    """The scale of points: log-odds are 0 at `center`, and odds double every `to_double_odds`."""

    center: float
    to_double_odds: float
    # True if every score is a whole number, which no rounding can move.
    is_whole: bool = False

    @property
    def slope(self) -> float:
        return math.log(2) / self.to_double_odds


@dataclass(frozen=True)
class Decision:
    """An applicant is approved when their score passes the cutoff and the policy holds.

    Scores are in the lender's terms: a probability of a good outcome or of a bad one, or `points`. Solvers
    work in favorable log-odds, and this class converts. No other code compares a score with a cutoff.
    """

    cutoff: float
    approved_when: ApprovedWhen = "at_least"
    points: PointScale | None = None
    tiers: Mapping[str, float] = field(default_factory=dict)
    policy: Sequence[PolicyRule] = ()

    def __post_init__(self) -> None:
        cutoffs = {f"tiers.{number}.cutoff": cutoff for number, cutoff in enumerate(self.tiers.values())}
        for name, cutoff in {"cutoff": self.cutoff, **cutoffs}.items():
            require(is_number(cutoff), name, "Must be a finite number.")
            require(self.points or 0 < cutoff < 1, name, "Must lie strictly between 0 and 1.")
        if self.points:
            is_positive = is_number(self.points.to_double_odds) and self.points.to_double_odds >= 1e-30
            require(is_positive, "points_to_double_odds", "Must be above 0.")

    def at_tier(self, name: str | None) -> Self:
        """Return the same decision with a tier's cutoff in place of the model's."""
        if name is None:
            return self
        require_tier(name, self.tiers)
        return replace(self, cutoff=self.tiers[name])

    def for_advice(self, tier: str | None) -> Self:
        """Return the decision for stored advice that aimed at a tier.

        If that tier is gone, it is the model's own.
        """
        return self.at_tier(tier if tier in self.tiers else None)

    def tier_of(self, score: float, point: Array) -> str | None:
        """Return the strictest tier whose cutoff the score passes. A point that fails the policy has none."""
        if not self.tiers or self.failed_policy(point):
            return None
        reached = [name for name, is_reached in self.tiers_reached(score) if is_reached]
        return reached[-1] if reached else None

    def tiers_reached(self, scores: Any) -> Iterator[tuple[str, Any]]:
        """Yield each tier, the strictest last, with whether the scores pass its cutoff."""
        for name in sorted(self.tiers, key=lambda name: self._sign * self.tiers[name]):
            yield name, self._sign * (scores - self.tiers[name]) >= 0

    def passes(self, scores: Any) -> Any:
        """Return whether a score, or each of an array of scores, passes the cutoff. NaN does not."""
        return scores >= self.cutoff if self.approved_when == "at_least" else scores <= self.cutoff

    def approves(self, scores: Any, points: Array) -> Mask:
        """Return whether the applicants at `[..., F]` points, who have these scores, are approved."""
        approved = self.passes(scores)
        for rule in self.policy:
            approved = approved & rule.holds(points, points)
        return approved

    def failed_policy(self, point: Array) -> list[PolicyRule]:
        return [rule for rule in self.policy if not rule.holds(point, point)]

    @property
    def _sign(self) -> int:
        return 1 if self.approved_when == "at_least" else -1

    def logit(self, scores: Array) -> Array:
        """Convert scores to favorable log-odds. NaN counts as the worst score."""
        if self.points:
            return np.fmax((scores - self.points.center) * self.points.slope, -1e30)
        return finite_logit(scores) if self._sign > 0 else -finite_logit(np.fmin(scores, 1))

    def score_at(self, logits: Array) -> Array:
        """Convert favorable log-odds to scores. This is the inverse of `logit`."""
        return self.points.center + logits / self.points.slope if self.points else expit(self._sign * logits)

    def probability(self, scores: Array) -> Array:
        """Convert scores to probabilities of the favorable outcome."""
        if self.points:
            return expit((scores - self.points.center) * self.points.slope)
        return scores if self._sign > 0 else 1 - scores

    @cached_property
    def cutoff_logit(self) -> float:
        return float(self.logit(np.asarray(self.cutoff)))

    @property
    def clearance(self) -> float:
        """The least margin that advice must have. A score of whole points may lie right on the cutoff."""
        return -1e-9 if self.points and self.points.is_whole else CLEARANCE

    def margin(self, scores: Array) -> Array:
        """Return how far each score lies on the good side of the cutoff, in log-odds."""
        return self.logit(scores) - self.cutoff_logit

    def loss(self, scores: Array) -> Array:
        """Return each score's loss, `1 − sigmoid(margin)`.

        It is 0.5 at the cutoff, and 1 for a score of NaN.
        """
        if self.points:
            return expit(-self.margin(scores))
        good, needed = self.probability(scores), self.cutoff if self._sign > 0 else 1 - self.cutoff
        against = (1 - good) * needed
        return np.fmin(against / (against + good * (1 - needed)), 1)

    def score_at_loss(self, losses: Array) -> Array:
        """Convert losses to scores. This is the inverse of `loss`."""
        return self.score_at(self.cutoff_logit - finite_logit(losses))


def require_tier(name: str, tiers: Collection[str]) -> None:
    require(name in tiers, "tier", f"The model's tiers are: {', '.join(tiers) or 'none'}.")


def finite_logit(probability: Array) -> Array:
    """Return the logit of a probability, kept finite. NaN counts as a probability of 0."""
    return logit(np.minimum(np.fmax(probability, TINY), 1 - TINY))


def tier_cutoffs(tiers: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Return the cutoff of each tier by its name, from the `tiers` of a registration."""
    cutoffs: dict[str, float] = {}
    for number, tier in enumerate(tiers):
        require(
            tier.get("name") and tier["name"] not in cutoffs,
            f"tiers.{number}.name",
            "Give each tier its own name.",
        )
        require(
            tier.get("cutoff") not in cutoffs.values(),
            f"tiers.{number}.cutoff",
            "Another tier has this cutoff.",
        )
        cutoffs[tier["name"]] = tier.get("cutoff", math.nan)
    return cutoffs
