"""Start a mailing, and give its letters as one file."""

import asyncio
import json
import re
from collections.abc import AsyncIterator

from app.jobs.service import row_pages, start_job
from app.mailings.printing import Pdf, PdfJoiner, ZipJoiner
from app.mailings.schemas import KIND, MailingRequest
from app.services import Services
from core.languages.catalog import check_language
from model_store.encoding import decode
from model_store.errors import Conflict
from model_store.formats import BatchParams, MailingParams
from model_store.jobs import ReadRow, StoredJob, find_job
from model_store.letters import read_documents
from model_store.storage import Storage

FIELDS = ("row", "reference", "name", "status", "counterfactual_id", "letter_id")
HEADER = (*FIELDS, "holds", "hold_messages")
LETTERS_AT_ONCE = 50


async def start_mailing(services: Services, request: MailingRequest) -> StoredJob:
    if request.language is not None:
        check_language(request.language, "language")
    batch = await services.storage.read(find_job, request.batch_id, "batch", "batch_id")
    if batch.status != "succeeded":
        message = f"The batch's status is {batch.status}, and a mailing needs one that has succeeded."
        raise Conflict("batch_not_usable", message, "batch_id")
    if not decode(BatchParams, batch.params).search.store:
        message = (
            "The batch did not store its advice, which letters cite. Run it again with store set to true."
        )
        raise Conflict("batch_not_usable", message, "batch_id")
    named = request.columns.model_dump(exclude_none=True)
    columns = {detail: [names] if isinstance(names, str) else names for detail, names in named.items()}
    report = request.credit_report.model_dump(mode="json", exclude_none=True) if request.credit_report else {}
    params = MailingParams(batch.id, columns, request.language, report)
    return await start_job(services, KIND, batch.model_id, params, batch.file_name)


def cells(row: ReadRow) -> list[object]:
    fields = json.loads(row.body)
    codes, messages = ([hold[part] for hold in fields["holds"]] for part in ("code", "message"))
    return [*map(fields.get, FIELDS), "; ".join(codes), " ".join(messages)]


async def joined(
    storage: Storage, job: StoredJob, joiner: PdfJoiner | ZipJoiner, *, only_new: bool
) -> AsyncIterator[bytes]:
    """The file is made from the stored letters on each request, so it never has one that was erased."""
    seen = {None}
    async for page in row_pages(storage, job, LETTERS_AT_ONCE):
        names = {}
        for row in (json.loads(each.body) for each in page):
            if row["letter_id"] not in seen and (row["status"] == "issued" or not only_new):
                seen.add(row["letter_id"])
                names[row["letter_id"]] = _file_name(row["row"], row["reference"])
        found = await storage.read(read_documents, list(names), "pdf")
        yield await asyncio.to_thread(joiner.add, [Pdf(names[id], found[id]) for id in names if id in found])
    yield await asyncio.to_thread(joiner.end)


def _file_name(row: int, reference: str | None) -> str:
    """The row comes first, so that no two names are the same and they sort as the table does."""
    plain = re.sub(r"[^\w-]+", "_", reference or "")[:50]
    return f"{row:06d}{'-' * bool(plain)}{plain}.pdf"
