"""The norms that turn the efforts of single features into the cost of a plan, and each norm's cheapest step.

A feature's *effort* is its weight times its change, measured in its scale (see `Constraints.efforts`).
"""

import heapq
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from core.arrays import Array
from core.compiling import Matrix, for_gradients
from core.device import Device, Values

# This stands in for a rate of 0, so that its entry reaches the side of the box after all others.
NEARLY_NOTHING = 1e-100


class BoxStep:
    """Finds the cheapest way to meet one linear constraint inside the `[B, F]` box from `low` to `high`.

    It does so in closed form, for a whole batch.
    """

    def __init__(self, low: Values, high: Values, device: Device) -> None:
        self._low, self._high, self._device, self.xp = low, high, device, device.xp
        self._rows = device.put(np.arange(len(low))[:, None])

    @cached_property
    def halves(self) -> "BoxStep":
        """A box of twice the width, with each feature's rise in the first half and its fall in the second."""
        low, high = self._low, self._high
        return BoxStep(self.beside(0 * low, low), self.beside(high, 0 * high), self._device)

    def ramp(self, base: Values, rate: Values, gradient: Values, need: Values) -> Values:
        """Return `u = clip(base + t · rate)` for the least `t ≥ 0` with `gradient · u ≥ need`.

        Where no `t` is enough, `u` comes as near as it can.

        That product is piecewise linear in `t`, and its slope changes where an entry meets the box.
        """
        xp, low, high = self.xp, self._low, self._high
        if self._device.is_numpy:
            return _ramp(low, high, base, rate, gradient, need)
        need = need - (gradient * xp.minimum(xp.maximum(base, low), high)).sum(1, keepdims=True)
        per_rate = (rate != 0) / (rate + NEARLY_NOTHING)
        corners = self.beside((low - base) * per_rate, (high - base) * per_rate)
        corners = corners * (corners > 0)
        order, bends = corners.argsort(1), gradient * abs(rate)
        corners = corners[self._rows, order]
        slopes = self.beside(bends, -bends)[self._rows, order[:, :-1]].cumsum(1)
        slopes = slopes * (slopes > 0) + NEARLY_NOTHING
        lengths = corners[:, 1:] - corners[:, :-1]
        gains = slopes * lengths
        lacking = need - gains.cumsum(1) + gains
        used = xp.minimum(lacking * (lacking > 0) / slopes, lengths)
        return xp.minimum(xp.maximum(base + (used.sum(1, keepdims=True) + corners[:, :1]) * rate, low), high)

    def beside(self, left: Values, right: Values) -> Values:
        return self.xp.concatenate((left, right), 1)


@for_gradients
def _ramp(low: Matrix, high: Matrix, base: Matrix, rate: Matrix, gradient: Matrix, need: Matrix) -> Array:
    """The compiled form of `BoxStep.ramp`. It visits the corners in order, and only as far as it must."""
    rows, count = base.shape
    found = np.empty((rows, count))
    for row in range(rows):
        # A corner is a `t` at which an entry starts or stops moving, with what that adds to the slope.
        corners = [(0.0, 0.0)]
        lacking, at, slope = need[row, 0], 0.0, 0.0
        for i in range(count):
            lacking -= gradient[row, i] * min(max(base[row, i], low[row, i]), high[row, i])
            if rate[row, i] and low[row, i] < high[row, i]:
                ends = (
                    (low[row, i] - base[row, i]) / rate[row, i],
                    (high[row, i] - base[row, i]) / rate[row, i],
                )
                if max(ends) > 0:
                    corners.append((max(min(ends), 0), gradient[row, i] * rate[row, i]))
                    corners.append((max(ends), -gradient[row, i] * rate[row, i]))
        heapq.heapify(corners)
        while corners and lacking > 0:
            corner, bend = heapq.heappop(corners)
            gain = max(slope, 0) * (corner - at)
            at = at + lacking / slope if gain > lacking else corner
            lacking, slope = lacking - gain, slope + bend
        for i in range(count):
            found[row, i] = min(max(base[row, i] + at * rate[row, i], low[row, i]), high[row, i])
    return found


class Norm(ABC):
    """A way to join efforts into a cost.

    Solvers rely on its form: `cost ** power` is the efforts, each raised to `power`, joined by `combine`.
    """

    name: str
    power = 1
    combine: np.ufunc = np.add
    # True if the cheapest plans change few features.
    is_sparse = False

    @property
    def is_maximum(self) -> bool:
        """True if only the largest effort counts."""
        return self.combine is np.maximum

    def __call__(self, efforts: Array) -> Array:
        """Return the cost of the efforts on the last axis."""
        return self.combine.reduce(efforts, -1)

    @abstractmethod
    def step(self, box: BoxStep, center: Values, gradient: Values, need: Values, damping: Values) -> Values:
        """Return the cheapest signed efforts `u` in the box with `gradient · u ≥ need`, pulled to `center`.

        The pull, whose strength is `damping`, keeps the step where a linearization at `center` holds.
        """


class L1(Norm):
    name, is_sparse = "l1", True

    def step(self, box: BoxStep, center: Values, gradient: Values, need: Values, damping: Values) -> Values:
        # Soft thresholding is the sum of two ramps, one on each side of 0.
        threshold, count = abs(center).sum(1, keepdims=True) / damping, center.shape[1]
        both = box.beside(gradient, gradient)
        ramps = box.halves.ramp(box.beside(center - threshold, center + threshold), both, both, need)
        return ramps[:, :count] + ramps[:, count:]


class L2(Norm):
    name, power = "l2", 2

    def __call__(self, efforts: Array) -> Array:
        return np.sqrt((efforts * efforts).sum(-1))

    def step(self, box: BoxStep, center: Values, gradient: Values, need: Values, damping: Values) -> Values:
        return box.ramp(center * (damping / (1 + damping)), gradient, gradient, need)


class LInf(Norm):
    name, combine = "linf", np.maximum

    def step(self, box: BoxStep, center: Values, gradient: Values, need: Values, damping: Values) -> Values:
        reach = box.xp.amax(abs(center), 1, keepdims=True) + NEARLY_NOTHING
        heading = (center / reach + box.xp.sign(gradient) * (2 / (1 + damping))).clip(-1, 1)
        return box.ramp(0 * center, heading, gradient, need)


NORMS: dict[str, Norm] = {norm.name: norm for norm in (L1(), L2(), LInf())}
