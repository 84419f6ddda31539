"""A smooth stand-in for the risk, with its gradient, for the solvers to steer by.

It works on `[B, D]` float64 design vectors on one device. The networks run in float32.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from core.arrays import Array
from core.compiling import Matrix, Vector, precompiled
from core.decision import Decision
from core.device import Device, Values
from core.models.model import Model
from core.models.networks.design import Design
from core.models.networks.network import Network
from core.risk.networks import Networks, PullBack, on_device

# In logits, the width of the zone in which both the risk and the approval steer.
BLEND = 0.15


class RiskTarget(NamedTuple):
    """`[B, 1]` columns: logit τ, and the θ to steer with."""

    level: Values
    theta: Values


class Surrogate:
    """The risk over several networks at a point. The first network is the live one."""

    # The worst score's gradient jumps from step to step, so steering uses no θ above this, over τ(1 − τ).
    sharpness = 8.0
    is_smooth = False
    # The scores before this one have no weight.
    _first_counted = 0

    def __init__(
        self,
        model: Model,
        decision: Decision,
        networks: Sequence[Network],
        weights: Array,
        theta: float,
        device: Device,
    ) -> None:
        self.design, self.theta, self.device = Design(model.schema), theta, device
        self.weights, self._all = device.put(weights), on_device(networks, device)
        self._live = on_device(networks[:1], device) if networks[1:] else self._all
        self.cutoff_logit = decision.cutoff_logit

    def vectors(self, points: Array) -> Values:
        return self.device.put(self.design.encode(points))

    def steering_theta(self, tau: Array) -> Array:
        return np.minimum(max(self.theta, 1e-3), self.sharpness / np.maximum(tau * (1 - tau), 1e-12))

    def target(self, tau: Array, softened: bool) -> RiskTarget:
        """A small sample's worst score says little, so over noise θ is always softened."""
        tau = np.minimum(np.maximum(tau[:, None], 1e-12), 1 - 1e-12)
        theta = self.steering_theta(tau)
        if not softened and not self.is_smooth:
            theta = np.maximum(theta, self.theta)
        return RiskTarget(self.device.put(np.log(tau / (1 - tau))), self.device.put(theta))

    def logits(self, vectors: Values) -> tuple[Values, PullBack]:
        """`[B, K]` logits, with the live model's own first, and the way back from a gradient by them."""
        return self._logits_of(self._all, vectors)

    def values(self, points: Array) -> Array:
        """Every network's logit at each of `[n, F]` points, as `[n, K]` on the host."""
        return self.device.fetch(self._all.values(self.device.single(self.vectors(points))))

    def _logits_of(self, networks: Networks, vectors: Values) -> tuple[Values, PullBack]:
        inputs, through_derived = self._derive(self.device.single(vectors), vectors)
        logits, through_networks = networks.logits(inputs)
        return logits, lambda gradient: self.device.double(through_derived(through_networks(gradient)))

    def _derive(self, inputs: Values, anchor: Values) -> tuple[Values, PullBack]:
        """Compute the derived features in place. One that is missing or special at `anchor` stays so."""
        steps, finite = [], self.device.finite
        for column, formula, sources in self.design.schema.derivations:
            known = 1 - anchor[..., self.design.marks_of[column]].sum(-1)
            values = [inputs[..., source] for source in sources]
            inputs[..., column] = finite(formula.value(values) * known)
            steps.append((column, sources, formula.slopes(values), known))

        def pull_back(gradient: Values) -> Values:
            for column, sources, slopes, known in reversed(steps):
                for source, slope in zip(sources, slopes, strict=True):
                    gradient[..., source] += finite(gradient[..., column] * slope * known)
                gradient[..., column] = 0
            return gradient

        return inputs, pull_back

    def approval(self, vectors: Values) -> tuple[Values, Values]:
        """`logit p − logit cutoff` as `[B, 1]`, and its gradient."""
        logits, pull_back = self._logits_of(self._live, vectors)
        return logits - self.cutoff_logit, pull_back(self.device.xp.ones_like(logits))

    def _reduce(self, margins: Values, theta: Values) -> tuple[Values, Values]:
        """The risk of scores with these approval margins, and how fast it falls with each."""
        xp = self.device.xp
        losses = 1 / (1 + xp.exp(margins))
        worst = xp.amax(losses[:, self._first_counted :], 1, keepdims=True)
        tilts = xp.exp(xp.minimum(losses, worst) * theta - worst * theta) * self.weights
        total = tilts.sum(1, keepdims=True)
        return xp.log(total) / theta + worst, tilts * (losses - losses * losses) / total

    def risk(self, vectors: Values) -> tuple[Values, Values]:
        """The risk at the request's own θ as `[B, 1]`, and its gradient."""
        logits, pull_back = self.logits(vectors)
        risk, falls = self._reduce(logits - self.cutoff_logit, self.theta)
        return risk, -pull_back(falls)

    def margin(self, vectors: Values, target: RiskTarget) -> tuple[Values, Values]:
        """A smooth minimum of `logit τ − logit risk` and the approval margin, `[B, 1]`, and its gradient."""
        xp = self.device.xp
        logits, pull_back = self.logits(vectors)
        margins = logits - self.cutoff_logit
        if self.device.is_numpy:
            margin, gradient = _margin(margins, self.weights, self._first_counted, *target)
            return margin, pull_back(gradient)
        risk, falls = self._reduce(margins, target.theta)
        risk = risk.clip(1e-13, 1 - 1e-13)
        approval, rest = margins[:, :1], 1 - risk
        lead = target.level - xp.log(risk / rest) - approval
        # Far from approval the risk is saturated and says little, so there the live logit steers.
        share = 1 / (1 + xp.exp(lead / BLEND))
        gradient = falls * (share / (risk * rest))
        gradient[:, :1] += 1 - share
        return approval + share * lead, pull_back(gradient)


@precompiled
def _margin(
    margins: Matrix, weights: Vector, first_counted: int, level: Matrix, theta: Matrix
) -> tuple[Array, Array]:
    """`Surrogate.margin` and its gradient by the `[B, K]` approval margins, for numpy's arrays."""
    rows, count = margins.shape
    found, gradient, losses = np.empty((rows, 1)), np.empty((rows, count)), np.empty(count)
    for row in range(rows):
        own, worst, total = min(row, len(level) - 1), 0.0, 0.0
        for k in range(count):
            losses[k] = 1 / (1 + math.exp(margins[row, k]))
            worst = max(worst, losses[k] if k >= first_counted else 0)
        for k in range(count):
            tilt = math.exp(min(losses[k] - worst, 0) * theta[own, 0]) * weights[k]
            gradient[row, k], total = tilt * (losses[k] - losses[k] * losses[k]), total + tilt
        risk = min(max(math.log(total) / theta[own, 0] + worst, 1e-13), 1 - 1e-13)
        lead = level[own, 0] - math.log(risk / (1 - risk)) - margins[row, 0]
        share = 1 / (1 + math.exp(lead / BLEND))
        for k in range(count):
            gradient[row, k] *= share / (total * risk * (1 - risk))
        found[row, 0] = margins[row, 0] + share * lead
        gradient[row, 0] += 1 - share
    return found, gradient


class NoisySurrogate(Surrogate):
    """The risk over one network at a fixed set of offsets from a point."""

    sharpness = 2.0
    is_smooth = True
    # The point itself comes first, with no weight in the risk.
    _first_counted = 1

    def __init__(
        self, model: Model, decision: Decision, network: Network, offsets: Array, theta: float, device: Device
    ) -> None:
        super().__init__(
            model, decision, [network], np.append(0, np.full(len(offsets), 1 / len(offsets))), theta, device
        )
        schema, marks = model.schema, len(self.design.columns)
        offsets = np.where(model.whole_noise, np.rint(offsets), offsets)
        self._offsets = device.single(device.put(np.pad(offsets, ((1, 0), (0, marks)))))
        self._owners = device.single(
            device.put(1.0 * (self.design.columns[:, None] == range(self.design.width)))
        )
        ends = np.where(schema.is_clipped, [schema.low, schema.high], [[-np.inf], [np.inf]])
        self._ends = (
            device.single(device.put(np.pad(ends, ((0, 0), (0, marks))))) if schema.is_clipped.any() else None
        )

    def logits(self, vectors: Values) -> tuple[Values, PullBack]:
        device, xp, offsets = self.device, self.device.xp, self._offsets
        centers = device.single(vectors)[:, None]
        if len(self._owners):
            offsets = offsets * (1 - centers[..., -len(self._owners) :] @ self._owners)
        noisy, unclipped = centers + offsets, None
        if self._ends is not None:
            clipped = noisy.clip(xp.minimum(centers, self._ends[0]), xp.maximum(centers, self._ends[1]))
            noisy, unclipped = clipped, clipped == noisy
        noisy, through_derived = self._derive(noisy, centers)
        logits, through_network = self._live.logits(noisy.reshape(-1, noisy.shape[-1]))

        def pull_back(gradient: Values) -> Values:
            pulled = through_derived(through_network(gradient.reshape(-1, 1)).reshape(noisy.shape))
            return device.double((pulled if unclipped is None else pulled * unclipped).sum(1))

        return logits.reshape(len(vectors), -1), pull_back
