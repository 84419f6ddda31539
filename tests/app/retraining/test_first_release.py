"""Calibrations and advice that the first release stored."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from app.counterfactuals.service import search_params
from model_store import files, jobs, variants
from model_store.database import Database
from model_store.encoding import decode
from model_store.errors import Conflict
from model_store.formats import BatchParams
from model_store.migrate import migrate
from model_store.models import find_model, list_models
from model_store.tables import advice
from tests.app.releases import SNAPSHOTS, engine_of, restore
from tests.storage import empty_database


@pytest.fixture(
    params=[path for path in SNAPSHOTS if path.stem in ("0004-sqlite", "0004-postgres")],
    ids=lambda path: path.stem,
)
def released(request, tmp_path):
    """The first release's database, not yet migrated."""
    with empty_database(engine_of(request.param), tmp_path) as url, closing(Database(url)) as database:
        restore(url, request.param.read_text())
        yield database


def test_a_calibration_keeps_its_seed_and_counts_as_the_first_engines(released):
    reseed = """UPDATE jobs SET "order" = replace("order", '"seed":0', '"seed":7')"""
    released.write(sa.Connection.exec_driver_sql, reseed)
    migrate(released)
    model = released.read(find_model, "cards")
    same, other = (search_params(model, {"target_validity": 0.3, "seed": seed}).target for seed in (7, 0))
    assert same == other and model.calibrations[0].limits["seed"] == 7
    assert same.caveat.code == "calibration_outdated"
    assert same.engine_version == "1" and model.live.warnings == []


def test_a_jobs_keys_are_renamed_and_a_feature_of_the_same_name_is_not(released):
    rename = """UPDATE jobs SET "order" = replace("order", '"card_use":{', '"lineup":{')"""
    released.write(sa.Connection.exec_driver_sql, rename)
    migrate(released)
    job = released.read(jobs.list_jobs, "batch", "cards", None, 1)[0]
    search = decode(BatchParams, job.params).search
    assert (search.snapshot.model_id, list(search.settings.constraints)) == ("cards", ["lineup"])


def test_a_file_stays_for_the_jobs_and_the_advice_that_are_hedged_against_it(released):
    migrate(released)
    file_id = released.read(find_model, "cards").variants["retrain-2"].file_id
    for model in released.read(list_models, None, 100):
        for variant in model.variants.values():
            if variant.file_id == file_id:
                released.transact(variants.delete_variant, model.id, variant.name)
    with pytest.raises(Conflict, match=r"The job \w+ uses this file"):
        files.delete_file(released, file_id)
    for job in released.read(jobs.list_jobs, None, None, None, 100):
        if not job.ended_at:
            released.write(jobs.cancel_job, job.id)
    with pytest.raises(Conflict, match="hedged"):
        files.delete_file(released, file_id)
    released.write(sa.Connection.execute, advice.delete())
    files.delete_file(released, file_id)
