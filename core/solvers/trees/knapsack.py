"""Join single moves into plans, as if their gains added up: a multiple-choice knapsack, solved greedily."""

import numpy as np

from core.arrays import Array
from core.compiling import Records, allocating, internal
from core.solvers.trees.arrays import Moves, Space
from core.solvers.trees.moves import powered_effort
from core.solvers.trees.rules import Formulas, gain_near, repair

# A move with its repair. The effort is to the norm's power, and the gain is over the center.
ITEM = np.dtype([("column", "i8"), ("position", "f8"), ("effort", "f8"), ("gain", "f8")])
# A gain below this is the rounding of sums.
LEAST_GAIN = 1e-9


@allocating
def list_items(
    space: Space, formulas: Formulas, moves: Moves, origin: Array, center: Array, budget: float, price: float
) -> Records:
    """Return the moves within the budget, except those that gain no more than a nearer one on the same side.

    A move that breaks a rule is charged with the effort, and credited with the gain, of its repair.
    """
    features, positions, efforts, gains = space.features, moves.positions, moves.efforts, moves.gains
    items, count = np.empty(len(positions), ITEM), 0
    for column in range(len(center)):
        feature, first = features[column], moves.starts[column]
        at_origin = best = -np.inf
        for move in range(first, moves.starts[column + 1] if feature.low < feature.high else first):
            spent, gain = efforts[move], gains[move]
            if spent > budget:
                continue
            if feature.is_category or (
                move > first and positions[move - 1] < feature.origin < positions[move]
            ):
                best = at_origin
            if feature.is_linked and positions[move] != center[column]:
                trial = center.copy()
                trial[column] = positions[move]
                if not repair(space, formulas, moves, origin, trial, column, price):
                    continue
                for other in range(len(center) if move > first else 0):
                    own = features[other]
                    if other != column and own.low < own.high and trial[other] != center[other]:
                        more = powered_effort(own, trial[other], space.power)
                        more -= 0 if space.is_maximum else powered_effort(own, center[other], space.power)
                        spent = max(spent, more) if space.is_maximum else max(spent + more, LEAST_GAIN)
                        gain += gain_near(moves, other, trial[other]) - gain_near(moves, other, center[other])
            if gain > best + LEAST_GAIN or (feature.has_levels and feature.is_linked):
                item, best, count = items[count], gain, count + 1
                item.column, item.position, item.effort, item.gain = column, positions[move], spent, gain
                at_origin = gain if move == first else at_origin
    return items[:count]


@internal
def _take(plan: Records, item: Records) -> None:
    own = plan[item.column]
    own.position, own.effort, own.gain = item.position, item.effort, item.gain


@allocating
def make_plan(
    space: Space,
    items: Records,
    center: Array,
    lacking: float,
    budget: float,
    keeps: bool,
    banned: int,
    charge: float,
) -> tuple[Array, bool]:
    """Return a cheap point that gains what the center lacks and True, or the point that gains most and False.

    The plan starts from the center if it `keeps` that, and else from each feature's cheapest move. It grows
    by the move with the best gain for its effort, where a further feature counts `charge` more. On the way,
    the cheapest move that would finish it is noted. The feature `banned` stays at its cheapest.
    """
    plan = np.empty(len(center), ITEM)
    for column in range(len(center)):
        own = plan[column]
        own.position, own.effort, own.gain = (
            center[column],
            powered_effort(space.features[column], center[column], space.power),
            0,
        )
    for item in items:
        if (not keeps or item.column == banned) and item.effort < plan[item.column].effort:
            _take(plan, item)
    best, best_cost, best_lacking = plan, np.inf, 0.0
    while True:
        spent, left, changes = 0.0, lacking, 0
        for own in plan:
            spent = max(spent, own.effort) if space.is_maximum else spent + own.effort
            left, changes = left - own.gain, changes + (own.effort > 0)
        if left <= 0:
            if spent < best_cost:
                best, best_cost, best_lacking = plan, spent, left
            break
        step, finish, best_rate, limit = -1, -1, 0.0, min(budget, best_cost)
        for index in range(len(items)):
            item = items[index]
            own = plan[item.column]
            gain, is_new = item.gain - own.gain, own.effort == 0
            after = max(spent, item.effort) if space.is_maximum else spent + item.effort - own.effort
            if (
                gain < LEAST_GAIN
                or after >= limit
                or item.column == banned
                or (is_new and changes >= space.max_changes)
            ):
                continue
            if gain >= left:
                finish, limit = index, after
                continue
            more = max(after - spent, 0) + 1e-6 * item.effort + charge * is_new + 1e-300
            if gain > best_rate * more:
                step, best_rate = index, gain / more
        if finish >= 0:
            best, best_cost = plan.copy(), limit
            best_lacking = left - items[finish].gain + plan[items[finish].column].gain
            _take(best, items[finish])
        if step < 0:
            break
        _take(plan, items[step])
    if best_cost < np.inf and not (keeps and lacking > 0):
        _take_back(best, items, -best_lacking)
    point = np.empty(len(center))
    for column in range(len(center)):
        point[column] = best[column].position
    return point, best_cost < np.inf


@internal
def _take_back(plan: Records, items: Records, surplus: float) -> None:
    """Swap moves for cheaper ones, largest saving first, for as long as the plan has gain to spare."""
    while True:
        best, most = -1, 0.0
        for index in range(len(items)):
            item = items[index]
            own = plan[item.column]
            if own.effort - item.effort > most and own.gain - item.gain <= surplus:
                best, most = index, own.effort - item.effort
        if best < 0:
            return
        surplus -= plan[items[best].column].gain - items[best].gain
        _take(plan, items[best])
