"""What a model and a request allow of each feature, whoever the applicant is."""

from dataclasses import asdict

import numpy as np

from core.arrays import Array
from core.errors import inside, require
from core.features.feature import Direction, is_number, require_choice
from core.features.rules import condition_from_json
from core.features.schema import PositionSet, Schema
from core.settings import Settings, check_samples


class FeatureLimits:
    """The model's limits, narrowed by a request's constraints, as arrays over the features."""

    def __init__(self, schema: Schema, settings: Settings) -> None:
        check_samples(settings, len(schema))
        self.schema, self.settings = schema, settings
        self.floor, self.ceiling = schema.low.copy(), schema.high.copy()
        is_free = ((schema.low != schema.high) | schema.is_derived) & ~schema.is_protected
        self.may_rise, self.may_fall = schema.may_rise & is_free, schema.may_fall & is_free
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
        self.may_ask = schema.may_ask & (self.may_rise | self.may_fall)
        if "max_change" in self.caps:
            self.may_ask &= self.caps["max_change"] > 0
        self.barred_positions = (
            PositionSet(self.barred, len(schema)) if settings.constraints else schema.special_positions
        )
        # The cost of one unit of position, or of any change of a category.
        self.unit_cost = np.where(schema.is_derived, 0, weights / schema.unit)

    def reach(self, baseline: Array, months: Array | None) -> dict[str, Array]:
        """Return how far each cap in force lets `[B, F]` applicants move in their `[B]` months."""
        if not self.caps:
            return {}
        amounts = {"max_change": 1.0, "max_change_share": np.abs(baseline)}
        amounts |= {} if months is None else {"per_month": months[:, None]}
        return {
            name: np.where(is_set := np.isfinite(caps), np.where(is_set, caps, 0) * amount, np.inf)
            for name, amount in amounts.items()
            if (caps := self.caps.get(name)) is not None
        }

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
