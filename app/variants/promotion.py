"""Make a variant live, behind an audit where the pipeline asks for one."""

import sqlalchemy as sa

from app.audits.orders import KIND, AuditOrder, AuditResult
from app.encoding import decode
from app.variants.schemas import Promotion
from model_store.errors import Conflict
from model_store.jobs import StoredJob, find_job
from model_store.models import StoredModel
from model_store.variants import promote_variant


def promote(connection: sa.Connection, model_id: str, name: str, gate: Promotion) -> StoredModel:
    """Run in a transaction, which a failed gate undoes."""
    model = promote_variant(connection, model_id, name)
    if gate.audit_id is not None and gate.min_validity is not None:
        _require_pass(find_job(connection, gate.audit_id, KIND, "audit_id"), model, gate.min_validity)
    return model


def _require_pass(audit: StoredJob, model: StoredModel, min_validity: float) -> None:
    audited = decode(AuditOrder, audit.order).lineup
    if (audited.fingerprint, audited.file_id) != (model.fingerprint, model.live.file_id):
        message = f"That audit is of another file or model. Audit the variant {model.live_variant}."
        raise Conflict("audit_mismatch", message, "audit_id")
    if audit.status != "succeeded":
        raise Conflict(
            "audit_not_passed", f"The audit has no result: its status is {audit.status}.", "audit_id"
        )
    result = decode(AuditResult, audit.result)
    if result.validity is None:
        raise Conflict("audit_not_passed", "The audit checked no advice, so it shows nothing.", "audit_id")
    if result.validity < min_validity:
        message = (
            f"The variant breaks {result.broken:,} of {result.checked:,} pieces of advice. "
            f"Its validity of {result.validity:.6g} is below {min_validity:g}."
        )
        raise Conflict("audit_not_passed", message, "min_validity")
