"""The constraints on advice: where each applicant may move, and what a move costs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any, ClassVar, Self

import numpy as np

from core.answers import Violation
from core.arrays import Array, Indices, Mask, differs
from core.features.rules import ROUNDING, PolicyRule
from core.features.schema import Schema
from core.problem import grid
from core.problem.cost import NORMS, Norm
from core.problem.limits import FeatureLimits
from core.settings import Settings

# A feature whose step is more than this share of its scale counts as discrete.
COARSE_STEP = 0.05


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Constraints:
    """The feasible points of a batch of applicants under one request's settings.

    Arrays are `[B, F]`, for B applicants and F features. `baseline` is where the applicants are today, and
    `origin` is where they will be after their `months` if they do nothing. Rules are judged against the
    baseline, and cost is counted from the origin. A missing value cannot move, though the applicant may be
    asked to supply it (`can_supply`).

    A feature either stays at its origin, falls to a value from `low` to `below`, or rises to one from `above`
    to `high`. The new value lies on the feature's grid, and is not barred. Where a feature cannot fall or
    cannot rise, both ends of that side are at the origin. Derived features never move by themselves:
    `complete` computes them from their sources.

    Methods take one point per applicant or, where there is one applicant, any number of points. The object is
    immutable.
    """

    limits: FeatureLimits
    schema: Schema
    settings: Settings
    norm: Norm
    # The `[F]` cost of one unit of change, and by column the positions that advice never moves to.
    unit_cost: Array
    barred: dict[int, list[float]]
    baseline: Array
    months: Array
    origin: Array
    can_supply: Mask
    # The limits between which a changed value may lie. Verification checks these.
    floor: Array
    ceiling: Array
    # The same limits on the grid, without the changes that are too small to advise. Solvers search these.
    low: Array
    below: Array
    above: Array
    high: Array
    # The grid's positions are the multiples of `_grid / _per`.
    _grid: Array
    _per: Array
    # Which of the `[F]` features have a cap on the size of their change.
    _is_capped: Mask

    PER_APPLICANT: ClassVar[tuple[str, ...]] = (
        *("baseline", "months", "origin", "can_supply", "floor", "ceiling"),
        *("low", "below", "above", "high", "_grid", "_per"),
    )

    def __init__(self, limits: FeatureLimits, baseline: Array, months: Array | None = None) -> None:
        """`months` is each applicant's time for the plan, by default the request's."""
        vars(self).update(limits=limits, schema=limits.schema, settings=limits.settings)
        vars(self).update(unit_cost=limits.unit_cost, barred=limits.barred, norm=NORMS[limits.settings.norm])
        self._place(baseline, np.full(len(baseline), self.settings.months or 0) if months is None else months)

    def _place(self, baseline: Array, months: Array) -> None:
        """Fill in the applicants' arrays. It is called only on an object that is still being built."""
        schema, limits = self.schema, self.limits
        vars(self).update(baseline=baseline, months=months)
        # A plan never rests on a protected feature, so here that does not age.
        origin = schema.aged(baseline, months, ~schema.is_protected)
        own = limits.floor, limits.ceiling, limits.may_fall, limits.may_rise
        # These are the limits between which a changed value may lie.
        floor, ceiling, least = grid.ranges(
            origin, schema.is_unknown(origin), *own, schema.is_derived, schema.has_levels, schema.unit
        )
        is_capped = np.zeros(len(schema), dtype=bool)
        for reach in self.reach.values():
            is_capped |= np.isfinite(reach).reshape(-1, len(schema)).any(0)
            # 15% more than 46,000 is 52,900, though float64 makes it a hair less.
            reach = reach + (reach > 0) * 1e-13 * np.abs(origin)
            floor, ceiling = np.fmax(floor, origin - reach), np.fmin(ceiling, origin + reach)
        can_supply = np.isnan(origin) & limits.may_ask
        if np.count_nonzero(can_supply):
            # A supplied value, and what is derived from it, may lie anywhere in its range.
            is_open = np.isnan(origin) & (limits.may_ask | schema.is_derived)
            floor, ceiling = (
                np.where(is_open, limits.floor, floor),
                np.where(is_open, limits.ceiling, ceiling),
            )
        vars(self).update(origin=origin, can_supply=can_supply, floor=floor, ceiling=ceiling)
        vars(self).update(_is_capped=is_capped)
        vars(self).update(self._room(least))

    @property
    def reach(self) -> dict[str, Array]:
        """How far each cap in force lets the features move, by the name of the cap's field."""
        return self.limits.reach(self.baseline, None if self.settings.months is None else self.months)

    def starting_at(self, baseline: Array, months: Array) -> Self:
        """Return a copy in which the applicants have other values today, or another time for the plan."""
        other = self._replace()
        other._place(baseline, months)
        return other

    def finest(self) -> Self:
        """Return a copy that also allows changes too small to advise, as proofs and the last try need.

        A feature with a step may move by a single one. Any other gets a grid that is fine enough for the
        narrower side of its range.
        """
        rooms = np.stack([self.origin - self.floor, self.ceiling - self.origin])
        narrowest = np.where(rooms > 0, rooms, np.inf).min(0)
        least = np.minimum(self.grid, np.where(self.schema.step > 0, 0, narrowest / 100))
        return self._replace(**self._room(least))

    def has_room_beyond(self, other: Self) -> bool:
        """Return whether a feature can move in a direction, or by a small step, that `other` forbids."""
        is_nearer = (self.below != other.below) | (self.above != other.above)
        is_new = (self.low < other.low) | (self.high > other.high) | (is_nearer & (self.schema.step > 0))
        return bool((is_new & self.movable).any())

    def _room(self, least: Array) -> dict[str, Array]:
        """Return the fields of the grid and of the room to move, where `least` is the smallest change."""
        schema, barred = self.schema, self.limits.barred_positions
        ends, kinds = (self.origin, self.floor, self.ceiling, least), (self._is_capped, schema.is_derived)
        found = grid.room(*ends, schema.step_ratio, *kinds, barred.positions, barred.starts)
        return dict(zip(("_grid", "_per", "low", "below", "above", "high"), found, strict=True))

    def _round(self, values: Array, toward: Array | int) -> Array:
        return grid.rounded(values, toward, self._grid, self._per)

    def round_down(self, values: Array, columns: Indices) -> Array:
        """Round values of some features of the only applicant down to their features' grids."""
        top, per = self._grid[0, columns], self._per[0, columns]
        return np.floor(values * per / top + 1e-12) * top / per

    def _unbarred(self, values: Array, toward: Array | int) -> Array:
        """Move each barred value along the grid, in the direction `toward`, to the first that is allowed."""
        for _ in range(self.limits.barred_positions.most):
            if not (barred := self.limits.barred_positions.contains(values)).any():
                break
            values = np.where(barred, self._round(values + toward * self.grid / 2, toward), values)
        return values

    def _replace(self, **fields: Any) -> Self:
        """Return a copy with other values in some fields. It is much quicker than `dataclasses.replace`."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **fields)
        return other

    def __len__(self) -> int:
        return len(self.origin)

    def take(self, rows: Sequence[int] | Indices) -> Self:
        """Return a copy that has only some of the applicants."""
        return self._replace(**self._fields_of(np.asarray(rows, dtype=np.intp)))

    def _fields_of(self, rows: Indices) -> dict[str, Any]:
        return {name: getattr(self, name).take(rows, 0) for name in self.PER_APPLICANT}

    def among(self, rows: Sequence[int] | Indices) -> Self:
        """Like `take`, for rows in rising order. It makes no copy where they are all of the rows."""
        return self if len(rows) == len(self) else self.take(rows)

    def with_settings(self, **settings: Any) -> Self:
        """Return a copy with another `max_changes` or `max_cost`."""
        return self._replace(settings=replace(self.settings, **settings))

    def with_origin(self, origin: Array) -> Self:
        """Return a copy that counts cost from another origin, and keeps its room to move."""
        return self._replace(origin=origin)

    def without(self, *caps: str) -> Self:
        """Return a copy without these caps. A search for the cheapest point has no use for `max_cost`."""
        if all(getattr(self.settings, cap) is None for cap in caps):
            return self
        return self.with_settings(**dict.fromkeys(caps))

    def freezing(self, frozen: Mask) -> Self:
        """Return a copy in which these features stay as they are, and are not asked for if missing."""
        frozen = frozen & ~self.schema.is_derived
        names = ("floor", "ceiling", "low", "below", "above", "high")
        ends = {name: np.where(frozen, self.origin, getattr(self, name)) for name in names}
        return self._replace(can_supply=self.can_supply & ~frozen, **ends)

    @property
    def grid(self) -> Array:
        """The distance between neighboring values that `snap` gives."""
        return self._grid / self._per

    def grid_ratio(self, row: int) -> tuple[Array, Array]:
        """Return one applicant's `grid` as numerators and denominators, which give exact multiples."""
        return self._grid[row], self._per[row]

    @property
    def movable(self) -> Mask:
        return self.low < self.high

    @property
    def choices(self) -> Array:
        """About how many points each applicant could move to. It is infinite if a number has no step."""
        counts = np.where(self.schema.step > 0, (self.high - self.low) / self.grid + 1, np.inf)
        return np.where(self.movable, counts, 1).prod(1)

    @property
    def is_discrete(self) -> Mask:
        """For each applicant, whether coarse steps, rules or `max_changes` make a gradient a poor guide."""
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
        """Return points from elsewhere, such as a request's `start`, with each value made an allowed one."""
        is_allowed = np.all([~broken for columns, broken, _ in self._breaches(points) if not columns], axis=0)
        snapped = self.snap(points)
        return self.complete(np.where(is_allowed & self.movable & self.changed(snapped), points, snapped))

    def complete(self, points: Array) -> Array:
        """Compute the derived features of the points from their sources, in place."""
        return self.schema.derive(points, self.origin)

    def changed(self, points: Array) -> Mask:
        """Return which features the applicant has to change. Derived features are not among them."""
        return differs(points, self.origin) & ~self.schema.is_derived

    def supplies(self, points: Array) -> Mask:
        """Return whether each point has a value that the applicant has yet to supply."""
        return (np.isnan(self.baseline) & ~np.isnan(points) & ~self.schema.is_derived).any(-1)

    def efforts(self, points: Array) -> Array:
        """Return each feature's part in the cost. A change from or to a missing value counts as one unit."""
        return grid.efforts(points, self.origin, self.schema.unit, self.unit_cost, self.schema.is_category)

    def cost(self, points: Array) -> Array:
        return self.norm(self.efforts(points))

    def cheapest(self, points: Sequence[Array | None]) -> Array | None:
        """Return the cheapest of one applicant's `[F]` points. Entries that are None are skipped."""
        given = [point for point in points if point is not None]
        return given[self.cost(np.array(given)).argmin()] if given else None

    def _breaches(self, points: Array) -> Iterator[tuple[Sequence[int] | None, Mask, str]]:
        """Yield each check of the points as its columns, a mask of what fails it, and a message.

        A check of single features has no columns, and its mask is `[n, F]`. A rule names its columns, and its
        mask is `[n]`.
        """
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
        """Return whether each point keeps every limit and rule, `max_changes` and `max_cost` included."""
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
        """Return what one applicant's point breaks. If it exceeds a cap, every changed feature is named."""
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
