"""`Schema.follow` in compiled code, for a search, which sets the followers of thousands of points.

Each formula is a list of steps on a stack of numbers (see `Formula.steps`). Verification does not use this
module: it checks the followers of the advice with `Schema.follow` itself.
"""

import math
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from core.arrays import Array, Indices, Mask
from core.compiling import compiled, internal
from core.features.feature import FLOAT32_MAX
from core.features.formulas import MAX_APR, NEWTON_STEPS
from core.features.schema import Schema

OPERATIONS = (
    *("now", "was", "number"),
    *("USub", "UAdd", "payment", "apr"),
    *("Add", "Sub", "Mult", "Div", "Pow", "min", "max"),
)
NOW, WAS, NUMBER, NEGATE, KEEP, PAYMENT, APR, ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, MIN, MAX = range(14)


class FollowerSteps(NamedTuple):
    """The followers in the order in which they are set. The steps of follower `i` begin at `starts[i]`."""

    columns: Indices
    starts: Indices
    # A step's operand is a column or a number.
    operations: Indices
    operands: Array
    is_integer: Mask
    has_levels: Mask
    # The entries of column `c` begin at `table_starts[c]`. They are the amount of each level or, for a
    # number, its special values.
    table: Array
    table_starts: Indices


_formulas: WeakKeyDictionary[Schema, FollowerSteps] = WeakKeyDictionary()


def follow(schema: Schema, points: Array, own: Array) -> Array:
    """Do what `Schema.follow` does. `points` are `[..., B, F]` for the `[B, F]` or `[F]` points `own`."""
    if not schema.followers or schema.derivations or not points.flags.c_contiguous:
        return schema.follow(points, own)
    if (formulas := _formulas.get(schema)) is None:
        formulas = _formulas[schema] = _formulas_of(schema)
    _follow(formulas, points.reshape(-1, len(schema)), np.array(own, ndmin=2, order="C"))
    return points


@cache
def warm_up() -> None:
    """Compile the code, or load it from the cache on disk."""
    features = [{"name": "a", "min": 0, "max": 1}, {"name": "b", "min": 0, "max": 1, "follows": "a"}]
    follow(Schema.from_json(features), np.zeros((1, 2)), np.zeros(2))


def _formulas_of(schema: Schema) -> FollowerSteps:
    formulas = [formula.steps for column in schema.followers if (formula := schema.features[column].formula)]
    steps = [step for own in formulas for step in own]
    tables = [
        f.amounts(np.arange(len(f.values), dtype=float)) if f.has_levels else f.special_positions
        for f in schema.features
    ]
    return FollowerSteps(
        np.array(schema.followers),
        np.cumsum([0, *map(len, formulas)]),
        np.array([OPERATIONS.index(name) for name, _ in steps]),
        np.array([schema.columns[each] if isinstance(each, str) else each for _, each in steps], dtype=float),
        schema.is_integer,
        schema.has_levels,
        np.concatenate(tables, dtype=float),
        np.cumsum([0, *map(len, tables)]),
    )


@compiled
def _follow(formulas: FollowerSteps, points: Array, own: Array) -> None:
    """Set the followers of `[n · B, F]` points, which take turns among the `[B, F]` applicants."""
    stack = np.empty(len(formulas.operations))
    for row in range(len(points)):
        point, before = points[row], own[row % len(own)]
        for follower in range(len(formulas.columns)):
            column, has_moved = formulas.columns[follower], False
            first, stop = formulas.starts[follower], formulas.starts[follower + 1]
            for step in range(first, stop):
                if formulas.operations[step] == NOW:
                    now, was = point[int(formulas.operands[step])], before[int(formulas.operands[step])]
                    has_moved |= now != was and (now == now or was == was)
            point[column] = before[column]
            if has_moved:
                value = _value(formulas, first, stop, point, before, stack)
                value = (np.rint(value) if formulas.is_integer[column] else np.rint(value * 1e9) / 1e9) + 0.0
                size = _amount(formulas, column, value) + 0 * _amount(formulas, column, before[column])
                if abs(size) <= FLOAT32_MAX:
                    point[column] = value


@internal
def _value(
    formulas: FollowerSteps, first: int, stop: int, point: Array, before: Array, stack: Array
) -> float:
    top = -1
    for step in range(first, stop):
        operation, operand = formulas.operations[step], formulas.operands[step]
        if operation <= NUMBER:
            top += 1
            if operation != NUMBER:
                position = point[int(operand)] if operation == NOW else before[int(operand)]
                operand = _amount(formulas, int(operand), position)
            stack[top] = operand
        elif operation <= KEEP:
            stack[top] = -stack[top] if operation == NEGATE else stack[top]
        elif operation <= APR:
            top -= 2
            amount, second, months = stack[top], stack[top + 1], stack[top + 2]
            is_payment = operation == PAYMENT
            stack[top] = (
                _finite(_payment(amount, second, months)) if is_payment else _apr(amount, second, months)
            )
        else:
            top -= 1
            stack[top] = _of_two(operation, stack[top], stack[top + 1])
    return _finite(stack[0])


@internal
def _of_two(operation: int, left: float, right: float) -> float:
    if operation == ADD:
        return left + right
    if operation == SUBTRACT:
        return left - right
    if operation == MULTIPLY:
        return left * right
    if operation == DIVIDE:
        return _finite(left / right)
    if operation == POWER:
        return _finite(left**right + 0 * (left + right))
    if left != left or right != right:
        return math.nan
    return left if (left < right) == (operation == MIN) else right


@internal
def _amount(formulas: FollowerSteps, column: int, position: float) -> float:
    """The compiled form of `Feature.amounts`, for one position."""
    first, stop = formulas.table_starts[column], formulas.table_starts[column + 1]
    if formulas.has_levels[column] and position == position:
        level = np.rint(position) if position < stop - first - 1 else stop - first - 1
        return formulas.table[first + (int(level) if level > 0 else 0)]
    for entry in range(first, stop):
        if formulas.table[entry] == position:
            return math.nan
    return position


@internal
def _finite(value: float) -> float:
    return value if abs(value) < math.inf else math.nan


@internal
def _payment(amount: float, apr: float, months: float) -> float:
    if not months > 0:
        return math.nan
    rate = apr / 12
    return amount * (1 / months if rate == 0 else rate / -math.expm1(-months * math.log1p(rate)))


@internal
def _apr(amount: float, monthly: float, months: float) -> float:
    if not 0.99 * _payment(amount, 0.0, months) <= monthly < _payment(amount, MAX_APR, months):
        return math.nan
    rate = share = monthly / amount
    if not share * months > 1 + 1e-9:
        return 0.0
    for _ in range(NEWTON_STEPS):
        repaid = -math.expm1(-months * math.log1p(rate))
        step = (rate - share * repaid) / (1 - share * months * (1 - repaid) / (1 + rate))
        rate -= step
        if not abs(step) > 1e-13:
            break
    return 12 * rate if rate > 0 else 0.0
