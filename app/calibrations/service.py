"""Start a calibration, and describe a finished one. `promises` puts it to use."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from app.calibrations.defaults import default_target
from app.calibrations.promises import findings_of
from app.calibrations.schemas import KIND, CalibrationRequest, FinishedCalibration
from app.calibrations.terms import settings_of, stored_terms, variant_of
from app.jobs.service import start_job
from app.services import Services
from app.settings.defaults import cached_schema, check_settings, core_settings, request_fields
from app.settings.schemas import AdviceSettings
from core.answers import ENGINE_VERSION
from core.errors import inside
from core.settings import Settings
from model_store.errors import Conflict
from model_store.files import find_file
from model_store.formats import Basis, CalibrationParams, ModelSnapshot, StandIn
from model_store.jobs import StoredJob
from model_store.models import StoredCalibration, StoredModel, Variant, find_model
from model_store.variants import snapshot_of


async def start_calibration(services: Services, request: CalibrationRequest) -> StoredJob:
    """Start the job. Its settings and variants are fixed here, and its file is first read by a worker."""
    model = await services.storage.read(find_model, request.model_id, "model_id")
    file = await services.storage.read(find_file, request.file_id, "file_id")
    settings = core_settings(request_fields(model, request.given()))
    await asyncio.to_thread(_check, model, settings, request.locks)
    params = calibration_params(
        model,
        settings,
        request.file_id,
        request.applicants,
        request.locks,
        request.groups,
        variant=request.variant,
    )
    return await start_job(services, KIND, model.id, params, file.name)


def _check(model: StoredModel, settings: Settings, locks: Sequence[str]) -> None:
    check_settings(model.definition, settings)
    for index, name in enumerate(locks):
        with inside(f"locks.{index}"):
            cached_schema(model.definition).column(name)


def calibration_params(
    model: StoredModel,
    settings: Settings,
    file_id: str,
    applicants: int,
    locks: Sequence[str],
    groups: Sequence[str],
    *,
    variant: str | None = None,
    target: float | None = None,
) -> CalibrationParams:
    """Return the parameters of a calibration on the variants that the model has now."""
    snapshot = snapshot_of(model, hedged=True, variant=variant)
    if (basis := basis_of(model, snapshot)) is None:
        message = (
            "A calibration needs retrains to judge the advice, and this model has none of positive weight. "
            f"Add about 20 with `trex variants add {model.id} FOLDER`, or fit stand-ins with `trex refit`."
        )
        raise Conflict("no_retrains", message, "model_id")
    return CalibrationParams(
        snapshot,
        settings,
        file_id,
        applicants,
        ENGINE_VERSION,
        basis=basis,
        locks=list(dict.fromkeys(locks)),
        target=target,
        groups=groups,
        stand_ins=stand_ins_of(model, snapshot),
        discount=max((judge.refit.discount for judge in _judges(model, snapshot) if judge.refit), default=0),
    )


def stand_ins_of(model: StoredModel, snapshot: ModelSnapshot) -> list[StandIn]:
    """Return the refits that can play the live model in a double bootstrap, if there are at least two."""
    origins = {judge.file_id: judge.refit for judge in _judges(model, snapshot)}
    found = [
        StandIn(file_id, origin.refits) for file_id, origin in origins.items() if origin and origin.refits
    ]
    return found if len(found) > 1 else []


def _judges(model: StoredModel, snapshot: ModelSnapshot) -> list[Variant]:
    return [each for each in model.variants.values() if each.weight and each.file_id != snapshot.file_id]


def basis_of(model: StoredModel, snapshot: ModelSnapshot) -> Basis | None:
    """Return what kind of variants can judge the advice of the snapshot's live file, if any can."""
    if not (judges := _judges(model, snapshot)):
        return None
    return "refits" if any(judge.refit for judge in judges) else "retrains"


def describe(model: StoredModel, calibration: StoredCalibration) -> FinishedCalibration:
    """Describe a finished calibration, and say whether it still matches the model and the engine."""
    variant = variant_of(model, calibration) if calibration.engine_version == ENGINE_VERSION else None
    return FinishedCalibration(
        id=calibration.id,
        file_id=stored_terms(calibration)["live file"],
        current=variant == model.live_variant,
        variant=variant,
        backs_default=variant is not None and _default_calibration_id(model, variant) == calibration.id,
        basis=calibration.basis,
        settings=AdviceSettings.model_validate({**settings_of(calibration), **calibration.limits}),
        result=findings_of(calibration),
    )


def _default_calibration_id(model: StoredModel, variant: str) -> str | None:
    """Return the calibration that would give the default promise, with this variant live."""
    if "target_validity" in model.defaults:
        with suppress(Conflict):
            target = default_target(model, variant)
            return None if target.caveat else target.calibration_id
    return None
