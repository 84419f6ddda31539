"""The principal reasons for a decline."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from core.answers import LEAST_PULL, Reason, ReasonDirection
from core.arrays import Array, Indices
from core.decision import Decision, finite_logit
from core.models.networks.design import Design
from core.models.trees.shapley import TreeShapley

if TYPE_CHECKING:
    from core.models.model import Model

MAX_REASONS = 4
# The barely approved are this share of the approved, but no fewer than MIN_PEERS where there are so many.
# Of more than MAX_PEERS, an evenly spaced sample is taken.
PEER_SHARE = 0.1
MIN_PEERS, MAX_PEERS = 20, 512
# So many peers show which feature of a group weighs most.
TRIED_PEERS = 64
# Rows that the model scores for one applicant, where the values have to be sampled.
MAX_ROWS = 4096
# In a model with meanings, a pull below this share of the strongest is no principal reason.
PRINCIPAL_SHARE = 0.1
# Forests score exactly 0 and 1, and float32 has no digits left beyond this.
LEAST_PROBABILITY = 1e-7

# `affordable(count, runs)` says how many of `count` steps there is time for, if each runs the model so often.
Affordable = Callable[[int, int], int]


class Reasons:
    """Shares out the gap in log-odds between barely approved peers and an applicant, as Shapley values.

    The values are interventional: a coalition has the applicant's own features, and a peer's for the rest. A
    group of features with one `reason_code` is one player. For a scorecard the result is the familiar points
    lost against the peers' mean.

    The values are exact for flat trees and linear models, and sampled for any other. A forest averages
    probabilities, so its exact values share out the gap in probability.

    The reasons are what the model scores, so a derived input such as debt to income is one in its own right.
    """

    def __init__(self, model: "Model", approved: Array) -> None:
        """`approved` is in rising order of score."""
        self._model = model
        groups: dict[str, list[int]] = defaultdict(list)
        for column, feature in enumerate(model.schema.features):
            groups[feature.reason_code or feature.name].append(column)
        self._codes, self._groups = list(groups), list(groups.values())
        self._group_of = np.empty(len(model.schema), dtype=np.intp)
        for group, columns in enumerate(self._groups):
            self._group_of[columns] = group
        # A protected feature is listed however weak it is, so that it still holds the letter.
        schema = model.schema
        share = PRINCIPAL_SHARE if any(feature.meaning for feature in schema.features) else 0
        self._least_shares = [
            0 if schema.is_protected[schema.underlying(columns)].any() else share for columns in self._groups
        ]
        barely = approved[: max(MIN_PEERS, round(PEER_SHARE * len(approved)))]
        self._peers = peers = barely[:: -(-len(barely) // MAX_PEERS)]
        self._peer_logits = self._logits(peers)
        self._trees, self._is_logit = None, True
        if model.trees and (flat := model.trees.flat) and model.stacked_trees:
            self._trees = TreeShapley(flat, model.stacked_trees.depths.max(), peers, self._group_of)
            self._is_logit = flat.is_logit

    def of(self, point: Array, affordable: Affordable | None = None) -> list[Reason]:
        """Return the strongest reasons. An impact is how much worse a pull alone makes the peers' score."""
        decision, names = self._model.decision, self._model.schema.names
        columns = [group[0] for group in self._groups]
        pulls, excesses, is_logit = self.pulls(point, columns, affordable)
        # Near a probability of a half, a step in probability is a quarter of one in log-odds.
        order, least = np.argsort(-pulls, kind="stable")[:MAX_REASONS], LEAST_PULL / (1 if is_logit else 4)
        strongest = [group for group in order.tolist() if pulls[group] > least]
        strongest = [g for g in strongest if pulls[g] >= self._least_shares[g] * pulls[strongest[0]]]
        weightiest = {group: self._weightiest(point, self._groups[group]) for group in strongest}
        if any(columns[group] != column for group, column in weightiest.items()):
            columns = [weightiest.get(group, column) for group, column in enumerate(columns)]
            excesses = self.pulls(point, columns, affordable)[1]
        shifts = np.append(0, pulls[strongest])
        if is_logit:
            scores = decision.score_at(self._peer_logits.mean() - shifts)
        else:
            scores = decision.score_at(finite_logit(expit(self._peer_logits).mean() - shifts))
        is_unknown = self._model.schema.is_unknown(point)
        return [
            Reason(
                self._codes[group],
                [names[column] for column in self._groups[group]],
                impact,
                "missing" if is_unknown[columns[group]] else self._direction(columns[group], excesses[group]),
            )
            for group, impact in zip(strongest, np.abs(scores[1:] - scores[0]).tolist(), strict=True)
        ]

    def pulls(
        self, point: Array, columns: Sequence[int], affordable: Affordable | None = None
    ) -> tuple[Array, Array, bool]:
        """Return each group's mean loss against the peers, its excess, and whether they are in log-odds.

        A group's *excess* is its loss against the peers whose value in its one of the `columns` is lower than
        the applicant's, less its loss against those whose value is higher.
        """
        own, known = point[columns, None], self._known[columns]
        among = np.stack([np.ones(known.shape, dtype=bool), known < own, known > own])
        if self._trees and np.isfinite(sums := -self._trees.sums(point, among)).all():
            return sums[0] / len(self._peers), sums[1] - sums[2], self._is_logit
        if self._is_linear:
            losses = self._peer_terms - self._terms(point[None])
        else:
            peers, losses = self._sampled_losses(point, affordable)
            among = among[..., peers]
        sums = (among * losses.T).sum(-1)
        return sums[0] / len(losses), sums[1] - sums[2], True

    @cached_property
    def _known(self) -> Array:
        """The peers' `[F, P]` values, with NaN for a special one."""
        return np.where(self._model.schema.is_unknown(self._peers), np.nan, self._peers).T.copy()

    @property
    def _is_linear(self) -> bool:
        return bool(self._model.additive and not self._model.additive.trees)

    @cached_property
    def _peer_terms(self) -> Array:
        return self._terms(self._peers)

    @cached_property
    def _design(self) -> tuple[Design, Array]:
        """A linear model's design, and the weight that each of its entries has in each group."""
        design, additive = Design(self._model.schema), self._model.additive
        assert additive
        owners = np.append(self._group_of, self._group_of[design.columns])
        return design, additive.weights[:, None] * (owners[:, None] == np.arange(len(self._groups)))

    def _terms(self, points: Array) -> Array:
        """Return the `[n, groups]` terms of a linear model's log-odds."""
        design, weights = self._design
        return design.encode(points) @ weights

    @cached_property
    def _walks(self) -> tuple[Indices, Indices]:
        """The peer of each walk, and the `[walks, groups]` turn of each group in it."""
        count = len(self._groups)
        walks = max(MIN_PEERS, MAX_ROWS // (2 * (count + 1)))
        peers = np.arange(0, len(self._peers), -(-len(self._peers) // walks))
        peers = peers.repeat(walks // len(peers))
        return peers, np.random.default_rng(0).permuted(np.tile(np.arange(count), (len(peers), 1)), axis=1)

    def _sampled_losses(self, point: Array, affordable: Affordable | None) -> tuple[Indices, Array]:
        """Return the peers of some walks, and their `[walks, groups]` losses of log-odds.

        A walk turns a peer into the applicant one group at a time, in a random order, and each step's loss
        goes to its group. Every order is also walked backwards, which is exact for interactions of two. A
        step that the model cannot score loses nothing.
        """
        (peers, turns), groups = self._walks, len(self._groups)
        # A pair of walks counts double, which leaves half of the time to the search.
        count = affordable(len(peers), 4 * (groups + 1)) if affordable else len(peers)
        kept = np.linspace(0, len(peers) - 1, max(count, 1)).round().astype(int)
        peers, turns = np.tile(peers[kept], 2), np.concatenate([turns[kept], groups - 1 - turns[kept]])
        starts, own_turns = self._peers[peers], turns[:, self._group_of]
        logits = [self._logits(np.where(own_turns < step, point, starts)) for step in range(groups + 1)]
        return peers, np.take_along_axis(np.nan_to_num(-np.diff(np.transpose(logits))), turns, axis=1)

    def _weightiest(self, point: Array, columns: list[int]) -> int:
        """Return the column in which the applicant's value alone costs the peers most."""
        peers = self._peers[:: -(-len(self._peers) // TRIED_PEERS)]

        def total_logit(column: int) -> float:
            return float(np.nansum(self._logits(np.where(np.arange(len(point)) == column, point, peers))))

        return min(columns, key=total_logit) if len(columns) > 1 else columns[0]

    def _direction(self, column: int, excess: float) -> ReasonDirection:
        """A number is too high if the applicant loses most against the peers whose number is lower."""
        schema = self._model.schema
        if schema.has_levels[column] or schema.features[column].yes_no:
            return "level"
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
