"""Rewrite SQLite's file after an erasure or a deletion, so that no stray copy of the deleted rows is left.

SQLite overwrites a row when it deletes it. But where it once moved that row to another page, the old bytes
can stay in the first page's spare room. Only VACUUM removes them, and it makes every writer wait. So a large
file is rewritten only at a quiet time.
"""

from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa

from model_store import sqlite
from model_store.database import Database
from model_store.tables import advice, changes, now

# A file of this size is rewritten in a few seconds.
SMALL_BYTES = 256 * 2**20
QUIET = timedelta(hours=1)


def compact(database: Database) -> None:
    """Rewrite the file if the change log has new deletions, and if the time and the disk allow it.

    The file's `user_version` holds the number of deletions at the last rewrite, so a restart forgets none.
    """
    if not database.is_sqlite or (deletions := database.read(_deletions_to_clear)) is None:
        return
    database.write(sa.Connection.exec_driver_sql, "VACUUM")
    database.write(sa.Connection.exec_driver_sql, f"PRAGMA user_version = {deletions}")
    database.log_holds_erased = not database.write(sqlite.truncate_log)


def _deletions_to_clear(connection: sa.Connection) -> int | None:
    """Return the number of all deletions so far if the file should be rewritten now, and otherwise None."""
    is_deletion = changes.c.operation.startswith("erase") | changes.c.operation.startswith("delete")
    deletions = connection.scalar(sa.select(sa.func.count()).where(is_deletion, changes.c.confirmed))
    if deletions == connection.exec_driver_sql("PRAGMA user_version").scalar_one():
        return None
    size = Path(str(connection.engine.url.database)).stat().st_size
    latest = connection.scalar(sa.select(advice.c.created_at).order_by(advice.c.id.desc()).limit(1))
    is_quiet = latest is None or latest < now() - QUIET
    # The new file is written twice, to a temporary file and to the write-ahead log.
    has_room = sqlite.free_bytes(connection) > 3 * size
    return deletions if has_room and (size <= SMALL_BYTES or is_quiet) else None
