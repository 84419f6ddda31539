"""Start a job, and stream its rows a page at a time."""

import asyncio
import csv
import io
import re
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import Literal

from fastapi.responses import StreamingResponse

from app.http.commits import commit
from app.http.problems import problems
from app.jobs.schemas import Job
from app.services import Services
from model_store.database import Connection
from model_store.encoding import encode
from model_store.errors import Conflict
from model_store.files import file_ids_in, hold_files, missing_file
from model_store.jobs import ACTIVE, ReadRow, StoredJob, add_job, find_job, read_rows
from model_store.storage import Storage

JSON_LINES, CSV = "application/x-ndjson", "text/csv"
PAGE_ROWS = 200
# Without it, Excel reads a CSV file in the system's old encoding, and garbles € and ü.
BYTE_ORDER_MARK = "\ufeff"
RowFormat = Literal["jsonl", "csv"]
# The `responses` of a route that streams rows.
_CONTENT = {media_type: {"schema": {"type": "string"}} for media_type in (JSON_LINES, CSV)}
ROW_RESPONSES = {200: {"content": _CONTENT}, **problems(404, 409)}
# This matches a cell that a spreadsheet would run as a formula. A plain number with a sign is none.
FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@＝＋－＠]|[\t\r])")


async def start_job(
    services: Services, kind: str, model_id: str, params: object, file_name: str | None = None
) -> StoredJob:
    """Store a job and wake the workers. `params` is a dataclass with everything that the job depends on."""
    job = StoredJob(kind=kind, model_id=model_id, params=encode(params).decode(), file_name=file_name)

    def add(connection: Connection) -> Job:
        if not hold_files(connection, file_ids_in(params)):
            raise missing_file()
        add_job(connection, job)
        return Job.of(job)

    await commit(services.storage, add)
    services.job_waiting.set()
    return job


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Write rows as CSV.

    Text that starts like a formula gets an apostrophe, so that spreadsheets do not run it.
    """
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def require_ended(job: StoredJob) -> None:
    if job.status in ACTIVE:
        raise Conflict("job_not_ended", f"The job is {job.status}. Its rows can be read when it has ended.")


async def row_pages(storage: Storage, job: StoredJob, size: int = PAGE_ROWS) -> AsyncIterator[list[ReadRow]]:
    after = -1
    while rows := await storage.read(read_rows, job.id, after, size):
        yield rows
        after = rows[-1].number
    # If the job was deleted meanwhile, the response breaks off rather than look complete.
    await storage.read(find_job, job.id)


def stream_rows(
    storage: Storage,
    job: StoredJob,
    format: RowFormat,
    line: Callable[[ReadRow], str],
    header: Sequence[str],
    cells: Callable[[ReadRow], Sequence[object]],
    keep: Callable[[ReadRow], bool] | None = None,
    for_excel: bool = False,
) -> StreamingResponse:
    """Stream the rows of a job that has ended. `line` gives a row's JSON, and `cells` its values for CSV."""
    require_ended(job)

    def render(page: list[ReadRow]) -> str:
        rows = filter(keep, page)
        return csv_text(map(cells, rows)) if format == "csv" else "".join(f"{line(row)}\n" for row in rows)

    async def pages() -> AsyncIterator[str]:
        yield BYTE_ORDER_MARK * for_excel + csv_text([header]) if format == "csv" else ""
        async for rows in row_pages(storage, job):
            yield await asyncio.to_thread(render, rows)

    return StreamingResponse(pages(), media_type=CSV if format == "csv" else JSON_LINES)
