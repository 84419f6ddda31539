"""The constraints on advice: the checks that a feasible point passes, and the words for one that fails."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain
from operator import or_
from typing import Any, NamedTuple, Self

import numpy as np

from core.answers import Violation
from core.arrays import Array, Mask, differs
from core.features.rules import ROUNDING, PolicyRule
from core.problem import grid
from core.problem.room import Room


class Constraints(Room):
    """The feasible points of a batch of applicants: those within their room that keep every other limit."""

    def project(self, points: Array) -> Array:
        """Return points from elsewhere, such as a request's `start`, with each value made an allowed one."""
        is_allowed = np.all([~check.fails for check in _single_checks(self, points)], axis=0)
        snapped = self.snap(points)
        return self.complete(np.where(is_allowed & self.movable & self.changed(snapped), points, snapped))

    def is_feasible(self, points: Array) -> Mask:
        """Return whether each point keeps every limit, formula and rule, and `max_changes` and `max_cost`."""
        checks = [*_single_checks(self, points), *_joint_checks(self, points), *_cap_checks(self, points)]
        if self.schema.followers:
            checks.append(_formula_check(self, points, is_rounded=False))
        faults: list[Any] = [fails.any(-1) if columns is None else fails for columns, fails, _ in checks]
        return ~reduce(or_, faults)

    def violations(self, point: Array) -> list[Violation]:
        """Return what one applicant's point breaks. A limit on all changes together names each of them."""
        points, names, found = point[None], self.schema.names, []
        is_changed = self.changed(points)[0]
        for check in [*_single_checks(self, points), _formula_check(self, points, is_rounded=True)]:
            found += [Violation(names[c], check.message(c)) for c in np.flatnonzero(check.fails).tolist()]
        for number, check in enumerate(chain(_joint_checks(self, points), _cap_checks(self, points))):
            columns = list(check.columns or ()) if check.fails[0] else []
            if number >= len(self.schema.rules):
                columns = [column for column in columns if is_changed[column]] or columns[:1]
            found += [Violation(names[column], check.message(column)) for column in columns]
        return found

    def at_best_fit(self, point: Array) -> Self:
        """Return the only applicant with the months at which a point breaks the fewest limits.

        They are the fewest that keep every limit, or else the most. Without `soonest`, a plan takes all of
        the request's months.
        """
        if not self.settings.soonest:
            return self
        times = self.over(np.arange(self.months[0] + 1))
        points = np.tile(point, (len(times), 1))
        checks = chain(
            _single_checks(times, points), _joint_checks(times, points), _cap_checks(times, points)
        )
        faults = sum(check.fails.reshape(len(times), -1).sum(1) for check in checks)
        best = np.flatnonzero(faults == np.min(faults))
        return times.take(best[-1:] if np.min(faults) else best[:1])


class Check(NamedTuple):
    """What fails one limit, among `[..., F]` points.

    A check of single features has no `columns`, and its mask has the shape of the points. One that joins
    features names their columns, and its mask has an entry for each point. `message` gives the words for a
    column of the first point.
    """

    columns: Sequence[int] | None
    fails: Mask
    message: Callable[[int], str]


def _single_checks(room: Room, points: Array) -> Iterator[Check]:
    """Yield the checks of each feature's range, grid and least change."""
    schema, origin = room.schema, room.origin
    outside = grid.is_outside(points, origin, room.floor, room.ceiling, schema.is_dependent)
    if schema.has_windows:
        # A count that has fallen by less than waiting allows asks nothing of anyone.
        outside &= ~(schema.windows.has_window & (points >= origin) & (points <= room.baseline))
    yield Check(None, outside, partial(_range_message, room))
    if room.barred:
        barred = differs(points, origin) & room.limits.barred_positions.contains(points)
        yield Check(None, barred, lambda _: "Advice may not move the feature to this value.")
    if schema.has_steps:
        off_grid = grid.is_off_grid(points, origin, room.limits.step, *room.grid_ratio(slice(None)))
        yield Check(
            None,
            off_grid,
            lambda c: f"A value must be a multiple of {_said(schema.step[c])}, the feature's step.",
        )
    if schema.has_min_changes:
        moves = np.abs(points - origin)
        is_small = (moves > 0) & (moves < room.least_steps * (1 - grid.ON_GRID))
        yield Check(None, is_small, lambda c: f"A change must be of at least {_said(schema.min_change[c])}.")


def _joint_checks(room: Room, points: Array) -> Iterator[Check]:
    """Yield the checks that join features: the rules, the policy, the budget and the loan's payment."""
    schema, money = room.schema, room.schema.money
    for number, rule in enumerate(schema.rules):
        is_policy = isinstance(rule, PolicyRule)
        fault = f"Fails the policy {rule.code}." if is_policy else f"Breaks the model's rule {number}."  # type: ignore[union-attr]
        yield Check(rule.columns, ~rule.holds(points, room.baseline), partial(_always, fault))
    if money.budget_share:
        spending, budget = money.spending(points, room.origin), room.budget
        yield Check(
            np.flatnonzero((money.spending_signs != 0) | money.is_loan).tolist(),
            spending > budget * (1 + ROUNDING),
            lambda _: (
                f"Together the steps take {spending[0]:,.0f}. In {room.months[0]} months, the budget of "
                f"{_said(100 * (money.budget_share or 0))}% of the applicant's income gives {budget[0]:,.0f}."
            ),
        )
    if columns := money.payment_columns:
        payment, most = money.payment(points), room.highest_payment
        yield Check(
            columns,
            payment > most * (1 + 1e-9),
            lambda _: f"The monthly payment rises to {payment[0]:,.0f}. It may be at most {most[0]:,.0f}.",
        )


def _cap_checks(room: Room, points: Array) -> Iterator[Check]:
    """Yield the checks of the request's `max_changes` and `max_cost`."""
    settings, columns = room.settings, range(len(room.schema))
    if (most := settings.max_changes) is not None:
        counts = room.changed(points).sum(-1)
        yield Check(columns, counts > most, lambda _: f"There are {counts[0]} steps. The limit is {most}.")
    if (budget := settings.max_cost) is not None:
        costs = room.cost(points)
        yield Check(
            columns,
            costs > budget * (1 + ROUNDING),
            lambda _: f"Together the changes cost {costs[0]:.4g}. The limit is {budget:g}.",
        )


def _formula_check(room: Room, points: Array, is_rounded: bool) -> Check:
    """Return the check that followers have the values of their formulas, or those as a lender rounds them."""
    schema = room.schema
    expected = schema.follow(points.copy(), room.baseline)
    agrees = (
        schema.agrees(points, expected)
        if is_rounded
        else np.abs(points - expected) <= 1e-9 + 1e-9 * np.abs(expected)
    )

    def message(column: int) -> str:
        value = "no value" if np.isnan(expected[0, column]) else f"{expected[0, column]:,.6g}"
        return f"The feature follows others by its formula, which gives {value} here."

    return Check(None, schema.is_follower & differs(points, expected) & ~agrees, message)


def _range_message(room: Room, column: int) -> str:
    feature, origin = room.schema.features[column], room.origin[0, column]
    floor, ceiling = room.floor[0, column], room.ceiling[0, column]
    if feature.window_months and room.limits.drops[column] and origin == origin:
        return (
            f"This count falls only as events leave its window of {feature.window_months} months. After "
            f"{room.months[0]} months it is still {_said(origin)}."
        )
    if not floor <= ceiling or floor == ceiling == origin:
        has_aged = differs(origin, room.baseline[0, column])
        return f"With time alone the feature comes to {_said(origin)}." if has_aged else "It may not change."
    if feature.has_levels:
        return "This change is outside the feature's allowed levels or direction."
    return f"This change is outside the allowed range, which is from {_said(floor)} to {_said(ceiling)}."


def _always(message: str, _: int) -> str:
    return message


def _said(number: float) -> str:
    return f"{number:,.10g}"
