"""Delete all applicants' data once it is old enough. `erasure` deletes one applicant's on request."""

from datetime import datetime

import sqlalchemy as sa

from model_store import sqlite
from model_store.commitments import is_open_commitment
from model_store.database import Database
from model_store.tables import APPLICANT_RECORDS, advice, job_rows, jobs, letters, returns

# One statement removes at most this many. More would keep SQLite's other writers waiting.
ROWS_AT_ONCE = 500


def forget_deleted_pages(database: Database) -> None:
    """Empty SQLite's write-ahead log, which holds pages as they were before a deletion.

    That fails while somebody reads the log, so call this again later. Stray copies in the spare room of pages
    stay: only VACUUM removes those, and it holds up every writer.
    """

    def truncate(connection: sa.Connection) -> None:
        database.log_holds_erased = not sqlite.truncate_log(connection)

    if database.log_holds_erased:
        database.read(sqlite.checkpoint)
        database.write(truncate)


def expire_some(connection: sa.Connection, before: datetime, letters_before: datetime) -> int:
    """Delete some records from before that time, and some rows of jobs that had ended. Returns how many.

    Letters, returns and outcomes have a time of their own. A letter stays as long as its commitment is open
    or a return cites it, and advice as long as a letter cites it.
    """
    expired = {
        table: sa.select(table.c.id).where(
            table.c.created_at < (before if table is advice else letters_before)
        )
        for table in APPLICANT_RECORDS
    }
    has_return = sa.exists().where(returns.c.letter_id == letters.c.id)
    expired[letters] = expired[letters].where(~has_return, ~is_open_commitment())
    expired[advice] = expired[advice].where(~sa.exists().where(letters.c.advice_id == advice.c.id))
    expired[job_rows] = sa.select(*job_rows.primary_key).join(jobs).where(jobs.c.ended_at < before)
    deletions = (
        table.delete().where(sa.tuple_(*table.primary_key).in_(old.limit(ROWS_AT_ONCE).correlate(None)))
        for table, old in expired.items()
    )
    return sum(connection.execute(deletion).rowcount for deletion in deletions)
