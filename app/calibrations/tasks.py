"""The steps of a calibration. Each τ depends on those before it, so the job has a single chunk."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from app.calibrations.keeping import drop_replaced_choice, remember_promise
from app.calibrations.terms import limits_of, terms_of
from app.jobs.steps import JobPlan, JobResult, compute_for_one_step
from app.pool.workspace import Workspace
from app.tables.records import Records
from core.calibration.bounds import effective_count
from core.calibration.cross_validation import CrossValidation
from core.calibration.curve import Tally, Trial
from core.calibration.grid import MAX_TAUS
from core.calibration.locks import LockStudy
from core.calibration.study import Study
from core.errors import require
from model_store.calibrations import add_calibration
from model_store.chunks import ChunkResult
from model_store.database import Connection
from model_store.encoding import decode, encode
from model_store.files import open_file
from model_store.formats import CalibrationParams, CalibrationState, Findings, LockState
from model_store.jobs import StoredJob, add_job
from model_store.models import StoredCalibration
from model_store.revisions import find_revision
from model_store.tables import now

# Declined applicants are looked for in a uniform sample of the file, of this many values.
SAMPLED_CELLS = 4_000_000
SCORED_AT_ONCE = 1000


def plan(workspace: Workspace, job: StoredJob) -> JobPlan:
    params = decode(CalibrationParams, job.params)
    state = first_state(workspace, params)
    return JobPlan(most_work(params, state), [encode(state)])


def run(workspace: Workspace, job: StoredJob, chunk: bytes) -> ChunkResult:
    done, outcome = step(workspace, decode(CalibrationParams, job.params), decode(CalibrationState, chunk))
    if isinstance(outcome, Findings):
        return ChunkResult(done, encode(outcome))
    return ChunkResult(done, rest=encode(outcome))


def finish(workspace: Workspace, job: StoredJob, outputs: Iterator[bytes]) -> JobResult:
    params, findings = decode(CalibrationParams, job.params), decode(Findings, next(outputs))
    return JobResult(findings, partial(_store, job.id, params, findings, job.id))


def most_work(params: CalibrationParams, state: CalibrationState) -> int:
    """The most that the steps can count up to: each applicant at each τ, and again with the locks."""
    return len(state.rows) * MAX_TAUS * (2 if params.locks and not params.target else 1)


def step(
    workspace: Workspace, params: CalibrationParams, state: CalibrationState
) -> tuple[int, CalibrationState | Findings]:
    """How many applicants one more step tried, and the next state or, at the end, the findings."""
    validation, study = validation_for(workspace, params), _restore(state)
    locked = LockStudy(study, params.locks, **vars(state.locked))
    for part in (study, locked):
        if part.waiting or part.begin_next_tau(validation, params.target):
            tried = compute_for_one_step(partial(part.advance, validation), part.waiting)
            return len(tried), replace(_saved(study, locked), warnings=state.warnings)
    findings = replace(
        findings_of(study, validation), locks=locked.points(validation), warnings=state.warnings
    )
    message = "No advice was found for any of its declined applicants. Let more features change."
    require(findings.points, "file_id", message)
    return 0, findings


def first_state(workspace: Workspace, params: CalibrationParams) -> CalibrationState:
    """Its rows are a random sample of the file's applicants whom the model declines."""
    model = workspace.model(params.snapshot)
    with open_file(workspace.database, params.file_id) as stream:
        records = Records(stream, model.schema, workspace.explainer(params.snapshot).extremes)
        points, _, warnings = records.sample(SAMPLED_CELLS // len(model.schema))
    parts = np.array_split(points, 1 + len(points) // SCORED_AT_ONCE)
    scores, decision = (
        np.concatenate(list(map(model.predict, parts))),
        model.decision.at_tier(params.settings.tier),
    )
    declined = points[~decision.approves(scores, points) & ~np.isnan(scores)]
    require(len(declined), "file_id", "The model declines nobody in this file. Give one with declines.")
    sample = np.random.default_rng(0).permutation(declined)[: params.applicants]
    return CalibrationState(list(map(model.schema.row, sample)), [], [], [], [], warnings=warnings)


def validation_for(workspace: Workspace, params: CalibrationParams) -> CrossValidation:
    snapshot = params.snapshot
    return CrossValidation(
        workspace.model(snapshot), workspace.variants(snapshot), params.settings, workspace.device
    )


def findings_of(study: Study, validation: CrossValidation) -> Findings:
    return Findings(study.points(validation), len(study.rows), effective_count(validation.weights))


def add_as_succeeded(
    connection: Connection, job: StoredJob, findings: Findings, ending_job_id: str | None = None
) -> None:
    """Store a calibration that was computed outside a job of its own, as if `job` had run."""
    count, result = findings.applicants * len(findings.points), encode(findings).decode()
    add_job(
        connection, replace(job, status="succeeded", done=count, total=count, result=result, ended_at=now())
    )
    _store(job.id, decode(CalibrationParams, job.params), findings, ending_job_id, connection)


def _store(
    job_id: str,
    params: CalibrationParams,
    findings: Findings,
    ending_job_id: str | None,
    connection: Connection,
) -> None:
    snapshot, settings = params.snapshot, params.settings
    calibration = StoredCalibration(
        id=job_id,
        terms=terms_of(snapshot, find_revision(connection, snapshot.model_id, snapshot.revision), settings),
        limits=limits_of(settings),
        findings=encode(findings).decode(),
        engine_version=params.engine_version,
        basis=params.basis,
    )
    add_calibration(connection, snapshot.model_id, snapshot.fingerprint, calibration)
    drop_replaced_choice(connection, snapshot.model_id, calibration)
    remember_promise(connection, snapshot.model_id, ending_job_id)


def _saved(study: Study, locked: LockStudy) -> CalibrationState:
    locks = LockState(locked.taus, locked.waiting, locked.trials, locked.tallies)
    return CalibrationState(study.rows, study.taus, study.waiting, study.trials, study.tallies, locks)


def _restore(state: CalibrationState) -> Study:
    trials, tallies = [Trial(*each) for each in state.trials], [Tally(*each) for each in state.tallies]
    return Study(state.rows, state.taus, state.waiting, trials, tallies)
