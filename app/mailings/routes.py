import json
from typing import Annotated, Literal

from fastapi import Query
from fastapi.responses import StreamingResponse

from app.http.fields import Text
from app.http.problems import problems
from app.http.routing import ServicesDep, binary_content, resource_router
from app.jobs.service import ROW_RESPONSES, RowFormat, require_ended, stream_rows
from app.mailings.printing import PdfJoiner, ZipJoiner
from app.mailings.schemas import KIND, Mailing, MailingRequest, RowStatus
from app.mailings.service import HEADER, cells, joined, start_mailing
from model_store.jobs import ReadRow, find_job

router = resource_router("mailings")

MEDIA_TYPES = {"pdf": "application/pdf", "zip": "application/zip"}
_CONTENT = binary_content(*MEDIA_TYPES.values())


@router.post("", status_code=202, responses=problems(404, 409))
async def create_mailing(request: MailingRequest, services: ServicesDep) -> Mailing:
    """Start a job that issues a letter for each decline of a batch, unless it has one or is held."""
    return Mailing.of(await start_mailing(services, request))


@router.get("/{mailing_id}", responses=problems(404))
async def get_mailing(mailing_id: Text, services: ServicesDep) -> Mailing:
    """A mailing's progress, and at its end the counts by status."""
    return Mailing.of(await services.storage.read(find_job, mailing_id, KIND))


@router.get("/{mailing_id}/rows", response_class=StreamingResponse, responses=ROW_RESPONSES)
async def stream_mailing_rows(
    mailing_id: Text, services: ServicesDep, format: RowFormat = "jsonl", status: RowStatus | None = None
) -> StreamingResponse:
    """What became of each row. With `status=held`, it is the list of those held, with the causes."""
    job = await services.storage.read(find_job, mailing_id, KIND)

    def is_wanted(row: ReadRow) -> bool:
        return status in (None, json.loads(row.body)["status"])

    return stream_rows(
        services.storage, job, format, lambda row: row.body, HEADER, cells, is_wanted, for_excel=True
    )


@router.get(
    "/{mailing_id}/document",
    response_class=StreamingResponse,
    responses={200: {"content": _CONTENT}, **problems(404, 409)},
)
async def stream_mailing_document(
    mailing_id: Text,
    services: ServicesDep,
    format: Annotated[
        Literal["pdf", "zip"], Query(description="One PDF to print, or a ZIP with a PDF for each letter.")
    ] = "pdf",
    only_new: Annotated[bool, Query(description="Leave out the letters that were issued before.")] = False,
    duplex: Annotated[
        bool, Query(description="Add blank pages, so that on two-sided paper each letter begins a sheet.")
    ] = True,
) -> StreamingResponse:
    """The letters of a mailing that has ended, in the table's order."""
    job = await services.storage.read(find_job, mailing_id, KIND)
    require_ended(job)
    joiner = PdfJoiner(duplex=duplex) if format == "pdf" else ZipJoiner()
    content = joined(services.storage, job, joiner, only_new=only_new)
    return StreamingResponse(content, media_type=MEDIA_TYPES[format])
