"""A training's turns, taken in this process so that a fault can be placed between them."""

import json
from dataclasses import replace

import pytest
import sqlalchemy as sa

from app.pool.workspace import Workspace
from app.resources import run_job_step
from app.trainings.schemas import KIND
from core.training.recipe import Recipe
from model_store import chunks, jobs, tables
from model_store.encoding import encode
from model_store.errors import Conflict
from model_store.files import delete_file, store_file
from model_store.formats import TrainingParams
from model_store.models import find_model
from tests.app.trainings.loans import as_csv, loans


@pytest.fixture
def params(database):
    return TrainingParams(
        file_id=store_file(database, as_csv(loans(100))).id,
        label="default",
        favorable_class="0",
        leave_out=[],
        recipe=Recipe(hidden=(4,), epochs=4),
        numbers=[0, 1],
        fingerprint="first",
        live=None,
        features=None,
        rules=[],
        cutoff=0.999,
    )


def start(database, model_id, params):
    job = jobs.StoredJob(kind=KIND, model_id=model_id, params=encode(params).decode())
    database.transact(jobs.add_job, job)
    return lambda: database.read(jobs.find_job, job.id)


def work(database):
    while run_job_step(Workspace(database, "cpu"), 60):
        pass


def files(database, model_id):
    return {name: variant.file_id for name, variant in database.read(find_model, model_id).variants.items()}


def count(database, table):
    return database.read(sa.Connection.scalar, sa.select(sa.func.count()).select_from(table))


def test_a_training_whose_worker_is_lost_at_every_turn_gives_the_same_files(database, params, monkeypatch):
    start(database, "calm", params)
    work(database)
    monkeypatch.setattr("core.training.training._CPU_OPERATIONS", 1)
    job, progress = start(database, "broken", params), []
    while database.write(chunks.claim_chunk, 0):
        run_job_step(Workspace(database, "cpu"), 60)
        progress.append(job().done)
    assert progress == [0, 2, 4, 6, 8, 8]
    assert files(database, "broken") == files(database, "calm")
    assert "too few to derive sigma and tau" in json.loads(job().result)["warnings"][-1]
    jobs.sweep_jobs(database)
    assert count(database, tables.job_chunks) == 0


def test_the_table_of_a_training_cannot_be_deleted(database, params):
    job = start(database, "orphan", params)
    for _ in ("queued", "running"):
        with pytest.raises(Conflict, match="uses this file"):
            delete_file(database, params.file_id)
        run_job_step(Workspace(database, "cpu"), 60)
    work(database)
    assert job().status == "succeeded"


def test_a_training_that_loses_its_id_at_the_last_moment_stores_nothing(database, params):
    other = replace(params, fingerprint="second", recipe=replace(params.recipe, seed=1))
    both = [start(database, "contested", each) for each in (params, other)]
    work(database)
    assert {job().error_code for job in both} == {None, "id_taken"}
    # The table, and the winner's two networks and held-out rows.
    assert count(database, tables.files) == count(database, tables.file_parts) == 4
    assert count(database, tables.variants) == 2
