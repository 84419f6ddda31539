"""Where each feature of each applicant may move, and what a move costs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, ClassVar, Self

import numpy as np

from core.arrays import Array, Indices, Mask, differs
from core.features.schema import Schema
from core.problem import grid
from core.problem.cost import NORMS, Norm
from core.problem.followers import follow
from core.problem.limits import FeatureLimits
from core.settings import Settings

# A feature whose step is more than this share of its scale counts as discrete.
COARSE_STEP = 0.05


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Room:
    """The room that a batch of applicants have to move in, under one request's settings.

    Arrays are `[B, F]`, for B applicants and F features. `baseline` is where the applicants are today, and
    `origin` is where they will be after their `months` if they do nothing. Rules are judged against the
    baseline, and cost is counted from the origin. A missing value cannot move, though the applicant may be
    asked to supply it (`can_supply`).

    A feature either stays at its origin, falls to a value from `low` to `below`, or rises to one from `above`
    to `high`. The new value lies on the feature's grid, and is not barred. Where a feature cannot fall or
    cannot rise, both ends of that side are at the origin. Derived features and followers never move by
    themselves: `complete` computes them from their sources.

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
    # The `[B]` money that applicants have for all of their steps, and the highest monthly payment that their
    # plans may bring. Each is NaN where there is no such limit.
    budget: Array
    highest_payment: Array
    # The ways in which features are kept from going, for each applicant. See `barring`.
    no_fall: Mask
    no_rise: Mask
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
        *("baseline", "months", "origin", "can_supply", "budget", "highest_payment", "floor", "ceiling"),
        *("no_fall", "no_rise", "low", "below", "above", "high", "_grid", "_per"),
    )

    def __init__(self, limits: FeatureLimits, baseline: Array, months: Array | None = None) -> None:
        """`months` is each applicant's time for the plan, by default the request's."""
        vars(self).update(limits=limits, schema=limits.schema, settings=limits.settings)
        vars(self).update(unit_cost=limits.unit_cost, barred=limits.barred, norm=NORMS[limits.settings.norm])
        vars(self).update(dict.fromkeys(("no_fall", "no_rise"), np.zeros(baseline.shape, dtype=bool)))
        self._place(baseline, np.full(len(baseline), self.settings.months or 0) if months is None else months)

    def _place(self, baseline: Array, months: Array) -> None:
        """Fill in the applicants' arrays. It is called only on an object that is still being built."""
        schema, limits = self.schema, self.limits
        money = schema.money
        most = money.highest_payment(baseline) if money.payment_columns else np.full(len(baseline), np.nan)
        vars(self).update(baseline=baseline, months=months, highest_payment=most)
        vars(self).update(budget=money.budget(baseline, months))
        origin = limits.waited(baseline, months)
        can_supply = np.isnan(origin) & limits.may_ask & ~(self.no_fall & self.no_rise)
        bars = self.no_fall | schema.windows.has_window, self.no_rise | schema.windows.has_window
        reach = reduce(np.fmin, self.reach.values(), np.full(origin.shape, np.inf))
        own = limits.floor, limits.ceiling, limits.may_fall, limits.may_rise, schema.is_dependent
        # These are the limits between which a changed value may lie.
        floor, ceiling, least, is_capped = grid.ranges(
            origin, schema.is_unknown(origin), *bars, reach, *own, schema.has_levels, schema.unit
        )
        if np.count_nonzero(can_supply):
            # A supplied value, and what is derived from it, may lie anywhere in its range.
            is_open = can_supply | (np.isnan(origin) & schema.is_derived)
            floor, ceiling = (
                np.where(is_open, limits.floor, floor),
                np.where(is_open, limits.ceiling, ceiling),
            )
        vars(self).update(origin=origin, can_supply=can_supply, floor=floor, ceiling=ceiling)
        vars(self).update(_is_capped=is_capped)
        vars(self).update(self._room(np.maximum(least, limits.round_amounts)))

    @property
    def reach(self) -> dict[str, Array]:
        """How far each cap in force lets the features move, by the name of the cap's field."""
        return self.limits.reach(self.baseline, None if self.settings.months is None else self.months)

    def starting_at(self, baseline: Array, months: Array) -> Self:
        """Return a copy in which the applicants have other values today, or another time for the plan."""
        other = self._replace()
        other._place(baseline, months)
        return other

    def over(self, months: Array) -> Self:
        """Return the only applicant once for each of these times for the plan."""
        each = self.take(np.zeros(len(months), dtype=np.intp))
        return each.starting_at(each.baseline, months)

    def barring(self, falls: Mask | bool, rises: Mask | bool) -> Self:
        """Return a copy in which these features may not fall, and those may not rise, whatever the months.

        It is for a schema that `has_actions`. Time still passes for the features.
        """
        no_fall, no_rise, origin = self.no_fall | falls, self.no_rise | rises, self.origin
        if self.can_supply.any():
            return self.with_bars(no_fall, no_rise, self.months)
        # Nothing else changes, so the room need not be worked out again.
        ends = {name: np.where(no_fall, origin, getattr(self, name)) for name in ("low", "below")}
        ends |= {name: np.where(no_rise, origin, getattr(self, name)) for name in ("above", "high")}
        ends["floor"] = np.where(no_fall, np.fmax(self.floor, origin), self.floor)
        ends["ceiling"] = np.where(no_rise, np.fmin(self.ceiling, origin), self.ceiling)
        return self._replace(no_fall=no_fall, no_rise=no_rise, **ends)

    def with_bars(self, no_fall: Mask, no_rise: Mask, months: Array) -> Self:
        """Return a copy with these months, and with these `[B, F]` masks in place of earlier `barring`."""
        return self._replace(no_fall=no_fall, no_rise=no_rise).starting_at(self.baseline, months)

    @property
    def least_steps(self) -> Array:
        """The `[B, F]` least size of a step. A debt that is smaller than `min_change` may be paid in full."""
        if not self.schema.has_min_changes:
            return np.zeros(self.origin.shape)
        least, is_debt = self.schema.min_change, self.schema.money.spending_signs < 0
        return np.where(is_debt & (self.origin > 0), np.minimum(least, self.origin), least)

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
        ends = self.origin, self.floor, self.ceiling, least, self.least_steps, schema.step_ratio
        found = grid.room(*ends, self._is_capped, schema.is_dependent, barred.positions, barred.starts)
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
        frozen = frozen & ~self.schema.is_dependent
        names = ("floor", "ceiling", "low", "below", "above", "high")
        ends = {name: np.where(frozen, self.origin, getattr(self, name)) for name in names}
        return self._replace(can_supply=self.can_supply & ~frozen, **ends)

    @property
    def grid(self) -> Array:
        """The distance between neighboring values that `snap` gives."""
        return self._grid / self._per

    def grid_ratio(self, row: int | slice) -> tuple[Array, Array]:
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

    def complete(self, points: Array) -> Array:
        """Compute the derived features and the followers of the points from their sources, in place."""
        if self.schema.followers:
            return follow(self.schema, points, self.baseline)
        return self.schema.derive(points, self.origin)

    def changed(self, points: Array) -> Mask:
        """Return which features the applicant has to change. Those that result are not among them."""
        return differs(points, self.origin) & ~self.schema.is_dependent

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
