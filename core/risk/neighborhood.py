"""Risk over the live model's scores at noisy copies of a point (the paper's P4 and P5)."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from core.answers import Notice
from core.arrays import Array
from core.device import Values
from core.models.model import Model
from core.models.networks.design import Design
from core.risk.entropic import effective_samples, entropic_risk
from core.risk.source import Measured, RiskSource, tree_losses
from core.risk.surrogate import NoisySurrogate, Surrogate
from core.settings import Settings, check_samples

# Each use of noise has its own stream of the seed, so that a point is never checked on the samples that chose
# it.
CHECK_STREAM, SEARCH_STREAM, GUARANTEE_STREAM, WALK_STREAM = range(4)
SURROGATE_SAMPLES = 48
MAX_ESTIMATE_SAMPLES = 512
# To time a check, as many samples are run as take about `TIMED_SECONDS`, and at least `LEAST_TIMED`.
TIMED_SECONDS, LEAST_TIMED = 0.005, 128
# The most noisy values that are held at once on the CPU, and the most noisy points on another device.
BLOCK_VALUES, DEVICE_BLOCK_ROWS = 1 << 15, 1 << 20


class Neighborhood(RiskSource):
    """The risk over the live model's scores at `x + σ · noise · ε`, with ε standard normal.

    The ε come in opposite pairs, which cancels the sampling error that is linear in them. They are drawn on
    the CPU, so every device sees the same ones.
    """

    is_sampled = True

    def __init__(self, model: Model, settings: Settings, device: str = "cpu") -> None:
        super().__init__(model, settings, device)
        self.schema, self.seed, self.samples = model.schema, settings.seed, settings.samples
        check_samples(settings, len(self.schema))
        self._search_offsets: dict[int, Array] = {}
        self._samplers: dict[int, Surrogate] = {}
        self._settings, self.sigma = settings, settings.sigma
        self.noise = settings.sigma * model.schema.noise
        self.offsets = self._paired(self.normal(CHECK_STREAM, (self.samples + 1) // 2))[: self.samples]

    @property
    def notices(self) -> list[Notice]:
        if self.has_noise:
            return []
        return [Notice("nothing_to_vary", "No feature has noise, so the risk is only the live model's loss.")]

    @cached_property
    def lipschitz(self) -> float | None:
        """A bound on the slope of the loss by `σ · ε`, or None if noisy values are rounded or derived."""
        network = self.model.network
        if network is None or self.schema.derivations or self.model.whole_noise.any():
            return None
        units = np.pad(self.schema.noise, (0, len(Design(self.schema).columns)))
        # A sigmoid's slope is at most a quarter.
        bound = network.lipschitz(torch.from_numpy(units)) / 4
        return bound if math.isfinite(bound) else None

    def normal(self, stream: int, count: int) -> Array:
        return np.random.default_rng([stream, self.seed]).standard_normal((count, len(self.schema)))

    def _paired(self, draws: Array) -> Array:
        return np.stack([draws, -draws], axis=1).reshape(-1, len(self.schema)) * self.noise

    def _balanced(self, count: int) -> Array:
        """Return a small sample of offsets whose covariance is as near to the true one as its size allows."""
        draws, noisy = self.normal(SEARCH_STREAM, count // 2), self.noise > 0
        if noisy.any():
            left, _, right = np.linalg.svd(draws[:, noisy], full_matrices=False)
            draws[:, noisy] = left @ right
            draws[:, noisy] /= np.sqrt((draws[:, noisy] ** 2).mean(0))
        return self._paired(draws)

    def around(self, points: Array, offsets: Array) -> Array:
        """Return the noisy copies of the points, rounded, clipped and derived as the model needs them."""
        schema, centers = self.schema, points[:, None]
        noisy = centers + offsets
        if np.count_nonzero(whole := self.model.whole_noise):
            np.rint(noisy, out=noisy, where=whole)
        if np.count_nonzero(schema.is_clipped):
            low, high = np.minimum(schema.low, centers), np.maximum(schema.high, centers)
            np.clip(noisy, low, high, out=noisy, where=schema.is_clipped)
        if schema.specials:
            np.copyto(noisy, centers, where=schema.is_unknown(centers))
        return schema.derive(noisy, centers)

    def losses(self, points: Array, offsets: Array) -> Array:
        """Return the `[n, k]` losses at the noisy points, from the flat trees or else from onnxruntime."""
        size, scores = max(1, BLOCK_VALUES // offsets.size), np.empty((len(points), len(offsets)))
        predict = self.trees.logits if self.trees else self.model.predict
        for start in range(0, len(points), size):
            noisy = self.around(points[start : start + size], offsets)
            scores[start : start + size] = predict(noisy.reshape(-1, noisy.shape[-1])).reshape(len(noisy), -1)
        return tree_losses(scores, self.decision) if self.trees else self.decision.loss(scores)

    def _reduced(
        self, points: Array, offsets: Array, reduce: Callable[[Values, Any], list[Values]]
    ) -> list[Array]:
        """Return `reduce(losses, xp)` for the losses at the noisy points.

        On a GPU the lowered model computes the losses, and only the result leaves the device.
        """
        device = self.device
        if device.is_numpy or not (self.model.network and len(points)):
            return reduce(self.losses(points, offsets), np)
        # Each sample is made once and kept, so its identity is a key.
        if id(offsets) not in self._samplers:
            self._samplers[id(offsets)] = self._sampler(offsets)
        size, parts = max(1, DEVICE_BLOCK_ROWS // len(offsets)), []
        for start in range(0, len(points), size):
            sampler = self._samplers[id(offsets)]
            logits = sampler.logits(sampler.vectors(points[start : start + size]))[0][:, 1:]
            losses = (self.decision.cutoff_logit - logits).sigmoid().nan_to_num(1.0)
            parts.append(list(map(device.fetch, reduce(losses, device.xp))))
        return list(map(np.concatenate, zip(*parts, strict=True)))

    def _sampler(self, offsets: Array) -> Surrogate:
        return NoisySurrogate(self.model, self.decision, self._networks[0], offsets, self.theta, self.device)

    def measure(self, points: Array) -> Measured:
        def reduce(losses: Values, xp: Any) -> list[Values]:
            risk = entropic_risk(losses, self.theta, xp=xp)
            return [risk, (losses <= 0.5).sum(-1), effective_samples(losses, self.theta, xp)]

        risk, approved, effective = self._reduced(points, self.offsets, reduce)
        return Measured(risk, approved / self.samples, effective)

    def distribution(self, point: Array) -> tuple[Array, Array]:
        return self.losses(point[None], self.offsets)[0], np.full(self.samples, 1 / self.samples)

    def search_offsets(self, samples: int) -> Array:
        """Return a small sample for a search to steer by. It shares no draw with the sample of `measure`."""
        count = self.estimate_runs(samples)
        if count not in self._search_offsets:
            self._search_offsets[count] = self._balanced(count)
        return self._search_offsets[count]

    def estimate(self, points: Array, samples: int) -> Array:
        offsets = self.search_offsets(samples)
        (risk,) = self._reduced(
            points, offsets, lambda losses, xp: [entropic_risk(losses, self.theta, xp=xp)]
        )
        return risk

    @property
    def check_runs(self) -> int:
        return self.samples

    def estimate_runs(self, samples: int) -> int:
        return min(max(samples, 2), MAX_ESTIMATE_SAMPLES)

    @cached_property
    def check_seconds(self) -> float:
        """How long `measure` takes for one point.

        A large sample is timed on a part of it, since the whole may take longer than the request has.
        """
        count = max(LEAST_TIMED, int(TIMED_SECONDS / self.model.row_seconds))
        if self.samples <= count:
            return super().check_seconds
        part = Neighborhood(self.model, replace(self._settings, samples=count), str(self.device.place))
        return part.check_seconds * self.samples / count

    def _build_surrogate(self) -> Surrogate:
        return self._sampler(self._balanced(SURROGATE_SAMPLES))

    def resampled(self, draw: int) -> Surrogate:
        return self._sampler(self.normal(WALK_STREAM + draw, self.samples) * self.noise)
