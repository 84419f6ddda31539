"""Register a model, and change its defaults. Nothing is stored until everything has been checked."""

import asyncio
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from app.calibrations.keeping import remember_promise, require_chosen_calibration, with_last_tau
from app.http.commits import commit
from app.models import tasks
from app.models.creditor import check_wording
from app.models.doubts import Warnings, require_confirmed
from app.models.schemas import Example, Model, Registration, Submission
from app.services import Services
from app.settings.defaults import check_settings, core_settings, overlay
from core.errors import inside, require
from model_store.database import Connection
from model_store.errors import Conflict
from model_store.files import hold_files, tables_for_renewal
from model_store.models import (
    FIRST_VARIANT,
    StoredModel,
    Variant,
    add_model,
    change_model,
    find_model,
    find_repeat,
    schema_of,
)
from model_store.revisions import Revision
from model_store.variants import snapshot_of

# σ and τ are derived from the reference data only where the registration gives none of these.
RISK_SETTINGS = ("sigma", "tau", "target_validity", "theta", "source")


EXAMPLE_SECONDS = 60


async def register(services: Services, body: Registration) -> Model:
    """Register a model. Repeating an earlier registration returns that model as it is now."""
    fingerprint = _fingerprint(body)
    if known := await services.storage.read(find_repeat, body.id, fingerprint):
        return await commit(services.storage, lambda _: Model.of(known))
    found, defaults = await inspect(services, body, body.file_id, body.format, body.reference_file_id)
    base = Variant(
        name=FIRST_VARIANT,
        file_id=body.file_id,
        weight=1.0,
        search=found.search,
        format=body.format,
        warnings=found.warnings,
    )
    model = StoredModel(
        id=body.id,
        fingerprint=fingerprint,
        revision=Revision(
            definition=found.definition, reference_file_id=body.reference_file_id, parity=found.parity
        ),
        defaults=defaults,
        live_variant=base.name,
        variants={base.name: base},
    )
    return await commit(
        services.storage, lambda connection: Model.of(add_model(connection, model, found.reference_sample))
    )


async def inspect(
    services: Services,
    body: Submission,
    file_id: str,
    format: str,
    reference_file_id: str | None,
    parity: Mapping[str, Any] | None = None,
    accepted: Warnings = (),
    *,
    is_new: bool = True,
) -> tuple[tasks.Inspection, dict[str, Any]]:
    """Try a definition on a file in the sandbox, and return what was found and the model's defaults.

    `accepted` are the warnings that the file already has as a variant.
    """
    definition, given = await check_body(body, reference_file_id)
    checks = [check.model_dump() for check in body.checks]
    candidate = tasks.Candidate(
        definition, file_id, format, checks, reference_file_id, is_stored=not is_new, parity=parity
    )
    derive_defaults = (is_new or body.defaults is not None) and given.keys().isdisjoint(RISK_SETTINGS)
    found = await services.sandbox.run(tasks.inspect, candidate, derive_defaults)
    if not (found.parity and found.parity["file_id"] == file_id):
        require_confirmed(found.warnings, accepted, (check.input for check in body.checks))
    return found, overlay(found.defaults, given)


async def check_body(body: Submission, reference_file_id: str | None) -> tuple[str, dict[str, Any]]:
    """Make the checks that need no file, and return the body's definition and the defaults that it gives."""
    message = "The lender's scores are read from the reference data. Give reference_file_id too."
    require(reference_file_id or not body.score_column, "score_column", message)
    check_wording(body.letter, has_creditor=body.creditor is not None)
    definition, given = json.dumps(body.stored()), overlay({}, body.defaults.given() if body.defaults else {})
    await asyncio.to_thread(check_defaults, given, definition)
    return definition, given


def _fingerprint(body: Registration) -> str:
    """Return the hash that identifies a registration.

    Fields at their default values are left out, so that a field which a later version adds changes no hash.
    """
    return hashlib.sha256(
        json.dumps(body.model_dump(exclude_defaults=True), sort_keys=True).encode()
    ).hexdigest()


def check_defaults(defaults: Mapping[str, Any], definition: str) -> None:
    """Refuse defaults that would make every request fail."""
    schema_of(definition)  # A fault of the features is not one of the defaults.
    with inside("defaults"):
        check_settings(definition, core_settings(defaults))


def change_defaults(connection: Connection, model_id: str, changes: Mapping[str, Any]) -> StoredModel:
    """Change a model's defaults.

    Run in a transaction, in which the model is locked so that no change is lost.
    """
    model = change_model(connection, model_id)
    defaults = overlay(model.defaults, changes)
    if "tau" not in changes:
        defaults = dict(with_last_tau(model, defaults))
    check_defaults(defaults, model.definition)
    model = change_model(connection, model_id, defaults=defaults)
    if changes.get("calibration_id"):
        require_chosen_calibration(model)
    return require_renewable(connection, model, remember_promise(connection, model_id))


def require_renewable(connection: Connection, before: StoredModel, model: StoredModel) -> StoredModel:
    """Return `model`, or raise if it has just begun to keep a promise whose tables were deleted."""
    is_new = model.kept_promise and not before.kept_promise
    if is_new and not hold_files(connection, tables_for_renewal(connection, model.id)):
        message = "The table behind the promise was deleted, and renewals need it. Upload it again."
        raise Conflict("no_calibration", message, "defaults.keep_promise")
    return model


async def find_example(services: Services, model_id: str, seed: int, *, may_be_real: bool) -> Example:
    """Return an applicant from the model's reference data if that is allowed, and else a synthetic one."""
    model = await services.storage.read(find_model, model_id)
    snapshot, synthetic = (
        snapshot_of(model, hedged=False),
        not (may_be_real and model.revision.reference_file_id),
    )
    row = await services.pool.run(tasks.example, snapshot, synthetic, seed, seconds=EXAMPLE_SECONDS)
    return Example(input=dict(row), synthetic=synthetic)
