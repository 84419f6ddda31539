"""The SQL conditions that say which letters are still open. Audits, retention and deletion share them."""

from datetime import date, timedelta

import sqlalchemy as sa

from model_store.tables import letters, now, returns


def earliest_today() -> date:
    """Return the earliest date that it now is anywhere, so that no letter closes before its last day ends."""
    return (now() - timedelta(hours=12)).date()


def is_open(day: date, table: sa.FromClause = letters) -> sa.ColumnElement[bool]:
    """A letter is open if it has a plan, has not expired, and its applicant was not approved since."""
    is_in_time = table.c.honored_until.is_(None) | (table.c.honored_until >= day)
    is_accepted = (returns.c.decision != "declined") & (returns.c.id > table.c.id)
    is_used = sa.exists().where(_same_applicant(returns, table), is_accepted).correlate(table)
    return table.c.has_plan & is_in_time & ~is_used


def is_latest_open(day: date) -> sa.ColumnElement[bool]:
    """This holds for one letter of each applicant who has any that is open."""
    later = letters.alias("later")
    has_later = sa.exists().where(
        _same_applicant(later, letters), later.c.id > letters.c.id, is_open(day, later)
    )
    return is_open(day) & ~has_later.correlate(letters)


def is_open_commitment() -> sa.ColumnElement[bool]:
    return letters.c.honored_until.is_not(None) & is_open(earliest_today())


def _same_applicant(first: sa.FromClause, second: sa.FromClause) -> sa.ColumnElement[bool]:
    return (first.c.model_id == second.c.model_id) & (first.c.applicant == second.c.applicant)
