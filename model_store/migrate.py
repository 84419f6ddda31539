"""Bring a database up to today's tables, safely when several replicas start together."""

import fcntl
import logging
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from model_store.database import Database, outages_reported, transaction
from model_store.errors import Conflict, StoreError

logger = logging.getLogger(__name__)

ADVISORY_LOCK = 0x74726578


def migrate(database: Database) -> None:
    with outages_reported(), database.engine.connect() as connection:
        if database.is_sqlite:
            _migrate_sqlite(connection)
        else:
            with transaction(connection):
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(ADVISORY_LOCK)))
                _check_encoding(connection)
                _upgrade(connection)


def _check_encoding(connection: sa.Connection) -> None:
    """Refuse a new database that is not UTF8.

    One that is in use already must still open, so it gets a warning.
    """
    if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) == "UTF8":
        return
    message = (
        f"The database's encoding is {encoding}, and applicants' text needs UTF8. "
        "Make one with: createdb --encoding=UTF8 --template=template0 NAME"
    )
    if not sa.inspect(connection).has_table("alembic_version"):
        raise StoreError("unsupported_database", message)
    logger.warning(message)


def _migrate_sqlite(connection: sa.Connection) -> None:
    # SQLite does not wait for its own lock when it changes the journal mode, so a separate file is locked.
    with Path(f"{connection.engine.url.database}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        # SQLite alters a table by copying and dropping it, and that drop must not cascade to other tables.
        connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        connection.commit()
        try:
            with transaction(connection):
                _upgrade(connection)
        finally:
            connection.invalidate()


def _upgrade(connection: sa.Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_scripts()).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        message = f"The database was written by a newer version or another program. {error}"
        raise Conflict("unknown_schema", message) from error


def _scripts() -> Path:
    """Return the folder of the migrations. A wheel has it inside this package, and a checkout beside it."""
    package = Path(__file__).parent
    return package / "migrations" if (package / "migrations").is_dir() else package.parent / "alembic"
