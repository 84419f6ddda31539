"""A day's declines, from a table to the PDFs."""

import csv
import hashlib
import io
import json
import zipfile
from datetime import date, timedelta

import pytest

from app.mailings import tasks
from app.mailings.columns import RowReader, find_columns, is_day_first
from app.pool.workspace import Workspace
from app.resources import run_job_step
from core.errors import InputError
from model_store.chunks import LeaseLost, claim_chunk, complete_run
from model_store.encoding import encode
from model_store.formats import MailingParams
from model_store.jobs import StoredJob, add_job, find_job
from model_store.letters import LetterFilter, list_letters
from tests.app.databases import copy_of
from tests.app.harness import ok, refused
from tests.app.notices import AGENCY, DECLINED, issue, pages_of, register

TABLE = """\
Id,First Name,Last Name,Street,City,State,ZIP,Language,FICO,Score Date,Key Factors,debt,income,defaults
A-1,Zoë,Null,1 Oak Lane,Boston,MA,2108,,612,3/4/2026,High balances; Many inquiries,8000,20000,0
A-2,José,Peña,2 Oak Lane,Austin,TX,73301,Spanish,,,,9000,20000,0
A-3,Ann,Lee,3 Oak Lane,Austin,TX,73301,,700,3/4/2026,High balances,1000,50000,0
A-4,Bo,Kim,,Austin,TX,73301,,600,3/4/2026,High balances,8000,20000,0
A-5,=Cy,Day,5 Oak Lane,Austin,TX,73301,,600,3/4/2026,,8000,20000,0
A-6,Di,Fox,6 Oak Lane,Austin,TX,73301,,600,3/4/2026,High balances,much,20000,0
A-1,Zoë,Null,1 Oak Lane,Boston,MA,2108,,612,3/4/2026,High balances; Many inquiries,8000,20000,0
"""
REPORT = {"agency": AGENCY, "score_min": 300, "score_max": 850}


def table_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def batch_of(service, model_id, table=TABLE, **fields):
    body = {"model_id": model_id, "file_id": service.upload(table.encode()), **fields}
    return service.ended(ok(service.post("/v1/batches", json=body), 202))


def start(service, batch, **fields):
    return service.post("/v1/mailings", json={"batch_id": batch["id"], **fields})


def test_one_command_mails_a_table_and_a_rerun_issues_only_what_was_corrected(
    embedded_service, trex, tmp_path
):
    model_id, table, report = register(embedded_service), tmp_path / "today.csv", tmp_path / "report.json"
    report.write_text(json.dumps(REPORT))

    def mail(content):
        table.write_text(content)
        options = "--reference-column", "id", "--credit-report", report, "-o", tmp_path / "out"
        status, output = trex("mail", model_id, table, *options, "--url", embedded_service.url)
        assert status == 0, output
        return {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()}

    files = mail(TABLE)
    # The upload is gone, since erasure would not reach the names and addresses in it.
    upload = hashlib.sha256(table.read_bytes()).hexdigest()
    assert refused(embedded_service.get(f"/v1/files/{upload}"), 404)["code"] == "file_not_found"
    with zipfile.ZipFile(io.BytesIO(files["letters.zip"])) as archive:
        assert archive.namelist() == ["000000-A-1.pdf", "000001-A-2.pdf"]
        first, second = (pages_of(archive.read(name)) for name in archive.namelist())
    assert [page for page in pages_of(files["letters.pdf"]) if page] == first + second
    assert "Zoë Null 1 Oak Lane Boston, MA 02108" in first[0] and "Estimado/a José Peña" in second[0]
    assert all(part in " ".join(first) for part in ("612", "March 4, 2026", "Many inquiries", AGENCY["name"]))
    held = [(row["reference"], row["name"], row["holds"]) for row in table_of(files["held.csv"])]
    assert held == [
        ("A-4", "Bo Kim", "invalid_row"),
        ("A-5", "'=Cy Day", "credit_report_incomplete"),
        ("A-6", "", "invalid_row"),
    ]

    again = mail(TABLE.replace("Kim,,", "Kim,4 Oak Lane,"))
    assert "Bo Kim" in pages_of(again["new-letters.pdf"])[0] and len(pages_of(again["new-letters.pdf"])) == 2
    assert len(pages_of(again["letters.pdf"])) == 6 and len(table_of(again["held.csv"])) == 2
    letters = ok(embedded_service.get("/v1/letters", params={"model_id": model_id}))["items"]
    assert [letter["reference"] for letter in letters] == ["A-4", "A-2", "A-1"]

    soon = date.today() + timedelta(2)
    moved = TABLE.replace("2 Oak Lane", "2 Elm Lane").replace("3/4/2026,,", f"{soon},High balances,")
    held = {row["reference"]: row for row in table_of(mail(moved)["held.csv"])}
    assert held["A-2"]["holds"] == "already_sent" and letters[1]["id"] in held["A-2"]["hold_messages"]
    assert held["A-5"]["hold_messages"].startswith("credit_report.score_date: ")
    assert ok(embedded_service.get("/v1/letters", params={"model_id": model_id}))["items"] == letters
    answer, future = {"id": letters[0]["counterfactual_id"]}, REPORT | {"score_date": str(soon)}
    refused(issue(embedded_service, answer, credit_report=future), 422, "credit_report.score_date")


def test_a_mailing_that_is_interrupted_issues_nothing_twice(embedded_service, tmp_path, monkeypatch):
    model_id = register(embedded_service)
    rows = "".join(f'A-{n},Kim {n},"{n} Oak Lane, Austin, TX 73301",8000,20000,0\n' for n in range(4))
    table = f"id,name,address,debt,income,defaults\n{rows}"
    params = encode(MailingParams(batch_of(embedded_service, model_id, table)["id"], {}, None, {})).decode()
    monkeypatch.setattr(tasks, "CHUNK_ROWS", 2)
    with copy_of(embedded_service, tmp_path) as workspace:
        database, job = workspace.database, StoredJob(kind="mailing", model_id=model_id, params=params)
        database.transact(add_job, job)
        assert run_job_step(workspace, 60) and run_job_step(workspace, 60)
        assert len(database.read(list_letters, LetterFilter(model_id=model_id), None, 99)) == 2
        # A worker drafts the other two and freezes. Another takes over, and then the first wakes up.
        lease = database.write(claim_chunk, -1)
        drafted = tasks.run(workspace, database.read(find_job, job.id), lease.content)
        while run_job_step(Workspace(database, "cpu"), 60):
            pass
        with pytest.raises(LeaseLost):
            database.transact(complete_run, lease, drafted)
        issued = database.read(list_letters, LetterFilter(model_id=model_id), None, 99)
        assert sorted(each.fields["recipient"]["name"] for each in issued) == [f"Kim {n}" for n in range(4)]
        assert json.loads(database.read(find_job, job.id).result)["issued"] == 4


def test_two_mailings_at_once_issue_each_letter_once_and_erasure_reaches_both(service):
    model_id = register(service)
    # Without a reference column, the applicant is erased by the table's own column of ids.
    batch = batch_of(service, model_id, TABLE.replace("A-6", "A-7"))
    started = [ok(start(service, batch, credit_report=REPORT), 202) for _ in range(2)]
    results = [service.ended(job)["result"] for job in started]
    assert sum(result.get("issued", 0) for result in results) == 2
    assert [(result["held"], result["approved"]) for result in results] == [(3, 1)] * 2

    response = service.delete("/v1/counterfactuals", params={"model_id": model_id, "reference": "A-2"})
    assert response.headers["Erased-Letters"] == "1"
    for job in started:
        path = f"/v1/mailings/{job['id']}"
        assert "José" not in service.get(f"{path}/rows").text
        pages = pages_of(service.get(f"{path}/document", params={"duplex": False}).content)
        assert pages and all("Zoë Null" in page for page in pages)


def test_a_one_page_letter_gets_a_blank_back(embedded_service):
    rows = "".join(f'Kim {n},"{n} Oak Lane, Austin, TX 73301",8000,20000,2\n' for n in range(2))
    batch = batch_of(
        embedded_service, register(embedded_service), f"name,address,debt,income,defaults\n{rows}"
    )
    job = embedded_service.ended(ok(start(embedded_service, batch), 202))
    pages = pages_of(embedded_service.get(f"/v1/mailings/{job['id']}/document").content)
    assert ["Kim" in page for page in pages] == [True, False, True, False]


def test_a_mailing_that_cannot_be_right_says_why(embedded_service):
    model_id = register(embedded_service)
    refused(start(embedded_service, batch_of(embedded_service, model_id, store=False)), 409, "batch_id")
    batch = batch_of(embedded_service, model_id)
    for fields, field in (({}, "credit_report"), ({"columns": {"city": "Town"}}, "columns.city")):
        assert embedded_service.ended(ok(start(embedded_service, batch, **fields), 202))["error"].startswith(
            field
        )


def test_a_batchs_table_opens_in_excel_with_the_tier_the_months_and_the_policy(embedded_service):
    policy = [{"code": "CAP", "text": "Debts are over our limit.", "require": {"debt": {"max": 8500}}}]
    model_id = register(embedded_service, policy=policy, tiers=[{"name": "gold", "cutoff": 560}])
    content = embedded_service.get(
        f"/v1/batches/{batch_of(embedded_service, model_id)['id']}/rows?format=csv"
    ).content
    found = [
        (row["input_tier"], row["tier"], row["months"], row["failed_policy"]) for row in table_of(content)
    ]
    assert content.startswith(b"\xef\xbb\xbfrow,") and found[:2] == [
        ("", "gold", "7", ""),
        ("", "gold", "9", "CAP"),
    ]
    assert found[2][0] == "gold"
    answer = embedded_service.explain(model_id, DECLINED | {"debt": 9000}, include_reasons=True)
    assert [reason["code"] for reason in answer["reasons"] if "debt" in reason["features"]] == ["CAP"]


@pytest.mark.parametrize(
    ("jurisdiction", "cells", "lines"),
    [
        (
            "us",
            {"NAME": "A B", "address_1": "1 Elm", "address_2": "", "city": "Ada", "zip_code": "74820"},
            ["1 Elm", "Ada 74820"],
        ),
        (
            "us",
            {"name": "A B", "Address": "1 Elm, Apt 4, Ada, OK 74820", "state": "OK"},
            ["1 Elm, Apt 4", "Ada, OK 74820"],
        ),
        (
            "us",
            {"full_name": "A B", "Mailing address": "1 Elm\nAda, OK", "Email address": "a@b"},
            ["1 Elm", "Ada, OK"],
        ),
        (
            "eu",
            {"Name": "B", "Vorname": "A", "Straße": "Weg", "Hausnr.": "4", "PLZ": "1010", "Ort": "Wien"},
            ["Weg 4", "1010 Wien"],
        ),
        (
            "eu",
            {"Nombre": "A", "Apellidos": "B", "Dirección": "Calle Mayor, 4, 28013 Madrid"},
            ["Calle Mayor, 4", "28013 Madrid"],
        ),
    ],
)
def test_an_address_is_found_under_its_usual_names(jurisdiction, cells, lines):
    reader = RowReader(cells, find_columns({}, list(cells), []))
    assert reader.recipient(jurisdiction) == {"name": "A B", "address": lines}


@pytest.mark.parametrize(
    ("jurisdiction", "cells", "first"),
    [
        ("us", ["03/04/2026"], date(2026, 3, 4)),
        ("eu", ["03/04/2026"], date(2026, 4, 3)),
        ("us", ["03/04/2026", "25/03/2026"], date(2026, 4, 3)),
        ("us", ["3.4.2026"], date(2026, 4, 3)),
        ("eu", ["2026-03-04 00:00:00"], date(2026, 3, 4)),
        ("eu", ["March 4, 2026"], date(2026, 3, 4)),
        ("us", ["March 2026"], None),
        ("us", ["03/25/2026", "25/03/2026"], None),
    ],
)
def test_a_scores_date_is_read_as_the_table_writes_it(jurisdiction, cells, first):
    def read():
        reader = RowReader({"when": cells[0]}, {"score_date": ["when"]})
        return reader.credit_report(REPORT, is_day_first(cells, jurisdiction))["score_date"]

    if first:
        assert read() == first
    else:
        with pytest.raises(InputError, match="score_date"):
            read()
