"""Find the counterfactuals that training learns from, within the features' limits."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from core.training.network import Stack
from core.training.objective import Tuples
from core.training.recipe import Search

# Finished searches leave the batch once they are this share of it. Before then, copying costs more than it
# saves.
_IDLE_SHARE = 0.25


class Limits(NamedTuple):
    """Where a search may go from each row. The range is [inputs], and the permissions are [rows, inputs]."""

    low: Tensor
    high: Tensor
    may_fall: Tensor
    may_rise: Tensor

    def of(self, rows: Tensor) -> Self:
        return self._replace(may_fall=self.may_fall[rows], may_rise=self.may_rise[rows])

    def holding(self, columns: Tensor) -> Self:
        """Return the limits with the marked columns frozen as well."""
        return self._replace(may_fall=self.may_fall & ~columns, may_rise=self.may_rise & ~columns)

    def reachable(self, points: Tensor, origins: Tensor) -> Tensor:
        """Return `points`, with each coordinate moved to the nearest value that its origin could go to.

        An origin outside the range is not forced into it, and goes no further out.
        """
        low = torch.where(self.may_fall, torch.minimum(self.low, origins), origins)
        high = torch.where(self.may_rise, torch.maximum(self.high, origins), origins)
        return points.clamp(low, high)


class Found(NamedTuple):
    """Where each search ended, whether it reached the threshold, and its last iterate within the radius."""

    points: Tensor
    mature: Tensor
    nearby: Tensor


def energy_weight(search: Search, step: int) -> float:
    """Return λ_egy · φ_t, with φ_t = (b/10) · (b + t + 1)^−0.9 and b = round(T/25), or 0 unless ECCo."""
    base = round(search.steps / 25)
    return (
        0 if search.generator == "generic" else search.energy_weight * base / 10 * (base + step + 1) ** -0.9
    )


def find(network: Stack, starts: Tensor, targets: Tensor, limits: Limits, search: Search) -> Found:
    """Descend CE(x, y⁺) + λ_cst‖x − x₀‖₁ + λ_egy φ_t (E + 0.001 E²) from each start, with E = E(x, y⁺).

    `network` is a stack of one, `starts` are [rows, inputs] and `targets` are one-hot, [rows, classes].
    """
    found = Found(starts.clone(), starts.new_zeros(len(starts), dtype=torch.bool), starts.clone())
    walk = _Walk(starts, targets, limits)
    for step in range(search.steps + 1):
        activations = network.forward(walk.points[None])
        logits = activations[-1][0]
        probabilities = logits.softmax(0)
        mature = (probabilities * walk.targets).sum(0) >= search.threshold
        finished = int(mature.sum())
        if step == search.steps or finished == len(mature):
            break
        pull = energy_weight(search, step) * (1 - 0.002 * logits)
        slope = probabilities - walk.targets * (1 + pull)
        walk.step(network.input_gradient(activations, slope[None])[0], ~mature, search)
        if finished >= _IDLE_SHARE * len(mature):
            walk.set_aside(mature, mature, found)
    walk.set_aside(torch.ones_like(mature), mature, found)
    return found


class _Walk:
    """The state of the searches that have not yet been set aside as finished."""

    def __init__(self, starts: Tensor, targets: Tensor, limits: Limits) -> None:
        self.rows = torch.arange(len(starts), device=starts.device)
        self.targets = targets.T.contiguous()
        self.starts, self.points, self.nearby = starts, starts.clone(), starts.clone()
        self.low = limits.reachable(limits.low, starts)
        self.high = limits.reachable(limits.high, starts)
        # This is 1 where a column may only rise and −1 where it may only fall. It is empty if no column is
        # like that.
        ways = limits.may_rise.float() - limits.may_fall.float()
        self.one_way = ways if ways.any() else ways[:, :0]
        self.offsets = torch.zeros_like(starts)

    def step(self, gradient: Tensor, moving: Tensor, search: Search) -> None:
        gradient.add_(self.offsets.sign_(), alpha=search.distance_weight).nan_to_num_(0)
        if self.one_way.numel():
            gradient.addcmul_((gradient * self.one_way).relu_(), self.one_way, value=-1)
        self.points.addcmul_(gradient, moving[:, None].float(), value=-search.step_size)
        self.points.clamp_(self.low, self.high)
        torch.sub(self.points, self.starts, out=self.offsets)
        near = (torch.abs(self.offsets, out=gradient).amax(1) <= search.radius).nonzero()[:, 0]
        self.nearby.index_copy_(0, near, self.points.index_select(0, near))

    def set_aside(self, leaving: Tensor, mature: Tensor, found: Found) -> None:
        gone, kept = leaving.nonzero()[:, 0], (~leaving).nonzero()[:, 0]
        for result, values in zip(found, (self.points, mature, self.nearby), strict=True):
            result.index_copy_(0, self.rows[gone], values.index_select(0, gone))
        self.targets = self.targets[:, kept]
        for name in ("rows", "starts", "points", "nearby", "low", "high", "one_way", "offsets"):
            setattr(self, name, getattr(self, name).index_select(0, kept))


def draw_targets(predicted: np.ndarray, classes: int, random: np.random.Generator) -> np.ndarray:
    """Return a random class for each row, other than the predicted one."""
    return (predicted + random.integers(1, classes, len(predicted))) % classes


def draw_members(labels: np.ndarray, wanted: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return the index of a random row of each wanted class."""
    counts = np.bincount(labels)
    firsts = np.cumsum(counts) - counts
    return np.argsort(labels, kind="stable")[firsts[wanted] + random.integers(counts[wanted])]


def make_tuples(found: Found, real: Tensor, targets: Tensor, truth: Tensor, limits: Limits) -> Tuples:
    """Pair each search with a real point of its target class, [tuples, …] for one network.

    The real point is held to what the counterfactual could reach, so that the divergence never rewards a
    change that the applicant cannot make. An immature search is replaced by its real point, and so adds
    nothing to the divergence.
    """
    mature = found.mature[:, None]
    counterfactual = torch.where(mature, found.points, real)
    real = torch.where(mature, limits.reachable(real, found.points), real)
    return Tuples(counterfactual, real, targets, found.nearby, truth)
