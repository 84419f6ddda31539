"""No byte of an erased applicant stays in SQLite's file."""

import sqlite3
from contextlib import closing

import pytest

from model_store import advice, changes, compaction, files, models
from model_store.database import Database
from model_store.migrate import migrate
from model_store.tables import now
from tests.model_store.examples import stored_model


def test_stray_copies_go_and_a_large_file_waits_for_a_quiet_time(tmp_path, monkeypatch):
    """Real stray copies are rare and depend on SQLite's version, so one is made by not overwriting a row."""
    path = tmp_path / "trex.db"

    def stored():
        return b"".join(file.read_bytes() for file in tmp_path.glob("trex.db*"))

    with closing(Database(f"sqlite:///{path}")) as database:
        migrate(database)
        file_id = files.store_file(database, b"model").id
        database.transact(models.add_model, stored_model(file_id), None)
        for number, name in enumerate(["A-erased", "A-kept"]):
            record = advice.Advice(str(number), "cards", "base", file_id, name, "robust", now(), name)
            database.write(advice.add_advice, [record])
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(
                "PRAGMA secure_delete = OFF; DELETE FROM advice WHERE id = '0'; PRAGMA wal_checkpoint"
            )
        entry = changes.ChangeRecord(client="web", operation="erase_applicant", target="", confirmed=True)
        database.write(changes.add_change, entry)

        monkeypatch.setattr(compaction, "SMALL_BYTES", 0)
        compaction.compact(database)
        assert b"A-erased" in stored()
        monkeypatch.setattr(compaction, "now", lambda: now() + 2 * compaction.QUIET)
        compaction.compact(database)
        assert b"A-erased" not in stored() and b"A-kept" in stored()
        monkeypatch.setattr(database, "write", lambda *_: pytest.fail("Nothing was deleted since."))
        compaction.compact(database)
