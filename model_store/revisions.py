"""Every definition that a model has had. A revision never changes, so old advice can still be read by it."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import sqlalchemy as sa

from core.arrays import Array
from model_store.errors import NotFound
from model_store.formats import ModelSnapshot
from model_store.tables import jobs, models, now, revisions


@dataclass(frozen=True, kw_only=True)
class Revision:
    """One revision. `definition` is the JSON of its features, rules, policy, classes, cutoffs and letter.

    `equivalent_to` is the number of the first revision that gives the same advice apart from its wording.
    `parity` compares the file with the lender's own scores, and names that file as `file_id`.
    """

    definition: str
    number: int = 1
    equivalent_to: int = 1
    reference_file_id: str | None = None
    parity: Mapping[str, Any] | None = None
    created_at: datetime = field(default_factory=now)

    @cached_property
    def fields(self) -> Mapping[str, Any]:
        """The definition as JSON data. That of an old revision lacks the fields that were added later."""
        return json.loads(self.definition)

    def cutoff(self, tier: str | None = None) -> float:
        """Return the cutoff of a tier, or else the model's own."""
        cutoffs = {each["name"]: each["cutoff"] for each in self.fields.get("tiers", ())}
        return cutoffs.get(tier, self.fields["cutoff"])


def score_changes(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return a definition's settings that change a score.

    To state an offset of 0 is the same as to state none.
    """
    return {name: value for name, value in fields.get("scoring", {}).items() if value or name == "fill_value"}


REVISION_COLUMNS = [column.name for column in fields(Revision)]
_REVISIONS = sa.select(*(revisions.c[name] for name in REVISION_COLUMNS))


def add_revision(connection: sa.Connection, model_id: str, revision: Revision, sample: Array | None) -> None:
    """Store a revision. `sample` has points of its reference data."""
    values = {name: getattr(revision, name) for name in REVISION_COLUMNS}
    connection.execute(
        revisions.insert(), {"model_id": model_id, "reference_sample": _to_npy(sample), **values}
    )


def find_revision(connection: sa.Connection, model_id: str, number: int) -> Revision:
    if (row := connection.execute(_REVISIONS.filter_by(model_id=model_id, number=number)).first()) is None:
        raise missing_model()
    return Revision(**row._asdict())


def list_revisions(
    connection: sa.Connection, model_id: str, before: int | None = None, limit: int | None = None
) -> list[Revision]:
    """Return a model's revisions, newest first."""
    query = _REVISIONS.filter_by(model_id=model_id).where(*([revisions.c.number < before] if before else []))
    rows = connection.execute(query.order_by(revisions.c.number.desc()).limit(limit))
    return [Revision(**row._asdict()) for row in rows]


def read_definition(connection: sa.Connection, snapshot: ModelSnapshot) -> tuple[str, Array | None]:
    """Return the definition and the reference sample of the revision that a snapshot was taken of."""
    query = sa.select(revisions.c.definition, revisions.c.reference_sample).join_from(revisions, models)
    is_same_model = (models.c.id == snapshot.model_id) & (models.c.fingerprint == snapshot.fingerprint)
    if not (
        row := connection.execute(query.where(is_same_model, revisions.c.number == snapshot.revision)).first()
    ):
        raise missing_model()
    return row.definition, np.load(io.BytesIO(row.reference_sample)) if row.reference_sample else None


def drop_old_samples(connection: sa.Connection, model_id: str, before: int) -> None:
    """Erase the applicants' rows that earlier revisions hold, unless a job may still be running on one."""
    is_busy = sa.exists().where(jobs.c.model_id == model_id, jobs.c.ended_at.is_(None))
    older = revisions.update().filter_by(model_id=model_id).where(revisions.c.number < before, ~is_busy)
    connection.execute(older.values(reference_sample=None))


def missing_model(field: str = "") -> NotFound:
    return NotFound("model_not_found", "No model has this id. GET /v1/models lists them.", field)


def _to_npy(points: Array | None) -> bytes | None:
    if points is None:
        return None
    np.save(content := io.BytesIO(), points)
    return content.getvalue()
