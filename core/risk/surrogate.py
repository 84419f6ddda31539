"""A smooth stand-in for the risk, with its gradient, for the solvers to steer by.

It works on `[B, D]` float64 design vectors on one device. The networks run in float32.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch

from core.arrays import Array
from core.decision import Decision
from core.device import Device, Values
from core.models.model import Model
from core.models.networks.design import Design
from core.models.networks.network import Network, stack
from core.models.networks.relu_networks import ReluNetworks, is_relu_network
from core.risk.entropic import compiled_smooth_margin, smooth_margin, smooth_risk

PullBack = Callable[[Values], Values]


class Networks(Protocol):
    """Several lowered networks on one device, run as one function of the design vector."""

    def logits(self, vectors: Values) -> tuple[Values, PullBack]:
        """Return the `[n, V]` logits at `[n, D]` float32 vectors, and their pull-back.

        The pull-back turns a gradient by the logits into a gradient by the vectors.
        """

    def values(self, vectors: Values) -> Values:
        """Return only the logits."""


def on_device(networks: Sequence[Network], device: Device) -> Networks:
    if device.is_numpy and all(map(is_relu_network, networks)):
        return ReluNetworks(networks)
    return TorchNetworks(networks, device)


class TorchNetworks:
    """Runs networks in torch. Those of one shape are stacked, so that each layer takes one product."""

    def __init__(self, networks: Sequence[Network], device: Device) -> None:
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for index, network in enumerate(networks):
            groups[network.shape].append(index)
        members = [[networks[index] for index in group] for group in groups.values()]
        self._stacks = [(stack(each) if each[1:] else each[0]).to(device.place) for each in members]
        order = np.concatenate(list(groups.values()))
        self._order, self._places, self._device = device.put(order), device.put(np.argsort(order)), device

    def logits(self, vectors: Values) -> tuple[Values, PullBack]:
        device = self._device
        results = [network.logits(device.to_torch(vectors)) for network in self._stacks]
        parts = [logits.view(-1, len(vectors)) for logits, _ in results]

        def pull_back(gradient: Values) -> Values:
            shares = device.to_torch(device.single(gradient).T[self._order]).split(list(map(len, parts)))
            pairs = zip(results, shares, strict=True)
            first, *others = (back(share.reshape(logits.shape)) for (logits, back), share in pairs)
            return device.from_torch(sum(others, first))

        return device.double(device.from_torch(torch.cat(parts))[self._places].T), pull_back

    def values(self, vectors: Values) -> Values:
        return self.logits(vectors)[0]


class RiskTarget(NamedTuple):
    """What the gradient solver aims at, as `[B, 1]` columns: logit τ, and the θ to steer with."""

    level: Values
    theta: Values


class Surrogate:
    """The risk over several networks at a point. The first network is the live one."""

    # At a large θ the gradient is the worst score's, which jumps from step to step. So the θ that the solver
    # steers with is at most `sharpness / (τ(1 − τ))`.
    sharpness = 8.0
    is_smooth = False
    # The scores before this column have no weight in the risk.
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
        """Return the target for these τ. If it is `softened`, θ is lowered to `steering_theta`.

        Under noise it is always softened, since the worst score of a small sample says little.
        """
        tau = np.minimum(np.maximum(tau[:, None], 1e-12), 1 - 1e-12)
        theta = self.steering_theta(tau)
        if not softened and not self.is_smooth:
            theta = np.maximum(theta, self.theta)
        return RiskTarget(self.device.put(np.log(tau / (1 - tau))), self.device.put(theta))

    def logits(self, vectors: Values) -> tuple[Values, PullBack]:
        """Return the `[B, K]` logits, with the live model's first, and their pull-back (see `Networks`)."""
        return self._logits_of(self._all, vectors)

    def values(self, points: Array) -> Array:
        """Return every network's logit at each of `[n, F]` points, as an `[n, K]` array of numpy."""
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
        """Return the live model's `[B, 1]` margin over the cutoff in log-odds, and its gradient."""
        logits, pull_back = self._logits_of(self._live, vectors)
        return logits - self.cutoff_logit, pull_back(self.device.xp.ones_like(logits))

    def risk(self, vectors: Values) -> tuple[Values, Values]:
        """Return the `[B, 1]` risk at the request's own θ, and its gradient."""
        logits, pull_back = self.logits(vectors)
        margins = logits - self.cutoff_logit
        risk, falls = smooth_risk(margins, self.weights, self._first_counted, self.theta, self.device.xp)
        return risk, -pull_back(falls)

    def margin(self, vectors: Values, target: RiskTarget) -> tuple[Values, Values]:
        """Return the `[B, 1]` smooth margin (see `smooth_margin`) and its gradient by the vectors."""
        logits, pull_back = self.logits(vectors)
        arguments = logits - self.cutoff_logit, self.weights, self._first_counted, target.level, target.theta
        if self.device.is_numpy:
            margin, gradient = compiled_smooth_margin(*arguments)
        else:
            margin, gradient = smooth_margin(*arguments, self.device.xp)
        return margin, pull_back(gradient)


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
