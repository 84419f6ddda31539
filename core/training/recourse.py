"""The counterfactual training paper's measures of the counterfactuals that a network leads to."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from core.arrays import Indices
from core.training.generator import Limits, draw_members, draw_targets, find
from core.training.network import Stack
from core.training.recipe import Search

ENERGY_WEIGHTS = (0.1, 0.5, 1, 5, 10)
STEPS = 50
KERNEL_LENGTH = 5
# A class is represented by at most this many of its real rows.
REAL_ROWS = 1000
# To measure cost, a search stops at the decision boundary. To measure plausibility, it stops well beyond it.
COST_THRESHOLD = 0.5
PLAUSIBILITY_THRESHOLD = 0.95


@dataclass(frozen=True)
class Recourse:
    """The measures of one network's counterfactuals.

    `validity` is the share of searches that end in their target class. The other fields are means over those
    searches, or None if there are none. `cost` is the ℓ1 distance from the start. `implausibility` (IP) is
    the mean ℓ1 distance to the target class's real rows, and `discrepancy` (IP*) the squared maximum mean
    discrepancy from them.
    """

    validity: float
    cost: float | None
    implausibility: float | None
    discrepancy: float | None


@dataclass(frozen=True, eq=False)
class Exam:
    """Held-out rows on the CPU, from which each network runs `searches` ECCo searches per energy weight.

    With a `target`, they all start outside that class and aim for it. Without, each starts in a random class
    and aims for another.
    """

    inputs: Tensor
    labels: Indices
    limits: Limits
    searches: int
    target: int | None = None

    def recourse(self, network: Stack, threshold: float) -> Recourse:
        """Return the measures of a stack of one network, as means over the energy weights."""
        random = np.random.default_rng(0)
        predicted = network.logits(self.inputs)[0].max(0).indices.numpy()
        candidates = np.flatnonzero(predicted != self.target)
        if not len(candidates):
            return Recourse(0, None, None, None)
        rounds = []
        for weight in ENERGY_WEIGHTS:
            sources = random.choice(np.unique(predicted[candidates]), self.searches)
            rows = draw_members(predicted, sources, random)
            others = draw_targets(sources, network.widths[-1], random)
            targets = others if self.target is None else np.full_like(others, self.target)
            search = Search(steps=STEPS, threshold=threshold, distance_weight=0, energy_weight=weight)
            rounds.append(self._round(network, rows, sources, targets, search))
        validity, *rest = (
            [value for value in values if value is not None] for values in zip(*rounds, strict=True)
        )
        return Recourse(fmean(validity), *(fmean(values) if values else None for values in rest))

    def _round(
        self, network: Stack, rows: Indices, sources: Indices, targets: Indices, search: Search
    ) -> tuple[float | None, ...]:
        starts, limits = self.inputs[rows], self.limits.of(torch.from_numpy(rows))
        one_hot = torch.eye(network.widths[-1], device=starts.device)[targets]
        points = find(network, starts, one_hot, limits, search).points
        valid = network.logits(points)[0].max(0).indices.numpy() == targets
        if not valid.any():
            return 0, None, None, None
        cost = float((points - starts)[valid].abs().sum(1).mean())
        return float(valid.mean()), cost, *self._implausibility(points[valid], sources[valid], targets[valid])

    def _implausibility(
        self, points: Tensor, sources: Indices, targets: Indices
    ) -> tuple[float, float | None]:
        """Return IP and IP*.

        IP* is computed for each pair of source and target, and weighted by its count.
        """
        distance, discrepancies, counts = 0.0, [], []
        for target in np.unique(targets):
            real = self.inputs[np.flatnonzero(self.labels == target)[:REAL_ROWS]]
            distance += float(torch.cdist(points[targets == target], real, p=1).mean(1).sum())
            for source in np.unique(sources):
                found = points[(sources == source) & (targets == target)]
                if min(len(found), len(real)) > 1:
                    discrepancies.append(max(squared_discrepancy(found, real), 0))
                    counts.append(len(found))
        return distance / len(points), fmean(discrepancies, counts) if counts else None


def squared_discrepancy(first: Tensor, second: Tensor) -> float:
    """Return the unbiased estimate of MMD² under a Gaussian kernel, for two sets of at least two rows."""

    def kernel(left: Tensor, right: Tensor) -> Tensor:
        return torch.cdist(left, right).square_().div_(-2 * KERNEL_LENGTH**2).exp_()

    def within(rows: Tensor) -> Tensor:
        return kernel(rows, rows).fill_diagonal_(0).sum() / (len(rows) * (len(rows) - 1))

    return float(within(first) + within(second) - 2 * kernel(first, second).mean())
