"""The compiled arithmetic behind `Constraints`: rounding to a grid, efforts, and each feature's room to move.

A grid's positions are the multiples of `grid / per`. The argument `toward` says how to round: 1 is up, −1 is
down, and 0 is to the nearest.
"""

import math
from collections.abc import Callable
from typing import cast

import numpy as np

from core.arrays import Array, Mask, differs
from core.compiling import (
    IndexVector,
    MaskMatrix,
    MaskVector,
    Matrix,
    Vector,
    elementwise,
    internal,
    precompiled,
)
from core.features.rules import ROUNDING

# How far a multiple of a step may be off in float64, in steps.
ON_GRID = 1e-6


@internal
def on_grid(value: float, toward: float, grid: float, per: float) -> float:
    """Round a value to the grid."""
    steps = value * per / grid
    return (toward * np.ceil(toward * steps - ON_GRID) if toward else np.rint(steps)) * grid / per + 0.0


# `differs` for two numbers in compiled code.
value_differs = internal(cast(Callable[[float, float], bool], differs))


@elementwise
def rounded(value: float, toward: float, grid: float, per: float) -> float:
    return on_grid(value, toward, grid, per)


@elementwise
def within_room(
    nearest: float,
    value: float,
    toward: float,
    origin: float,
    low: float,
    below: float,
    above: float,
    high: float,
) -> float:
    """Return the allowed position for a `value` whose rounding to the grid is `nearest`.

    No position between the origin and the smallest change is allowed, so such a value goes to one of the two.
    """
    near, far, outward = (above, high, 1) if value > origin else (below, low, -1)
    share = 0.5 if not toward else ON_GRID if toward == outward else 1 - ON_GRID
    if abs(value - origin) > share * abs(near - origin):
        return min(max(nearest, min(near, far)), max(near, far))
    return origin


@internal
def effort(value: float, origin: float, unit: float, unit_cost: float, is_category: bool) -> float:
    """Return one feature's part in the cost.

    A change of category or of a missing value counts as one `unit`.
    """
    distance = abs(value - origin)
    return (
        (unit if is_category or math.isnan(distance) else distance) * unit_cost
        if value_differs(value, origin)
        else 0.0
    )


@elementwise
def efforts(value: float, origin: float, unit: float, unit_cost: float, is_category: bool) -> float:
    return effort(value, origin, unit, unit_cost, is_category)


@internal
def outside(value: float, origin: float, floor: float, ceiling: float, is_derived: bool) -> bool:
    """Return whether a value has changed to one beyond its limits.

    A derived one may exceed them by rounding.
    """
    slack = ROUNDING * abs(value) * is_derived
    return value_differs(value, origin) and not (value >= floor - slack and value <= ceiling + slack)


@elementwise
def is_outside(value: float, origin: float, floor: float, ceiling: float, is_derived: bool) -> bool:
    return outside(value, origin, floor, ceiling, is_derived)


@elementwise
def is_off_grid(value: float, origin: float, step: float, grid: float, per: float) -> bool:
    """Return whether a value has changed to one that is not a multiple of its feature's step."""
    steps = value * per / grid
    return step > 0 and value_differs(value, origin) and abs(steps - np.rint(steps)) > ON_GRID


# The smallest change worth advising, as a share of the feature's scale or of its value.
LEAST_CHANGE = 1e-4


@internal
def _least_change(size: float, unit: float) -> float:
    """Return the smallest change worth advising, for a value of this `size` on a scale of this `unit`."""
    least = LEAST_CHANGE * (min(max(unit, size), 100 * size) if size > 0 else unit)
    # A `max` that stands for "no limit" makes a scale that says nothing about what is small.
    least = min(max(least, min(1e-7 * unit, 1e-3)), 1e-2 * unit)
    return least if size > 0 else min(least, 100)


@precompiled
def ranges(
    origin: Matrix,
    is_unknown: MaskMatrix,
    no_fall: MaskMatrix,
    no_rise: MaskMatrix,
    reach: Matrix,
    floor: Vector,
    ceiling: Vector,
    may_fall: MaskVector,
    may_rise: MaskVector,
    is_derived: MaskVector,
    has_levels: MaskVector,
    unit: Vector,
) -> tuple[Array, Array, Array, Mask]:
    """Return the `[B, F]` floor and ceiling of a changed value, and the least change worth advising.

    `reach` caps the size of each change. The last result says which of the features have such a cap.
    """
    is_capped = np.zeros(len(unit), np.bool_)
    floors, ceilings, least = np.empty(origin.shape), np.empty(origin.shape), np.empty(origin.shape)
    for row in range(len(origin)):
        for c in range(len(unit)):
            own, low, high = origin[row, c], floor[c], ceiling[c]
            if is_unknown[row, c]:
                own, low, high = 0.0, np.inf, -np.inf
            elif is_derived[c]:
                # A derived feature that starts outside may stay as far outside.
                low, high = min(low, own), max(high, own)
            low = low if may_fall[c] and not no_fall[row, c] else max(low, own)
            high = high if may_rise[c] and not no_rise[row, c] else min(high, own)
            # 15% more than 46,000 is 52,900, though float64 makes it a hair less.
            most = reach[row, c] + (reach[row, c] > 0) * 1e-13 * abs(own)
            floors[row, c], ceilings[row, c] = max(low, own - most), min(high, own + most)
            is_capped[c] |= most < np.inf
            least[row, c] = 0.5 if has_levels[c] else _least_change(abs(own), unit[c])
    return floors, ceilings, least, is_capped


@internal
def _unbarred(value: float, toward: int, top: float, per: float, barred: Vector) -> float:
    """Move a barred value along the grid, in the direction `toward`, to the first allowed position."""
    for _ in range(len(barred)):
        if value not in barred:
            break
        value = on_grid(value + toward * (top / per) / 2, toward, top, per)
    return value


@internal
def _first_change(origin: float, least: float, toward: int, top: float, per: float) -> float:
    """Return the first grid position in the direction `toward` that is `least` or more from the origin."""
    first = on_grid(origin + toward * least, toward, top, per)
    return first if (first - origin) * toward > 0 else on_grid(first + toward * (top / per), toward, top, per)


@precompiled
def room(
    origin: Matrix,
    floor: Matrix,
    ceiling: Matrix,
    least: Matrix,
    least_steps: Matrix,
    step_ratio: Matrix,
    is_capped: MaskVector,
    is_derived: MaskVector,
    barred: Vector,
    barred_starts: IndexVector,
) -> Array:
    """Return a `[6, B, F]` array: the grid's numerator and denominator, `low`, `below`, `above` and `high`.

    A grid is the feature's step, or else a power of ten, so that advice has no needless digits. A change is
    no smaller than `least`, nor than the lender's own `least_steps`.
    """
    found = np.empty((6, *origin.shape))
    for row in range(len(origin)):
        for c in range(origin.shape[1]):
            own, low, high = origin[row, c], floor[row, c], ceiling[row, c]
            top, per, others = (
                step_ratio[0, c],
                step_ratio[1, c],
                barred[barred_starts[c] : barred_starts[c + 1]],
            )
            is_round = top > 0 or is_capped[c]
            if not top:
                power = max(np.floor(np.log10(least[row, c])), -100)
                top, per = (10.0**power, 1.0) if power > 0 else (1.0, 10.0**-power)
            low = _unbarred(on_grid(low, 1, top, per) if is_round else low, 1, top, per, others)
            high = _unbarred(on_grid(high, -1, top, per) if is_round else high, -1, top, per, others)
            below = _unbarred(_first_change(own, least[row, c], -1, top, per), -1, top, per, others)
            above = _unbarred(_first_change(own, least[row, c], 1, top, per), 1, top, per, others)
            below, above = np.minimum(below, high), np.maximum(above, low)
            if least_steps[row, c] > 0:
                below = np.minimum(below, on_grid(own - least_steps[row, c], -1, top, per))
                above = np.maximum(above, on_grid(own + least_steps[row, c], 1, top, per))
            falls, rises = low <= below < own and not is_derived[c], own < above <= high and not is_derived[c]
            found[0, row, c], found[1, row, c] = top, per
            found[2, row, c], found[3, row, c] = (low, below) if falls else (own, own)
            found[4, row, c], found[5, row, c] = (above, high) if rises else (own, own)
    return found
