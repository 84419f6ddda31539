"""Store and read returns: the record of each applicant who came back after a letter, and what was decided."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from core.returns.monitor import PromiseCount
from model_store.database import matching
from model_store.errors import NotFound
from model_store.letters import missing_letter
from model_store.tables import letters, returns


@dataclass(frozen=True, kw_only=True)
class StoredReturn:
    """`body` is the JSON that the client received. The other fields repeat what the results count.

    `score` is the live model's. `tested_promise` is the validity that the letter promised, where this return
    is a test of it.
    """

    id: str
    letter_id: str
    created_at: datetime
    decision: str
    followed: bool
    score: float
    tested_promise: float | None
    body: str


_RETURNS = sa.select(*(returns.c[column.name] for column in fields(StoredReturn)))
_APPLICANT = (
    sa.select(*letters.c["model_id", "reference", "applicant", "client"])
    .filter_by(id=sa.bindparam("id"))
    .with_for_update(read=True, key_share=True)
)
_INSERT = returns.insert()


def add_return(connection: sa.Connection, record: StoredReturn, replay_key: str | None) -> bool:
    """Store a return, in a transaction, and say whether it counts as a test of the promise.

    Only an applicant's first test counts, so that nobody weighs more by coming back often.
    """
    letter = _hold_applicant(connection, record.letter_id)
    tests = sa.select(returns.c.id).filter_by(model_id=letter.model_id, applicant=letter.applicant)
    tests = tests.where(returns.c.tested_promise.is_not(None)).limit(1)
    is_test = record.tested_promise is not None and connection.scalar(tests) is None
    own = {"tested_promise": record.tested_promise if is_test else None, "replay_key": replay_key}
    connection.execute(_INSERT, vars(record) | letter._asdict() | own)
    return is_test


def find_acceptance(connection: sa.Connection, letter_id: str, client: str | None) -> str | None:
    """Return the id of a return by which the letter's applicant was approved or honored since that letter.

    Run it in the transaction that stores their next return, so that none can come in between.
    """
    letter = _hold_applicant(connection, letter_id)
    theirs = matching(returns, model_id=letter.model_id, applicant=letter.applicant, client=client)
    query = sa.select(returns.c.id).where(*theirs, returns.c.id > letter_id, returns.c.decision != "declined")
    return connection.scalar(query.limit(1))


def _hold_applicant(connection: sa.Connection, letter_id: str) -> sa.Row[Any]:
    """Return whose letter this is. Until the commit it cannot be deleted, and their other returns wait.

    An applicant may have several letters and has no row of their own, so Postgres locks a hash of their
    reference. SQLite has one writer at a time.
    """
    if (letter := connection.execute(_APPLICANT, {"id": letter_id}).first()) is None:
        raise missing_letter("letter_id")
    if connection.dialect.name == "postgresql":
        hashes = sa.func.hashtext(letter.model_id), sa.func.hashtext(letter.applicant)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(*hashes)))
    return letter


def count_tests(connection: sa.Connection, model_id: str, after_letter_id: str) -> list[PromiseCount]:
    """Count the returns that tested a promise, for each validity that letters after this one promised."""
    promise, kept = returns.c.tested_promise, sa.func.count().filter(returns.c.decision == "approved")
    query = sa.select(promise, sa.func.count(), kept).filter_by(model_id=model_id).group_by(promise)
    query = query.where(promise > 0, returns.c.letter_id > after_letter_id)
    return [PromiseCount(*row) for row in connection.execute(query)]


def find_return(connection: sa.Connection, return_id: str, client: str | None) -> StoredReturn:
    if not (
        row := connection.execute(_RETURNS.where(*matching(returns, id=return_id, client=client))).first()
    ):
        raise NotFound("return_not_found", "No return has this id. GET /v1/returns lists them.")
    return StoredReturn(**row._asdict())


def list_returns(
    connection: sa.Connection, wanted: dict[str, str | None], after: str | None, limit: int
) -> list[StoredReturn]:
    """Return a page of the returns whose columns have the `wanted` values other than None, newest first."""
    query = _RETURNS.where(*matching(returns, after, **wanted)).order_by(returns.c.id.desc()).limit(limit)
    return [StoredReturn(**row._asdict()) for row in connection.execute(query)]
