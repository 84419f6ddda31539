"""Reach behind a running service, into its database or a copy of it."""

from contextlib import closing, contextmanager

from app.pool.workspace import Workspace
from model_store.backup import back_up
from model_store.database import Database, sqlite_url


def database_of(service):
    url = service.variables.get("database_url") or sqlite_url(service.variables["data_dir"] / "trex.db")
    return closing(Database(url))


@contextmanager
def copy_of(service, folder):
    """A workspace on a backup of the service's database, in which a test alone runs the steps of jobs."""
    with database_of(service) as database:
        back_up(database, folder / "copy.db")
    with closing(Database(sqlite_url(folder / "copy.db"))) as copy:
        yield Workspace(copy, "cpu")
