from datetime import timedelta

import pytest
import sqlalchemy as sa

from model_store import advice, files, letters, models, results, returns
from model_store.retention import expire_some
from model_store.tables import APPLICANT_RECORDS, letter_documents, now, outcomes
from tests.model_store.examples import stored_model


@pytest.mark.parametrize(("letter_days", "left"), [(763, 1), (30, 0)])
def test_advice_returns_and_outcomes_are_kept_as_long_as_letters(database, letter_days, left):
    file_id, then = files.store_file(database, b"model").id, now() - timedelta(days=100)
    database.transact(models.add_model, stored_model(file_id), None)
    records = [advice.Advice(id, "cards", "base", file_id, None, "robust", then, "{}") for id in "ab"]
    database.write(advice.add_advice, records)
    letter = letters.StoredLetter(
        advice_id="a",
        model_id="cards",
        reference=None,
        language="en",
        created_at=then,
        issued_on=then.date(),
        advice_status="robust",
        promised_validity=None,
        digest=None,
        details="{}",
    )
    database.transact(letters.add_letter, letter, letters.Documents(b"pdf", b"html", b"text"), None)
    decided = {"decision": "approved", "followed": True, "score": 1, "tested_promise": None, "body": "{}"}
    back = returns.StoredReturn(id="r", letter_id=letter.id, created_at=then, **decided)
    database.transact(returns.add_return, back, None)
    database.transact(results.put_outcomes, "cards", [results.LoanOutcome("A-1", True, False)])
    database.write(sa.Connection.execute, outcomes.update().values(created_at=then))
    database.transact(expire_some, now() - timedelta(days=30), now() - timedelta(days=letter_days))
    for table in (*APPLICANT_RECORDS, letter_documents):
        assert database.read(sa.Connection.scalar, sa.select(sa.func.count()).select_from(table)) == left
