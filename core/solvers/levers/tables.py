"""The compiled arithmetic behind `grids.py`: the sides of the levers, their values, and the points of those.

A *table* is an `[M, k]` array with the values of all levers side by side, for each of M times.
"""

import math

import numpy as np

from core.arrays import Array, Indices, Mask
from core.compiling import compiled
from core.problem.grid import ON_GRID, effort, on_grid

# The layers of `room`, which is `[M, 9, F]`. The first four are the ends of the falling and the rising side.
NEAR, FAR, ORIGIN, TOP, PER, FLOOR, CEILING = 0, 2, 4, 5, 6, 7, 8
# The numbers of values that a side of a lever may get.
SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64, 96, 128, 192, 256, 512, 1024)


@compiled
def sides(
    room: Array, levers: Indices, unit_cost: Array, is_category: Mask, cost: float, changes: int
) -> tuple[Array, Array, Array, float]:
    """Measure the levers' sides, as far as they cost no more than `cost`.

    Return their `[M, L, 2]` far ends and numbers of values, with the falling side first. Then come a month's
    points at each of the `SIZES`, if so many levers may change, and the most values that a number's side has.
    """
    ends, counts = np.empty((len(room), len(levers), 2)), np.empty((len(room), len(levers), 2))
    # For each size, the number of points in which 0, 1, 2 and more levers change.
    by_changes, longest = np.zeros((len(SIZES), changes + 1)), 0.0
    by_changes[:, 0] = 1
    for lever in range(len(levers)):
        c, falling, rising = levers[lever], 0.0, 0.0
        reach = math.inf if is_category[c] else cost / unit_cost[c]
        for time in range(len(room)):
            origin, top, per = room[time, ORIGIN, c], room[time, TOP, c], room[time, PER, c]
            for side in range(2):
                sign, near, far = 2.0 * side - 1, room[time, NEAR + side, c], room[time, FAR + side, c]
                within = on_grid(origin + sign * reach, -sign, top, per)
                ends[time, lever, side] = far = within if sign * within < sign * far else far
                count = np.ceil(sign * (far - near) / (top / per) - ON_GRID) + 1
                counts[time, lever, side] = count if near != origin and count > 0 else 0
            falling, rising = max(falling, counts[time, lever, 0]), max(rising, counts[time, lever, 1])
        longest = longest if is_category[c] else max(longest, falling, rising)
        for index in range(len(SIZES)):
            size = math.inf if is_category[c] else SIZES[index]
            for changed in range(changes, 0, -1):
                values = min(falling, size) + min(rising, size)
                by_changes[index, changed] += by_changes[index, changed - 1] * values
    points = np.zeros(len(SIZES))
    for index in range(len(SIZES)):
        for changed in range(changes + 1):
            points[index] += by_changes[index, changed]
    return ends, counts, points, longest


@compiled
def spaced(
    room: Array, levers: Indices, is_category: Mask, ends: Array, counts: Array, most: int
) -> tuple[Array, Indices]:
    """Return the table that has each lever's origin and then the values of its sides, and each lever's width.

    A number's side has at `most` so many values. They divide its whole room evenly, so that those of several
    debts can add up to the budget.
    """
    sizes, widths, at = np.zeros((len(levers), 2), np.intp), np.empty(len(levers), np.intp), 0
    for lever in range(len(levers)):
        for side in range(2):
            for count in counts[:, lever, side]:
                size = count if is_category[levers[lever]] else min(count, most)
                sizes[lever, side] = max(sizes[lever, side], int(size))
        widths[lever] = 1 + sizes[lever, 0] + sizes[lever, 1]
        at += widths[lever]
    table = np.empty((len(room), at))
    for time in range(len(room)):
        at = 0
        for lever in range(len(levers)):
            c = levers[lever]
            origin, top, per = room[time, ORIGIN, c], room[time, TOP, c], room[time, PER, c]
            table[time, at] = origin
            at += 1
            for side in range(2):
                sign, size, count = 2.0 * side - 1, sizes[lever, side], counts[time, lever, side]
                near, far = room[time, NEAR + side, c], ends[time, lever, side]
                stride = top / per if count <= size else abs(far - origin) / size
                for order in range(size):
                    value = on_grid(far - sign * order * stride, -sign, top, per) if order else far
                    value = near if sign * near > sign * value else value
                    table[time, at] = value + 0.0 if order < count else math.nan
                    at += 1
    return table, widths


@compiled
def combine(
    table: Array,
    picks: Indices,
    levers: Indices,
    room: Array,
    unit: Array,
    unit_cost: Array,
    is_category: Mask,
    power: float,
    below: float,
) -> tuple[Array, Indices, Array]:
    """Return the `[n, F]` points of some `picks` from a table at every time, with their times and costs.

    The cost is the norm of this `power`. A point is left out unless it is `below`, and all values are there.
    """
    size, efforts, kept = len(picks) * len(room), np.empty(table.shape), 0
    points, times, costs = np.empty((size, room.shape[2])), np.empty(size, np.intp), np.empty(size)
    # The first pick has the first column of each lever.
    for lever in range(len(levers)):
        c = levers[lever]
        for at in range(picks[0, lever], picks[0, lever + 1] if lever + 1 < len(levers) else table.shape[1]):
            for time in range(len(room)):
                value = table[time, at]
                own = effort(value, room[time, ORIGIN, c], unit[c], unit_cost[c], is_category[c])
                efforts[time, at] = math.inf if value != value else own * own if power == 2 else own
    for pick in picks:
        for time in range(len(room)):
            cost = 0.0
            for at in pick:
                cost = cost + efforts[time, at] if power <= 2 else max(cost, efforts[time, at])
            cost = math.sqrt(cost) if power == 2 else cost
            if cost < below:
                for c in range(room.shape[2]):
                    points[kept, c] = room[time, ORIGIN, c]
                for lever in range(len(levers)):
                    points[kept, levers[lever]] = table[time, pick[lever]]
                times[kept], costs[kept] = time, cost
                kept += 1
    return points[:kept], times[:kept], costs[:kept]
