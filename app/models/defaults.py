"""A model's own settings for requests that leave them out."""

import json
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from app.counterfactuals.settings import core_settings, overlay
from core.errors import inside
from core.rules import condition_from_json
from core.schema import Schema
from model_store.models import StoredModel, revise

# Derived values suit the service's θ and source, and only each other. So any of these rules them out.
RISK_SETTINGS = ("sigma", "tau", "target_validity", "theta", "source")


def first_defaults(given: Mapping[str, Any], derived: Mapping[str, Any]) -> dict[str, Any]:
    return overlay({} if any(name in given for name in RISK_SETTINGS) else derived, given)


def check_defaults(defaults: Mapping[str, Any], definition: str) -> None:
    """Refuse now what would fail every request."""
    fields = json.loads(definition)
    schema = Schema.from_json(fields["features"], fields["rules"])
    with inside("defaults"):
        core_settings(defaults)
        for name, limits in defaults.get("constraints", {}).items():
            with inside(f"constraints.{name}"):
                condition_from_json(name, limits, schema)


def change_defaults(connection: sa.Connection, model_id: str, changes: Mapping[str, Any]) -> StoredModel:
    """Run in a transaction. The first `revise` locks the model, so that two changes at once both count."""
    model = revise(connection, model_id)
    defaults = overlay(model.defaults, changes)
    check_defaults(defaults, model.definition)
    return revise(connection, model_id, defaults=defaults)
