"""Replay a promise at a past date, in short steps.

First come the model of that date and the later one. Then the refits and the calibration are made as for
today's model, from the loans before the date alone. Last, the applicants who were declined after the date get
advice at the τ that was promised, and the later model judges it.
"""

from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np

from app.calibrations import tasks as calibrations
from app.jobs.steps import compute_for_one_step
from app.pool.workspace import Workspace
from app.refits.fitting import WORK_OF_A_FIT, fit_more, fits_of, stand_ins_among, with_refits
from app.refits.loans import LoanTable
from core.calibration.backtest import Replay
from core.calibration.curve import Point, approvals, best_validity, choose
from core.calibration.sample import draw_sample
from core.calibration.study import Study
from core.calibration.validation import Holdout
from core.refits.history import Period, declined_share, fit_past_model
from core.refits.plans import RefitPlan
from model_store.files import file_id_of
from model_store.formats import CalibrationParams, Findings, RefitRecipe, ReplayState

# A date at which fewer applicants got robust advice says too little, and is left out.
LEAST_APPLICANTS = 20


class Progress(NamedTuple):
    """The work and the new files of one step, and the next `state`.

    At the end of a date the state is None, and there is a `replay` if anything could have been promised.
    """

    done: int
    state: ReplayState | None
    files: tuple[bytes, ...] = ()
    replay: Replay | None = None


class Backtest:
    """One period of the lender's history. `params` are those of a calibration for today's promise."""

    def __init__(
        self,
        workspace: Workspace,
        params: CalibrationParams,
        recipe: RefitRecipe,
        loans: LoanTable,
        period: Period,
    ) -> None:
        self._workspace, self._params, self._recipe = workspace, params, recipe
        self._loans, self._period, self._model = loans, period, workspace.model(params.snapshot)
        is_past = loans.days < period.start
        self._past = loans.points[is_past], loans.is_favorable[is_past]

    def begin(self, plan: RefitPlan) -> Progress:
        """Fit the model of the period's first day. `plan` is that of today's refits."""
        past = fit_past_model(self._model, plan, *self._past, declined_share(self._model, self._loans.points))
        return Progress(WORK_OF_A_FIT, ReplayState(past.plan, file_id_of(past.file)), (past.file,))

    def step(self, state: ReplayState) -> Progress:
        if not state.later_file_ids:
            return self._retrain(state)
        if wanted := fits_of(self._recipe)[len(state.file_ids) :]:
            files = fit_more(self._model, state.plan, *self._past, wanted)
            state = replace(state, file_ids=[*state.file_ids, *map(file_id_of, files)])
            return Progress(len(files) * WORK_OF_A_FIT, state, tuple(files))
        alone = self._params.snapshot._replace(
            file_id=state.file_id, hedged=((state.file_id, 1.0),), formats=()
        )
        params = replace(
            self._params,
            snapshot=with_refits(alone, self._recipe, state.file_ids),
            stand_ins=stand_ins_among(self._recipe, state.file_ids),
        )
        if state.promise:
            return self._advise(params, state, state.promise)
        study = state.study or calibrations.first_state(
            self._workspace, params, self._past[0], counts_covered=False
        )
        done, outcome = calibrations.step(self._workspace, params, study)
        if not isinstance(outcome, Findings):
            return Progress(done, replace(state, study=outcome))
        validity = min(params.target or 1, best_validity(outcome.points))
        point = choose(outcome.points, validity) if validity else None
        promise = point and replace(point, validity_lower_bound=validity)
        return Progress(done, replace(state, study=None, promise=promise) if promise else None)

    def _retrain(self, state: ReplayState) -> Progress:
        loans, declined = self._loans, declined_share(self._model, self._loans.points)
        rows = self._period.later_loans(loans.days, self._recipe.retrain_on == "all_loans")
        _, *files = fit_past_model(
            self._model, state.plan, loans.points[rows], loans.is_favorable[rows], declined
        )
        return Progress(
            WORK_OF_A_FIT, replace(state, later_file_ids=list(map(file_id_of, files))), tuple(files)
        )

    def _advise(self, params: CalibrationParams, state: ReplayState, promise: Point) -> Progress:
        workspace, snapshot, (start, end) = self._workspace, params.snapshot, self._period
        later = snapshot._replace(hedged=tuple((file_id, 1.0) for file_id in state.later_file_ids))
        judges = [judge for judge, _ in workspace.variants(later)]
        validation = Holdout(
            workspace.model(snapshot), workspace.explainer(snapshot), judges, params.settings
        )
        if state.study:
            study = calibrations.restore(state.study)
        else:
            points = self._loans.points[(self._loans.days >= start) & (self._loans.days < end)]
            if not validation.declines(0, points).any():
                return Progress(0, None)
            study = Study(*draw_sample(validation, points, params.applicants))
            study.begin(validation, promise.tau)
        done = len(compute_for_one_step(partial(study.advance, validation), study.waiting))
        if study.waiting:
            return Progress(done, replace(state, study=calibrations.saved(study)))
        verdicts = np.array([list(trial.verdicts) for own in study.tallies for trial in own.trials])
        if len(verdicts) < LEAST_APPLICANTS:
            return Progress(done, None)
        kept = np.min([approved.mean(0) for approved in approvals(verdicts)], axis=0)
        replay = Replay(
            date=date.fromordinal(start),
            retrained=date.fromordinal(end - 1),
            loans=len(self._past[0]),
            promised=promise.validity_lower_bound,
            tau=promise.tau,
            applicants=len(verdicts),
            covered_share=len(verdicts) / len(study.rows),
            kept=float(kept[0]),
            kept_at_old_cutoff=float(kept[-1]),
        )
        return Progress(done, None, replay=replay)
