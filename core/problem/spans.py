"""How far derived features and followers can go while the features that they read stay within a box.

A *span* is the least and the most that a value can be. Both are NaN where it has no value throughout. Where
it may have one at only some points, or may be without bounds, the span is not *sure*.
"""

from functools import cache

import numpy as np

from core.arrays import Array, Mask
from core.compiling import compiled, internal
from core.features.feature import FLOAT32_MAX
from core.features.schema import Schema
from core.problem.followers import (
    ADD,
    DIVIDE,
    EXAMPLE,
    NEGATE,
    NOW,
    NUMBER,
    PAYMENT,
    POWER,
    WAS,
    FollowerSteps,
    amount_at,
    formulas_of,
    of_three,
    of_two,
    position_of,
)


def derive_between(schema: Schema, low: Array, high: Array, own: Array) -> tuple[Array, Array, Mask]:
    """Return the `[n, F]` corners of boxes, with ends that enclose all that results from their features.

    `own` has the point of the one applicant, or of each box's. The mask says which boxes have sure spans.
    """
    is_sure, derivations = np.ones(len(low), dtype=bool), {each.column: each for each in schema.derivations}
    if schema.sources:
        low, high, own = low.copy(), high.copy(), own.copy()
    for column, sources in schema.sources.items():
        if column not in derivations:
            _widen(formulas_of(schema), schema.followers.index(column), low, high, own, is_sure)
            continue
        lows, highs = low[:, sources].T, high[:, sources].T
        if not (varies := (lows < highs).any(0)).any():
            continue
        formula, varies = derivations[column].formula, varies & ~np.isnan(lows).any(0)
        if formula.ratio:
            meets_zero = (lows[1] <= 0) & (highs[1] >= 0)
            is_sure &= ~(varies & meets_zero & (lows[1] < highs[1]))
            varies &= ~meets_zero
        low[varies, column], high[varies, column] = formula.span(lows[:, varies], highs[:, varies])
    return low, high, is_sure


@cache
def warm_up() -> None:
    """Compile the code, or load it from the cache on disk."""
    derive_between(Schema.from_json(EXAMPLE), *np.zeros((3, 1, 2)))


@compiled
def _widen(
    formulas: FollowerSteps, follower: int, low: Array, high: Array, own: Array, is_sure: Mask
) -> None:
    """Widen one follower's ends in place, and clear `is_sure` for the boxes in which its span is not."""
    column, stack = formulas.columns[follower], np.empty((len(formulas.operations), 2))
    for box in range(len(low)):
        before, varies, has_own = own[box % len(own)], False, True
        for read in formulas.reads[formulas.read_starts[follower] : formulas.read_starts[follower + 1]]:
            varies |= low[box, read] < high[box, read]
            has_own &= low[box, read] <= before[read] <= high[box, read]
        if not varies:
            continue
        is_enclosed = _span(formulas, follower, low[box], high[box], before, stack)
        # An end that is too large for a model is no position, so the values short of it are not enclosed.
        is_enclosed &= not (stack[0, 0] < -FLOAT32_MAX or stack[0, 1] > FLOAT32_MAX)
        is_sure[box] &= is_enclosed or np.isnan(amount_at(formulas, column, before[column]))
        # The follower keeps the applicant's value at a point where all that it reads is as it was.
        for end in range(2 + has_own):
            position = position_of(formulas, column, stack[0, end] if end < 2 else np.nan, before[column])
            low[box, column] = np.minimum(low[box, column], position)
            high[box, column] = np.maximum(high[box, column], position)


@internal
def _span(formulas: FollowerSteps, follower: int, low: Array, high: Array, own: Array, stack: Array) -> bool:
    """Put the span of a follower's formula in the first row of the stack, and return whether it is sure."""
    top, is_sure = 0, True
    for step in range(formulas.starts[follower], formulas.starts[follower + 1]):
        operation, operand = formulas.operations[step], formulas.operands[step]
        if operation <= NUMBER:
            for end in range(2):
                point = own if operation == WAS else high if end else low
                is_read = operation in (NOW, WAS)
                stack[top, end] = (
                    amount_at(formulas, int(operand), point[int(operand)]) if is_read else operand
                )
            top += 1
        elif operation == NEGATE:
            stack[top - 1, 0], stack[top - 1, 1] = -stack[top - 1, 1], -stack[top - 1, 0]
        elif operation >= PAYMENT:
            count = 2 if operation >= ADD else 3
            is_sure &= _enclose(operation, stack[top - count : top])
            top -= count - 1
    return is_sure


@internal
def _enclose(operation: int, spans: Array) -> bool:
    """Replace the first of an operation's `[arguments, 2]` spans by its result's, and say if that is sure.

    Each operation rises or falls in each argument, so its extremes are at the corners. The exceptions are a
    divisor and a base that pass through 0.
    """
    least, most, varies, is_absent = np.inf, -np.inf, False, False
    for corner in range(1 << len(spans)):
        first, second = spans[0, corner & 1], spans[1, corner >> 1 & 1]
        if len(spans) == 2:
            value = of_two(operation, first, second)
        else:
            value = of_three(operation, first, second, spans[2, corner >> 2])
        least, most = np.minimum(least, value), np.maximum(most, value)
    for span in spans:
        varies, is_absent = varies or span[0] != span[1], is_absent or np.isnan(span[0])
    # There is no value throughout if an argument has none, if none varies, or if a divisor is always 0.
    is_absent |= not varies or (operation == DIVIDE and spans[1, 0] == spans[1, 1] == 0)
    turns = operation == DIVIDE and spans[1, 0] < 0 < spans[1, 1]
    turns |= operation == POWER and spans[0, 0] < 0 and (spans[0, 1] > 0 or spans[1, 0] < spans[1, 1])
    spans[0, 0], spans[0, 1] = least, most
    return not turns and (is_absent or least == least)
