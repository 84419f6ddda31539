"""The checks that a feasible point passes, each with the words for a point that does not."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from core.arrays import Array, Mask, differs
from core.features.rules import ROUNDING, PolicyRule
from core.problem import grid

if TYPE_CHECKING:
    from core.problem.constraints import Constraints


class Check(NamedTuple):
    """What fails one limit, among `[..., F]` points.

    A check of single features has no `columns`, and its mask has the shape of the points. One that joins
    features names their columns, and its mask has an entry for each point. `message` gives the words for a
    column of the first point.
    """

    columns: Sequence[int] | None
    fails: Mask
    message: Callable[[int], str]


def single_checks(limits: "Constraints", points: Array) -> Iterator[Check]:
    """Yield the checks of each feature's range, grid and least change."""
    schema, origin = limits.schema, limits.origin
    outside = grid.is_outside(points, origin, limits.floor, limits.ceiling, schema.is_dependent)
    if schema.has_windows:
        # A count that has fallen by less than waiting allows asks nothing of anyone.
        outside &= ~(schema.windows.has_window & (points >= origin) & (points <= limits.baseline))
    yield Check(None, outside, partial(_range_message, limits))
    if limits.barred:
        barred = differs(points, origin) & limits.limits.barred_positions.contains(points)
        yield Check(None, barred, lambda _: "Advice may not move the feature to this value.")
    if schema.has_steps:
        off_grid = grid.is_off_grid(points, origin, limits.limits.step, *limits.grid_ratio(slice(None)))
        yield Check(
            None,
            off_grid,
            lambda c: f"A value must be a multiple of {_said(schema.step[c])}, the feature's step.",
        )
    if schema.has_min_changes:
        moves = np.abs(points - origin)
        is_small = (moves > 0) & (moves < limits.least_steps * (1 - grid.ON_GRID))
        yield Check(None, is_small, lambda c: f"A change must be of at least {_said(schema.min_change[c])}.")


def joint_checks(limits: "Constraints", points: Array) -> Iterator[Check]:
    """Yield the checks that join features: the rules, the policy, the budget and the loan's payment."""
    schema, money = limits.schema, limits.schema.money
    for number, rule in enumerate(schema.rules):
        is_policy = isinstance(rule, PolicyRule)
        fault = f"Fails the policy {rule.code}." if is_policy else f"Breaks the model's rule {number}."  # type: ignore[union-attr]
        yield Check(rule.columns, ~rule.holds(points, limits.baseline), partial(_always, fault))
    if money.budget_share:
        spending, budget = money.spending(points, limits.origin), limits.budget
        yield Check(
            np.flatnonzero((money.spending_signs != 0) | money.is_loan).tolist(),
            spending > budget * (1 + ROUNDING),
            lambda _: (
                f"Together the steps take {spending[0]:,.0f}. In {limits.months[0]} months, the budget of "
                f"{_said(100 * (money.budget_share or 0))}% of the applicant's income gives {budget[0]:,.0f}."
            ),
        )
    if columns := money.payment_columns:
        payment, most = money.payment(points), money.highest_payment(limits.baseline)
        yield Check(
            columns,
            payment > most * (1 + 1e-9),
            lambda _: f"The monthly payment rises to {payment[0]:,.0f}. It may be at most {most[0]:,.0f}.",
        )


def cap_checks(limits: "Constraints", points: Array) -> Iterator[Check]:
    """Yield the checks of the request's `max_changes` and `max_cost`."""
    settings, columns = limits.settings, range(len(limits.schema))
    if (most := settings.max_changes) is not None:
        counts = limits.changed(points).sum(-1)
        yield Check(columns, counts > most, lambda _: f"There are {counts[0]} steps. The limit is {most}.")
    if (budget := settings.max_cost) is not None:
        costs = limits.cost(points)
        yield Check(
            columns,
            costs > budget * (1 + ROUNDING),
            lambda _: f"Together the changes cost {costs[0]:.4g}. The limit is {budget:g}.",
        )


def formula_check(limits: "Constraints", points: Array, is_rounded: bool) -> Check:
    """Return the check that followers have the values of their formulas, or those as a lender rounds them."""
    schema = limits.schema
    expected = schema.follow(points.copy(), limits.baseline)
    agrees = schema.agrees(points, expected) if is_rounded else np.isclose(points, expected, 1e-9, 1e-9)

    def message(column: int) -> str:
        value = "no value" if np.isnan(expected[0, column]) else f"{expected[0, column]:,.6g}"
        return f"The feature follows others by its formula, which gives {value} here."

    return Check(None, schema.is_follower & differs(points, expected) & ~agrees, message)


def _range_message(limits: "Constraints", column: int) -> str:
    feature, origin = limits.schema.features[column], limits.origin[0, column]
    floor, ceiling = limits.floor[0, column], limits.ceiling[0, column]
    if feature.window_months and limits.limits.drops[column] and origin == origin:
        return (
            f"This count falls only as events leave its window of {feature.window_months} months. After "
            f"{limits.months[0]} months it is still {_said(origin)}."
        )
    if not floor <= ceiling or floor == ceiling == origin:
        has_aged = differs(origin, limits.baseline[0, column])
        return f"With time alone the feature comes to {_said(origin)}." if has_aged else "It may not change."
    if feature.has_levels:
        return "This change is outside the feature's allowed levels or direction."
    return f"This change is outside the allowed range, which is from {_said(floor)} to {_said(ceiling)}."


def _always(message: str, _: int) -> str:
    return message


def _said(number: float) -> str:
    return f"{number:,.10g}"
