"""Find the τ and the promise that a request gets, also while the model's promise is being renewed."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from app.calibrations.defaults import default_settings, why_no_promise
from app.calibrations.promises import find_target
from app.calibrations.terms import MATCHED_SETTINGS, limits_of, terms_of
from app.calibrations.watch import unless_stopped
from app.settings.defaults import check_tier, core_settings
from core.answers import ENGINE_VERSION, Notice
from core.settings import Settings
from model_store.errors import Conflict
from model_store.formats import NOT_COVERED, Target
from model_store.models import StoredModel
from model_store.variants import snapshot_of

OTHER_VARIANT = Notice(NOT_COVERED, "This has the tau of the model's promise, which is for its live variant.")


def resolve(
    model: StoredModel, fields: Mapping[str, Any], variant: str | None = None
) -> tuple[Settings, Target | None]:
    """Return a search's settings from `request_fields`, with the τ that a `target_validity` takes."""
    settings = core_settings(fields)
    if "target_validity" not in fields:
        return settings, None
    try:
        target = _own_target(model, settings, fields, variant)
    except Conflict:
        if (usual := _usual_target(model, settings, fields, variant)) is None:
            raise
        target = usual
    else:
        usual = _usual_target(model, settings, fields, variant) if target.caveat else None
        target = usual if usual and not usual.caveat else target
    return replace(settings, tau=target.tau), unless_stopped(target, model)


def _own_target(
    model: StoredModel, settings: Settings, fields: Mapping[str, Any], variant: str | None
) -> Target:
    try:
        target = find_target(
            model, settings, fields["target_validity"], variant, fields.get("calibration_id")
        )
    except Conflict:
        # No calibration could help a request whose tier the model lacks.
        check_tier(model.definition, settings)
        if (last := _last_target(model, fields, variant)) is None:
            raise
        return last
    return (target.caveat and _last_target(model, fields, None)) or target


def _usual_target(
    model: StoredModel, settings: Settings, fields: Mapping[str, Any], variant: str | None
) -> Target | None:
    """Return what the request would get with the model's own `soonest` and `counteroffers`, if they differ.

    Both settings change which plan is found, so a calibration holds only for those that it measured. Such a
    request keeps the promise all the same: its first plan is searched as the model's defaults ask.
    """
    defaults = default_settings(model)
    soonest = defaults.soonest and settings.months is not None
    usual = replace(settings, soonest=soonest, counteroffers=defaults.counteroffers)
    if usual != settings:
        with suppress(Conflict):
            target = _own_target(model, usual, {**fields, "soonest": soonest}, variant)
            return target if target.caveat else replace(target, plan_settings=replace(usual, tau=target.tau))
    return None


def _last_target(model: StoredModel, fields: Mapping[str, Any], variant: str | None) -> Target | None:
    """Return the last τ, for a request that the kept promise would serve if it were up to date."""
    if not ((kept := model.kept_promise) and fields.get("keep_promise")):
        return None
    asked, usual, validity = core_settings(fields), default_settings(model), fields["target_validity"]
    is_usual = all(getattr(asked, name) == getattr(usual, name) for name in MATCHED_SETTINGS)
    if not is_usual or validity > model.defaults["target_validity"]:
        return None
    caveat = interim_notice(model) or (OTHER_VARIANT if variant not in (None, model.live_variant) else None)
    return Target(validity, kept.tau, kept.calibration_id, caveat, ENGINE_VERSION) if caveat else None


def interim_notice(model: StoredModel) -> Notice | None:
    """Return the warning that requests get while a kept promise is outdated."""
    if not ((kept := model.kept_promise) and why_no_promise(model)):
        return None
    if kept.failure and kept.attempt == attempt_of(model):
        message = (
            "The model's promise has lapsed, so advice has its last tau and no promise. It could not be "
            f"renewed: {kept.failure} To get it back, undo the change, or refit or calibrate again."
        )
        return Notice("promise_lapsed", message)
    message = (
        "A change or an upgrade has outdated the model's promise, and the service is calibrating again. "
        "Until then, advice has the last tau and no promise."
    )
    return Notice("promise_pending", message)


def attempt_of(model: StoredModel) -> str:
    """Return a hash of all that a calibration for the default promise depends on."""
    settings = default_settings(model)
    terms = terms_of(snapshot_of(model, hedged=True), model.revision, settings)
    wanted = [terms, limits_of(settings), model.defaults["target_validity"], ENGINE_VERSION]
    return hashlib.sha256(json.dumps(wanted, sort_keys=True).encode()).hexdigest()
