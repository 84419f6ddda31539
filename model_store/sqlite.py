"""What only SQLite needs: its settings, its write-ahead log, and room on its disk."""

import shutil
import sqlite3
from pathlib import Path

import sqlalchemy as sa

from model_store.errors import StoreError

# This is the first version of SQLite that has RETURNING.
OLDEST_VERSION = (3, 35)
# How long a statement waits for another program's lock.
BUSY_SECONDS = 30
# Emptying the log holds writers up for at most this long, if somebody still reads it.
TRUNCATE_SECONDS = 0.05


def require_version() -> None:
    if sqlite3.sqlite_version_info < OLDEST_VERSION:
        found, needed = (".".join(map(str, v)) for v in (sqlite3.sqlite_version_info, OLDEST_VERSION))
        message = f"This Python has SQLite {found}, and {needed} is the least. Upgrade it, or use Postgres."
        raise StoreError("unsupported_database", message)


def configure(connection: sqlite3.Connection, _: object) -> None:
    """Handle SQLAlchemy's `connect` event, by setting up a new connection."""
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")


def checkpoint(connection: sa.Connection) -> None:
    """Copy what can be copied from the write-ahead log into the file. This holds up nobody."""
    connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").close()


def truncate_log(connection: sa.Connection) -> bool:
    """Empty the write-ahead log unless somebody is still reading it, and return whether it is empty."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {TRUNCATE_SECONDS * 1000:.0f}").close()
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}").close()


def free_bytes(connection: sa.Connection) -> int:
    """Return the free bytes on the disk, plus those in the pages that deleted rows left."""
    unused = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
    folder = Path(str(connection.engine.url.database)).resolve().parent
    return shutil.disk_usage(folder).free + connection.exec_driver_sql(unused).scalar_one()
