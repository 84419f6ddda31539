"""Store the outcomes of loans, and count applicants across their letters, returns and outcomes."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from core.returns.results import Alike
from model_store.advice import new_advice_id
from model_store.database import inserter
from model_store.revisions import missing_model
from model_store.tables import advice, letters, models, now, outcomes, returns

REFERENCES_AT_ONCE = 500


class LoanOutcome(NamedTuple):
    """`defaulted` is None while it is not known. `score` is that of a loan which was approved at once."""

    reference: str
    is_made: bool
    defaulted: bool | None
    score: float | None = None


def find_applicants(
    connection: sa.Connection, model_id: str, references: Sequence[str]
) -> tuple[set[str], dict[str, float]]:
    """Return which of these references have a letter, and the score of those whose stored answer approved."""
    with_letter, scores = set[str](), {}
    for start in range(0, len(references), REFERENCES_AT_ONCE):
        some = references[start : start + REFERENCES_AT_ONCE]
        # The model is compared here, since SQLite would otherwise read all of its rows for each batch.
        sent = sa.select(letters.c.reference, letters.c.model_id).where(letters.c.reference.in_(some))
        with_letter |= {row.reference for row in connection.execute(sent) if row.model_id == model_id}
        approved = sa.select(advice.c.reference, advice.c.model_id, advice.c.id, advice.c.body)
        approved = approved.where(advice.c.reference.in_(some), advice.c.status == "already_approved")
        for row in sorted(connection.execute(approved), key=lambda row: row.id):
            if row.model_id == model_id:
                scores[row.reference] = json.loads(row.body)["input_score"]
    return with_letter, scores


def put_outcomes(connection: sa.Connection, model_id: str, loans: Sequence[LoanOutcome]) -> None:
    """Store outcomes in place of earlier ones with the same references, in a transaction."""
    if not connection.scalar(sa.select(models.c.id).filter_by(id=model_id).with_for_update(read=True)):
        raise missing_model("model_id")
    insert, shared = inserter(connection)(outcomes), {"model_id": model_id, "created_at": now()}
    newer = {name: insert.excluded[name] for name in ("is_made", "defaulted")}
    newer["score"] = sa.func.coalesce(insert.excluded.score, outcomes.c.score)
    upsert = insert.on_conflict_do_update(index_elements=["model_id", "reference"], set_=newer)
    if loans:
        connection.execute(upsert, [{"id": new_advice_id(), **shared, **each._asdict()} for each in loans])


def read_scored_loans(connection: sa.Connection, model_id: str) -> list[tuple[float, bool]]:
    """Return the score and the default of each loan that was approved at once and has an outcome."""
    columns = outcomes.c.score, outcomes.c.defaulted
    query = sa.select(*columns).filter_by(model_id=model_id).where(*(each.is_not(None) for each in columns))
    return [(score, defaulted) for score, defaulted in connection.execute(query)]


def count_applicants(connection: sa.Connection, model_id: str | None) -> list[Alike]:
    """Count the applicants of one model, or of all, by what has happened to them."""
    is_accepted = returns.c.decision != "declined"
    is_approved = returns.c.decision == "approved"
    facts: dict[sa.Table, dict[str, Any]] = {
        letters: {
            "day": letters.c.issued_on,
            "promised": letters.c.promised_validity,
            "has_plan": letters.c.has_plan,
        },
        returns: {
            "returned": sa.true(),
            "followed": returns.c.followed,
            "kept": returns.c.followed & is_approved,
            "approved": is_approved,
            "honored": returns.c.decision == "honored",
            "return_score": sa.case((returns.c.followed & is_accepted, returns.c.score)),
        },
        outcomes: {
            "has_loan": outcomes.c.is_made,
            "defaulted": outcomes.c.defaulted,
            "own_score": outcomes.c.score,
        },
    }
    # Each record is a row that has its own table's facts, and nulls for those of the others.
    types = {name: each.type for own in facts.values() for name, each in own.items()}
    types = {name: sa.Integer() if isinstance(kind, sa.Boolean) else kind for name, kind in types.items()}

    def rows_of(table: sa.Table) -> sa.Select[Any]:
        values = {name: facts[table].get(name, sa.null()) for name in types}
        # SQLite would cast a date to its year.
        cells = [v if v is letters.c.issued_on else sa.cast(v, types[name]) for name, v in values.items()]
        applicant = table.c.reference if table is outcomes else table.c.applicant
        columns = (cell.label(name) for name, cell in zip(types, cells, strict=True))
        query = sa.select(table.c.model_id, applicant.label("applicant"), *columns)
        return query.where(table.c.model_id == model_id) if model_id else query

    records = sa.union_all(*map(rows_of, facts)).subquery()
    merged = ((sa.func.min if name == "day" else sa.func.max)(records.c[name]).label(name) for name in types)
    person = sa.select(*merged).group_by(records.c.model_id, records.c.applicant).subquery().c
    score = sa.case(
        (person.defaulted.is_(None), None),
        (person.day.is_(None), person.own_score),
        else_=person.return_score,
    )
    alike = sa.select(*person[Alike._fields[1:-1]], score.label("score")).subquery().c
    return [Alike(*row) for row in connection.execute(sa.select(sa.func.count(), *alike).group_by(*alike))]


def count_stopped_promises(connection: sa.Connection) -> int:
    watches = connection.scalars(sa.select(models.c.promise_watch).where(models.c.promise_watch.is_not(None)))
    return sum(watch.stopped_because is not None for watch in watches)
