"""Checks that a plan stays approved when the applicant goes further than advised.

With a `tolerance`, each changed number may go further by that share of its change. The points that this
allows form a box, and all of the box has to be approved.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from core.arrays import Array, Indices, Mask
from core.decision import Decision
from core.features.rules import Rule
from core.features.schema import Schema
from core.models.worst_case.bound import Bound, Boxes
from core.problem.constraints import Constraints
from core.problem.grid import ON_GRID
from core.problem.spans import derive_between

# The margin of a box in which the policy fails, or a derived feature has no value.
REFUSED = -1.0


def advised_moves(problem: Constraints, points: Array) -> Array:
    """Return each number's change from today's value, signed as advised. Other features get 0.

    Where a plan only slows a feature's aging, the change counts from where aging alone would take it.
    """
    schema, moves = problem.schema, points - problem.baseline
    if problem.origin is not problem.baseline:
        by_hand = points - problem.origin
        moves = np.where((by_hand != 0) & (by_hand * moves <= 0), by_hand, moves)
    return np.where((moves == moves) & schema.is_own_number & ~schema.is_follower, moves, 0)


def furthest(schema: Schema, points: Array, is_rising: Mask, columns: Indices) -> Array:
    """Return how far each value can rise or fall: to its feature's limit, or to just short of a special
    value. Only these `columns` are looked at for special values.
    """
    ends = np.where(is_rising, np.fmax(schema.high, points), np.fmin(schema.low, points))
    for column in schema.specials.keys() & columns.tolist():
        positions = schema.specials[column]
        value, sign = points[:, column, None], np.where(is_rising[:, column, None], 1, -1)
        gap = schema.step[column] or 10 ** np.floor(np.log10(schema.unit[column] / 100))
        distances = sign * (positions - value)
        short = np.where(distances > gap, sign * np.array(positions) - gap, sign * value)
        nearest = np.where(distances > 0, short, np.inf).min(1)
        ends[:, column] = sign[:, 0] * np.minimum(sign[:, 0] * ends[:, column], nearest)
    return ends


def tolerated(problem: Constraints, points: Array) -> Array:
    """Return the points with each changed number gone further by `tolerance` of its change, within its
    limits.
    """
    schema, further = problem.schema, advised_moves(problem, points) * (problem.settings.tolerance or 0)
    further = np.where(schema.is_integer, np.trunc(further * (1 + ON_GRID)), further)
    ends = furthest(schema, points, further > 0, np.flatnonzero(further.any(0)))
    # 100 and a tenth more is 110, though float64 makes it a hair more.
    per = 10 ** np.maximum(12 - np.floor(np.log10(np.abs(points) + np.abs(further) + 1e-9)), 0)
    moved = np.where(further == 0, points, np.rint((points + further) * per) / per)
    return moved.clip(np.minimum(points, ends), np.maximum(points, ends))


def lowest_margins(problem: Constraints, decision: Decision, bound: Bound, boxes: Boxes) -> Array:
    """Return the least approval margin in each box, as `Problem.approval_margin` defines it."""
    margins = np.full(len(boxes.low), np.inf)
    for each, is_allowed in _completed(problem, boxes, ()):
        lowest = bound.lowest(each) - decision.cutoff_logit - decision.clearance
        margins = np.minimum(margins, np.where(is_allowed, lowest, REFUSED))
    return margins


def count_approved(
    one: Constraints, decision: Decision, bound: Bound, nested: Boxes, rules: Sequence[Rule]
) -> int:
    """Return how many of one applicant's nested boxes, smallest first, are approved and keep the rules.

    The first box is known to.
    """
    count = len(nested.low)
    for each, is_allowed in _completed(one, nested, rules):
        if not is_allowed.all():
            count = min(count, max(int(is_allowed.argmin()), 1))
        count = bound.count_holding(each.take(slice(count)), decision.cutoff_logit + decision.clearance)
    return count


def _completed(problem: Constraints, boxes: Boxes, rules: Sequence[Rule]) -> Iterator[tuple[Boxes, Mask]]:
    """Yield the boxes with all that results from them, and whether the policy and the rules hold all over.

    They come again with the protected features aged, if there are any that age.
    """
    schema, versions = problem.schema, [boxes]
    if (aged := schema.aged(boxes.point, problem.months, schema.is_protected)) is not boxes.point:
        is_fixed = schema.is_protected | schema.is_derived
        versions.append(
            Boxes(aged, np.where(is_fixed, aged, boxes.low), np.where(is_fixed, aged, boxes.high))
        )
    for point, low, high in versions:
        low, high, is_allowed = derive_between(schema, low, high, problem.baseline)
        for rule in [*schema.policy, *(rules if point is boxes.point else ())]:
            is_allowed &= rule.holds_between(low, high, problem.baseline)
        yield Boxes(point, low, high), is_allowed
