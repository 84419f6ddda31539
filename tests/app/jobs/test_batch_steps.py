"""Batches without a service: in this process, where the search can be made to fail, and in `trex worker`."""

import json
import subprocess

import psutil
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
from tests.app.harness import TREX, environment, eventually


@pytest.fixture
def job(database):
    """A queued batch of ten applicants."""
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
    job = jobs.StoredJob(kind=KIND, model_id=model.id, params=encode(params).decode())
    database.transact(jobs.add_job, job)
    return job


@pytest.fixture
def run_batch(database, job, monkeypatch):
    """Runs the batch, with a search that fails on those whose savings are `broken`."""
    advise, savings = explainer.advise, list(lender.APPLICANT).index("savings")

    def run(broken):
        def advise_or_fail(group, *others):
            if any(value in broken for value in group.points[:, savings]):
                raise ArithmeticError
            return advise(group, *others)

        monkeypatch.setattr(explainer, "advise", advise_or_fail)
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


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_trex_worker_runs_a_job_in_its_own_processes_while_the_broker_is_away(
    database, database_url, job, tmp_path
):
    variables = {
        "database_url": database_url,
        "broker_url": f"unix://{tmp_path}/absent",
        "data_dir": tmp_path,
    }
    options = {
        "env": environment(**variables, workers=1, device="cpu"),
        "stdout": subprocess.PIPE,
        "text": True,
    }
    with psutil.Popen([*TREX, "worker"], **options) as worker:
        try:
            assert worker.stdout.readline() == "Ready for jobs, 1 at a time.\n"
            children = worker.children(recursive=True)
            eventually(lambda: database.read(jobs.find_job, job.id).ended_at)
        finally:
            worker.terminate()
        assert worker.wait(60) == 0
    assert json.loads(database.read(jobs.find_job, job.id).result) == {"robust": 10}
    assert children and not psutil.wait_procs(children, 10)[1]
