"""Read a model's default promise: the τ that it takes, or why it does not hold."""

from contextlib import suppress

from app.calibrations.promises import find_target
from app.settings.defaults import core_settings, request_fields
from core.settings import Settings
from model_store.errors import Conflict
from model_store.formats import Target
from model_store.models import StoredModel


def default_settings(model: StoredModel) -> Settings:
    return core_settings(request_fields(model, {}))


def default_target(model: StoredModel, variant: str | None = None) -> Target:
    """Return what a model's default `target_validity` gives, or raise the conflict that a request meets."""
    validity, chosen_id = model.defaults["target_validity"], model.defaults.get("calibration_id")
    return find_target(model, default_settings(model), validity, variant, chosen_id)


def current_target(model: StoredModel) -> Target | None:
    """Return the default promise, if it needs no new calibration."""
    with suppress(Conflict):
        target = default_target(model)
        if not target.caveat:
            return target
    return None


def why_no_promise(model: StoredModel) -> str | None:
    """Say why requests do not get the promise that the model's defaults ask for. None means that they do."""
    try:
        caveat = default_target(model).caveat
    except Conflict as conflict:
        return conflict.message
    return caveat.message if caveat else None
