"""The steps of a refit job. Each stage needs those before it, so the job has a single chunk.

The stages are planning, fitting, the check of agreement, the backtest and the calibration. A step takes about
a second, or one fit where that is longer. Files are stored as they are fitted. They become variants if the
job succeeds, and else are removed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, islice

from app.calibrations import schemas as calibration_schemas
from app.calibrations import tasks as calibrations
from app.calibrations.keeping import remember_promise
from app.calibrations.promises import what_it_can_promise
from app.jobs.steps import JobPlan, JobResult
from app.pool.workspace import Workspace
from app.refits.backtest import Backtest
from app.refits.fitting import WORK_OF_A_FIT, adding, fit_more, fits_of, stand_ins_among, with_refits
from app.refits.loans import LoanTable, read_loans
from app.refits.schemas import PromiseOffer, RefitResult
from app.settings.defaults import overlay
from core.calibration.backtest import discount_for
from core.calibration.bounds import applicants_ceiling, applicants_needed
from core.calibration.curve import best_validity, choose
from core.errors import require
from core.models.model import Model
from core.refits.checks import agreement
from core.refits.history import LEAST_AFTER, LEAST_BEFORE, periods_in
from core.refits.planning import continue_planning, start_planning
from core.refits.plans import RefitPlan
from model_store.chunks import ChunkResult, add_progress, keep_examples, kept_examples
from model_store.database import Connection
from model_store.encoding import decode, encode
from model_store.files import file_id_of, keep_files, open_file
from model_store.formats import CalibrationParams, Findings, RefitFacts, RefitOrigin, RefitParams, RefitState
from model_store.jobs import StoredJob
from model_store.models import Variant, change_model, find_model
from model_store.variants import replace_refits, replaceable_refits

# Planning takes at most about so many steps, and a backtest has two more fits for each date.
PLANNING_STEPS, PAST_MODELS = 20, 2


def plan(workspace: Workspace, job: StoredJob) -> JobPlan:
    """Read the table, and count each part that is read as work. The job's `facts` are the notes on it."""
    params = decode(RefitParams, job.params)
    recipe, groups = params.recipe, params.calibration.groups if params.calibration else ()
    count_part = partial(workspace.database.write, add_progress, job.id, 1)
    with open_file(workspace.database, recipe.file_id, count_part) as stream:
        loans, notes = read_loans(stream, workspace.model(params.snapshot).schema, recipe, groups)
    total = (PLANNING_STEPS + len(fits_of(recipe))) * WORK_OF_A_FIT
    if params.calibration:
        total += calibrations.most_work(
            params.calibration, params.calibration.applicants * (1 + len(loans.groups))
        )
    if params.backtest:
        work = (PAST_MODELS + len(fits_of(recipe))) * WORK_OF_A_FIT
        work += calibrations.most_work(params.backtest, params.backtest.applicants)
        total += work * len(periods_in(loans.days, loans.is_favorable))
    workspace.database.transact(keep_examples, job.id, loans.to_bytes())
    return JobPlan(total, [encode(RefitState([]))], RefitFacts(notes))


def run(workspace: Workspace, job: StoredJob, chunk: bytes) -> ChunkResult:
    params, state = decode(RefitParams, job.params), decode(RefitState, chunk)
    if state.planning and state.calibration:
        return _calibrate(workspace, params, state)
    model = workspace.model(params.snapshot)
    loans = LoanTable.from_bytes(workspace.database.read(kept_examples, job.id))
    if not (state.planning and state.planning.is_done):
        return _plan_more(model, params, loans, state)
    today = state.planning.plan
    if wanted := fits_of(params.recipe)[len(state.file_ids) :]:
        files = fit_more(model, today, loans.points, loans.is_favorable, wanted)
        state = replace(state, file_ids=[*state.file_ids, *map(file_id_of, files)])
        return ChunkResult(len(files) * WORK_OF_A_FIT, rest=encode(state), commit=adding(files))
    if state.agreement is None:
        share = agreement(model, _refits(workspace, params, state), loans.points)
        return ChunkResult(0, rest=encode(replace(state, agreement=share)))
    if params.backtest and (periods := periods_in(loans.days, loans.is_favorable)[state.dates_done :]):
        return _replay(Backtest(workspace, params.backtest, params.recipe, loans, periods[0]), today, state)
    if not params.calibration:
        return ChunkResult(0, encode(state))
    calibration = _on_refits(params.calibration, params, state)
    first = calibrations.first_state(workspace, calibration, loans.points, loans.groups)
    return ChunkResult(0, rest=encode(replace(state, calibration=first)))


def finish(workspace: Workspace, job: StoredJob, outputs: Iterator[bytes]) -> JobResult:
    params, state = decode(RefitParams, job.params), decode(RefitState, next(outputs))
    # A job that an earlier version fitted has its plan in the place of the facts.
    refit_plan = state.planning.plan if state.planning else decode(RefitPlan, job.facts)
    notes = decode(RefitFacts, job.facts).notes if state.planning else []
    recipe, snapshot, discount = params.recipe, params.snapshot, discount_for(state.replays)
    children = dict(stand_ins_among(recipe, state.file_ids))
    names = workspace.database.read(_free_names, job.model_id, recipe.count)
    refits = [
        Variant(
            name=name,
            file_id=file_id,
            weight=1.0,
            search=model.search,
            refit=RefitOrigin(
                recipe, snapshot.file_id, snapshot.revision, children.get(file_id, ()), discount
            ),
        )
        for name, file_id, model in zip(
            names, state.file_ids, _refits(workspace, params, state), strict=False
        )
    ]
    result = RefitResult(
        variants=names,
        agreement=state.agreement or 0,
        calibration_id=None,
        family=refit_plan.family,
        notes=[
            *notes,
            *refit_plan.notes,
            *_backtest_notes(params, state),
        ],
        retrain_on=recipe.retrain_on,
        promise=None,
        best_promise=None,
        backtest=state.replays if params.backtest else None,
    )
    calibration = None
    if params.calibration and state.findings:
        calibrated = encode(_on_refits(params.calibration, params, state)).decode()
        calibration = StoredJob(
            kind=calibration_schemas.KIND, model_id=job.model_id, params=calibrated, file_name=job.file_name
        )
        result.calibration_id = calibration.id
        _add_promise(result, state.findings, params.calibration.target)
    return JobResult(result, partial(_commit, job, refits, state, calibration, result.promise))


def _plan_more(model: Model, params: RefitParams, loans: LoanTable, state: RefitState) -> ChunkResult:
    if state.planning:
        planning = continue_planning(model, loans.points, loans.is_favorable, state.planning)
    else:
        planning = start_planning(model, loans.points, loans.is_favorable, params.recipe.seed)
        if params.calibration and params.calibration.target:
            _require_declines(model, loans, params.calibration.target, params.calibration.settings.tier)
    return ChunkResult(WORK_OF_A_FIT, rest=encode(RefitState([], planning=planning)))


def _require_declines(model: Model, loans: LoanTable, validity: float, tier: str | None) -> None:
    """Fail the job before its work, if the table has too few declined applicants for the promise."""
    points, needed = loans.points[:50_000], applicants_needed(validity)
    declined = int((~model.decision.at_tier(tier).approves(model.predict(points), points)).sum())
    message = (
        f"The model declines {declined:,} of the table's applicants, and this promise has to be measured "
        f"on at least {needed:,}. Use more loans, or promise less than {applicants_ceiling(declined):.3f}."
    )
    require(declined >= needed or len(points) < len(loans.points), "promise", message)


def _refits(workspace: Workspace, params: RefitParams, state: RefitState) -> list[Model]:
    variants = workspace.variants(with_refits(params.snapshot, params.recipe, state.file_ids))
    return [refit for refit, _ in variants[-params.recipe.count :]]


def _replay(backtest: Backtest, today: RefitPlan, state: RefitState) -> ChunkResult:
    done, replaying, files, replay = (
        backtest.step(state.replaying) if state.replaying else backtest.begin(today)
    )
    replays = [*state.replays, replay] if replay else state.replays
    state = replace(
        state, replaying=replaying, replays=replays, dates_done=state.dates_done + (not replaying)
    )
    return ChunkResult(done, rest=encode(state), commit=adding(files))


def _on_refits(calibration: CalibrationParams, params: RefitParams, state: RefitState) -> CalibrationParams:
    """Return the calibration's parameters with the job's refits, and with the discount from its backtest."""
    return replace(
        calibration,
        snapshot=with_refits(params.snapshot, params.recipe, state.file_ids),
        stand_ins=stand_ins_among(params.recipe, state.file_ids),
        discount=discount_for(state.replays),
    )


def _calibrate(workspace: Workspace, params: RefitParams, state: RefitState) -> ChunkResult:
    assert params.calibration and state.calibration
    done, outcome = calibrations.step(
        workspace, _on_refits(params.calibration, params, state), state.calibration
    )
    if isinstance(outcome, Findings):
        return ChunkResult(done, encode(replace(state, calibration=None, findings=outcome)))
    return ChunkResult(done, rest=encode(replace(state, calibration=outcome)))


def _backtest_notes(params: RefitParams, state: RefitState) -> list[str]:
    if params.backtest and not state.replays:
        return [
            f"No past date could be replayed. That takes {LEAST_BEFORE:,} loans before a date, {LEAST_AFTER} "
            "after it, and robust advice for enough of the declined."
        ]
    if discount_for(state.replays):
        return ["Past promises fell short in the backtest, so a promise now takes a more cautious tau."]
    return []


def _add_promise(result: RefitResult, findings: Findings, validity: float | None) -> None:
    """Add the promise to the result or, where it is out of reach, the best one that is within it."""
    if not validity:
        return
    level = (
        min(validity, best_validity(findings.points)) if not choose(findings.points, validity) else validity
    )
    point = choose(findings.points, level) if level else None
    offer = PromiseOffer(validity=level, tau=point.tau, covered_share=point.robust_share) if point else None
    if level == validity:
        result.promise = offer
    else:
        result.best_promise = offer
        result.notes.append(
            f"This level is not promised. The calibration {what_it_can_promise(findings, validity)}"
        )
    for name, points in findings.locks.items():
        if offer and not choose(points, level):
            result.notes.append(f"An applicant who refuses to change {name} gets advice without the promise.")
    if small := [f"{group.column} = {group.value}" for group in findings.groups if not group.measured]:
        result.notes.append(f"These groups are too small for the promise to be measured: {', '.join(small)}.")


def _free_names(connection: Connection, model_id: str, how_many: int) -> list[str]:
    model = find_model(connection, model_id)
    taken = model.variants.keys() - set(replaceable_refits(connection, model))
    names = (f"refit-{number:03}" for number in count(1))
    return list(islice((name for name in names if name not in taken), how_many))


def _commit(
    job: StoredJob,
    refits: Sequence[Variant],
    state: RefitState,
    calibration: StoredJob | None,
    promise: PromiseOffer | None,
    connection: Connection,
) -> None:
    params = decode(RefitParams, job.params)
    keep_files(connection, state.file_ids)
    replace_refits(connection, job.model_id, params.snapshot.fingerprint, refits)
    if calibration and state.findings:
        calibrations.add_as_succeeded(connection, calibration, state.findings, job.id)
    if promise and not params.is_renewal:
        chosen = {"source": "variants", "target_validity": promise.validity, "keep_promise": True}
        defaults = overlay(find_model(connection, job.model_id).defaults, chosen | {"calibration_id": None})
        change_model(connection, job.model_id, defaults=defaults)
        remember_promise(connection, job.model_id)
