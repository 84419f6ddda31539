"""What a request and a calibration must have in common, and which calibrations still fit their model."""

from dataclasses import asdict
from typing import Any

from app.settings.defaults import core_settings
from core.answers import ENGINE_VERSION
from core.settings import Settings
from model_store.formats import ModelSnapshot
from model_store.models import StoredCalibration, StoredModel
from model_store.revisions import Revision
from model_store.variants import snapshot_of

MATCHED_SETTINGS = (
    *("source", "theta", "sigma", "samples", "spread", "norm", "method", "max_changes"),
    *("tier", "tolerance", "months", "soonest"),
)
# What a calibration counts as having, where it was stored before the term existed.
DEFAULT_TERMS = {name: getattr(Settings(), name) for name in MATCHED_SETTINGS} | {
    "revision": 1,
    "tier's cutoff": None,
}


def terms_of(snapshot: ModelSnapshot, revision: Revision, settings: Settings) -> dict[str, Any]:
    """Return what a request and a calibration must have in common, as JSON data. Names play no part."""
    files = {"live file": snapshot.file_id, "variants or weights": sorted(map(list, snapshot.hedged))}
    decision = {
        "revision": revision.equivalent_to,
        "tier's cutoff": settings.tier and revision.cutoff(settings.tier),
    }
    return files | decision | {name: getattr(settings, name) for name in MATCHED_SETTINGS}


def stored_terms(calibration: StoredCalibration) -> dict[str, Any]:
    return {**DEFAULT_TERMS, **calibration.terms}


def limits_of(settings: Settings) -> dict[str, Any]:
    """Return the settings that decide whether the promise covers a matching request, as JSON data."""
    constraints = {
        name: given
        for name, constraint in settings.constraints.items()
        if (given := {key: value for key, value in asdict(constraint).items() if value is not None})
    }
    limits = {"constraints": constraints, "max_cost": settings.max_cost, "seed": settings.seed}
    return limits | ({"counteroffers": settings.counteroffers} if settings.counteroffers else {})


def settings_of(calibration: StoredCalibration) -> dict[str, Any]:
    terms = stored_terms(calibration)
    return {name: terms[name] for name in MATCHED_SETTINGS}


def is_current(model: StoredModel, calibration: StoredCalibration) -> bool:
    """Return whether the calibration measured the model as it is now, with this version of the engine."""
    return calibration.engine_version == ENGINE_VERSION and _fits(model, calibration, None)


def variant_of(model: StoredModel, calibration: StoredCalibration) -> str | None:
    """Return the live variant if the calibration fits it, or else another that it would fit if live."""
    file_id = stored_terms(calibration)["live file"]
    names = (each.name for each in (model.live, *model.variants.values()) if each.file_id == file_id)
    return next((name for name in names if _fits(model, calibration, name)), None)


def _fits(model: StoredModel, calibration: StoredCalibration, variant: str | None) -> bool:
    """Return whether the live file, the weighted variants and the decision are those that were calibrated.

    With `variant`, that one is taken to be live.
    """
    settings, snapshot = (
        core_settings(settings_of(calibration)),
        snapshot_of(model, hedged=True, variant=variant),
    )
    return stored_terms(calibration) == terms_of(snapshot, model.revision, settings)
