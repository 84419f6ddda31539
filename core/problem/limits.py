"""What a model and a request allow of each feature, whoever the applicant is."""

from dataclasses import asdict, replace

import numpy as np

from core.arrays import Array
from core.errors import inside, require
from core.features.feature import Direction, is_number, require_choice
from core.features.rules import condition_from_json
from core.features.schema import PositionSet, Schema
from core.settings import MAX_MONTHS, Settings, check_samples

# The longest plan where a request has no `months` and the model has no longer window.
DEFAULT_MONTHS = 24


class FeatureLimits:
    """The model's limits, narrowed by a request's constraints, as arrays over the features.

    Windows and a budget take time. Where a request to such a model has no `months`, its `settings` here ask
    for the soonest plan.
    """

    def __init__(self, schema: Schema, settings: Settings) -> None:
        check_samples(settings, len(schema))
        if settings.months is None and (schema.has_windows or schema.money.budget_share):
            longest = min(max(DEFAULT_MONTHS, int(schema.windows.months.max())), MAX_MONTHS)
            settings = replace(settings, months=longest, soonest=True)
        self.schema, self.settings = schema, settings
        self.floor, self.ceiling = schema.low.copy(), schema.high.copy()
        is_free = ((schema.low != schema.high) | schema.is_dependent) & ~schema.is_protected
        self.may_rise, self.may_fall = schema.may_rise & is_free, schema.may_fall & is_free
        if schema.has_actions:
            self._apply_meanings()
        self.caps, weights = dict(schema.caps), schema.weight.copy()
        # Positions that advice never moves to: special values, and levels that the request rules out.
        self.barred = {column: list(positions) for column, positions in schema.specials.items()}
        for name, constraint in settings.constraints.items():
            with inside(f"constraints.{name}"):
                column = self._narrow(name, asdict(constraint))
                if constraint.weight is not None:
                    require(
                        is_number(constraint.weight) and constraint.weight > 1e-30,
                        "weight",
                        "Must be above 0.",
                    )
                    weights[column] = constraint.weight
        # The applicant is never asked for a feature that the model freezes or that the request locks.
        self.may_ask = schema.may_ask & (self.may_rise | self.may_fall) & ~schema.is_follower
        if "max_change" in self.caps:
            self.may_ask &= self.caps["max_change"] > 0
        self.barred_positions = (
            PositionSet(self.barred, len(schema)) if settings.constraints else schema.special_positions
        )
        # The cost of one unit of position, or of any change of a category.
        self.unit_cost = np.where(schema.is_dependent, 0, weights / schema.unit)
        # The counts that fall as their events leave the window. None of them is a step of the applicant's.
        self.drops = schema.windows.has_window & self.may_fall
        # A feature that has a `min_change` and no step moves by round amounts of about this size.
        self.round_amounts = np.where(schema.step > 0, 0, schema.min_change / 10)
        self.step = np.where(schema.is_follower | schema.windows.has_window, 0, schema.step)

    def _apply_meanings(self) -> None:
        """Let followers follow, and keep a feature that may go either way from going against its meaning."""
        for column, feature in enumerate(self.schema.features):
            if feature.follows:
                if feature.change == "none":
                    self.may_rise[column] = self.may_fall[column] = True
            elif feature.meaning_entry and feature.change == "any" and self.schema.is_own_number[column]:
                self.may_rise[column] &= feature.meaning_entry.better != "lower"
                self.may_fall[column] &= feature.meaning_entry.better != "higher"

    def waited(self, baseline: Array, months: Array) -> Array:
        """Return where `[B, F]` applicants are after their `[B]` months, if they take no step."""
        # The service's own process checks limits too, and has no use for the compiler.
        from core.problem.followers import follow

        schema = self.schema
        # A plan never rests on a protected feature, so here that does not age.
        origin = schema.aged(baseline, months, ~schema.is_protected)
        if schema.has_windows:
            floor = np.where(self.drops, self.floor, np.inf)
            origin = schema.windows.after(origin, months, schema.is_unknown(origin), floor)
        return follow(schema, origin, baseline) if schema.has_actions and origin is not baseline else origin

    def reach(self, baseline: Array, months: Array | None) -> dict[str, Array]:
        """Return how far each cap in force lets `[B, F]` applicants move in their `[B]` months."""
        if not (self.caps or self.schema.money.budget_share):
            return {}
        amounts = {"max_change": 1.0, "max_change_share": np.abs(baseline)}
        amounts |= {} if months is None else {"per_month": months[:, None]}
        reach = {
            name: np.where(is_set := np.isfinite(caps), np.where(is_set, caps, 0) * amount, np.inf)
            for name, amount in amounts.items()
            if (caps := self.caps.get(name)) is not None
        }
        if (money := self.schema.money).budget_share and months is not None:
            # Without an income there is no budget, so a step that takes money needs a pace of its own.
            unknown = np.where(np.isfinite(self.caps.get("per_month", np.inf)), np.inf, 0)
            budget = money.budget(baseline, months)[:, None]
            budget = np.where(np.isnan(budget), unknown, budget)
            reach["monthly_budget_share"] = np.where(money.spending_signs != 0, budget / money.sizes, np.inf)
        return reach

    def _narrow(self, name: str, limits: dict) -> int:
        """Apply a request's constraint on one feature, and return that feature's column."""
        condition = condition_from_json(name, limits, self.schema)
        column, change = condition.column, limits["change"] or "any"
        feature = self.schema.features[column]
        require_choice(change, Direction, "change")
        require(feature.kind != "category" or change in ("any", "none"), "change", "A category has no order.")
        self.may_rise[column] &= change in ("any", "increase")
        self.may_fall[column] &= change in ("any", "decrease")
        self.floor[column] = max(self.floor[column], condition.low)
        self.ceiling[column] = min(self.ceiling[column], condition.high)
        for cap in ("max_change", "max_change_share"):
            feature.check_cap(cap, limits[cap])
            if limits[cap] is not None:
                caps = self.caps[cap] = self.caps.get(cap, np.full(len(self.schema), np.inf)).copy()
                caps[column] = min(caps[column], limits[cap])
        if condition.positions is not None:
            choices = range(len(feature.values)) or feature.yes_no.values()
            need = "Only a category, an ordinal or a yes/no feature has values. Use min and max."
            require(choices, "values", need)
            others = [position for position in choices if position not in condition.positions]
            self.barred[column] = self.barred.get(column, []) + others
        return column
