"""Databases that earlier schemas wrote are migrated, and still give what they gave."""

import asyncio
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import httpx
import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.api import create_api
from app.config import Config
from app.counterfactuals.ordering import order_for
from app.demo import lender
from app.keys.keyring import load_keyring
from app.metrics import Metrics
from app.pool.workspace import Workspace
from app.storage import Storage
from model_store.database import Database
from model_store.migrate import migrate
from model_store.models import find_model
from model_store.tables import metadata
from tests.storage import ENGINES, empty_database

SNAPSHOTS = sorted((Path(__file__).parent / "snapshots").glob("*.sql"))


def restore(url, script):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(script)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(script)


def as_far_as(new, old):
    """`new`, less the fields that it has gained since `old`."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: as_far_as(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(as_far_as, new, old))
    return new


async def answers(database, requests):
    """From the routes in this process. None of these requests needs a worker."""
    api, storage = create_api(), Storage(database)
    api.state.services = SimpleNamespace(storage=storage, metrics=Metrics())
    api.state.keyring = await load_keyring(storage, Config(api_key="snapshot"), on_loopback=True)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://localhost") as client:
        responses = [(await client.request(**request)).raise_for_status() for request in requests]
    await storage.express.close()
    return [[json.loads(line) for line in response.iter_lines()] for response in responses]


def engine_of(snapshot):
    return snapshot.stem.partition("-")[2]


def test_each_engine_has_a_snapshot():
    assert set(map(engine_of, SNAPSHOTS)) == set(ENGINES)


@pytest.mark.parametrize("snapshot", SNAPSHOTS, ids=lambda path: path.stem)
def test_an_old_database_gives_its_old_answers_and_new_advice(snapshot, tmp_path):
    requests, expected = map(list, zip(*json.loads(snapshot.with_suffix(".json").read_text()), strict=True))
    with empty_database(engine_of(snapshot), tmp_path) as url, closing(Database(url)) as database:
        restore(url, snapshot.read_text())
        migrate(database)
        assert database.read(lambda c: compare_metadata(MigrationContext.configure(c), metadata)) == []
        assert as_far_as(asyncio.run(answers(database, requests)), expected) == expected
        order = order_for(database.read(find_model, "cards"), {"include_reasons": True, "timeout_ms": 60_000})
        answer = Workspace(database, "cpu").explainer(order.lineup).explain(lender.APPLICANT, order.settings)
        assert answer.status == "robust" and answer.reasons
