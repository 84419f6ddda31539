"""The compiled arithmetic behind `grids.py`: the sides of the levers, their values, and the points of those.

A *table* is an `[M, k]` array with the values of all levers side by side, for each of M times.
"""

import math

import numpy as np

from core.arrays import Array, Indices, Mask
from core.compiling import compiled
from core.problem.grid import ON_GRID, effort, on_grid

# The layers of `room`, which is `[7, M, F]`. The first four are the ends of the falling and the rising side.
NEAR, FAR, ORIGIN, TOP, PER = 0, 2, 4, 5, 6


@compiled
def sides(room: Array, levers: Indices, reach: Array) -> Array:
    """Draw the far ends of `room` in to within each lever's `reach`, and count the values of each side.

    The result is `[2, M, L]`, with the falling side first.
    """
    counts = np.empty((2, room.shape[1], len(levers)))
    for side in range(2):
        sign = 2.0 * side - 1
        for time in range(room.shape[1]):
            for lever in range(len(levers)):
                c = levers[lever]
                origin, top, per = room[ORIGIN, time, c], room[TOP, time, c], room[PER, time, c]
                near, far = room[NEAR + side, time, c], room[FAR + side, time, c]
                within = on_grid(origin + sign * reach[lever], -sign, top, per)
                room[FAR + side, time, c] = far = within if sign * within < sign * far else far
                count = np.ceil(sign * (far - near) / (top / per) - ON_GRID) + 1
                counts[side, time, lever] = count if near != origin and count > 0 else 0
    return counts


@compiled
def spaced(room: Array, levers: Indices, counts: Array, sizes: Indices, width: int) -> Array:
    """Return the table that has each lever's origin, and then the `[2, L]` `sizes` of values of its sides.

    A side's values divide its whole room evenly, so that those of several debts can add up to the budget.
    """
    table = np.empty((room.shape[1], width))
    for time in range(room.shape[1]):
        at = 0
        for lever in range(len(levers)):
            c = levers[lever]
            origin, top, per = room[ORIGIN, time, c], room[TOP, time, c], room[PER, time, c]
            table[time, at] = origin
            at += 1
            for side in range(2):
                sign, size, count = 2.0 * side - 1, sizes[side, lever], counts[side, time, lever]
                near, far = room[NEAR + side, time, c], room[FAR + side, time, c]
                stride = top / per if count <= size else abs(far - origin) / size
                for order in range(size):
                    value = on_grid(far - sign * order * stride, -sign, top, per) if order else far
                    value = near if sign * near > sign * value else value
                    table[time, at] = value + 0.0 if order < count else math.nan
                    at += 1
    return table


@compiled
def combine(
    table: Array,
    picks: Indices,
    levers: Indices,
    origin: Array,
    base: Array,
    unit: Array,
    unit_cost: Array,
    is_category: Mask,
    power: float,
    below: float,
) -> tuple[Array, Array]:
    """Return the `[n, M, F]` points of those `picks` from a table that are of use, and their `[n, M]` costs.

    The cost is the norm of this `power`. It is infinite unless it is `below`, and all values are there.
    """
    times, width = base.shape
    points, costs, kept = np.empty((len(picks), times, width)), np.empty((len(picks), times)), 0
    for pick in range(len(picks)):
        is_wanted = False
        for time in range(times):
            cost = 0.0
            for lever in range(len(levers)):
                c, value = levers[lever], table[time, picks[pick, lever]]
                own = effort(value, origin[time, c], unit[c], unit_cost[c], is_category[c])
                own = own if value == value else math.inf
                cost = cost + own if power == 1 else cost + own * own if power == 2 else max(cost, own)
            cost = math.sqrt(cost) if power == 2 else cost
            costs[kept, time] = cost if cost < below else math.inf
            is_wanted |= cost < below
        for time in range(times if is_wanted else 0):
            for c in range(width):
                points[kept, time, c] = base[time, c]
            for lever in range(len(levers)):
                points[kept, time, levers[lever]] = table[time, picks[pick, lever]]
        kept += is_wanted
    return points[:kept], costs[:kept]
