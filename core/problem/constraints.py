"""The constraints on advice: where each applicant may move, and what a move costs."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any, Self

import numpy as np

from core.answers import Violation
from core.arrays import Array, Indices, Mask
from core.features.rules import ROUNDING, PolicyRule
from core.features.schema import differs
from core.problem import grid
from core.problem.cost import NORMS
from core.problem.limits import FeatureLimits
from core.problem.room import ranges, room

# A step of more than this share of the scale is a jump.
COARSE_STEP = 0.05


class Constraints:
    """The feasible points of a batch of applicants under one request's settings. Arrays are `[B, F]`.

    `baseline` is where the applicants are today, and `origin` where they will be after their `months` if they
    do nothing. Rules are judged against the first, and cost is counted from the second. A missing value
    cannot move, though the applicant may be asked to supply it (`can_supply`).

    A feature stays at its `origin`, or moves within `[low, below]` or `[above, high]`, on its grid and to no
    barred position. A side with no room has both of its ends at the origin. Derived features have no room of
    their own: `complete` makes them follow.

    Methods take one point per applicant or, where there is one applicant, any number of points.
    """

    PER_APPLICANT: tuple[str, ...] = (
        *("baseline", "months", "origin", "can_supply", "floor", "ceiling"),
        *("low", "below", "above", "high", "_grid", "_per"),
    )

    def __init__(self, limits: FeatureLimits, baseline: Array, months: Array | None = None) -> None:
        """`months` is each applicant's time for the plan, by default the request's."""
        self.limits, self.schema, self.settings = limits, limits.schema, limits.settings
        self.unit_cost, self.barred, self.norm = limits.unit_cost, limits.barred, NORMS[limits.settings.norm]
        self._place(baseline, np.full(len(baseline), self.settings.months or 0) if months is None else months)

    def _place(self, baseline: Array, months: Array) -> None:
        schema, limits = self.schema, self.limits
        self.baseline, self.months = baseline, months
        # A plan never rests on a protected feature, so here that does not age.
        origin = self.origin = schema.aged(baseline, months, ~schema.is_protected)
        own = limits.floor, limits.ceiling, limits.may_fall, limits.may_rise
        # Where a changed value may lie.
        floor, ceiling, least = ranges(
            origin, schema.is_unknown(origin), *own, schema.is_derived, schema.has_levels, schema.unit
        )
        self._is_capped = np.zeros(len(schema), dtype=bool)
        for reach in self.reach.values():
            self._is_capped |= np.isfinite(reach).reshape(-1, len(schema)).any(0)
            # 15% more than 46,000 is 52,900, though float64 makes it a hair less.
            reach = reach + (reach > 0) * 1e-13 * np.abs(origin)
            floor, ceiling = np.fmax(floor, origin - reach), np.fmin(ceiling, origin + reach)
        self.can_supply = np.isnan(origin) & limits.may_ask
        if np.count_nonzero(self.can_supply):
            # A supplied value, and what is derived from it, may lie anywhere in its range.
            is_open = np.isnan(origin) & (limits.may_ask | schema.is_derived)
            floor, ceiling = (
                np.where(is_open, limits.floor, floor),
                np.where(is_open, limits.ceiling, ceiling),
            )
        self.floor, self.ceiling = floor, ceiling
        self._set_room(least)

    @property
    def reach(self) -> dict[str, Array]:
        """How far each cap that is in force lets the features move, by the name of its field."""
        return self.limits.reach(self.baseline, None if self.settings.months is None else self.months)

    def starting_at(self, baseline: Array, months: Array) -> Self:
        """A copy for the same applicants with other values, or with another time for the plan."""
        other = copy.copy(self)
        other._place(baseline, months)
        return other

    def finest(self) -> Self:
        """The same problem with no room lost to our own least change, as a proof and a last try need it.

        A feature with a step may move by a single one. Any other gets a grid that is fine enough for the
        narrower side of its range.
        """
        other = copy.copy(self)
        rooms = np.stack([self.origin - self.floor, self.ceiling - self.origin])
        narrowest = np.where(rooms > 0, rooms, np.inf).min(0)
        other._set_room(np.minimum(self.grid, np.where(self.schema.step > 0, 0, narrowest / 100)))
        return other

    def has_room_beyond(self, other: Self) -> bool:
        """Whether some feature can move a way that it cannot in the other problem, or by a nearer step."""
        is_nearer = (self.below != other.below) | (self.above != other.above)
        is_new = (self.low < other.low) | (self.high > other.high) | (is_nearer & (self.schema.step > 0))
        return bool((is_new & self.movable).any())

    def _set_room(self, least: Array) -> None:
        barred, ends = self.limits.barred_positions, (self.origin, self.floor, self.ceiling, least)
        self._grid, self._per, self.low, self.below, self.above, self.high = room(
            *ends,
            self.schema.step_ratio,
            self._is_capped,
            self.schema.is_derived,
            barred.positions,
            barred.starts,
        )

    def _round(self, values: Array, toward: Array | int) -> Array:
        return grid.rounded(values, toward, self._grid, self._per)

    def round_down(self, values: Array, columns: Indices) -> Array:
        """Values of some features of the only applicant, each moved down onto its feature's grid."""
        top, per = self._grid[0, columns], self._per[0, columns]
        return np.floor(values * per / top + 1e-12) * top / per

    def _unbarred(self, values: Array, toward: Array | int) -> Array:
        """The first position that is not barred, going one way along the grid."""
        for _ in range(self.limits.barred_positions.most):
            if not (barred := self.limits.barred_positions.contains(values)).any():
                break
            values = np.where(barred, self._round(values + toward * self.grid / 2, toward), values)
        return values

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __len__(self) -> int:
        return len(self.origin)

    def take(self, rows: Sequence[int] | Indices) -> Self:
        """A copy with some of the applicants, whose arrays the caller may change."""
        taken, index = copy.copy(self), np.asarray(rows, dtype=np.intp)
        for name in self.PER_APPLICANT:
            setattr(taken, name, getattr(self, name).take(index, 0))
        return taken

    def among(self, rows: Sequence[int] | Indices) -> Self:
        """Like `take` for rows in rising order, but without a copy where they are all of the rows."""
        return self if len(rows) == len(self) else self.take(rows)

    def without(self, *caps: str) -> Self:
        """A copy without these caps, such as `max_cost`, which a search for the cheapest has no use for."""
        if all(getattr(self.settings, cap) is None for cap in caps):
            return self
        lifted: dict[str, Any] = dict.fromkeys(caps)
        other = copy.copy(self)
        other.settings = replace(self.settings, **lifted)
        return other

    def freezing(self, frozen: Mask) -> Self:
        """A copy in which these features stay as they are."""
        other = copy.copy(self)
        frozen = frozen & ~self.schema.is_derived
        other.can_supply = self.can_supply & ~frozen
        for name in ("floor", "ceiling", "low", "below", "above", "high"):
            setattr(other, name, np.where(frozen, self.origin, getattr(self, name)))
        return other

    @property
    def grid(self) -> Array:
        """The distance between neighboring values that `snap` gives."""
        return self._grid / self._per

    def grid_ratio(self, row: int) -> tuple[Array, Array]:
        """One applicant's `grid` as numerators and denominators, which give its multiples exactly."""
        return self._grid[row], self._per[row]

    @property
    def movable(self) -> Mask:
        return self.low < self.high

    @property
    def choices(self) -> Array:
        """About how many points each applicant could move to. A number without a step has no end of them."""
        counts = np.where(self.schema.step > 0, (self.high - self.low) / self.grid + 1, np.inf)
        return np.where(self.movable, counts, 1).prod(1)

    @property
    def is_discrete(self) -> Mask:
        """Whether each applicant's choices jump, so that a slope says little about them."""
        jumps = self.movable & (self.grid > COARSE_STEP * self.schema.unit)
        return jumps.any(1) | (self.settings.max_changes is not None) | bool(self.schema.rules)

    def snap(self, points: Array, toward: Array | int = 0) -> Array:
        """Move each value to one that its feature may take: the next up (1), down (−1) or the nearest (0)."""
        values = self._round(points, toward)
        if self.barred:
            values = self._unbarred(values, np.where(toward, toward, np.where(points > self.origin, 1, -1)))
        room = self.origin, self.low, self.below, self.above, self.high
        return self.complete(grid.within_room(values, points, toward, *room))

    def project(self, points: Array) -> Array:
        """Points from elsewhere, with each value that its feature may not take moved to one that it may."""
        is_allowed = np.all([~broken for columns, broken, _ in self._breaches(points) if not columns], axis=0)
        snapped = self.snap(points)
        return self.complete(np.where(is_allowed & self.movable & self.changed(snapped), points, snapped))

    def complete(self, points: Array) -> Array:
        """Make the derived features follow, in place."""
        return self.schema.derive(points, self.origin)

    def changed(self, points: Array) -> Mask:
        """Which features the applicant has to change. Derived ones are not among them."""
        return differs(points, self.origin) & ~self.schema.is_derived

    def supplies(self, points: Array) -> Mask:
        """Return whether each point has a value that the applicant has yet to supply."""
        return (np.isnan(self.baseline) & ~np.isnan(points) & ~self.schema.is_derived).any(-1)

    def efforts(self, points: Array) -> Array:
        """Each feature's part in the cost. A change from or to a missing value counts as one unit."""
        return grid.effort(points, self.origin, self.schema.unit, self.unit_cost, self.schema.is_category)

    def cost(self, points: Array) -> Array:
        return self.norm(self.efforts(points))

    def cheapest(self, points: Sequence[Array | None]) -> Array | None:
        """The cheapest of one applicant's `[F]` points, among which None stands for none."""
        given = [point for point in points if point is not None]
        return given[self.cost(np.array(given)).argmin()] if given else None

    def _breaches(self, points: Array) -> Iterator[tuple[Sequence[int] | None, Mask, str]]:
        """Each kind of breach, as a mask over features or, with the columns at fault, over points."""
        schema, origin = self.schema, self.origin
        outside = grid.is_outside(points, origin, self.floor, self.ceiling, schema.is_derived)
        yield None, outside, "This change is outside the feature's allowed range or direction."
        if self.barred:
            barred = differs(points, origin) & self.limits.barred_positions.contains(points)
            yield None, barred, "Advice may not move the feature to this value."
        if schema.has_steps:
            off_grid = grid.is_off_grid(points, origin, schema.step, self._grid, self._per)
            yield None, off_grid, "A changed value must be a multiple of the feature's step."
        for number, rule in enumerate(schema.rules):
            fault = (
                f"Fails the policy {rule.code}"
                if isinstance(rule, PolicyRule)
                else f"Breaks the model's rule {number}"
            )
            yield rule.columns, ~rule.holds(points, self.baseline), f"{fault}."

    def is_feasible(self, points: Array) -> Mask:
        """Whether each point keeps every limit and rule, `max_changes` and `max_cost` included."""
        faults: list[Any] = [
            broken if columns else broken.any(-1) for columns, broken, _ in self._breaches(points)
        ]
        return ~reduce(or_, [*faults, *(exceeded for _, exceeded in self._exceeded_caps(points))])

    def _exceeded_caps(self, points: Array) -> Iterator[tuple[str, Mask]]:
        if self.settings.max_changes is not None:
            yield "max_changes", self.changed(points).sum(-1) > self.settings.max_changes
        if self.settings.max_cost is not None:
            yield "max_cost", self.cost(points) > self.settings.max_cost * (1 + ROUNDING)

    def violations(self, point: Array) -> list[Violation]:
        """What one applicant's point breaks. Every change shares the fault of passing a cap."""
        points = point[None]
        faults = [
            (
                np.array(columns)[np.repeat(broken, len(columns))] if columns else np.flatnonzero(broken),
                message,
            )
            for columns, broken, message in self._breaches(points)
        ]
        for name, exceeded in self._exceeded_caps(points):
            faults.append(
                (np.flatnonzero(self.changed(points) & exceeded), f"Together the changes pass {name}.")
            )
        return [
            Violation(self.schema.names[column], message) for columns, message in faults for column in columns
        ]
