"""A smooth stand-in for the risk, with its gradient, for the solvers to steer by.

It works on `[B, D]` float64 design vectors on one device. The networks run in float32.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from core.features import Array
from core.models.design import Design
from core.models.model import Model
from core.models.network import Network

PullBack = Callable[[Tensor], Tensor]

# In logits, the width of the zone in which both the risk and the approval steer.
BLEND = 0.15


class Target(NamedTuple):
    """`[B, 1]` columns: logit τ, and the θ to steer with."""

    level: Tensor
    theta: Tensor


class Surrogate:
    """The risk over several networks at a point. The first network is the live one."""

    # The worst score's gradient jumps from step to step, so steering uses no θ above this, over τ(1 − τ).
    sharpness = 8.0
    # Linearizations that the solver needs. Networks that disagree bend the constraint more than noise does.
    iterations = 24

    def __init__(
        self, model: Model, networks: Sequence[Network], weights: Array, theta: float, device: torch.device
    ) -> None:
        self.design, self.networks, self.theta, self.device = Design(model.schema), networks, theta, device
        self.weights = self.tensor(weights)
        self.cutoff_logit = math.log(model.cutoff / (1 - model.cutoff))

    def tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float64, device=self.device)

    def target(self, tau: Array) -> Target:
        tau = tau.clip(1e-12, 1 - 1e-12)[:, None]
        theta = np.minimum(max(self.theta, 1e-3), self.sharpness / (tau * (1 - tau)))
        return Target(self.tensor(np.log(tau / (1 - tau))), self.tensor(theta))

    def logits(self, vectors: Tensor) -> tuple[Tensor, PullBack]:
        """`[B, K]` logits, with the live model's own first, and the way back from a gradient by them."""
        inputs, through_derived = self.derive(vectors.float(), vectors)
        results = [network.logits(inputs) for network in self.networks]
        parts = [logits.reshape(-1, len(vectors)) for logits, _ in results]

        def pull_back(gradient: Tensor) -> Tensor:
            shares = gradient.mT.float().split([len(part) for part in parts])
            pulled = [
                back(share.reshape(out.shape)) for (out, back), share in zip(results, shares, strict=True)
            ]
            return through_derived(sum(pulled[1:], pulled[0])).double()

        return torch.cat(parts).mT.double(), pull_back

    def derive(self, inputs: Tensor, anchor: Tensor) -> tuple[Tensor, PullBack]:
        """Compute the derived features in place. One that is missing or special at `anchor` stays so."""
        steps = []
        for column, formula, sources in self.design.schema.derivations:
            known = 1 - anchor[..., self.design.marks_of[column]].sum(-1)
            values = [inputs[..., source] for source in sources]
            inputs[..., column] = (formula.value(values) * known).nan_to_num(0, 0, 0)
            steps.append((column, sources, formula.slopes(values), known))

        def pull_back(gradient: Tensor) -> Tensor:
            for column, sources, slopes, known in reversed(steps):
                for source, slope in zip(sources, slopes, strict=True):
                    gradient[..., source] += (gradient[..., column] * slope * known).nan_to_num(0, 0, 0)
                gradient[..., column] = 0
            return gradient

        return inputs, pull_back

    def approval(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """`logit p − logit cutoff` as `[B, 1]`, and its gradient."""
        inputs, through_derived = self.derive(vectors.float(), vectors)
        logits, pull_back = self.networks[0].logits(inputs)
        return logits.double() - self.cutoff_logit, through_derived(
            pull_back(torch.ones_like(logits))
        ).double()

    def _reduce(self, logits: Tensor, theta: Tensor | float) -> tuple[Tensor, Tensor]:
        """The risk, and how fast it falls with each logit."""
        losses = (self.cutoff_logit - logits).sigmoid_()
        worst = losses.amax(1, keepdim=True)
        tilts = (losses - worst).mul_(theta).clamp_min_(-600).exp_().mul_(self.weights)
        total = tilts.sum(1, keepdim=True)
        risk = total.log().div_(theta).add_(worst).clamp_(1e-15, 1 - 1e-15)
        return risk, tilts.div_(total).mul_(losses.addcmul_(losses, losses, value=-1))

    def risk(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """The risk at the request's own θ as `[B, 1]`, and its gradient."""
        logits, pull_back = self.logits(vectors)
        risk, falls = self._reduce(logits, self.theta)
        return risk, -pull_back(falls)

    def margin(self, vectors: Tensor, target: Target) -> tuple[Tensor, Tensor]:
        """A smooth minimum of `logit τ − logit risk` and the approval margin as `[B, 1]`, and its gradient."""
        logits, pull_back = self.logits(vectors)
        risk, falls = self._reduce(logits, target.theta)
        approval, safety = logits[:, :1] - self.cutoff_logit, target.level - risk.logit()
        # Far from approval the risk is saturated and says little, so there the live logit steers.
        share = (approval - safety).div_(BLEND).sigmoid_()
        gradient = falls.mul_(share / risk.addcmul_(risk, risk, value=-1))
        gradient[:, :1].add_(1 - share)
        return approval.lerp_(safety, share), pull_back(gradient)


class NoisySurrogate(Surrogate):
    """The risk over one network at a fixed set of offsets from a point."""

    sharpness = 2.0
    iterations = 5

    def __init__(
        self, model: Model, network: Network, offsets: Array, theta: float, device: torch.device
    ) -> None:
        # The point itself comes first, with no weight in the risk.
        weights = np.concatenate([[0], np.full(len(offsets), 1 / len(offsets))])
        super().__init__(model, [network], weights, theta, device)
        schema, marks = model.schema, len(self.design.columns)
        offsets = np.where(model.whole_noise, np.rint(offsets), offsets)
        self.offsets = self.tensor(np.pad(offsets, ((1, 0), (0, marks)))).float()
        self.owners = self.tensor(np.eye(self.design.width)[self.design.columns]).float()
        self.ends = None
        if schema.is_clipped.any():
            ends = np.where(schema.is_clipped, [schema.low, schema.high], [[-np.inf], [np.inf]])
            self.ends = self.tensor(np.pad(ends, ((0, 0), (0, marks)))).float()

    def logits(self, vectors: Tensor) -> tuple[Tensor, PullBack]:
        centers = vectors.float()[:, None]
        if len(self.owners):
            unmarked = 1 - centers[..., -len(self.owners) :] @ self.owners
            noisy = torch.addcmul(centers, unmarked, self.offsets)
        else:
            noisy = centers + self.offsets
        unclipped = None
        if self.ends is not None:
            clipped = noisy.clamp(centers.minimum(self.ends[0]), centers.maximum(self.ends[1]))
            noisy, unclipped = clipped, clipped == noisy
        noisy, through_derived = self.derive(noisy, centers)
        logits, through_network = self.networks[0].logits(noisy.flatten(0, 1))

        def pull_back(gradient: Tensor) -> Tensor:
            pulled = through_derived(through_network(gradient.float().view(-1, 1)).view_as(noisy))
            return (pulled if unclipped is None else pulled * unclipped).sum(1).double()

        return logits.view(len(vectors), -1).double(), pull_back
