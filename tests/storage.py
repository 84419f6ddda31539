"""Fixtures for databases and Redis. Those that need a server skip where its variable is not set."""

import os
import secrets
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa

from model_store.database import Database
from model_store.migrate import migrate

ENGINES = ["sqlite", "postgres"]


def server_url(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


@contextmanager
def empty_database(engine, folder):
    """The URL of a new database. On Postgres it is made on the TREX_TEST_POSTGRES_URL server, and dropped."""
    if engine == "sqlite":
        yield f"sqlite:///{folder}/trex.db"
        return
    url, name = server_url("TREX_TEST_POSTGRES_URL"), f"trex_test_{secrets.token_hex(6)}"
    with closing(Database(url)) as server:
        server.write(sa.Connection.exec_driver_sql, f"CREATE DATABASE {name}")
        try:
            yield sa.make_url(url).set(database=name).render_as_string(hide_password=False)
        finally:
            server.write(sa.Connection.exec_driver_sql, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=ENGINES)
def database_url(request, tmp_path):
    """An empty database, on each engine."""
    with empty_database(request.param, tmp_path) as url:
        yield url


@pytest.fixture
def database(database_url):
    """A migrated database, on each engine."""
    with closing(Database(database_url)) as database:
        migrate(database)
        yield database


@pytest.fixture
def redis_url():
    """A Redis that others use too: never flush or stop it."""
    return server_url("TREX_TEST_REDIS_URL")
