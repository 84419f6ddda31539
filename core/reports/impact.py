"""The adverse impact ratio: a group's rate of a good result, over that of the group with the highest rate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from core.answers import Range
from core.reports.estimates import Share
from core.reports.groups import ENOUGH, MISSING, OTHER


@dataclass(frozen=True)
class ImpactRatio:
    """A group's rate over that of the `reference` group, with its 95% interval."""

    ratio: float
    interval: Range
    reference: str


def impact_ratios(rates: Mapping[str, Share]) -> dict[str, ImpactRatio]:
    """Return the ratio of each of one column's groups, given their rates by their values.

    The reference is a named group with enough applicants, if there is one.
    """

    def standing(value: str) -> tuple[bool, bool, float]:
        return value not in (MISSING, OTHER), rates[value].applicants >= ENOUGH, rates[value].value

    if len(rates) < 2 or not rates[reference := max(rates, key=standing)].value:
        return {}
    return {
        value: ImpactRatio(
            rate.value / rates[reference].value,
            Range(1, 1) if value == reference else _interval(rate, rates[reference]),
            reference,
        )
        for value, rate in rates.items()
    }


def _interval(own: Share, reference: Share) -> Range:
    """Put the interval together from those of the two rates, on their logarithms (Donner and Zou, 2012)."""
    top, bottom, ratio = own.interval(), reference.interval(), own.value / reference.value
    if not top.min:
        return Range(0, top.max / bottom.min)
    down = math.hypot(math.log(own.value / top.min), math.log(bottom.max / reference.value))
    up = math.hypot(math.log(top.max / own.value), math.log(reference.value / bottom.min))
    return Range(ratio * math.exp(-down), ratio * math.exp(up))
