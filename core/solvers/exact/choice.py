"""The variables that say where one feature ends up."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from core.arrays import Array, Mask
from core.problem.problem import Problem
from core.solvers.exact.bins import FeatureBins
from core.solvers.exact.options import OPTIONS
from core.solvers.exact.program import Program, Sum


def as_bits(chosen: Mask) -> int:
    """Return a set of bins as a number, in which bit `k` stands for bin `k`."""
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


class Choice:
    """The variables of one feature: its bin and, if its exact value matters, how far into the bin it lies.

    `reached[k]` is 1 where the feature is in bin `k` or a later one, so a run of bins takes two terms.
    """

    def __init__(
        self, program: Program, one: Problem, column: int, bins: FeatureBins, is_valued: bool
    ) -> None:
        self.bins, self._program = bins, program
        self.origin, self._step = one.origin[0, column], one.schema.step[column]
        self._step_ratio = one.schema.step_ratio[:, column]
        self._unit_cost = 0 if np.isnan(self.origin) else one.unit_cost[column]
        inner = [program.variable(is_integer=True) for _ in bins.low[1:]]
        self.reached = [Sum(1.0), *inner, Sum()]
        for earlier, later in pairwise(inner):
            program.require(earlier - later, low=0)
        self.every = (1 << len(bins.low)) - 1
        self.stays = self.within(1 << bins.stay)
        self._rise = self._further(bins.high - bins.near) if is_valued else Sum()
        self._fall = self._further(bins.near - bins.low) if is_valued else Sum()

    @property
    def is_fixed(self) -> bool:
        return self.every == 1

    @property
    def is_stepwise(self) -> bool:
        """True if the bin alone decides the value."""
        return not (self._rise.terms or self._fall.terms)

    def within(self, bits: int) -> Sum:
        """Return a sum that is 1 where the feature is in one of a set of bins, and else 0."""
        total, edges, sign = Sum(), bits ^ (bits << 1), 1.0
        while edges:
            total.add(self.reached[(edges & -edges).bit_length() - 1], sign)
            edges, sign = edges & (edges - 1), -sign
        return total

    def holding(self, position: float) -> Sum:
        """Return a sum that is 1 where the feature is in the bin that holds a position, and else 0."""
        if np.isnan(position):
            return self.within(as_bits(np.isnan(self.bins.low)))
        return self.within(as_bits((self.bins.low <= position) & (position <= self.bins.high)))

    def sides(self) -> Iterator[tuple[int, float, Sum]]:
        """Yield each end of each bin: 1 for a low end or −1 for a high one, its position, and a sum.

        The sum is 1 where the feature lies beyond that end.
        """
        for k, (low, high) in enumerate(zip(self.bins.low, self.bins.high, strict=True)):
            yield 1, low, Sum(1.0) - self.reached[k]
            yield -1, high, self.reached[k + 1]

    def lookup(self, amounts: Array) -> Sum:
        """Return a sum that equals the entry of `amounts` for the feature's bin."""
        total = Sum()
        for reached, rise in zip(self.reached, np.diff(amounts, prepend=0).tolist(), strict=False):
            if rise:
                total.add(reached, rise)
        return total

    def _further(self, widths: Array) -> Sum:
        """Add a distance of at most the width of the feature's bin, in whole steps unless those are many."""
        widths = np.nan_to_num(widths, nan=0.0, posinf=np.inf)
        if not (widest := widths.max()):
            return Sum()
        if widest > OPTIONS.endless:
            return self._program.variable(math.inf)
        is_counted = 0 < widest <= self._step * OPTIONS.most_steps
        unit = self._step if is_counted else widest
        counts = np.rint(widths / unit) if is_counted else widths / unit
        distance = self._program.variable(counts.max(), is_counted)
        self._program.require(distance - self.lookup(counts), high=0)
        return distance * unit

    @cached_property
    def value(self) -> Sum:
        """The feature's position, or 0 where it is missing."""
        return self.lookup(np.nan_to_num(self.bins.near)) + self._rise - self._fall

    @cached_property
    def brief_value(self) -> Sum:
        """The same as `value`, as a single variable, for use in many rows.

        The feature must not be missing.
        """
        low, high = self.bins.ends
        if not 0 < high - low < OPTIONS.endless:
            return self.value
        brief = self._program.variable() * (high - low) + low
        self._program.require(brief - self.value, 0, 0)
        return brief

    @cached_property
    def effort(self) -> Sum:
        return self.lookup(self.bins.efforts) + (self._rise + self._fall) * self._unit_cost

    @property
    def most_effort(self) -> float:
        widths = np.nan_to_num(self.bins.high - self.bins.low)
        return float((self.bins.efforts + widths * self._unit_cost).max())

    def start(self, position: float) -> dict[int, float]:
        """Return the values that the variables of `reached` have for a position."""
        is_moved = position == position and position != self.origin
        index = np.searchsorted(self.bins.low, position, "right") - 1 if is_moved else self.bins.stay
        return {v: float(k <= index) for k, reached in enumerate(self.reached) for v in reached.terms}

    def position(self, values: Array) -> float:
        """Return where a solution puts the feature. A supplied value is the middle of its bin."""
        index = sum(reached.at(values) > 0.5 for reached in self.reached) - 1
        low, high = self.bins.low[index], self.bins.high[index]
        if np.isnan(self.origin) and self.is_stepwise:
            position = (low + high) / 2
        else:
            position = self.bins.near[index] + (self._rise - self._fall).at(values)
        if self._step:
            top, bottom = self._step_ratio
            position = np.rint(position * bottom / top) * top / bottom
        return np.clip(position, low, high)
