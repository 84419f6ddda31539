"""The cheapest step to a linearized constraint inside a box, in closed form, for a whole batch.

A step works on *efforts* `u`, the signed changes in units of cost. With the margin linearized at `center`, it
solves `min ‖u‖ + a pull towards the center`, subject to `gradient · (u − center) ≥ deficit` and the box. The
pull, whose strength is `damping`, keeps the step where the linearization holds.
"""

import torch
from torch import Tensor

from core.settings import Norm


class BoxStep:
    """Arrays are `[B, D]`, and deficits `[B, 1]`. Nothing here waits for the device."""

    def __init__(self, low: Tensor, high: Tensor, norm: Norm) -> None:
        self.norm = norm
        if norm == "l1":
            # Soft thresholding is the sum of two ramps, one on each side of 0.
            zero = torch.zeros_like(low)
            low, high = torch.cat([zero, low], 1), torch.cat([high, zero], 1)
        self.low, self.high = low, high

    def __call__(self, center: Tensor, gradient: Tensor, deficit: Tensor, damping: Tensor | float) -> Tensor:
        need = (gradient * center).sum(1, keepdim=True).add_(deficit)
        if self.norm == "l2":
            return self._ramp(center * (damping / (1 + damping)), gradient, gradient, need)
        if self.norm == "linf":
            reach = center.abs().amax(1, keepdim=True).clamp_min_(1e-30)
            heading = (center / reach).add_(gradient.sign() * (2 / (1 + damping))).clamp_(-1, 1)
            return self._ramp(torch.zeros_like(center), heading, gradient, need)
        threshold = center.abs().sum(1, keepdim=True).div_(damping)
        both = torch.cat([gradient, gradient], 1)
        rises, falls = self._ramp(
            torch.cat([center - threshold, center + threshold], 1), both, both, need
        ).chunk(2, 1)
        return rises + falls

    def _ramp(self, base: Tensor, rate: Tensor, gradient: Tensor, need: Tensor) -> Tensor:
        """`u = clamp(base + t · rate)` at the least `t ≥ 0` with `gradient · u ≥ need`, or as near as it gets.

        That product is piecewise linear in `t`, and its slope changes where an entry meets the box.
        """
        need = need - (gradient * base.clamp(self.low, self.high)).sum(1, keepdim=True)
        corners = torch.cat([(self.low - base).div_(rate), (self.high - base).div_(rate)], 1)
        corners, order = corners.nan_to_num_(0, 0, 0).clamp_min_(0).sort(1)
        bends = gradient * rate.abs()
        slopes = torch.cat([bends, -bends], 1).gather(1, order).cumsum_(1)[:, :-1].clamp_min_(1e-200)
        lengths = corners.diff(dim=1)
        gains = slopes * lengths
        used = (need - gains.cumsum(1)).add_(gains).div_(slopes).clamp_min_(0).minimum(lengths)
        return base.addcmul(used.sum(1, keepdim=True).add_(corners[:, :1]), rate).clamp_(self.low, self.high)
