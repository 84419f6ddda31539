import asyncio

import pytest
import sqlalchemy as sa

from model_store import advice, files, models, postgres
from model_store.encoding import encode
from model_store.errors import Conflict
from model_store.storage import Storage
from model_store.tables import now
from tests.model_store.examples import stored_model


def test_of_rows_committed_together_only_the_bad_one_fails(database):
    file_id = files.store_file(database, b"model").id
    etag = database.transact(models.add_model, stored_model(file_id), None).etag
    records = [
        advice.Advice(f"{n:02}", "cards", "gone" if n == 7 else "base", file_id, "ü%s", "robust", now(), "{}")
        for n in range(20)
    ]

    async def commit_all():
        storage = Storage(database)
        commits = (advice.commit_advice(storage, record, advice.Origin("web"), etag) for record in records)
        outcomes = await asyncio.gather(*commits, return_exceptions=True)
        await storage.fast_path.close()
        return outcomes

    outcomes = asyncio.run(commit_all())
    assert isinstance(outcomes.pop(7), Conflict) and outcomes == [True] * 19
    assert database.read(advice.list_advice, None, None, None, 50)[::-1] == records[:7] + records[8:]


def test_advice_in_flight_is_stored_only_if_what_it_cites_is_still_there(database):
    live, kept, deleted = (files.store_file(database, content).id for content in (b"a", b"b", b"c"))
    etag = database.transact(models.add_model, stored_model(live), None).etag
    database.transact(models.change_model, "cards")
    files.delete_file(database, deleted)

    async def commit(file_id, promise=None):
        body = encode({"hedged": [{"file_id": file_id, "weight": 1}], "promise": promise}).decode()
        record = advice.Advice(advice.new_advice_id(), "cards", "base", live, None, "robust", now(), body)
        storage = Storage(database)
        try:
            return await advice.commit_advice(storage, record, advice.Origin("web"), etag)
        finally:
            await storage.fast_path.close()

    for cited in ([deleted], [kept, {"calibration_id": "deleted"}]):
        with pytest.raises(Conflict, match="deleted meanwhile"):
            asyncio.run(commit(*cited))
    assert database.read(advice.list_advice, None, None, None, 5) == []
    assert asyncio.run(commit(kept))
    with pytest.raises(Conflict, match="hedged"):
        files.delete_file(database, kept)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_slow_statement_is_not_taken_for_a_frozen_server(database, monkeypatch):
    monkeypatch.setattr(postgres, "SILENCE_SECONDS", 0.05)
    assert database.read(sa.Connection.scalar, sa.text("SELECT 7 FROM pg_sleep(0.4)")) == 7
