from fastapi.responses import StreamingResponse
from pydantic_core import from_json

from app.audits.schemas import KIND, Audit, AuditRequest
from app.audits.service import start_audit
from app.audits.standing import audit_warnings
from app.http.fields import Text
from app.http.problems import problems
from app.http.routing import ServicesDep, resource_router
from app.jobs.service import ROW_RESPONSES, RowFormat, stream_rows
from model_store.encoding import merged
from model_store.jobs import ReadRow, find_job

COLUMNS = ("id", "reference", "created_at", "status", "variant", "score", "audit_score")

router = resource_router("audits")


@router.post("", status_code=202, responses=problems(404, 413, 415))
async def create_audit(request: AuditRequest, services: ServicesDep) -> Audit:
    """Start a job that asks a variant whether it approves the counterfactuals of stored advice."""
    return Audit.of(await start_audit(services, request))


@router.get("/{audit_id}", responses=problems(404))
async def get_audit(audit_id: Text, services: ServicesDep) -> Audit:
    """Get an audit's progress. Once it has ended, this has its counts, and says if they are out of date."""
    job = await services.storage.read(find_job, audit_id, KIND)
    return Audit.of(job).model_copy(update={"warnings": await services.storage.read(audit_warnings, job)})


@router.get("/{audit_id}/rows", response_class=StreamingResponse, responses=ROW_RESPONSES)
async def stream_audit_rows(
    audit_id: Text, services: ServicesDep, format: RowFormat = "jsonl"
) -> StreamingResponse:
    """Get the stored advice that the variant would break, oldest first. Each record has its `audit_score`."""
    job = await services.storage.read(find_job, audit_id, KIND)
    return stream_rows(services.storage, job, format, _line, [*COLUMNS, "advice"], _cells)


def _line(row: ReadRow) -> str:
    assert row.advice
    return merged(row.advice, row.body)


def _cells(row: ReadRow) -> list[object]:
    record = from_json(_line(row))
    return [*map(record.get, COLUMNS), " ".join(change["text"] for change in record["changes"])]
