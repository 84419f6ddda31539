import asyncio
import json
import secrets
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
import sqlalchemy as sa

from app.demo import lender
from app.housekeeping import tidy
from model_store import advice, chunks, erasure, files, jobs, models, retention
from model_store.database import Database
from model_store.migrate import migrate
from model_store.storage import Storage
from model_store.tables import metadata, now
from tests.app.harness import ok, refused
from tests.app.retraining.family import LOSS, Family, applicants_csv
from tests.app.sqlite_files import bytes_of_sqlite
from tests.model_store.examples import stored_model


def finished(service, path, body):
    job = service.ended(ok(service.post(path, json=body), 202))
    assert job["status"] == "succeeded", job
    return f"{path}/{job['id']}/rows"


def erased(service, reference, **query):
    """Erase an applicant, and return how much advice and how many rows of jobs went."""
    response = service.delete("/v1/counterfactuals", params={"reference": reference, **query})
    ok(response, 204)
    return int(response.headers["Erased-Advice"]), int(response.headers["Erased-Job-Rows"])


def everything_stored(service):
    """All rows of all tables. For SQLite, the very bytes on the disk after the documented vacuum."""
    if "database_url" not in service.variables:
        path = service.variables["data_dir"] / "trex.db"
        with closing(sqlite3.connect(path, timeout=30)) as connection:
            connection.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        return bytes_of_sqlite(path)
    with closing(Database(service.variables["database_url"])) as database:
        tables = metadata.tables.values()
        rows = database.read(lambda connection: [connection.execute(t.select()).all() for t in tables])
        return str([tuple(row) for table in rows for row in table]).encode()


def test_erasure_leaves_nothing_of_the_applicant_and_all_of_the_others(service):
    gone, kept, model_id = secrets.token_hex(8), secrets.token_hex(8), service.register()["id"]
    row, settings = lender.APPLICANT | {"debt": 20_987.654}, {"model_id": model_id, "tau": 1}
    request = {**settings, "input": row, "reference": gone}
    ok(service.post("/v1/counterfactuals", json=request, headers={"Idempotency-Key": gone}))
    lines = [["ref", *row], [gone, *row.values()], [gone, *["?"] * 7], [kept, *lender.APPLICANT.values()]]
    file_id = service.upload("\n".join(",".join(map(str, line)) for line in lines).encode())
    batch = {**settings, "file_id": file_id, "reference_column": "ref"}
    streams = [finished(service, "/v1/batches", batch | {"store": store}) for store in (True, False)]
    strict = service.register(cutoff=0.99)["id"]
    audit = {"model_id": strict, "variant": "base", "advice_model_id": model_id}
    streams.append(finished(service, "/v1/audits", audit))
    ok(service.delete(f"/v1/files/{file_id}"), 204)

    def references():
        return [
            [json.loads(line)["reference"] for line in service.get(path).iter_lines()] for path in streams
        ]

    assert [sorted(found) for found in references()] == [sorted([gone, gone, kept])] * 3
    assert erased(service, gone) == (2, 6)
    assert erased(service, gone) == (0, 0)
    assert references() == [[kept]] * 3
    stored = everything_stored(service)
    assert kept.encode() in stored and gone.encode() not in stored and b"20987.654" not in stored


def test_padding_and_the_encoding_of_accents_do_not_hide_a_reference(service):
    family = Family(service)
    for reference in ("É-1 ", "\u00a0É-1", "E\u0301-1", "É-1", "é-1", "É-10"):
        assert ok(family.ask(reference=reference))["reference"] == reference
    assert erased(service, " É-1", model_id=family.id) == (4, 0)
    left = ok(service.get("/v1/counterfactuals", params={"model_id": family.id}))["items"]
    assert [record["reference"] for record in left] == ["É-10", "é-1"]


def test_a_row_without_a_reference_is_erased_by_the_column_that_identifies_it(service):
    family = Family(service)
    lines = [f"{n},N-{n},7,{n + 1},0.1,0.1" for n in range(1, 9)]
    file_id = service.upload("\n".join(["Loan no.,name,branch_id,amount,x0,x1", *lines]).encode())
    jobs = [family.run("batches", file_id=file_id, store=store, **LOSS) for store in (True, False)]
    for reference, counts in (("7", (1, 2)), ("N-2", (1, 2)), ("N-", (0, 0)), ("0.1", (0, 0))):
        assert erased(service, reference, model_id=family.id) == counts
    for job in jobs:
        rows = map(json.loads, service.get(f"/v1/batches/{job['id']}/rows").iter_lines())
        assert [row["columns"]["Loan no."] for row in rows] == list("134568")


@pytest.mark.parametrize(
    ("own", "other", "is_ambiguous"),
    [
        ("customer_id", "amount_paid", False),
        ("id", "House number", False),
        ("customer_id", "loan_id", True),
        ("SK_ID_CURR", "id", True),
        ("ticket", "amount", True),
    ],
)
def test_a_number_in_another_column_erases_nobody_else(embedded_service, own, other, is_ambiguous):
    service, family = embedded_service, Family(embedded_service)
    lines = [f"{own},{other},x0,x1", "500,600,0.1,0.1", "600,700,0.1,0.1"]
    job = family.run("batches", file_id=service.upload("\n".join(lines).encode()), **LOSS)

    def left():
        rows = map(json.loads, service.get(f"/v1/batches/{job['id']}/rows").iter_lines())
        return [row["columns"][own] for row in rows]

    query = {"model_id": family.id}
    if is_ambiguous:
        response = service.delete("/v1/counterfactuals", params={"reference": "600", **query})
        assert other in refused(response, 409, "column")["detail"] and left() == ["500", "600"]
        query["column"] = own
    assert erased(service, "700", **query) == (0, 0)
    assert erased(service, "600", **query) == (1, 1)
    assert left() == ["500"]


def test_an_explain_key_erases_what_a_batch_holds(deployed_service):
    family = Family(deployed_service)
    file_id = deployed_service.upload(applicants_csv(2))
    for store in (True, False):
        family.run("batches", file_id=file_id, reference_column="id", store=store, **LOSS)
    with deployed_service.with_new_key("web") as web:
        assert erased(web, "A-1", model_id=family.id) == (1, 2)
    assert erased(deployed_service, "A-1", model_id=family.id) == (0, 0)


def test_a_running_batch_stores_nothing_of_an_applicant_who_was_erased_meanwhile(database):
    file_id = files.store_file(database, b"model").id
    database.transact(models.add_model, stored_model(file_id), None)
    database.transact(jobs.add_job, job := jobs.StoredJob(kind="batch", model_id="cards", params="{}"))
    database.transact(chunks.add_planned_chunk, lease := database.write(chunks.claim_chunk, 60), 0, b"")
    database.transact(chunks.complete_plan, lease, 2, "null")
    lease = database.write(chunks.claim_chunk, 60)
    database.transact(erasure.erase_applicant, erasure.Applicant("gone"))
    records = [advice.Advice(n, "cards", "base", file_id, n, "robust", now(), n) for n in ("gone", "kept")]
    rows = [jobs.JobRow(number, "{}", each.id, each.reference) for number, each in enumerate(records)]
    result = chunks.ChunkResult(
        2, rows=rows, commit=lambda connection: advice.add_advice(connection, records)
    )
    database.transact(chunks.complete_run, lease, result)
    assert [row.advice for row in database.read(jobs.read_rows, job.id, -1, 5)] == ["kept"]
    assert database.read(advice.list_advice, None, None, None, 5) == records[1:]


def test_without_a_vacuum_sqlite_overwrites_an_erased_row_and_empties_its_log(tmp_path):
    path = tmp_path / "trex.db"
    with closing(Database(f"sqlite:///{path}")) as database:
        migrate(database)
        file_id = files.store_file(database, b"model").id
        database.transact(models.add_model, stored_model(file_id), None)
        for number, name in enumerate(["A-erased", "A-kept"]):
            record = advice.Advice(str(number), "cards", "base", file_id, name, "robust", now(), name)
            database.write(advice.add_advice, [record])
        assert b"A-erased" in bytes_of_sqlite(path)
        database.transact(erasure.erase_applicant, erasure.Applicant("A-erased"))
        erasure.forget_erased(database)
        stored = bytes_of_sqlite(path)
    assert b"A-kept" in stored and b"A-erased" not in stored


def test_records_are_kept_for_ever_or_until_their_retention_ends(database, monkeypatch):
    monkeypatch.setattr(retention, "ROWS_AT_ONCE", 2)
    file_id = files.store_file(database, b"model").id
    database.transact(models.add_model, stored_model(file_id), None)
    times = {f"{days}": now() - timedelta(days=days) for days in (0, 29, 31, 32, 33, 9000)}
    for name, time in times.items():
        record = advice.Advice(name, "cards", "base", file_id, None, "robust", time, "{}")
        database.write(advice.add_advice, [record])
        job = jobs.StoredJob(id=name, kind="batch", model_id="cards", params="{}", ended_at=time)
        database.transact(jobs.add_job, job)
        database.write(jobs.add_rows, name, [jobs.JobRow(0, "{}", name), jobs.JobRow(1, "{}")])

    def left_after(days):
        asyncio.run(tidy(Storage(database), days))
        columns = metadata.tables["advice"].c.id, metadata.tables["job_rows"].c.job_id
        return [
            sorted(database.read(lambda c, column=column: c.scalars(sa.select(column)).all()))
            for column in columns
        ]

    assert left_after(None) == [sorted(times), sorted([*times] * 2)]
    assert left_after(30) == [["0", "29"], ["0", "0", "29", "29"]]
