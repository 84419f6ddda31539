"""The principal reasons for a decline."""

import copy
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit

from core.answers import Reason, ReasonDirection
from core.arrays import Array
from core.decision import Decision

if TYPE_CHECKING:
    from core.models.model import Model

MAX_REASONS = 4
# The barely approved are this share of the approved, but no fewer than MIN_PEERS where there are so many.
PEER_SHARE = 0.1
MIN_PEERS = 20
# Rows that the model scores for one applicant.
MAX_ROWS = 4096
# A pull below this, in log-odds, is rounding.
LEAST_PULL = 1e-3
# Forests score exactly 0 and 1, and float32 has no digits left beyond this.
LEAST_PROBABILITY = 1e-7


class Reasons:
    """Shares out the gap in log-odds between barely approved peers and an applicant, as Shapley values.

    A walk turns a peer into the applicant one reason at a time, in a random order, and each step's loss goes
    to its reason. Every order is also walked backwards, which is exact for interactions of two. For a
    scorecard the result is the familiar points lost against the peers' mean.

    The reasons are what the model scores, so a derived input such as debt to income is one in its own right.
    """

    def __init__(self, model: "Model", approved: Array) -> None:
        """`approved` is in rising order of score."""
        self._model = model
        self._groups: dict[str, list[int]] = defaultdict(list)
        for column, feature in enumerate(model.schema.features):
            self._groups[feature.reason_code or feature.name].append(column)
        count = len(self._groups)
        wanted = max(MIN_PEERS, round(PEER_SHARE * len(approved)))
        barely = approved[:wanted]
        walks = max(MIN_PEERS, MAX_ROWS // (2 * (count + 1)))
        # Every peer gets the same number of walks.
        peers = barely[:: -(-len(barely) // walks)]
        self._peers = np.repeat(peers, walks // len(peers), axis=0)
        self._peer_logit = float(self._logits(peers).mean())
        turns = np.random.default_rng(0).permuted(np.tile(np.arange(count), (len(self._peers), 1)), axis=1)
        self._peers = np.concatenate([self._peers, self._peers])
        self._turns = np.concatenate([turns, count - 1 - turns])
        self._group_of = np.empty(len(model.schema), dtype=int)
        for group, columns in enumerate(self._groups.values()):
            self._group_of[columns] = group

    def of(self, point: Array, affordable: Callable[[int, int], int] | None = None) -> list[Reason]:
        """`affordable(count, runs)` says how many of `count` pairs of walks there is time for."""
        pairs = len(self._peers) // 2
        # A pair counts double, which leaves half of the time to the search.
        count = affordable(pairs, 4 * (len(self._groups) + 1)) if affordable else pairs
        kept, fewer = np.linspace(0, pairs - 1, max(count, 1)).round().astype(int), copy.copy(self)
        walks = np.concatenate([kept, kept + pairs])
        fewer._peers, fewer._turns = self._peers[walks], self._turns[walks]
        return fewer._strongest(point)

    def _strongest(self, point: Array) -> list[Reason]:
        """A reason's impact is how much worse its pull alone makes the peers' score."""
        decision, names = self._model.decision, self._model.schema.names
        losses = self._losses(point)
        pulls, peer_logit = losses.mean(0), np.array(self._peer_logit)
        impacts = np.abs(decision.score_at(peer_logit) - decision.score_at(peer_logit - pulls))
        strongest = [group for group in np.argsort(-pulls, kind="stable") if pulls[group] > LEAST_PULL]
        groups, reasons = list(self._groups.items()), []
        for group in strongest[:MAX_REASONS]:
            code, columns = groups[group]
            direction = self._direction(point, self._weightiest(point, columns), losses[:, group])
            reasons.append(Reason(code, [names[c] for c in columns], float(impacts[group]), direction))
        return reasons

    def _losses(self, point: Array) -> Array:
        """The `[walks, groups]` losses of log-odds. A step that the model cannot score loses nothing."""
        turns = self._turns[:, self._group_of]
        steps = range(len(self._groups) + 1)
        logits = np.array([self._logits(np.where(turns < step, point, self._peers)) for step in steps]).T
        return np.take_along_axis(np.nan_to_num(-np.diff(logits)), self._turns, axis=1)

    def _weightiest(self, point: Array, columns: list[int]) -> int:
        """The column in which the applicant's value alone costs the peers most."""

        def total_logit(column: int) -> float:
            taken = np.where(np.arange(len(point)) == column, point, self._peers)
            return float(np.nansum(self._logits(taken)))

        return min(columns, key=total_logit) if len(columns) > 1 else columns[0]

    def _direction(self, point: Array, column: int, losses: Array) -> ReasonDirection:
        """A number is too high if the applicant loses most against the peers whose number is lower."""
        schema = self._model.schema
        if schema.is_unknown(point)[column]:
            return "missing"
        if schema.has_levels[column] or schema.features[column].yes_no:
            return "level"
        known = ~schema.is_unknown(self._peers)[:, column]
        excess = losses[known] @ np.sign(point[column] - self._peers[known, column])
        return "too_high" if excess > 0 else "too_low" if excess < 0 else "level"

    def _logits(self, points: Array) -> Array:
        if self._model.decision.points:
            scores = self._model.predict(points)
            return np.where(np.isnan(scores), np.nan, self._model.decision.logit(scores))
        return logit(self._model.probability(points).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))


def policy_reasons(decision: Decision, names: Sequence[str], point: Array) -> list[Reason]:
    return [
        Reason(rule.code, [names[column] for column in rule.columns], 0.0, "policy")
        for rule in decision.failed_policy(point)
    ]
