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
from core.compiling import compiled, inlined, internal
from core.features.feature import FLOAT32_MAX
from core.features.formulas import MAX_APR, NEWTON_STEPS
from core.features.schema import Schema

OPERATIONS = (
    *("now", "was", "number"),
    *("USub", "UAdd", "payment", "apr"),
    *("Add", "Sub", "Mult", "Div", "Pow", "min", "max"),
)
NOW, WAS, NUMBER, NEGATE, KEEP, PAYMENT, APR, ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, MIN, MAX = range(14)
# So many points are evaluated together.
BLOCK = 256
# The smallest features that have a follower, for compiling.
EXAMPLE = [{"name": "a", "min": 0, "max": 1}, {"name": "b", "min": 0, "max": 1, "follows": "a"}]


class FollowerSteps(NamedTuple):
    """The followers in the order in which they are set. The steps of follower `i` begin at `starts[i]`."""

    columns: Indices
    starts: Indices
    # A step's operand is a column or a number.
    operations: Indices
    operands: Array
    # The columns whose values after the plan follower `i` reads begin at `read_starts[i]`.
    reads: Indices
    read_starts: Indices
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
    _follow(formulas_of(schema), points.reshape(-1, len(schema)), np.array(own, ndmin=2, order="C"))
    return points


@cache
def warm_up() -> None:
    """Compile the code, or load it from the cache on disk."""
    follow(Schema.from_json(EXAMPLE), np.zeros((1, 2)), np.zeros(2))


def formulas_of(schema: Schema) -> FollowerSteps:
    """Return a schema's formulas as compiled code reads them. They are kept for as long as the schema is."""
    if (known := _formulas.get(schema)) is not None:
        return known
    formulas = [formula.steps for column in schema.followers if (formula := schema.features[column].formula)]
    steps, reads = [step for own in formulas for step in own], [schema.sources[c] for c in schema.followers]
    tables = [
        f.amounts(np.arange(len(f.values), dtype=float)) if f.has_levels else f.special_positions
        for f in schema.features
    ]
    _formulas[schema] = FollowerSteps(
        np.array(schema.followers, dtype=np.intp),
        np.cumsum([0, *map(len, formulas)]),
        np.array([OPERATIONS.index(name) for name, _ in steps], dtype=np.intp),
        np.array([schema.columns[each] if isinstance(each, str) else each for _, each in steps], dtype=float),
        np.array([column for own in reads for column in own], dtype=np.intp),
        np.cumsum([0, *map(len, reads)]),
        schema.is_integer,
        schema.has_levels,
        np.concatenate(tables, dtype=float),
        np.cumsum([0, *map(len, tables)]),
    )
    return _formulas[schema]


@compiled
def _follow(formulas: FollowerSteps, points: Array, own: Array) -> None:
    """Set the followers of `[n · B, F]` points, which take turns among the `[B, F]` applicants."""
    stack, turn = np.empty((len(formulas.operations) + 1, BLOCK)), len(own)
    for applicant in range(turn):
        for first in range(applicant, len(points), BLOCK * turn):
            block = points[first : first + BLOCK * turn : turn]
            for follower in range(len(formulas.columns)):
                _evaluate(formulas, follower, block, own[applicant], stack)
                _set(formulas, follower, block, own[applicant], stack[0])


@internal
def _evaluate(formulas: FollowerSteps, follower: int, points: Array, before: Array, stack: Array) -> None:
    """Put a formula's values in the first row of the stack. Each step is taken for all points together."""
    top, count = 0, np.uint64(len(points))
    for step in range(formulas.starts[follower], formulas.starts[follower + 1]):
        operation, operand = formulas.operations[step], formulas.operands[step]
        top += 1 if operation <= NUMBER else 0 if operation <= KEEP else -2 if operation <= APR else -1
        values, others = stack[top - 1], stack[top]
        if operation == NOW:
            for row in range(count):
                values[row] = amount_at(formulas, int(operand), points[row, int(operand)])
        elif operation <= NUMBER:
            values[:count] = (
                amount_at(formulas, int(operand), before[int(operand)]) if operation == WAS else operand
            )
        elif operation == NEGATE:
            for row in range(count):
                values[row] = -values[row]
        elif PAYMENT <= operation <= APR:
            # These are slow, and a grid's neighbors often have the same loan.
            amount = second = months = value = math.nan
            for row in range(count):
                if (values[row] != amount) | (others[row] != second) | (stack[top + 1, row] != months):
                    amount, second, months = values[row], others[row], stack[top + 1, row]
                    value = of_three(operation, amount, second, months)
                values[row] = value
        elif operation != KEEP:
            for row in range(count):
                values[row] = of_two(operation, values[row], others[row])


@internal
def _set(formulas: FollowerSteps, follower: int, points: Array, before: Array, values: Array) -> None:
    """Give a follower its formula's values, at the points where something that it reads has moved."""
    column = formulas.columns[follower]
    for row in range(np.uint64(len(points))):
        has_moved = False
        for read in range(
            np.uint64(formulas.read_starts[follower]), np.uint64(formulas.read_starts[follower + 1])
        ):
            now, was = points[row, np.uint64(formulas.reads[read])], before[np.uint64(formulas.reads[read])]
            has_moved |= (now != was) & ((now == now) | (was == was))
        position = position_of(formulas, column, values[row], before[column])
        points[row, column] = position if has_moved else before[column]


@inlined
def position_of(formulas: FollowerSteps, column: int, value: float, own: float) -> float:
    """Return a follower's position for a value of its formula. Where that has none, it keeps its `own`."""
    value = (np.rint(value) if formulas.is_integer[column] else np.rint(value * 1e9) / 1e9) + 0.0
    size = amount_at(formulas, column, value) + 0 * amount_at(formulas, column, own)
    return value if abs(size) <= FLOAT32_MAX else own


@inlined
def of_two(operation: int, left: float, right: float) -> float:
    if operation == ADD:
        return left + right
    if operation == SUBTRACT:
        return left - right
    if operation == MULTIPLY:
        return left * right
    if operation == DIVIDE:
        return finite(left / right)
    if operation == POWER:
        return finite(left**right + 0 * (left + right))
    if left != left or right != right:
        return math.nan
    return left if (left < right) == (operation == MIN) else right


@internal
def of_three(operation: int, amount: float, second: float, months: float) -> float:
    return finite(_payment(amount, second, months)) if operation == PAYMENT else _apr(amount, second, months)


@inlined
def amount_at(formulas: FollowerSteps, column: int, position: float) -> float:
    """The compiled form of `Feature.amounts`, for one position."""
    first, stop = formulas.table_starts[np.uint64(column)], formulas.table_starts[np.uint64(column + 1)]
    if first == stop:
        return position
    if formulas.has_levels[column] and position == position:
        level = np.rint(position) if position < stop - first - 1 else stop - first - 1
        return formulas.table[first + (int(level) if level > 0 else 0)]
    for entry in range(first, stop):
        if formulas.table[entry] == position:
            return math.nan
    return position


@inlined
def finite(value: float) -> float:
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
