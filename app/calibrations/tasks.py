"""The steps of a calibration. Each τ depends on those before it, so the job has a single chunk."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial

import numpy as np

from app.calibrations.keeping import drop_replaced_choice, remember_promise
from app.calibrations.terms import limits_of, terms_of
from app.jobs.steps import JobPlan, JobResult, compute_for_one_step
from app.pool.workspace import Workspace
from app.tables.groups import read_members
from app.tables.records import Records
from core.arrays import Array, Mask
from core.calibration.aiming import MAX_PASSES
from core.calibration.bounds import effective_count
from core.calibration.coverage import least_taus, with_live_shares
from core.calibration.curve import best_validity, choose
from core.calibration.grid import MAX_TAUS
from core.calibration.locks import LockStudy
from core.calibration.sample import draw_sample
from core.calibration.study import Study
from core.calibration.validation import CrossValidation, DoubleBootstrap, Holdout, Validation
from core.errors import require
from core.explainer import Explainer
from core.settings import Settings
from model_store.calibrations import add_calibration
from model_store.chunks import ChunkResult
from model_store.database import Connection
from model_store.encoding import decode, encode
from model_store.files import open_file
from model_store.formats import (
    CalibrationParams,
    CalibrationState,
    Findings,
    LockState,
    ModelSnapshot,
    StandIn,
)
from model_store.jobs import StoredJob, add_job
from model_store.models import StoredCalibration
from model_store.revisions import find_revision
from model_store.tables import now

# Declined applicants are looked for in a uniform sample of the file, of this many values.
SAMPLED_CELLS = 4_000_000
# So many of them measure the share that a promise covers, to within about four points.
COVERAGE_APPLICANTS = 150


def plan(workspace: Workspace, job: StoredJob) -> JobPlan:
    params = decode(CalibrationParams, job.params)
    state = read_first_state(workspace, params)
    return JobPlan(most_work(params, len(state.rows)), [encode(state)])


def run(workspace: Workspace, job: StoredJob, chunk: bytes) -> ChunkResult:
    done, outcome = step(workspace, decode(CalibrationParams, job.params), decode(CalibrationState, chunk))
    if isinstance(outcome, Findings):
        return ChunkResult(done, encode(outcome))
    return ChunkResult(done, rest=encode(outcome))


def finish(workspace: Workspace, job: StoredJob, outputs: Iterator[bytes]) -> JobResult:
    params, findings = decode(CalibrationParams, job.params), decode(Findings, next(outputs))
    return JobResult(findings, partial(_store, job.id, params, findings, job.id))


def most_work(params: CalibrationParams, applicants: int) -> int:
    """Return the most that the steps can count up to: each applicant at each τ, and again with the locks."""
    # The pilot counts less than one pass, and the locks may ask for one more.
    taus = MAX_PASSES + 2 if params.target else MAX_TAUS
    return applicants * taus * (2 if params.locks else 1) + COVERAGE_APPLICANTS


def step(
    workspace: Workspace, params: CalibrationParams, state: CalibrationState
) -> tuple[int, CalibrationState | Findings]:
    """Take one step. Return how many applicants it tried, and the next state or, at the end, the findings."""
    validation = validation_for(workspace, params.snapshot, params.settings, params.stand_ins)
    study, target = restore(state), params.target
    locked = LockStudy(study, params.locks, **vars(state.locked))
    if study.waiting or study.begin_next_tau(validation, target):
        tried = compute_for_one_step(partial(study.advance, validation), study.waiting)
        return len(tried), replace(state, **vars(study))
    points = study.points(validation)
    message = "No advice was found for any of its declined applicants. Let more features change."
    require(points, "file_id", message)
    # Where the target is out of reach, the best promise is offered instead, so the locks are measured for it.
    level = best_validity(points) if target and not choose(points, target) else target
    if locked.waiting or locked.begin_next_tau(validation, level):
        tried = compute_for_one_step(partial(locked.advance, validation), locked.waiting)
        locks = LockState(locked.taus, locked.waiting, locked.trials, locked.tallies)
        return len(tried), replace(state, locked=locks)
    if target and level == target and (tau := locked.spare_tau(validation, target)):
        study.begin(validation, tau)
        return 0, replace(state, **vars(study))
    if left := state.live_rows[len(state.reached) :]:
        reached = compute_for_one_step(partial(least_taus, _live(workspace, params), study.taus), left)
        return len(reached), replace(state, reached=[*state.reached, *reached])
    findings = replace(findings_of(study, validation), locks=locked.points(validation))
    findings = _with_live_shares(findings, study.taus, state.reached) if state.reached else findings
    return 0, replace(findings, warnings=state.warnings, retrain_on=params.retrain_on)


def _live(workspace: Workspace, params: CalibrationParams) -> Validation:
    """Return what advises as a request does, and asks no judge."""
    return Holdout(
        workspace.model(params.snapshot), workspace.explainer(params.snapshot), [], params.settings
    )


def _with_live_shares(findings: Findings, taus: Sequence[float], reached: Sequence[float | None]) -> Findings:
    scaled = partial(with_live_shares, overall=findings.points, taus=taus, reached=reached)
    return replace(
        findings,
        points=scaled(findings.points),
        locks={name: scaled(points) for name, points in findings.locks.items()},
        groups=[replace(group, points=scaled(group.points)) for group in findings.groups],
    )


def read_first_state(workspace: Workspace, params: CalibrationParams) -> CalibrationState:
    """Return the state at which a calibration of a file of applicants begins."""
    schema = workspace.model(params.snapshot).schema
    with open_file(workspace.database, params.file_id) as stream:
        records = Records(stream, schema, workspace.explainer(params.snapshot).extremes)
        points, numbers, warnings = records.sample(SAMPLED_CELLS // len(schema))
        groups = read_members(records, schema, params.groups, points, np.array(numbers))
    return replace(first_state(workspace, params, points, groups), warnings=warnings)


def first_state(
    workspace: Workspace,
    params: CalibrationParams,
    points: Array,
    groups: Mapping[tuple[str, str], Mask] | None = None,
    counts_covered: bool = True,
) -> CalibrationState:
    """Return a state with a random sample of the declined among these points, less those far out of range.

    A double bootstrap that `counts_covered` also gets a sample of those whom the live model declines.
    """
    is_usable = ~workspace.explainer(params.snapshot).extremes.find(points).any(1)
    members = {name: is_member[is_usable] for name, is_member in (groups or {}).items()}
    validation = validation_for(workspace, params.snapshot, params.settings, params.stand_ins)
    state = saved(
        Study(*draw_sample(validation, points[is_usable], params.applicants, members), params.discount)
    )
    if not (params.stand_ins and counts_covered):
        return state
    live = draw_sample(
        _live(workspace, params), points[is_usable], min(params.applicants, COVERAGE_APPLICANTS)
    )
    return replace(state, live_rows=live.rows)


def validation_for(
    workspace: Workspace, snapshot: ModelSnapshot, settings: Settings, stand_ins: Sequence[StandIn] = ()
) -> Validation:
    """Return a double bootstrap where there are stand-ins, and else a cross-validation of the variants."""
    model, variants = workspace.model(snapshot), workspace.variants(snapshot)
    if not stand_ins:
        reference = workspace.explainer(snapshot).reference
        return CrossValidation(model, variants, settings, workspace.device, reference)
    by_file = {file_id: variant for (file_id, _), (variant, _) in zip(snapshot.hedged, variants, strict=True)}

    def explainer_of(fold: int) -> Explainer:
        file_id, refits = stand_ins[fold]
        hedged = tuple((each, 1.0) for each in (file_id, *refits))
        return workspace.explainer(snapshot._replace(file_id=file_id, hedged=hedged))

    return DoubleBootstrap(
        model, variants, [by_file[each.file_id] for each in stand_ins], explainer_of, settings
    )


def findings_of(study: Study, validation: Validation) -> Findings:
    judges, groups = effective_count(validation.weights), study.group_curves(validation)
    return Findings(study.points(validation), study.applicants, judges, groups=groups)


def saved(study: Study) -> CalibrationState:
    return CalibrationState(**vars(study))


def restore(state: CalibrationState) -> Study:
    return Study(**{each.name: getattr(state, each.name) for each in fields(Study)})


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
