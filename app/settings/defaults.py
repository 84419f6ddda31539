"""Combine a request's settings with its model's defaults.

Constraints are JSON data here: a `Constraint`'s fields for each feature.
"""

import json
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from core.decision import require_tier
from core.features.feature import Feature
from core.features.offer_terms import can_offer, require_offers
from core.problem.limits import FeatureLimits
from core.settings import Settings
from model_store.models import StoredModel, schema_of

RISK_GOALS = ("tau", "target_validity")


def overlay(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `given` settings laid over the `defaults`, without those that are null.

    A given `tau` overrides a default `target_validity`, and the other way round. Either one also
    overrides the choice of a calibration.
    """
    displaced = (*RISK_GOALS, "calibration_id") if any(given.get(name) for name in RISK_GOALS) else ()
    kept = {name: value for name, value in defaults.items() if name not in displaced}
    return {name: value for name, value in {**kept, **given}.items() if value is not None}


def core_settings(fields: Mapping[str, Any]) -> Settings:
    """Pick out what the search needs from a request's fields."""
    return Settings.from_json({name: fields[name] for name in fields.keys() & Settings.__dataclass_fields__})


def request_fields(model: StoredModel, given: Mapping[str, Any]) -> dict[str, Any]:
    """A request's fields with the model's defaults filled in. Its `constraints` only narrow the defaults.

    A model that has no rate to offer loans at ignores a default `counteroffers`, and refuses a given one.
    """
    defaults, own = (fields.get("constraints") or {} for fields in (model.defaults, given))
    fields = overlay(model.defaults, given) | {"constraints": narrow(model.definition, defaults, own)}
    if fields.get("counteroffers") and not can_offer(model.revision.fields):
        require_offers(not given.get("counteroffers"))
        del fields["counteroffers"]
    return fields


def check_settings(definition: str, settings: Settings) -> None:
    """Raise an InputError now for settings that do not fit the model, and so would fail every row."""
    FeatureLimits(schema_of(definition), settings)
    check_tier(definition, settings)


def check_tier(definition: str, settings: Settings) -> None:
    if settings.tier is not None:
        require_tier(settings.tier, [tier["name"] for tier in json.loads(definition).get("tiers", ())])


Constraints = Mapping[str, Mapping[str, Any]]

# These functions run on the event loop, where a large model's features should be parsed only once.
cached_schema = lru_cache(maxsize=32)(schema_of)


def narrow(definition: str, defaults: Constraints, own: Constraints) -> Constraints:
    """Return constraints that allow only what both the model's `defaults` and the request's `own` allow."""
    combined = {**defaults, **own}
    if shared := {name: own[name] for name in own if name in defaults and own[name] != defaults[name]}:
        # The request's own are validated first, since the intersection could hide a mistake in them.
        schema = _limits(definition, shared).schema
        for name in shared:
            combined[name] = _intersection(schema.features[schema.column(name)], defaults[name], own[name])
    return combined


def differences(definition: str, first: Constraints, second: Constraints) -> dict[str, bool]:
    """Return the features that the two limit differently, and whether `first` freezes each."""
    if first == second:
        return {}
    one, other = _limits(definition, first), _limits(definition, second)
    columns = {name: one.schema.column(name) for name in {*first, *second}}
    allowed = {name: (_allowed(one, column), _allowed(other, column)) for name, column in columns.items()}
    return {name: own is None for name, (own, others) in allowed.items() if own != others}


def _intersection(feature: Feature, default: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Combine two constraints on one feature. If they leave no value in common, the feature is frozen.

    `weight` is a cost and not a limit, so the request's replaces the default one.
    """
    default, own = ({k: v for k, v in each.items() if v is not None} for each in (default, own))
    both, shared = {**default, **own}, default.keys() & own.keys()
    rank = feature.position if feature.has_levels else float
    if "change" in shared and (directions := {default["change"], own["change"]} - {"any"}):
        both["change"] = directions.pop() if len(directions) == 1 else "none"
    for end, stricter in (("min", max), ("max", min)):
        if end in shared:
            both[end] = stricter(default[end], own[end], key=rank)
    for cap in shared & {"max_change", "max_change_share"}:
        both[cap] = min(default[cap], own[cap])
    if "values" in shared:
        wanted = set(map(feature.position, own["values"]))
        both["values"] = [level for level in default["values"] if feature.position(level) in wanted]
    is_crossed = "min" in both and "max" in both and rank(both["min"]) > rank(both["max"])
    return {**default, "change": "none"} if is_crossed or both.get("values") == [] else both


def _limits(definition: str, constraints: Constraints) -> FeatureLimits:
    return FeatureLimits(
        cached_schema(definition), Settings.from_json({"constraints": constraints, "samples": 1})
    )


def _allowed(limits: FeatureLimits, column: int) -> tuple[object, ...] | None:
    """Return all that the limits say about one feature, or None if it may not change."""
    directions = limits.may_rise[column], limits.may_fall[column]
    if not any(directions):
        return None
    barred = set(limits.barred.get(column, ()))
    caps = {name: cap[column] for name, cap in limits.caps.items() if cap[column] < math.inf}
    return directions, limits.floor[column], limits.ceiling[column], caps, barred, limits.unit_cost[column]
