import csv
import io
import json
from collections import Counter
from types import SimpleNamespace

import pytest

from app.batches import service as table
from app.cli.client import NoAnswer
from app.cli.jobs import save_rows
from app.cli.output import CommandFailed
from app.demo import lender
from app.jobs.service import csv_text
from model_store.formats import BatchLayout
from tests.app.batch_files import SETTINGS, applicants, as_csv
from tests.app.harness import ok, refused


def features(row):
    return {name: row[name] for name in lender.APPLICANT}


def start(service, content, model_id="demo", **fields):
    return service.post(
        "/v1/batches", json={"model_id": model_id, "file_id": service.upload(content), **fields}
    )


def run(service, content, model_id="demo", **fields):
    job = service.ended(ok(start(service, content, model_id, **fields), 202))
    lines = service.get(f"/v1/batches/{job['id']}/rows").content.splitlines()
    return job, list(map(json.loads, lines))


def test_each_row_gets_what_it_would_get_alone(service):
    rows = applicants(40)
    rows[3]["debt"], rows[5]["id"] = "plenty", "x" * 300
    job, answers = run(service, as_csv(rows), reference_column="ID", **SETTINGS)
    assert (job["status"], job["done"], job["total"]) == ("succeeded", 40, 40)
    assert job["result"] == Counter(answer["status"] for answer in answers)
    assert ok(service.get(f"/v1/batches/{job['id']}"))["result"]["invalid"] == 2
    assert [(a["row"], a["columns"]) for a in answers] == [
        (n, {"id": row["id"], "note": row["note"]}) for n, row in enumerate(rows)
    ]
    assert [answers[n]["errors"][0]["field"] for n in (3, 5)] == ["debt", "id"]
    assert "debt" in answers[3]["message"] and "plenty" not in answers[3]["message"]
    for row, answer in zip(rows[::8], answers[::8], strict=True):
        alone = service.explain(row=features(row), timeout_ms=60_000, **SETTINGS)
        assert answer["status"] == alone["status"] == "robust" and answer["reference"] == row["id"]
        assert answer["cost"] == pytest.approx(alone["cost"], rel=1e-3)
        stored = ok(service.get(f"/v1/counterfactuals/{answer['id']}"))
        assert {"row": answer["row"], "columns": answer["columns"], **stored} == answer

    response = service.get(f"/v1/batches/{job['id']}/rows", params={"format": "csv"})
    lines = list(csv.DictReader(io.StringIO(response.text, newline="")))
    assert [line["status"] for line in lines] == [answer["status"] for answer in answers]
    assert [line["note"] for line in lines[:2]] == ["'=1+1", rows[1]["note"]]
    assert float(lines[0]["counterfactual.debt"]) == answers[0]["counterfactual"]["debt"]


@pytest.mark.parametrize("store", [True, False])
def test_erasing_an_applicant_reaches_their_rows_and_deleting_a_job_leaves_its_advice(service, store):
    model_id = service.register()["id"]
    job, _ = run(service, as_csv(applicants(3)), model_id, reference_column="id", store=store, **SETTINGS)
    ok(service.delete("/v1/counterfactuals", params={"model_id": model_id, "reference": "A-1"}), 204)
    lines = service.get(f"/v1/batches/{job['id']}/rows").iter_lines()
    assert [json.loads(line)["reference"] for line in lines] == ["A-0", "A-2"]

    assert ok(service.get("/v1/jobs", params={"model_id": model_id}))["items"] == [job]
    refused(service.post(f"/v1/jobs/{job['id']}/cancel"), 409)
    ok(service.delete(f"/v1/jobs/{job['id']}"), 204)
    refused(service.get(f"/v1/batches/{job['id']}/rows"), 404)
    assert len(ok(service.get("/v1/counterfactuals", params={"model_id": model_id}))["items"]) == 2 * store


def test_a_running_batch_has_no_rows_to_read_and_can_be_cancelled(embedded_service):
    job = ok(start(embedded_service, as_csv(applicants(3000)), store=False), 202)
    assert refused(embedded_service.get(f"/v1/batches/{job['id']}/rows"), 409)["code"] == "job_not_ended"
    job = ok(embedded_service.post(f"/v1/jobs/{job['id']}/cancel"))
    assert job["status"] == "cancelled" and job["done"] < 3000
    lines = embedded_service.get(f"/v1/batches/{job['id']}/rows?format=csv").text
    assert len(list(csv.DictReader(io.StringIO(lines, newline="")))) == job["done"]


def test_a_request_or_a_file_that_cannot_be_used_names_the_cause(embedded_service):
    content = as_csv(applicants(2))
    refused(start(embedded_service, content, "absent"), 404, "model_id")
    refused(start(embedded_service, content, file_id="absent"), 404, "file_id")
    refused(start(embedded_service, content, target_validity=0.9, theta=2), 409, "target_validity")
    refused(start(embedded_service, content, constraints={"height": {"max": 1}}), 422, "constraints.height")
    for wrong, fields, cause in (
        (content.replace(b"savings", b"rainy_day"), {}, "savings"),
        (content, {"reference_column": "ticket"}, "reference_column"),
    ):
        job, rows = run(embedded_service, wrong, **fields)
        assert (job["status"], job["error_code"], rows) == ("failed", "invalid_input", [])
        assert cause in job["error"]


def test_the_command_writes_the_advice_and_counts_it(embedded_service, trex, tmp_path):
    source, target = tmp_path / "applicants.csv", tmp_path / "advice.csv"
    source.write_bytes(b"\xef\xbb\xbfDeclines\r\n\r\n" + as_csv(applicants(3), delimiter=";"))
    command = "batch", "demo", source, "--url", embedded_service.url, "--tau", 0.3, "-s", "sigma=0.02", "-o"
    status, output = trex(*command, target)
    assert status == 0 and "3 robust" in output
    assert [line["id"] for line in csv.DictReader(io.StringIO(target.read_text()))] == ["A-0", "A-1", "A-2"]
    for unusable, cause in (
        (source, "holds the applicants"),
        (tmp_path / "no" / "x.csv", "cannot be written"),
    ):
        status, output = trex(*command, unusable)
        assert status == 1 and cause in output


def test_rows_that_break_off_are_fetched_again_or_leave_the_earlier_file(tmp_path, monkeypatch):
    pieces = [b"row\n0\n1\n", b"row\n0\n", b"row\n"]

    def download(path, file):
        file.write(pieces.pop())
        if pieces:
            raise NoAnswer("No answer.")

    (target := tmp_path / "advice.csv").write_text("yesterday's")
    arguments = SimpleNamespace(download=download), "/v1/batches/1/rows", target
    with monkeypatch.context() as patch, pytest.raises(CommandFailed, match="read at /v1/batches/1/rows"):
        patch.setattr("app.cli.jobs.OUTAGE_SECONDS", -1)
        save_rows(*arguments)
    assert target.read_text() == "yesterday's"
    save_rows(*arguments)
    assert target.read_text() == "row\n0\n1\n"


def test_no_text_becomes_a_formula_and_no_number_becomes_text():
    formulas = ["=A1", "+A1", "-1+1", "@SUM(A1)", " =A1", "\tx", "-1\n+A1"]
    [cells] = csv.reader(io.StringIO(csv_text([[*formulas, "-12.5", -3, "a=b", None]]), newline=""))
    assert cells == [*(f"'{formula}" for formula in formulas), "-12.5", "-3", "a=b", ""]


def test_a_carried_column_never_takes_another_columns_name():
    header = table.header(BatchLayout(["debt"], ["status", "input.status", "id"]))
    assert header[:4] == ["row", "input.input.status", "input.status", "id"]
    assert len(set(header)) == len(header)
