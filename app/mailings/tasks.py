"""The steps of a mailing. A chunk is a range of its batch's rows, so it holds nothing about an applicant."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from pydantic import ValidationError

from app.jobs.steps import JobPlan, JobResult
from app.letters.schemas import Addressee
from app.letters.tasks import Draft, Drafter, Order, digest_of, order_of
from app.mailings.columns import RowReader, find_columns, is_day_first
from app.mailings.schemas import RowStatus
from app.pool.workspace import Workspace
from core.errors import Fault, InputError
from core.letters.holds import Hold
from core.letters.particulars import Jurisdiction
from model_store.chunks import ChunkResult
from model_store.database import Connection, Database
from model_store.encoding import decode, encode
from model_store.formats import BatchLayout, MailingLayout, MailingParams
from model_store.jobs import JobRow, ReadRow, StoredJob, find_job, read_rows
from model_store.letters import (
    MOST_LETTERS,
    LetterFilter,
    add_letter,
    find_earlier_letter,
    hold_advice,
    list_letters,
)

# About a second of work.
CHUNK_ROWS = 64
# The hold of a row that cannot be read.
INVALID_ROW = "invalid_row"
# The hold of an application that already has a letter, to another address say.
ALREADY_SENT = "already_sent"


class Outcome(NamedTuple):
    """What becomes of a row. One that is to be `issued` has a `draft`, which is not stored yet."""

    number: int
    record: Mapping[str, Any]
    status: RowStatus
    name: str | None = None
    holds: Sequence[Hold] = ()
    letter_id: str | None = None
    draft: Draft | None = None


def plan(workspace: Workspace, job: StoredJob) -> JobPlan:
    params, database = decode(MailingParams, job.params), workspace.database
    batch = decode(BatchLayout, database.read(find_job, params.batch_id, "batch").facts)
    columns = find_columns(params.columns, batch.extras, batch.features)
    has_agency = params.credit_report or "agency_name" in columns
    if "score" in columns and not has_agency:
        message = "a notice must name their agency. Give a credit_report with it, or a column agency_name."
        raise InputError(
            "credit_report", f"The table has bureau scores in {columns['score'][0]}, so {message}"
        )
    ranges, dates, total = [], set[str](), 0
    for page in _pages(database, params.batch_id):
        ranges.append(encode([page[0].number, page[-1].number]))
        dates |= {RowReader(json.loads(row.body)["columns"], columns).text("score_date")[:10] for row in page}
        total += len(page)
    layout = MailingLayout(columns, is_day_first(dates, _jurisdiction(Drafter(workspace, job.model_id))))
    return JobPlan(total, ranges, layout)


def run(workspace: Workspace, job: StoredJob, chunk: bytes) -> ChunkResult:
    params, layout = decode(MailingParams, job.params), decode(MailingLayout, job.facts)
    (first, last), database = json.loads(chunk), workspace.database
    page = [
        row for row in database.read(read_rows, params.batch_id, first - 1, CHUNK_ROWS) if row.number <= last
    ]
    # If the batch was deleted meanwhile, the mailing fails rather than look complete.
    database.read(find_job, params.batch_id, "batch")
    drafter = Drafter(workspace, job.model_id)
    outcomes = [_outcome(database, drafter, params, layout, row, job.created_at) for row in page]
    rows: list[JobRow] = []
    return ChunkResult(done=len(page), rows=rows, commit=partial(_store, outcomes, rows))


def finish(workspace: Workspace, job: StoredJob, outputs: Iterator[bytes]) -> JobResult:
    counts = Counter(
        json.loads(row.body)["status"] for page in _pages(workspace.database, job.id) for row in page
    )
    return JobResult({**counts, "columns": decode(MailingLayout, job.facts).columns})


def _pages(database: Database, job_id: str) -> Iterator[list[ReadRow]]:
    after = -1
    while page := database.read(read_rows, job_id, after, CHUNK_ROWS):
        yield page
        after = page[-1].number


def _jurisdiction(drafter: Drafter) -> Jurisdiction:
    """Without a creditor every letter is held, whichever way its address is written."""
    return drafter.creditor.jurisdiction if drafter.creditor else "us"


def _outcome(
    database: Database,
    drafter: Drafter,
    params: MailingParams,
    layout: MailingLayout,
    row: ReadRow,
    began: datetime,
) -> Outcome:
    record = json.loads(row.body) | json.loads(row.advice or "{}")
    outcome = partial(Outcome, row.number, record)
    if record["status"] == "invalid":
        return outcome("held", holds=[Hold(INVALID_ROW, f"{record['message']} Correct the row.")])
    if record["status"] == "already_approved":
        return outcome("approved")
    reader = RowReader(drafter.known_values(record) | record["columns"], layout.columns)
    try:
        order = _order(reader, params, layout, _jurisdiction(drafter))
    except InputError as error:
        if letter_id := database.read(find_earlier_letter, record["id"], None):
            return outcome("already_issued", reader.text("name"), letter_id=letter_id)
        return outcome("held", reader.text("name"), [Hold(INVALID_ROW, f"{error} Correct the row.")])
    if letter_id := database.read(find_earlier_letter, record["id"], digest_of(record, order)):
        return outcome("already_issued", order.recipient.name, letter_id=letter_id)
    if hold := database.read(_sent_otherwise, record, order, began):
        return outcome("held", order.recipient.name, [hold])
    try:
        draft = drafter.draft(record, order)
    except InputError as error:
        return outcome("held", order.recipient.name, [Hold(INVALID_ROW, f"{error} Correct the row.")])
    return outcome("issued" if draft.letter else "held", order.recipient.name, draft.holds, draft=draft)


def _sent_otherwise(
    connection: Connection, record: Mapping[str, Any], order: Order, before: datetime
) -> Hold | None:
    """Return a hold if this application has a letter from before the mailing, with other particulars.

    Only a person can tell whether a second one is due. Joint applicants in one table each get their own.
    """
    if not record["reference"]:
        return None
    wanted = LetterFilter(model_id=record["model_id"], reference=record["reference"], until=before)
    for letter in list_letters(connection, wanted, None, MOST_LETTERS):
        earlier = decode(
            Order, encode({name: letter.fields[name] for name in ("recipient", "credit_report")})
        )
        if letter.digest == digest_of(record, earlier):
            other = "credit report" if earlier.recipient == order.recipient else "name or address"
            message = (
                f"This application got the letter {letter.id} on {letter.issued_on}, with another {other}. "
                f"If a second one is due, issue it with `trex letter {letter.advice_id} --to NAME --address "
                "LINE`, and any --credit-report, or with POST /v1/letters."
            )
            return Hold(ALREADY_SENT, message)
    return None


def _order(
    reader: RowReader, params: MailingParams, layout: MailingLayout, jurisdiction: Jurisdiction
) -> Order:
    fields = {
        "recipient": reader.recipient(jurisdiction),
        "credit_report": reader.credit_report(params.credit_report, layout.is_day_first),
        "language": reader.language() or params.language,
    }
    try:
        return order_of(Addressee.model_validate(fields, strict=False))
    except ValidationError as error:
        first, *more = (
            Fault(".".join(map(str, each["loc"])), each["msg"].removeprefix("Value error, ") + ".")
            for each in error.errors()
        )
        raise InputError(*first, *more) from None


def _store(outcomes: Sequence[Outcome], rows: list[JobRow], connection: Connection) -> None:
    """Store the letters, and fill in the job's `rows`, in the transaction that completes the chunk.

    Only here is it known whether an applicant was erased meanwhile, or got a letter from another mailing.
    """
    clients = hold_advice(connection, [each.record["id"] for each in outcomes if each.record.get("id")])
    for number, record, status, name, holds, letter_id, draft in outcomes:
        if (advice_id := record.get("id")) and advice_id not in clients:
            continue
        if draft and draft.letter and draft.documents:
            letter_id = draft.letter.id
            if not add_letter(connection, draft.letter, draft.documents, clients[record["id"]]):
                status, letter_id = (
                    "already_issued",
                    find_earlier_letter(connection, record["id"], draft.letter.digest),
                )
        body = {
            "row": number,
            "reference": record["reference"],
            "name": name,
            "status": status,
            "counterfactual_id": advice_id,
            "letter_id": letter_id,
            "holds": holds,
        }
        rows.append(JobRow(number, encode(body).decode(), advice_id, record["reference"]))
