"""Tell whether an audit's result still holds, since the file, the decision and the advice can change."""

import json

from app.audits.schemas import AuditResult
from core.answers import Notice
from model_store.database import Connection
from model_store.encoding import decode
from model_store.errors import NotFound
from model_store.formats import AuditParams
from model_store.jobs import StoredJob
from model_store.models import StoredModel, find_model
from model_store.revisions import find_revision
from model_store.selection import count_advice, select_advice

MISMATCH = "audit_mismatch"


def audit_warnings(connection: Connection, audit: StoredJob) -> list[Notice]:
    """Return warnings that say why the audit's result no longer holds for its variant, if it does not."""
    if audit.status != "succeeded":
        return []
    result = decode(AuditResult, audit.result)
    try:
        mismatch = why_it_mismatches(
            connection, audit, find_model(connection, audit.model_id), result.variant
        )
    except NotFound:
        mismatch = "The audited model has been deleted."
    return [Notice(MISMATCH, mismatch)] if mismatch else _outdated_warnings(connection, audit)


def why_it_mismatches(connection: Connection, audit: StoredJob, model: StoredModel, name: str) -> str | None:
    """Return why the audit says nothing about the model's variant of this name, or None if it does."""
    audited, variant = decode(AuditParams, audit.params).snapshot, model.variants.get(name)
    if variant is None or (audited.fingerprint, audited.file_id) != (model.fingerprint, variant.file_id):
        return f"That audit is of another file or model. Audit the variant {name}."
    if find_revision(connection, model.id, audited.revision).equivalent_to != model.revision.equivalent_to:
        return f"That audit is of revision {audited.revision}, which decides differently. Audit again."
    return None


def _outdated_warnings(connection: Connection, audit: StoredJob) -> list[Notice]:
    """Warn if advice was stored after the audit, by the audited model or the one whose advice it replayed."""
    model_ids = {audit.model_id, decode(AuditParams, audit.params).selection.model_id}
    # Ids sort by time. An audit that waited for a worker has also replayed advice that is newer than itself.
    last_id = max(audit.id, json.loads(audit.facts or "null") or "")
    selections = [select_advice(connection, each) for each in model_ids]
    if not (count := sum(count_advice(connection, selection, last_id) for selection in selections)):
        return []
    pieces = "1 piece of advice was" if count == 1 else f"{count:,} pieces of advice were"
    message = f"{pieces} stored after the audit, and not checked. A promotion behind it checks all advice."
    return [Notice("audit_outdated", message)]
