"""The checks of `benchmarks.faults` pass on a sound service, and see each kind of damage."""

import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from benchmarks import checked_letters
from benchmarks.checked_letters import MODEL_ID, Desk, Mailing, register_cards
from benchmarks.checked_load import Caller
from benchmarks.ledger import Ledger
from benchmarks.servers import Server
from tests.app.databases import copy_of

TABLES = ("advice", "letters", "returns", "outcomes")


def failures(outcomes):
    return {name: outcomes[name] for name in ("wrong", "lost", "doubled", "unexpected") if outcomes[name]}


@pytest.fixture(scope="module")
def callers(embedded_service):
    callers = [Caller([Server(embedded_service.url, [], bool)]) for _ in range(2)]
    register_cards(callers[0])
    return callers


@pytest.fixture(scope="module")
def ledger(callers):
    ledger, chance = Ledger(), random.Random(0)
    desk, mailing = Desk(callers, ledger, chance), Mailing(callers[0], ledger, chance, 3)
    for _ in range(12):
        desk.serve()
    desk.upload_outcomes()
    mailing.start()
    assert mailing.check() == {"right rows of mailings": 3}
    assert set().union(*(each.decisions for each in ledger.people.values())) == {
        "approved",
        "honored",
        "declined",
    }
    assert not failures(callers[0].outcomes + callers[1].outcomes)
    return ledger


@pytest.fixture(scope="module")
def copy(ledger, embedded_service, tmp_path_factory):
    """The service's database, without the records of other tests."""
    with copy_of(embedded_service, folder := tmp_path_factory.mktemp("ledger")):
        pass
    with closing(sqlite3.connect(folder / "copy.db")) as connection:
        for table in TABLES:
            connection.execute(f"DELETE FROM {table} WHERE model_id != ?", [MODEL_ID])
        connection.commit()
        yield connection


def one_of(table):
    return f"id = (SELECT min(id) FROM {table})"


@pytest.mark.parametrize(
    ("damage", "found"),
    [
        ("SELECT 1", {}),
        *((f"DELETE FROM {table} WHERE {one_of(table)}", {"lost": 1}) for table in TABLES),
        (f"UPDATE returns SET id = 'x' WHERE {one_of('returns')}", {"lost": 1, "doubled": 1}),
        (f"UPDATE returns SET body = body || ' ' WHERE {one_of('returns')}", {"wrong": 1}),
        (f"UPDATE outcomes SET is_made = NOT is_made WHERE {one_of('outcomes')}", {"wrong": 1}),
        (
            "UPDATE letter_documents SET text = "
            f"(SELECT text FROM letter_documents JOIN letters ON id = letter_id WHERE {one_of('letters')})",
            {"wrong": 14},
        ),
    ],
)
def test_the_tables_are_compared_with_the_ledger(ledger, copy, damage, found):
    copy.execute(damage)
    outcomes = ledger.compare_tables(lambda query: copy.execute(query).fetchall())
    copy.rollback()
    assert failures(outcomes) == found


def test_the_results_are_compared_with_the_ledger(ledger, callers):
    results = callers[0].fetch(f"/v1/models/{MODEL_ID}/results")
    assert not failures(ledger.compare_results(results))
    assert failures(ledger.compare_results(results | {"honored": results["honored"] + 1})) == {"wrong": 1}


@pytest.mark.usefixtures("copy")
@pytest.mark.parametrize("belief", [("GOAL", 3800), ("CUTOFF", 500)])
def test_a_plan_or_a_decision_that_the_points_do_not_give_is_wrong(callers, monkeypatch, belief):
    monkeypatch.setattr(checked_letters, *belief)
    monkeypatch.setattr(callers[0], "outcomes", Counter())
    desk = Desk(callers, Ledger(), random.Random(1))
    for _ in range(4):
        desk.serve()
    assert set(failures(callers[0].outcomes)) == {"wrong"}
