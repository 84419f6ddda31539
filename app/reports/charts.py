"""The axes of a report's charts. A measure has one axis throughout, so that its charts can be compared."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from core.reports.figures import Figures, Measure


class Axis(NamedTuple):
    low: float
    high: float

    def place(self, value: float) -> str:
        """Return where a value lies in a chart, as an SVG length.

        A value beyond an end is put at that end.
        """
        return f"{min(max((value - self.low) / (self.high - self.low), 0), 1):.1%}"


def axes_for(figures: Sequence[Figures], promise: float | None) -> dict[Measure, Axis]:
    """Return each measure's axis.

    It has round ends that hold every estimate, and all but very wide intervals.
    """
    costs = [
        min(each.cost_interval.max, 2 * each.cost) for each in figures if each.cost and each.cost_interval
    ]
    validities = [
        max(each.validity_interval.min, each.validity - 0.2)
        for each in figures
        if each.validity is not None and each.validity_interval
    ]
    dearest, least = max(costs, default=1), min([*validities, (promise or 1) - 0.01])
    step = 10 ** math.floor(math.log10(dearest)) / 2
    return {
        "declined_share": Axis(0, 1),
        "robust_share": Axis(0, 1),
        "cost": Axis(0, math.ceil(dearest / step) * step),
        "validity": Axis(max(math.floor(least * 10) / 10, 0), 1),
    }
