"""Shared services, each with a model `demo`. Give other models ids of their own."""

import sys

import pytest

from app.cli import main
from tests.app import plain_lender
from tests.app.harness import running_service
from tests.storage import empty_database, server_url


@pytest.fixture(scope="session")
def embedded_service(tmp_path_factory):
    """Nothing configured: SQLite, a cache in the process, and no key."""
    with running_service(tmp_path_factory.mktemp("embedded")) as service:
        plain_lender.register(service)
        yield service


@pytest.fixture(scope="session")
def demo_service(tmp_path_factory):
    """`trex serve --demo`, whose model has meanings, counteroffers, a creditor, retrains and a promise."""
    with running_service(tmp_path_factory.mktemp("demo"), "--demo") as service:
        yield service


@pytest.fixture(scope="session")
def deployed_service(tmp_path_factory):
    """Postgres, Redis and a key."""
    folder, redis = tmp_path_factory.mktemp("deployed"), server_url("TREX_TEST_REDIS_URL")
    with (
        empty_database("postgres", folder) as url,
        running_service(folder, database_url=url, redis_url=redis, api_key="test-key") as service,
    ):
        plain_lender.register(service)
        yield service


@pytest.fixture(params=["embedded", "deployed"])
def service(request):
    """Each of the two. For what does not depend on storage, `embedded_service` is enough."""
    return request.getfixturevalue(f"{request.param}_service")


@pytest.fixture
def trex(monkeypatch, capsys):
    """Runs a command in this process, and gives its exit status with all that it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["trex", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    for variable in ("TREX_URL", "TREX_API_KEY", "TREX_DATABASE_URL", "TREX_REDIS_URL"):
        monkeypatch.delenv(variable, raising=False)
    return run
