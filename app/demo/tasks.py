"""What workers do with the synthetic lender: warm up on it, and retrain and calibrate it for the demo."""

import json
import logging
import threading
from dataclasses import replace
from typing import get_args

import core
from app.demo import lender
from app.pool.workspace import Workspace, build_model
from app.settings.defaults import core_settings
from core.answers import ENGINE_VERSION
from core.settings import Settings, Source
from model_store.encoding import encode
from model_store.files import store_file
from model_store.formats import CalibrationParams
from model_store.jobs import StoredJob
from model_store.models import StoredModel, Variant, list_models, schema_of
from model_store.variants import add_variant, snapshot_of

logger = logging.getLogger(__name__)

# Compiled code that is on disk loads within this time. A longer wait means compiling, and is announced.
QUIET_SECONDS = 3
WARMED_MODELS = 100
RETRAINS, APPLICANTS = 9, 60
# These τ run from approval alone to the most that so few applicants can promise. A real calibration tries
# twenty or more.
TAUS = (1.0, 0.45, 0.36, 0.3)


def retrain_and_calibrate(workspace: Workspace, model: StoredModel) -> None:
    """Add retrains on new loans to the demo's model, and calibrate it with them as the judges.

    The files are our own, so they need no sandbox.
    """
    from app.calibrations import tasks
    from app.calibrations.schemas import KIND
    from core.calibration.study import Study

    database = workspace.database
    for seed in range(1, RETRAINS + 1):
        file = store_file(database, lender.train(seed))
        variant = Variant(name=f"retrain-{seed}", file_id=file.id, weight=1.0, search=model.live.search)
        model = database.transact(add_variant, model, variant)
    assert model.revision.reference_file_id
    snapshot, settings = snapshot_of(model, hedged=True), core_settings(model.defaults)
    params = CalibrationParams(
        snapshot, settings, model.revision.reference_file_id, APPLICANTS, ENGINE_VERSION
    )
    validation = tasks.validation_for(workspace, snapshot, settings)
    study = Study(tasks.read_first_state(workspace, params).rows)
    for tau in TAUS:
        study.begin(validation, tau)
        study.advance(validation, study.waiting)
    job = StoredJob(kind=KIND, model_id=model.id, params=encode(params).decode())
    findings = replace(tasks.findings_of(study, validation), retrain_on="new_loans")
    database.transact(tasks.add_as_succeeded, job, findings)


def warm_up(workspace: Workspace) -> None:
    """Answer once with each source of risk, so that no request pays for the first use of a library.

    A device that cannot do what requests need then fails here, before the worker is called ready.
    """
    model = build_model(lender.train(rows=200), json.dumps(lender.DEFINITION))
    explainer = core.Explainer(model, [(model, 1.0)] * 2, device=workspace.device)
    for source in get_args(Source):
        settings = Settings(source=source, sigma=0.01, samples=100, spread=0.1, tau=0.5, tolerance=0.1)
        explainer.explain(lender.APPLICANT, settings)
        explainer.assess(lender.APPLICANT, settings)


def warm_up_for_stored_models(workspace: Workspace) -> None:
    """Also load the compiled code that the stored models need. After an upgrade it has to be compiled.

    The code for a new model is compiled when that is registered, so a first start waits for none of it.
    """
    from core import compiling, warming

    notice = threading.Timer(QUIET_SECONDS, logger.info, ["Compiling the searches, only this once."])
    notice.start()
    try:
        for model in workspace.database.read(list_models, None, WARMED_MODELS):
            may_have_trees = model.live.search == "gradient_free"
            warming.warm_up(warming.needed_with(schema_of(model.definition), may_have_trees))
    finally:
        notice.cancel()
    # The synthetic lender takes the gradient search, which is not worth compiling for it alone.
    if not compiling.left_for_gradients:
        warm_up(workspace)
