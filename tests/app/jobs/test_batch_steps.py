"""Batches in this process, where the search can be made to fail."""

import json

import pytest

from app.batches.schemas import KIND
from app.batches.tasks import SEARCH_FAILED
from app.counterfactuals.service import search_params
from app.demo import lender
from app.pool.workspace import Workspace
from app.resources import run_job_step
from core import explainer
from model_store import files, jobs, models
from model_store.encoding import encode
from model_store.formats import BatchParams
from model_store.jobs import read_rows
from model_store.revisions import Revision
from tests.app.batch_files import SETTINGS, applicants, as_csv


@pytest.fixture
def run_batch(database, monkeypatch):
    """Runs ten applicants, with a search that fails on those whose savings are `broken`."""
    file_id = files.store_file(database, lender.train()).id
    model = models.StoredModel(
        id="cards",
        fingerprint="",
        revision=Revision(definition=json.dumps(lender.DEFINITION)),
        defaults={},
        live_variant="base",
        variants={"base": models.Variant(name="base", file_id=file_id, weight=1, search="gradient")},
    )
    database.transact(models.add_model, model, None)
    params = BatchParams(
        search_params(model, SETTINGS), files.store_file(database, as_csv(applicants(10))).id, "id"
    )
    advise, savings = explainer.advise, list(lender.APPLICANT).index("savings")

    def run(broken):
        def advise_or_fail(group, *others):
            if any(value in broken for value in group.points[:, savings]):
                raise ArithmeticError
            return advise(group, *others)

        monkeypatch.setattr(explainer, "advise", advise_or_fail)
        job = jobs.StoredJob(kind=KIND, model_id=model.id, params=encode(params).decode())
        database.transact(jobs.add_job, job)
        workspace = Workspace(database, "cpu")
        while run_job_step(workspace, 60):
            pass
        return database.read(jobs.find_job, job.id), database.read(read_rows, job.id, -1, 100)

    return run


def test_a_row_that_breaks_the_search_is_invalid_and_the_others_go_on(run_batch):
    job, rows = run_batch(broken={300})
    assert (job.status, json.loads(job.result)) == ("succeeded", {"robust": 9, "invalid": 1})
    failed = json.loads(rows.pop(3).body)
    assert (failed["reference"], failed["status"]) == ("A-3", "invalid") and SEARCH_FAILED in failed[
        "message"
    ]
    assert [json.loads(row.advice)["input"]["savings"] for row in rows] == [100 * row.number for row in rows]


def test_a_worker_that_fails_on_every_row_blames_none(run_batch):
    job, rows = run_batch(broken=range(1000))
    assert (job.status, job.error_code, rows) == ("failed", "worker_lost", [])
