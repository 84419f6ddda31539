"""The cheapest step to a linearized constraint inside a box, in closed form, for a whole batch.

A step works on *efforts* `u`, the signed changes in units of cost. With the margin linearized at `center`, it
solves `min ‖u‖ + a pull towards the center`, subject to `gradient · (u − center) ≥ −margin` and the box. The
pull, whose strength is `damping`, keeps the step where the linearization holds.
"""

import numpy as np

from core.device import Device, Values
from core.settings import Norm

# Stands in for a rate of 0, whose entry then meets the box only after all others.
NEARLY_NOTHING = 1e-100


class BoxStep:
    """Arrays are `[B, F]`, and margins and dampings `[B, 1]`. Nothing here waits for the device."""

    def __init__(self, low: Values, high: Values, norm: Norm, device: Device) -> None:
        self._norm, self._xp = norm, device.xp
        self._rows = device.put(np.arange(len(low))[:, None])
        if norm == "l1":
            # Soft thresholding is the sum of two ramps, one on each side of 0.
            low, high = self._beside(0 * low, low), self._beside(high, 0 * high)
        self._low, self._high = low, high

    def __call__(self, center: Values, gradient: Values, margin: Values, damping: Values) -> Values:
        xp, need = self._xp, (gradient * center).sum(1, keepdims=True) - margin
        if self._norm == "l2":
            return self._ramp(center * (damping / (1 + damping)), gradient, gradient, need)
        if self._norm == "linf":
            reach = xp.amax(abs(center), 1, keepdims=True) + NEARLY_NOTHING
            heading = (center / reach + xp.sign(gradient) * (2 / (1 + damping))).clip(-1, 1)
            return self._ramp(0 * center, heading, gradient, need)
        threshold, count = abs(center).sum(1, keepdims=True) / damping, center.shape[1]
        both = self._beside(gradient, gradient)
        ramps = self._ramp(self._beside(center - threshold, center + threshold), both, both, need)
        return ramps[:, :count] + ramps[:, count:]

    def _ramp(self, base: Values, rate: Values, gradient: Values, need: Values) -> Values:
        """`u = clip(base + t · rate)` at the least `t ≥ 0` with `gradient · u ≥ need`, or as near as it gets.

        That product is piecewise linear in `t`, and its slope changes where an entry meets the box.
        """
        xp, low, high = self._xp, self._low, self._high
        need = need - (gradient * xp.minimum(xp.maximum(base, low), high)).sum(1, keepdims=True)
        per_rate = (rate != 0) / (rate + NEARLY_NOTHING)
        corners = self._beside((low - base) * per_rate, (high - base) * per_rate)
        corners = corners * (corners > 0)
        order, bends = corners.argsort(1), gradient * abs(rate)
        corners = corners[self._rows, order]
        slopes = self._beside(bends, -bends)[self._rows, order[:, :-1]].cumsum(1)
        slopes = slopes * (slopes > 0) + NEARLY_NOTHING
        lengths = corners[:, 1:] - corners[:, :-1]
        gains = slopes * lengths
        lacking = need - gains.cumsum(1) + gains
        used = xp.minimum(lacking * (lacking > 0) / slopes, lengths)
        return xp.minimum(xp.maximum(base + (used.sum(1, keepdims=True) + corners[:, :1]) * rate, low), high)

    def _beside(self, left: Values, right: Values) -> Values:
        return self._xp.concatenate((left, right), 1)
