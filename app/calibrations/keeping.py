"""Keep a model's stored promise in step with its defaults and its calibrations.

With `keep_promise`, the model remembers the last τ and how it was calibrated. `app.refits.renewal` then
calibrates again after each change that outdates the promise.
"""

from collections.abc import Mapping
from typing import Any

from app.calibrations.defaults import current_target, default_target
from app.calibrations.promises import findings_of
from app.calibrations.resolving import resolve
from app.calibrations.terms import is_current, stored_terms
from app.settings.defaults import overlay, request_fields
from core.calibration.curve import choose
from core.errors import require
from model_store.database import Connection
from model_store.encoding import decode
from model_store.errors import Conflict
from model_store.formats import CalibrationParams, KeptPromise
from model_store.jobs import change_active_job, find_job
from model_store.models import StoredCalibration, StoredModel, change_model
from model_store.tables import now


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
    """Return the promise that holds, else the one that held last, else the newest that reached the level."""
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
