"""The steps of a batch. A chunk holds its rows as JSON, so that only the plan reads the file."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from pydantic_core import from_json

from app.calibrations.watch import unless_stopped
from app.counterfactuals.records import make_record
from app.counterfactuals.tasks import explain_rows
from app.jobs.steps import JobPlan, JobResult, compute_for_one_step
from app.pool.workspace import Workspace
from app.tables.records import Record, Records
from core.answers import Answer
from core.errors import Fault, InputError
from core.features.feature import Row
from model_store.advice import Advice, add_advice
from model_store.chunks import ChunkResult
from model_store.encoding import decode, encode, merged
from model_store.files import open_file
from model_store.formats import BatchLayout, BatchParams, BatchRow, SearchParams
from model_store.jobs import JobRow, StoredJob
from model_store.models import find_model, schema_of
from model_store.revisions import read_definition

if TYPE_CHECKING:
    from core import Explainer

logger = logging.getLogger(__name__)

# A small file still makes enough chunks for several workers. A wide one makes chunks of fewer rows.
FEWEST_CHUNKS, FEWEST_ROWS, MOST_CELLS = 32, 16, 16_000
# A row's reference has to be what a single request accepts as its `reference`.
REFERENCE = re.compile(r"[^\x00-\x1f\x7f]{0,256}")
SEARCH_FAILED = "The search failed on this row, by a fault of the service. The workers' logs say where."


class Result(NamedTuple):
    status: str
    row: JobRow
    advice: Advice | None = None
    is_held: bool = False


def plan(workspace: Workspace, job: StoredJob) -> JobPlan:
    params = decode(BatchParams, job.params)
    snapshot = params.search.snapshot
    schema = schema_of(workspace.database.read(read_definition, snapshot)[0])
    records = Records(open_file(workspace.database, params.file_id), schema)
    column = params.reference_column and records.extra_name(params.reference_column, "reference_column")
    entries = (_entry(record, column) for record in records)
    most = max(1, MOST_CELLS // (len(schema) + len(records.extra_names)))
    size = min(max(len(records) // FEWEST_CHUNKS, FEWEST_ROWS), most)
    chunks = map(encode, iter(lambda: list(islice(entries, size)), []))
    return JobPlan(len(records), chunks, BatchLayout(list(schema.names), records.extra_names))


def run(workspace: Workspace, job: StoredJob, chunk: bytes) -> ChunkResult:
    params = decode(BatchParams, job.params).search
    if params.target:
        # The promise may have been stopped since the batch began.
        model = workspace.database.read(find_model, params.snapshot.model_id)
        params = replace(params, target=unless_stopped(params.target, model))
    # Load the model first, so that loading does not count against the time of the step.
    workspace.prepare(params.snapshot)
    entries = [BatchRow(*fields) for fields in from_json(chunk)]
    results = compute_for_one_step(partial(_explain, workspace, params), entries)
    rest, advice = entries[len(results) :], [result.advice for result in results if result.advice]
    counts = Counter(result.status for result in results) + Counter(held=sum(r.is_held for r in results))
    return ChunkResult(
        done=len(results),
        output=encode(counts),
        rest=encode(rest) if rest else None,
        rows=[result.row for result in results],
        commit=partial(add_advice, records=advice) if advice else None,
    )


def finish(workspace: Workspace, job: StoredJob, outputs: Iterator[bytes]) -> JobResult:
    return JobResult(sum((Counter(from_json(output)) for output in outputs), Counter[str]()))


def _entry(record: Record, column: str | None) -> BatchRow:
    faults = record.error.faults if record.error else ()
    reference = record.extras[column] if column else ""
    if column and not REFERENCE.fullmatch(reference):
        faults += (Fault(column, "A reference has at most 256 characters, on one line."),)
        reference = ""
    values = None if faults else record.row
    return BatchRow(record.number, record.line, reference or None, record.extras, values, faults)


def _explain(workspace: Workspace, params: SearchParams, entries: Sequence[BatchRow]) -> list[Result]:
    rows = [entry.values for entry in entries if entry.values is not None]
    answers = iter(_answers(workspace.explainer(params.snapshot), rows, params))
    results = []
    for entry in entries:
        if entry.values is None:
            results.append(_invalid(entry, entry.faults))
        elif isinstance(answer := next(answers), InputError):
            results.append(_invalid(entry, answer.faults))
        else:
            results.append(_answered(workspace, entry, params, answer))
    return results


def _answers(explainer: "Explainer", rows: Sequence[Row], params: SearchParams) -> list[Answer | InputError]:
    """Return each row's answer. If the search crashes, retry the rows singly, so that only the cause fails.

    If each of several rows crashes it, the worker is at fault, and the error is raised.
    """
    try:
        return explain_rows(explainer, params, rows)
    except InputError:
        raise
    except Exception:
        logger.exception("The search failed on a slice of %d rows.", len(rows))
        if len(rows) == 1:
            return [InputError("", SEARCH_FAILED)]
        answers = [answer for row in rows for answer in _answers(explainer, [row], params)]
        if all(isinstance(answer, InputError) and str(answer) == SEARCH_FAILED for answer in answers):
            raise
        return answers


def _answered(workspace: Workspace, entry: BatchRow, params: SearchParams, answer: Answer) -> Result:
    """Return the job's row for an answer. The row cites advice that is stored, and otherwise contains it."""
    advice = make_record(workspace, params, answer, entry.reference)
    is_held = bool(from_json(advice.body)["holds"])
    body = encode({"row": entry.number, "columns": entry.extras}).decode()
    if params.store:
        return Result(advice.status, JobRow(entry.number, body, advice.id, entry.reference), advice, is_held)
    row = JobRow(entry.number, merged(body, advice.body), None, entry.reference)
    return Result(advice.status, row, None, is_held)


def _invalid(entry: BatchRow, faults: Sequence[Fault]) -> Result:
    first, *more = faults
    body = {
        "row": entry.number,
        "columns": entry.extras,
        "reference": entry.reference,
        "status": "invalid",
        "message": f"Line {entry.line}: {InputError(*first, *more)}",
        "errors": [{"field": field, "message": message} for field, message in faults if field],
    }
    return Result("invalid", JobRow(entry.number, encode(body).decode(), None, entry.reference))
