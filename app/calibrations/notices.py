"""The warnings about promises that a model and its variants carry."""

from app.calibrations.defaults import why_no_promise
from app.calibrations.resolving import interim_notice
from app.calibrations.terms import is_current
from app.calibrations.watch import stop_notice
from core.answers import Notice
from model_store.models import StoredModel

OUTDATED = "promise_outdated"


def promise_notices(model: StoredModel, before: StoredModel | None = None) -> list[Notice]:
    """Say how to get a default promise, or what is wrong with it. `before` is the model before a change."""
    if stop := stop_notice(model):
        return [stop]
    if "target_validity" not in model.defaults:
        return [*(change_notices(before, model) if before else ()), _how_to_get_one(model)]
    return (before and change_notices(before, model)) or _default_notices(model)


def change_notices(before: StoredModel, after: StoredModel) -> list[Notice]:
    """Say which calibrations a change has outdated, and what requests now get."""
    ids = [
        each.id for each in before.calibrations if is_current(before, each) and not is_current(after, each)
    ]
    if not ids:
        return []
    message = f"This change outdates the promises of {'these calibrations' if ids[1:] else 'the calibration'}"
    return [Notice(OUTDATED, f"{message} {', '.join(ids)}."), *_default_notices(after)]


def _default_notices(model: StoredModel) -> list[Notice]:
    if "target_validity" not in model.defaults:
        return []
    if notice := interim_notice(model):
        return [notice]
    if cause := why_no_promise(model):
        message = (
            f"Requests do not get the default promise, and may be refused. {cause} With keep_promise among "
            "the defaults, the service calibrates again by itself after a change."
        )
        return [Notice("promise_unavailable", message)]
    return []


def _how_to_get_one(model: StoredModel) -> Notice:
    if any(is_current(model, calibration) for calibration in model.calibrations):
        way = "It has a calibration, so put a target_validity among its defaults, with that one's settings."
    else:
        way = (
            f"To get one from a table of past loans, run `trex refit {model.id} LOANS.csv --label COLUMN "
            "--promise 0.95`, or POST /v1/refits."
        )
    return Notice("no_promise", f"By default, this model's advice carries no promise about retraining. {way}")
