"""Several lowered networks on one device, as one function of the design vector."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Protocol

import numpy as np
import torch

from core.device import Device, Values
from core.models.networks.network import Network, stack
from core.models.networks.relu_networks import ReluNetworks, is_relu_network

PullBack = Callable[[Values], Values]


class Networks(Protocol):
    def logits(self, vectors: Values) -> tuple[Values, PullBack]:
        """`[n, V]` logits at `[n, D]` float32 vectors, and the way back from a gradient by them."""

    def values(self, vectors: Values) -> Values:
        """The logits alone."""


def on_device(networks: Sequence[Network], device: Device) -> Networks:
    if device.is_numpy and all(map(is_relu_network, networks)):
        return ReluNetworks(networks)
    return TorchNetworks(networks, device)


class TorchNetworks:
    """Networks of one shape are stacked, and so take one product for each layer."""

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
