"""The steps of a report. The plan counts the whole file and draws the sample, whose rows make the chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic_core import from_json

from app.calibrations.tasks import validation_for
from app.counterfactuals.tasks import explain_rows
from app.jobs.steps import JobPlan, JobResult, compute_for_one_step
from app.pool.workspace import Workspace
from app.reports.outcomes import find_outcomes
from app.reports.population import read_population, rows_numbered
from app.tables.records import Records, Sample
from core.answers import Answer, Notice
from core.calibration.validation import Validation
from core.errors import InputError
from core.reports.challenger import FEWEST_LOANS, Challenge, Challenger
from core.reports.outcomes import Outcome, outcome_of
from core.reports.proxies import proxy_aucs
from core.reports.sampling import draw_sample
from core.reports.summary import summarize, take_census
from model_store.chunks import ChunkResult
from model_store.encoding import decode, encode
from model_store.files import open_file
from model_store.formats import ReportFacts, ReportParams, ReportRow
from model_store.jobs import StoredJob

CHUNK_ROWS = 64
# The challenger is fitted on a sample of at most so many rows and cells, and the proxies on a quarter of it.
FITTED_ROWS, FITTED_CELLS = 30_000, 1_000_000
FEW_OUTCOMES = Notice(
    "no_challenger",
    f"A challenger needs at least {FEWEST_LOANS} good loans in the table, and as many bad ones.",
)
NO_JUDGES = Notice(
    "no_retrains",
    "Validity was not measured, since the model has no retrains of positive weight to judge the advice. "
    "Add some with `trex variants add`, or fit stand-ins with `trex refit`.",
)


def plan(workspace: Workspace, job: StoredJob) -> JobPlan:
    params = decode(ReportParams, job.params)
    model, settings, target = workspace.model(params.snapshot), params.search.settings, params.search.target
    with open_file(workspace.database, params.file_id) as stream:
        records = Records(stream, model.schema, workspace.explainer(params.snapshot).extremes)
        numbers, is_declined, groupings, warnings = read_population(
            records, model, settings.tier, params.groups
        )
        members = np.array([each.members for each in groupings], dtype=int).reshape(-1, len(numbers))
        groups = members.T[is_declined]
        drawn, weights = draw_sample(groups, params.sample, settings.seed)
        chosen = numbers[is_declined][drawn].tolist()
        values = rows_numbered(records, model.schema, chosen)
        known = find_outcomes(records, params)
        points, fitted, _ = _sample(records, len(model.schema))
    if not (has_challenger := bool(known and known.among(points, fitted))) and known:
        warnings.append(FEW_OUTCOMES)
    aucs, some = {}, np.flatnonzero(np.isin(fitted, numbers))[:: 4 * len(fitted) // FITTED_ROWS or 1]
    for grouping in groupings:
        places = np.searchsorted(numbers, np.array(fitted)[some])
        aucs[grouping.column] = proxy_aucs(model.schema, points[some], places, grouping)
        workspace.show_life()
    rows = [
        ReportRow(index, float(weights[index]), groups[drawn[index]].tolist(), values[number])
        for index, number in enumerate(chosen)
    ]
    if validation := _validation(workspace, params):
        # The applicants of one fold are searched together.
        rows.sort(key=lambda row: validation.fold_of(row.number))
    else:
        warnings.append(NO_JUDGES)
    if target and target.caveat:
        warnings.append(target.caveat)
    census = take_census(is_declined, groupings, aucs)
    facts = ReportFacts(census, validation.weights if validation else [], warnings, has_challenger)
    chunks = (encode(rows[start : start + CHUNK_ROWS]) for start in range(0, len(rows), CHUNK_ROWS))
    return JobPlan(len(rows), chunks, facts)


def run(workspace: Workspace, job: StoredJob, chunk: bytes) -> ChunkResult:
    params, rows = decode(ReportParams, job.params), [ReportRow(*fields) for fields in from_json(chunk)]
    keeps_rows = decode(ReportFacts, job.facts).has_challenger
    search = partial(_search, workspace, params, _validation(workspace, params), keeps_rows)
    outcomes = compute_for_one_step(search, rows)
    rest = rows[len(outcomes) :]
    return ChunkResult(len(outcomes), encode(outcomes), encode(rest) if rest else None)


def finish(workspace: Workspace, job: StoredJob, outputs: Iterator[bytes]) -> JobResult:
    params, facts = decode(ReportParams, job.params), decode(ReportFacts, job.facts)
    target = params.search.target
    outcomes = [outcome for output in outputs for outcome in decode(list[Outcome], output)]
    promise = target.validity if target and not target.caveat else None
    result = summarize(facts.census, outcomes, facts.judges, promise, facts.warnings)
    challenge = _challenge(workspace, params, outcomes) if facts.has_challenger else None
    return JobResult(replace(result, challenger=challenge))


def _sample(records: Records, features: int) -> Sample:
    return records.sample(min(FITTED_ROWS, FITTED_CELLS // features))


def _challenge(workspace: Workspace, params: ReportParams, outcomes: Sequence[Outcome]) -> Challenge | None:
    """Fit the challenger only now, since a fitted model cannot be stored between a job's steps."""
    model = workspace.model(params.snapshot)
    with open_file(workspace.database, params.file_id) as stream:
        records = Records(stream, model.schema, workspace.explainer(params.snapshot).extremes)
        known, (points, numbers, _) = find_outcomes(records, params), _sample(records, len(model.schema))
    loans = known and known.among(points, numbers)
    assert known and loans
    return Challenger(model, *loans, workspace.show_life).judge(outcomes, known.label)


def _validation(workspace: Workspace, params: ReportParams) -> Validation | None:
    if params.basis is None:
        return None
    target = params.search.target
    settings = (target and target.plan_settings) or params.search.settings
    return validation_for(workspace, params.snapshot, settings, params.stand_ins)


def _search(
    workspace: Workspace,
    params: ReportParams,
    validation: Validation | None,
    keeps_rows: bool,
    rows: Sequence[ReportRow],
) -> list[Outcome]:
    """Return the rows' outcomes. They come from the very answers that requests would get."""
    search, answers = params.search, dict[int, Answer]()
    found = explain_rows(workspace.explainer(search.snapshot), search, [row.values for row in rows])
    for row, answer in zip(rows, found, strict=True):
        if isinstance(answer, InputError):
            raise answer
        answers[row.number] = answer
    schema, verdicts = (
        workspace.model(search.snapshot).schema,
        validation.verdicts(answers) if validation else {},
    )
    return [
        outcome_of(
            schema,
            answers[row.number],
            row.weight,
            row.groups,
            verdicts.get(row.number, ""),
            keeps_rows=keeps_rows,
        )
        for row in rows
    ]
