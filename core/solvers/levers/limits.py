"""A much quicker form of `Constraints.is_feasible`, for the points of a grid.

Each step of such a point is within its own room already. What is left to check is the range of whatever
results from the steps, the budget, the loan's payment, barred values and the rules.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from core.arrays import Array, Indices, Mask, differs
from core.compiling import compiled, inlined
from core.features.rules import ROUNDING
from core.features.schema import Schema
from core.problem.constraints import Constraints
from core.problem.followers import FollowerSteps, amount_at, formulas_of
from core.problem.grid import outside
from core.solvers.levers.tables import CEILING, FLOOR, ORIGIN

# The column of a part of the loan that the model lacks, or that no limit reads.
ABSENT = -1


class Columns(NamedTuple):
    """The columns that the limits read, and the figures of `Money` that compiled code needs."""

    results: Indices
    spent: Indices
    spending_signs: Array
    sizes: Array
    # The down payment is `price − amount`, where the model implies one.
    price: int
    amount: int
    # The payment is `payment_factor · payment / term`, or has no term if a feature is the payment itself.
    payment: int
    term: int
    payment_factor: float


_columns: WeakKeyDictionary[Schema, Columns] = WeakKeyDictionary()


def fit_together(problem: Constraints, room: Array, points: Array, times: Indices) -> Mask:
    """Return which of `[n, F]` completed points are feasible. `times` has each one's row of the problem."""
    schema = problem.schema
    if (columns := _columns.get(schema)) is None:
        columns = _columns[schema] = _columns_of(schema)
    fits = _within(columns, formulas_of(schema), room, problem.budget, problem.highest_payment, points, times)
    if problem.barred and (is_barred := problem.limits.barred_positions.contains(points)).any():
        fits &= ~(is_barred & differs(points, problem.origin[times])).any(1)
    for rule in schema.rules:
        fits &= rule.holds(points, problem.baseline[:1])
    return fits


def _columns_of(schema: Schema) -> Columns:
    money = schema.money
    price, amount = (money.down_payment_columns.get(part, ABSENT) for part in ("price", "amount"))
    payment, term, *_ = *money.payment_columns, ABSENT, ABSENT
    own = np.flatnonzero(money.spending_signs), money.spending_signs, money.sizes.astype(float)
    return Columns(
        np.flatnonzero(schema.is_dependent), *own, price, amount, payment, term, money.payment_factor
    )


@compiled
def _within(
    columns: Columns,
    amounts: FollowerSteps,
    room: Array,
    budget: Array,
    highest: Array,
    points: Array,
    times: Indices,
) -> Mask:
    fits = np.empty(len(points), np.bool_)
    for row in range(len(points)):
        time, fails = times[row], False
        for c in columns.results:
            value, origin = points[row, c], room[time, ORIGIN, c]
            fails |= outside(value, origin, room[time, FLOOR, c], room[time, CEILING, c], True)
        fails |= _spending(columns, amounts, points[row], room[time, ORIGIN]) > budget[time] * (1 + ROUNDING)
        fits[row] = not (fails or _payment(columns, amounts, points[row]) > highest[time] * (1 + 1e-9))
    return fits


@inlined
def _spending(columns: Columns, amounts: FollowerSteps, point: Array, origin: Array) -> float:
    """The compiled form of `Money.spending`."""
    spending = 0.0
    for c in columns.spent:
        move = (point[c] - origin[c]) * columns.spending_signs[c]
        spending += move * columns.sizes[c] if move > 0 else 0
    down = 0.0
    for c, sign in ((columns.price, 1), (columns.amount, -1)):
        if c != ABSENT:
            down += (
                sign * (amount_at(amounts, c, point[c]) - amount_at(amounts, c, origin[c])) * columns.sizes[c]
            )
    return spending + down if down > 0 else spending


@inlined
def _payment(columns: Columns, amounts: FollowerSteps, point: Array) -> float:
    """The compiled form of `Money.payment`."""
    payment, term = columns.payment, columns.term
    if payment == ABSENT:
        return np.nan
    months = 1.0 if term == ABSENT else amount_at(amounts, term, point[term]) * columns.sizes[term]
    whole = columns.payment_factor * amount_at(amounts, payment, point[payment]) * columns.sizes[payment]
    return whole / months if months > 0 else np.nan
