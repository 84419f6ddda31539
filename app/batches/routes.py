from functools import partial

from fastapi.responses import StreamingResponse

from app.batches.schemas import KIND, Batch, BatchRequest
from app.batches.service import cells, header, json_line, start_batch, wording_of
from app.http.fields import Text
from app.http.problems import problems
from app.http.routing import ServicesDep, resource_router
from app.jobs.service import ROW_RESPONSES, RowFormat, stream_rows
from model_store.encoding import decode
from model_store.formats import BatchLayout
from model_store.jobs import find_job

router = resource_router("batches")


@router.post("", status_code=202, responses=problems(404, 409, 413, 415))
async def create_batch(request: BatchRequest, services: ServicesDep) -> Batch:
    """Start a job that gives advice for every row of a file. It uses the model's variants as they are now."""
    return Batch.of(await start_batch(services, request))


@router.get("/{batch_id}", responses=problems(404))
async def get_batch(batch_id: Text, services: ServicesDep) -> Batch:
    """Get a batch's progress. Once it has ended, this has the number of rows with each status."""
    return Batch.of(await services.storage.read(find_job, batch_id, KIND))


@router.get("/{batch_id}/rows", response_class=StreamingResponse, responses=ROW_RESPONSES)
async def stream_batch_rows(
    batch_id: Text, services: ServicesDep, format: RowFormat = "jsonl"
) -> StreamingResponse:
    """Get the rows of a batch that has ended, in the file's order.

    Each has its `row` number from 0, the file's other `columns`, and an answer or else the status `invalid`.
    In a CSV file, a row with `holds` has none of the sentences for the applicant.
    """
    job = await services.storage.read(find_job, batch_id, KIND)
    layout = decode(BatchLayout, job.facts) if job.facts else BatchLayout([], [])
    row_cells = partial(cells, layout, await wording_of(services, job))
    return stream_rows(services.storage, job, format, json_line, header(layout), row_cells, for_excel=True)
