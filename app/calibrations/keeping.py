"""A model's default promise: whether it holds, and what requests get while it does not.

With `keep_promise`, the model remembers the last τ and how it was calibrated. `app.refits.renewal` then
calibrates again after each change that outdates the promise.
"""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from app.calibrations.promises import find_target, findings_of
from app.calibrations.terms import MATCHED_SETTINGS, is_current, limits_of, stored_terms, terms_of
from app.settings.defaults import check_tier, core_settings, overlay, request_fields
from core.answers import ENGINE_VERSION, Notice
from core.calibration.curve import choose
from core.errors import require
from core.settings import Settings
from model_store.database import Connection
from model_store.encoding import decode
from model_store.errors import Conflict
from model_store.formats import NOT_COVERED, CalibrationParams, KeptPromise, Target
from model_store.jobs import change_active_job, find_job
from model_store.models import StoredCalibration, StoredModel, change_model
from model_store.tables import now
from model_store.variants import snapshot_of

OTHER_VARIANT = Notice(NOT_COVERED, "This has the tau of the model's promise, which is for its live variant.")


def resolve(
    model: StoredModel, fields: Mapping[str, Any], variant: str | None = None
) -> tuple[Settings, Target | None]:
    """The search's settings, from `request_fields`. A `target_validity` sets τ through a calibration."""
    settings = core_settings(fields)
    if "target_validity" not in fields:
        return settings, None
    try:
        target = find_target(
            model, settings, fields["target_validity"], variant, fields.get("calibration_id")
        )
    except Conflict:
        # No calibration could help a request whose tier the model lacks.
        check_tier(model.definition, settings)
        if (last := _last_target(model, fields, variant)) is None:
            raise
        target = last
    else:
        target = (target.caveat and _last_target(model, fields, None)) or target
    return replace(settings, tau=target.tau), target


def _last_target(model: StoredModel, fields: Mapping[str, Any], variant: str | None) -> Target | None:
    """The last τ, for a request that the kept promise would serve if it were up to date."""
    if not ((kept := model.kept_promise) and fields.get("keep_promise")):
        return None
    asked, usual, validity = core_settings(fields), default_settings(model), fields["target_validity"]
    is_usual = all(getattr(asked, name) == getattr(usual, name) for name in MATCHED_SETTINGS)
    if not is_usual or validity > model.defaults["target_validity"]:
        return None
    caveat = interim_notice(model) or (OTHER_VARIANT if variant not in (None, model.live_variant) else None)
    return Target(validity, kept.tau, kept.calibration_id, caveat, ENGINE_VERSION) if caveat else None


def default_settings(model: StoredModel) -> Settings:
    return core_settings(request_fields(model, {}))


def default_target(model: StoredModel, variant: str | None = None) -> Target:
    """For a model with a default `target_validity`. It raises the conflict that a request would meet."""
    validity, chosen_id = model.defaults["target_validity"], model.defaults.get("calibration_id")
    return find_target(model, default_settings(model), validity, variant, chosen_id)


def with_last_tau(model: StoredModel, defaults: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a model's next `defaults`, with its promise's τ if they drop the promise and give no τ.

    Requests would otherwise fall back to the service's τ, which suits few models.
    """
    if "target_validity" not in model.defaults or defaults.keys() & {"tau", "target_validity"}:
        return defaults
    try:
        tau = resolve(model, request_fields(model, {}))[0].tau
    except Conflict:
        if (newest := _newest_to_reach(model)) is None:
            return defaults
        _, tau = newest
    return overlay(defaults, {"tau": tau})


def require_chosen_calibration(model: StoredModel) -> None:
    """Refuse a default `calibration_id` unless requests then get their promise from that calibration."""
    require("target_validity" in model.defaults, "defaults.calibration_id", "Give a target_validity with it.")
    target = default_target(model)
    if target.caveat or target.calibration_id != model.defaults["calibration_id"]:
        message = (
            "Requests would not get their promise from this calibration. It must be current and large "
            "enough, and the defaults must have its settings."
        )
        raise Conflict("no_calibration", message, "defaults.calibration_id")


def drop_replaced_choice(connection: Connection, model_id: str, newest: StoredCalibration) -> None:
    """Forget the default `calibration_id` once that calibration is outdated, or has been made again."""
    model = change_model(connection, model_id)
    if chosen_id := model.defaults.get("calibration_id"):
        chosen = next((each for each in model.calibrations if each.id == chosen_id), None)
        if (
            not chosen
            or not is_current(model, chosen)
            or (stored_terms(chosen), chosen.limits) == (stored_terms(newest), newest.limits)
        ):
            change_model(connection, model_id, defaults=overlay(model.defaults, {"calibration_id": None}))


def why_no_promise(model: StoredModel) -> str | None:
    """Why requests do not get the promise that the model's defaults ask for, or None if they do."""
    try:
        caveat = default_target(model).caveat
    except Conflict as conflict:
        return conflict.message
    return caveat.message if caveat else None


def current_target(model: StoredModel) -> Target | None:
    """The default promise, if it needs no new calibration."""
    with suppress(Conflict):
        target = default_target(model)
        if not target.caveat:
            return target
    return None


def interim_notice(model: StoredModel) -> Notice | None:
    """The warning while a kept promise is outdated."""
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
    """A hash of all that a calibration for the default promise depends on."""
    settings = default_settings(model)
    terms = terms_of(snapshot_of(model, hedged=True), model.revision, settings)
    wanted = [terms, limits_of(settings), model.defaults["target_validity"], ENGINE_VERSION]
    return hashlib.sha256(json.dumps(wanted, sort_keys=True).encode()).hexdigest()


def remember_promise(connection: Connection, model_id: str, ending_job_id: str | None = None) -> StoredModel:
    """Bring `kept_promise` up to date with the defaults and the calibrations, in a transaction.

    A renewal that is no longer needed is cancelled, unless it is the job whose commit this is.
    """
    model = change_model(connection, model_id)
    before, after = model.kept_promise, _promise_to_keep(connection, model)
    if before == after:
        return model
    if before and before.job_id != ending_job_id:
        cancel_renewal(connection, before)
    return change_model(connection, model_id, kept_promise=after)


def cancel_renewal(connection: Connection, kept: KeptPromise) -> None:
    if kept.job_id:
        change_active_job(connection, kept.job_id, status="cancelled", ended_at=now())


def _promise_to_keep(connection: Connection, model: StoredModel) -> KeptPromise | None:
    """The promise that holds, else the one that held last, else the newest that ever reached the validity."""
    if not (model.defaults.get("keep_promise") and "target_validity" in model.defaults):
        return None
    if target := current_target(model):
        return _kept(connection, target.calibration_id, target.tau)
    if model.kept_promise:
        return model.kept_promise
    newest = _newest_to_reach(model)
    return _kept(connection, *newest) if newest else None


def _newest_to_reach(model: StoredModel) -> tuple[str, float] | None:
    """Return the id and the τ of the newest calibration that reached the default validity, current or not."""
    for calibration in model.calibrations:
        if point := choose(findings_of(calibration).points, model.defaults["target_validity"]):
            return calibration.id, point.tau
    return None


def _kept(connection: Connection, calibration_id: str, tau: float) -> KeptPromise:
    params = decode(CalibrationParams, find_job(connection, calibration_id).params)
    return KeptPromise(
        calibration_id, tau, params.file_id, params.applicants, params.locks, groups=params.groups
    )
