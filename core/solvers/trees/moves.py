"""The positions that each feature may move to, and what they cost.

It is the compiled form of `Constraints`.
"""

import math

import numpy as np

from core.arrays import Array
from core.compiling import Record, allocating, internal
from core.problem.grid import effort
from core.solvers.trees.arrays import Moves, Space
from core.solvers.trees.options import TreeOptions

# Under ℓ∞ many points have the same cost. This share of the total effort is added to break such ties.
TIE_BREAK = 1e-9


@internal
def powered_effort(feature: Record, position: float, power: int) -> float:
    """Return a feature's `effort` to the norm's power.

    This search never supplies a missing number. Such a change gets NaN, which no budget admits.
    """
    if feature.is_derived:
        return 0.0
    unit = 1.0 if feature.is_category else np.nan
    own = effort(position, feature.origin, unit, feature.unit_cost, feature.is_category)
    return own * own if power == 2 else own


@internal
def cost(space: Space, point: Array) -> float:
    """Return the cost to the norm's power, or infinity for a point with too many changes."""
    features, whole, largest, changes = space.features, 0.0, 0.0, 0
    for column in range(len(point)):
        own = powered_effort(features[column], point[column], space.power)
        whole, largest, changes = whole + own, max(largest, own), changes + (own > 0)
    return (
        np.inf if changes > space.max_changes else largest + TIE_BREAK * whole if space.is_maximum else whole
    )


@internal
def is_barred(feature: Record, barred: Array, position: float) -> bool:
    found = False
    for index in range(feature.barred_start, feature.barred_stop):
        found |= barred[index] == position
    return found


@internal
def snap(feature: Record, barred: Array, wanted: float, toward: float) -> float:
    """Return the first position that the feature may take from `wanted` on, going up (1) or down (−1).

    Where there is none, it is the last position that way.
    """
    steps = np.rint(wanted * feature.per / feature.grid)
    position = steps * feature.grid / feature.per
    for _ in range(feature.barred_stop - feature.barred_start + 1):
        if (position - wanted) * toward < 0 or is_barred(feature, barred, position):
            steps += toward
            position = steps * feature.grid / feature.per
    if wanted == feature.origin or (wanted - feature.origin) * (position - feature.origin) <= 0:
        position = feature.origin
    elif feature.below < position < feature.origin:
        position = feature.origin if toward > 0 else feature.below
    elif feature.origin < position < feature.above:
        position = feature.above if toward > 0 else feature.origin
    return min(max(position, feature.low), feature.high) + 0.0


@allocating
def list_moves(space: Space, is_noisy: bool, options: TreeOptions) -> Moves:
    """Return each feature's moves: the nearest position past each of its breakpoints.

    Under noise, a rule or a derived feature, the positions between them differ too, so spaced ones are added.
    A derived feature gets its breakpoints as they are, for its sources to aim at.
    """
    features, barred, breakpoints = space.features, space.barred, space.breakpoints
    most_spaced = (
        int(math.log(1 / options.least_spacing) / math.log1p(options.spacing) + 1 / options.spacing) + 4
    )
    size = 2 * len(breakpoints) + len(features) * (2 * most_spaced + 1)
    starts, positions, efforts, count = (
        np.empty(len(features) + 1, np.int64),
        np.empty(size),
        np.empty(size),
        0,
    )
    for column in range(len(features)):
        feature, starts[column] = features[column], count
        feature.is_unknown = feature.origin != feature.origin or is_barred(feature, barred, feature.origin)
        positions[count], efforts[count] = feature.origin, 0
        count += 1
        is_spaced = (is_noisy or feature.is_linked) and not feature.has_levels
        for side in range(2):
            toward = 2.0 * side - 1
            for index in range(
                feature.breakpoints_stop - feature.breakpoints_start if feature.is_derived else 0
            ):
                index = feature.breakpoints_start + index if side else feature.breakpoints_stop - 1 - index
                positions[count], efforts[count] = breakpoints[index, side], 0
                count += (positions[count] - feature.origin) * toward > 0
            position, end = (feature.above, feature.high) if side else (feature.below, feature.low)
            passed, listed = 0, feature.breakpoints_stop - feature.breakpoints_start
            while (position - feature.origin) * toward > 0 and count < size - len(features):
                positions[count], efforts[count] = position, powered_effort(feature, position, space.power)
                count += 1
                wanted = toward * np.inf
                while passed < listed:
                    index = (
                        feature.breakpoints_start + passed if side else feature.breakpoints_stop - 1 - passed
                    )
                    if (breakpoints[index, side] - position) * toward > 0:
                        wanted = breakpoints[index, side]
                        break
                    passed += 1
                if is_spaced:
                    gap = options.spacing * abs(position - feature.origin)
                    gap = max(gap, options.least_spacing * abs(end - feature.origin))
                    wanted = position + toward * min(gap, abs(wanted - position))
                following = snap(feature, barred, wanted, toward) if math.isfinite(wanted) else position
                if (following - position) * toward <= 0:
                    break
                position = following
    starts[-1] = count
    return Moves(starts, positions[:count], efforts[:count], np.zeros(count))
