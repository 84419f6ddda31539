"""The change log, the log of requests, and the metrics."""

import asyncio
import json
import logging
import os
import secrets
from types import SimpleNamespace

import httpx
from prometheus_client.parser import text_string_to_metric_families

from app.api import create_api
from app.demo import lender
from app.logs import SPOOL_LINES, Formatter, Spool
from app.metrics import Metrics
from tests.app.harness import eventually, ok, refused


def logged(service, request_id):
    def find():
        lines = service.log.read_text().splitlines()
        return [json.loads(line) for line in lines if request_id in line and line.endswith("}")]

    return eventually(find)


def figures(service):
    families = text_string_to_metric_families(service.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_changes_are_logged_with_who_made_them_and_refusals_are_not(deployed_service):
    reference = secrets.token_hex(8)
    with deployed_service.with_new_key("validation", "manage") as client:
        model = client.register()
        path, change = f"/v1/models/{model['id']}", {"defaults": {"tau": 0.4}}
        ok(client.patch(path, json=change, headers={"X-Request-Id": "ticket-7"}))
        refused(client.patch(path, json={"defaults": {"tau": 4}}), 422)
        client.explain(model["id"], reference=reference)
        refused(client.delete(path), 409)
        ok(client.delete("/v1/counterfactuals", params={"reference": reference}), 204)
        ok(client.delete(path), 204)
    newest = ok(deployed_service.get("/v1/changes?limit=2"))
    older = ok(deployed_service.get(f"/v1/changes?limit=4&cursor={newest['next_cursor']}"))
    key, *entries = reversed(newest["items"] + older["items"])
    expected = ["upload_file", "register_model", "update_model", "erase_applicant", "delete_model"]
    assert [entry["operation"] for entry in entries] == expected
    assert {(e["client"], e["key_id"], e["confirmed"]) for e in entries} == {
        ("validation", key["target"], True)
    }
    _, registered, updated, *_ = entries
    assert (registered["details"]["id"], registered["details"]["file_id"]) == (model["id"], model["file_id"])
    assert (updated["target"], updated["details"]["body"], updated["request_id"]) == (
        path,
        change,
        "ticket-7",
    )
    assert reference not in str(entries)


def test_a_request_is_logged_under_its_id_without_the_applicant(deployed_service):
    reference = secrets.token_hex(8)
    asked = deployed_service.ask(row=lender.APPLICANT | {"debt": 23_456.789}, reference=reference)
    listed = deployed_service.get(
        f"/v1/counterfactuals?reference={reference}", headers={"X-Request-Id": 'a "b'}
    )
    [line] = logged(deployed_service, asked.headers["X-Request-Id"])
    assert (line["operation"], line["status"], line["client"]) == ("create_counterfactual", 200, "operator")
    assert listed.headers["X-Request-Id"].isalnum() and logged(
        deployed_service, listed.headers["X-Request-Id"]
    )
    assert not any(text in deployed_service.log.read_text() for text in (reference, "23456.789", "test-key"))
    assert asked.headers["Cache-Control"] == "no-store"


def test_a_fault_of_ours_is_a_problem_that_leads_to_its_place_in_the_log(caplog):
    api = create_api()
    api.state.keyring, api.state.services = SimpleNamespace(is_open=False), SimpleNamespace(metrics=Metrics())
    value = secrets.token_hex(8)
    api.add_api_route("/broken", lambda: float(f"x{value}"))
    caplog.handler.setFormatter(Formatter())
    client = httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://localhost")
    response = asyncio.run(client.get("/broken"))
    line = json.loads(caplog.text.splitlines()[0])
    assert line["request_id"] == response.headers["X-Request-Id"] in refused(response, 500)["detail"]
    assert line["exception"].endswith("ValueError") and value not in caplog.text + response.text


def test_a_log_that_nobody_reads_blocks_nobody_and_keeps_its_newest_lines():
    reading, writing = os.pipe()
    spool, count = Spool(writing), 3 * SPOOL_LINES
    for number in range(count):
        spool.emit(logging.makeLogRecord({"msg": f"{number:0100d}"}))
    with os.fdopen(reading) as pipe:
        assert any(int(line) == count - 1 for line in pipe)
    spool.close()
    os.close(writing)


def test_metrics_count_what_happened(service):
    before = figures(service)
    service.explain()
    refused(service.ask("absent"), 404)
    risk = {"model_id": "demo", "counterfactual": lender.APPLICANT, "seed": secrets.randbits(60)}
    hits = sum(ok(service.post("/v1/risk", json=risk))["cached"] for _ in range(3))
    batch = {"model_id": "demo", "file_id": service.upload(lender.reference_csv(1)), "store": False}
    service.ended(ok(service.post("/v1/batches", json=batch), 202))
    after = figures(service)
    expected = {
        ("trex_requests_total", "create_counterfactual", "200"): 1,
        ("trex_requests_total", "create_counterfactual", "404"): 1,
        ("trex_request_duration_seconds_count", "assess_risk"): 3,
        ("trex_answers_total", "robust"): 1,
        ("trex_cache_lookups_total", "hit"): hits,
        ("trex_cache_lookups_total", "miss"): 3 - hits,
    }
    assert {name: after.get(name, 0) - before.get(name, 0) for name in expected} == expected
    jobs = ok(service.get("/v1/jobs?kind=batch&limit=500"))["items"]
    assert after["trex_jobs", "batch", "succeeded"] == sum(job["status"] == "succeeded" for job in jobs)
    assert (after["trex_line_length",], after["trex_workers_warm",]) == (0, 1)
