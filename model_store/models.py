"""Registered models and their variants.

Whatever changes a model goes through `change_model`. A replica then learns from one small read, `is_current`,
whether its copy of the model is still true.
"""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from core.arrays import Array
from core.features.schema import Schema
from model_store.database import insert_if_absent
from model_store.errors import Conflict
from model_store.files import missing_file
from model_store.formats import Basis, KeptPromise, PromiseWatch, RefitOrigin
from model_store.revisions import REVISION_COLUMNS, Revision, add_revision, drop_old_samples, missing_model
from model_store.storage import Storage
from model_store.tables import calibrations, models, now, revisions, variants

FIRST_VARIANT = "base"


@dataclass(frozen=True, kw_only=True)
class Variant:
    """`warnings` are about the file, each as `{code, message}`. `refit` is None for a lender's own file.

    `parity` says under which `revision` the file gave the lender's own scores, and how closely. For a network
    that was trained here there are no other scores, so it has the revision alone.
    """

    name: str
    file_id: str
    weight: float
    search: str
    format: str = "onnx"
    warnings: Sequence[Mapping[str, str]] = field(default_factory=list)
    refit: RefitOrigin | None = None
    parity: Mapping[str, Any] | None = None
    created_at: datetime = field(default_factory=now)


@dataclass(frozen=True, kw_only=True)
class StoredCalibration:
    """A finished calibration. `id` is that of its job, and `findings` is the JSON of the job's result."""

    id: str
    terms: Mapping[str, Any]
    limits: Mapping[str, Any]
    findings: str
    engine_version: str
    basis: Basis = "retrains"


def _new_etag() -> str:
    """Return a new etag.

    It is random, so a model that is registered again is never taken for a deleted one.
    """
    return secrets.token_hex(12)


@dataclass(frozen=True, kw_only=True)
class StoredModel:
    """A model as it is now. `etag` changes whenever anything of it does.

    `fingerprint` stands for the registration, to tell a repeat of it from another model with the same id.
    The `calibrations` come newest first. `kept_promise` is set while the defaults have `keep_promise`.
    """

    id: str
    fingerprint: str
    revision: Revision
    defaults: Mapping[str, Any]
    live_variant: str
    variants: Mapping[str, Variant]
    calibrations: list[StoredCalibration] = field(default_factory=list)
    kept_promise: KeptPromise | None = None
    promise_watch: PromiseWatch | None = None
    etag: str = field(default_factory=_new_etag)
    created_at: datetime = field(default_factory=now)

    @property
    def definition(self) -> str:
        return self.revision.definition

    @property
    def live(self) -> Variant:
        return self.variants[self.live_variant]


MODEL_COLUMNS = [column.name for column in fields(StoredModel) if column.name in models.c]
VARIANT_COLUMNS = [column.name for column in fields(Variant)]
_ETAG = sa.select(models.c.etag).where(models.c.id == sa.bindparam("id"))


def add_model(connection: sa.Connection, model: StoredModel, reference: Array | None) -> StoredModel:
    """Store a model with its variants.

    A repeated registration returns the stored model. Run in a transaction.
    """
    values = {name: getattr(model, name) for name in MODEL_COLUMNS}
    try:
        if insert_if_absent(connection, models, **values, reference_file_id=model.revision.reference_file_id):
            add_revision(connection, model.id, model.revision, reference)
            rows = [{"model_id": model.id, **vars(variant)} for variant in model.variants.values()]
            connection.execute(variants.insert(), rows)
    except sa.exc.IntegrityError:
        raise missing_file() from None
    return find_repeat(connection, model.id, model.fingerprint) or model


def find_repeat(connection: sa.Connection, model_id: str, fingerprint: str) -> StoredModel | None:
    """Return the model that this very registration made before, or None if the id is free."""
    found = _load(connection, models.c.id == model_id)
    if found and found[0].fingerprint != fingerprint:
        raise Conflict("id_taken", "Another model has this id. Choose another, or delete that model.", "id")
    return found[0] if found else None


def find_etag(connection: sa.Connection, model_id: str) -> str | None:
    return connection.scalar(_ETAG, {"id": model_id})


async def is_current(storage: Storage, model: StoredModel) -> bool:
    return await storage.fast_path.read(_ETAG, {"id": model.id}) == (model.etag,)


def find_model(connection: sa.Connection, model_id: str, field: str = "") -> StoredModel:
    """Return a model. If there is none, the error names `field` as the request's field at fault."""
    if not (found := _load(connection, models.c.id == model_id)):
        raise missing_model(field)
    return found[0]


def list_models(connection: sa.Connection, after: str | None, limit: int) -> Sequence[StoredModel]:
    page = sa.select(models.c.id).where(models.c.id > (after or "")).order_by(models.c.id).limit(limit)
    return _load(connection, models.c.id.in_(page))


def all_etags(connection: sa.Connection) -> dict[str, str]:
    """Return the etag of each model by its id, the newest model first."""
    query = sa.select(models.c.id, models.c.etag).order_by(models.c.created_at.desc())
    return {row.id: row.etag for row in connection.execute(query)}


def etags_with_kept_promise(connection: sa.Connection) -> dict[str, str]:
    """Return the etag of each model that keeps its promise, by the model's id."""
    query = sa.select(models.c.id, models.c.etag).where(models.c.kept_promise.is_not(None))
    return dict(connection.execute(query).all())


def change_model(connection: sa.Connection, model_id: str, **changes: Any) -> StoredModel:
    """Change a model's columns, if any, and mark it as changed. Its row stays locked until the commit."""
    connection.execute(models.update().filter_by(id=model_id).values(etag=_new_etag(), **changes))
    return find_model(connection, model_id)


def revise_model(
    connection: sa.Connection,
    model_id: str,
    revision: Revision,
    sample: Array | None,
    defaults: Mapping[str, Any],
) -> StoredModel:
    """Make `revision` the model's present one.

    `sample` is drawn from its reference data. Run in a transaction.
    """
    drop_old_samples(connection, model_id, before=revision.number - 1)
    add_revision(connection, model_id, revision, sample)
    columns = {"revision_number": revision.number, "reference_file_id": revision.reference_file_id}
    try:
        return change_model(connection, model_id, defaults=defaults, **columns)
    except sa.exc.IntegrityError:
        raise missing_file("reference_file_id") from None


def delete_model(connection: sa.Connection, model_id: str) -> None:
    try:
        deleted = connection.execute(models.delete().filter_by(id=model_id)).rowcount
    except sa.exc.IntegrityError:
        raise Conflict("model_in_use", "Stored advice cites this model. Delete that advice first.") from None
    if not deleted:
        raise missing_model()


def _load(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> list[StoredModel]:
    """Load models in one statement, so that each has its revision and variants of the same moment."""
    parts = (models, MODEL_COLUMNS), (revisions, REVISION_COLUMNS), (variants, VARIANT_COLUMNS)
    is_present = (revisions.c.model_id == models.c.id) & (revisions.c.number == models.c.revision_number)
    query = (
        sa.select(*(table.c[name] for table, names in parts for name in names))
        .select_from(models.join(revisions, is_present).join(variants))
        .where(condition)
        .order_by(models.c.id, variants.c.name)
    )
    first, second, found = len(MODEL_COLUMNS), len(MODEL_COLUMNS) + len(REVISION_COLUMNS), []
    for values, rows in groupby(connection.execute(query), key=lambda row: row[:second]):
        own = [Variant(**dict(zip(VARIANT_COLUMNS, row[second:], strict=True))) for row in rows]
        revision = Revision(**dict(zip(REVISION_COLUMNS, values[first:], strict=True)))
        columns = dict(zip(MODEL_COLUMNS, values[:first], strict=True))
        found.append(StoredModel(**columns, revision=revision, variants={each.name: each for each in own}))
    # Calibrations are read after the etag. A change in between then makes the copy look stale, and never
    # falsely current.
    return [replace(model, calibrations=_calibrations(connection, model.id)) for model in found]


def _calibrations(connection: sa.Connection, model_id: str) -> list[StoredCalibration]:
    query = sa.select(*(calibrations.c[column.name] for column in fields(StoredCalibration)))
    rows = connection.execute(query.filter_by(model_id=model_id).order_by(calibrations.c.id.desc()))
    return [StoredCalibration(**row._asdict()) for row in rows]


def schema_of(definition: str) -> Schema:
    fields = json.loads(definition)
    money = fields.get("currency"), fields.get("monthly_budget_share")
    return Schema.from_json(fields["features"], fields["rules"], fields.get("policy", ()), *money)
