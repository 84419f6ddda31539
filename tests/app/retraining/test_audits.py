import csv
import json

import pytest

from tests.app.harness import ok, refused
from tests.app.retraining.family import LOSS, Family, applicants_csv, shifted
from tests.core.networks import unit_features


def advised(service):
    """Advice with logits of about 0.4, 0.8 and 2.2, of which `harsh` breaks two, and two other answers."""
    family = Family(service, harsh=-1.5)
    answers = [ok(family.ask(tau=tau, reference=f"=R{tau}", **LOSS)) for tau in (0.4, 0.3, 0.1)]
    ok(family.ask(max_changes=0))
    ok(service.ask(family.id, {"x0": 1, "x1": 1}))
    return family, answers


def counts(job):
    assert job["status"] == "succeeded", job["error"]
    return [job["result"][name] for name in ("checked", "broken", "unscorable", "validity")]


def test_an_audit_lists_the_advice_that_would_break(service):
    family, answers = advised(service)
    job = family.run("audits", variant="harsh")
    assert counts(job) == [3, 2, 0, 1 / 3]
    path = f"/v1/audits/{job['id']}/rows"
    rows = [json.loads(line) for line in service.get(path).text.splitlines()]
    scores = [family.risk(answer["counterfactual"], variant="harsh")["score"] for answer in answers[:2]]
    assert [row.pop("audit_score") for row in rows] == pytest.approx(scores, abs=1e-6)
    assert rows == answers[:2]
    assert counts(family.run("audits", variant="harsh", since=answers[1]["created_at"])) == [2, 1, 0, 0.5]
    ok(service.delete("/v1/counterfactuals", params={"reference": "=R0.4", "model_id": family.id}), 204)
    table = csv.DictReader(service.get(path, params={"format": "csv"}).text.splitlines())
    assert [row["reference"] for row in table] == ["'=R0.3"]


def test_only_a_passed_audit_of_the_very_file_opens_the_gate(embedded_service):
    family, _ = advised(embedded_service)
    twin = Family(embedded_service, harsh=-1.5)
    own, live = (family.run("audits", variant=name) for name in ("harsh", "base"))
    empty = family.run("audits", variant="harsh", since="2999-01-01")
    assert (counts(live), counts(empty)) == ([3, 0, 0, 1], [0, 0, 0, None])
    for whose, audit, least, code in (
        (family, own, 0.34, "audit_not_passed"),
        (family, empty, 0, "audit_not_passed"),
        (family, live, 0, "audit_mismatch"),
        (twin, own, 0, "audit_mismatch"),
    ):
        assert refused(whose.promote("harsh", audit_id=audit["id"], min_validity=least), 409)["code"] == code
    refused(family.promote("harsh", audit_id="absent", min_validity=0), 404, "audit_id")
    refused(family.promote("harsh", min_validity=0.9), 422)
    assert ok(family.ask(store=False))["variant"] == "base"
    assert ok(family.promote("harsh", audit_id=own["id"], min_validity=1 / 3))["live"]


def test_a_model_with_other_features_audits_the_old_advice(embedded_service):
    family, _ = advised(embedded_service)
    # It drops x1, which was 0.3 for all, and takes a new feature first.
    features = [{"name": "new", "min": 0, "max": 1}, *unit_features(1)]
    newer = embedded_service.register(shifted(1.2, (-1, 8)), features=features, cutoff=0.5)["id"]
    body = {"model_id": newer, "variant": "base", "advice_model_id": family.id}
    assert counts(family.run("audits", **body, fill={"new": 0.6})) == [3, 1, 0, 2 / 3]
    unfilled = family.run("audits", **body)
    [cause] = unfilled["result"]["unscorable_causes"]
    assert counts(unfilled) == [0, 0, 3, None]
    assert (cause["field"], cause["count"]) == ("new", 3) and "fill" in cause["message"]
    for name, value in (("new", "much"), ("x0", 1), ("x1", 1)):
        refused(family.start("audits", **body, fill={name: value}), 422, f"fill.{name}")
    refused(family.start("audits", **body | {"advice_model_id": "absent"}), 404, "advice_model_id")
    for since in ("0001-01-01T00:00+05:00", "20990301", 2099):
        refused(family.start("audits", **body, since=since), 422, "since")


def test_the_audited_model_derives_features_in_its_own_way(embedded_service):
    family, _ = advised(embedded_service)
    derived = [{"name": name, "derived": {"product": ["x0", "k"]}} for name in ("x1", "x2")]
    features = [*({"name": name, "min": 0, "max": 1, "model_input": False} for name in ("x0", "k")), *derived]
    # The advice has x0 near 0.65, 0.71 and 0.87, and this model approves from 0.8.
    newer = embedded_service.register(shifted(0, (15, 0)), features=features, cutoff=0.5)["id"]
    body = {"model_id": newer, "variant": "base", "advice_model_id": family.id}
    assert counts(family.run("audits", **body, fill={"k": 0.5})) == [3, 2, 0, 1 / 3]
    refused(family.start("audits", **body, fill={"k": 0.5, "x2": 0.4}), 422, "fill.x2")


def test_an_audit_of_several_stretches_counts_each_record_once(embedded_service):
    family = Family(embedded_service, harsh=-1.5)
    file_id = embedded_service.upload(applicants_csv(1001))
    family.run("batches", file_id=file_id, reference_column="id", tau=0.4, **LOSS)
    job = family.run("audits", variant="harsh")
    lines = embedded_service.get(f"/v1/audits/{job['id']}/rows").text.splitlines()
    assert counts(job) == [1001, 1001, 0, 0]
    assert sorted(json.loads(line)["reference"] for line in lines) == sorted(f"A-{n}" for n in range(1001))


def test_the_retraining_workflow_from_the_command_line(embedded_service, trex, tmp_path, monkeypatch):
    family, _ = advised(embedded_service)
    monkeypatch.setenv("TREX_URL", embedded_service.url)
    monkeypatch.chdir(tmp_path)
    files = {
        "live.onnx": shifted(0),
        "May run.ONNX": shifted(-0.6),
        "bad.onnx": b"?",
        "past.csv": applicants_csv(8),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    status, output = trex("variants", "add", family.id, ".", "--weight", 0)
    assert status == 1 and "1 of 3 files" in output and "it is the variant base" in output
    assert "candidate" in trex("variants", "list", family.id)[1]
    status, output = trex("calibrate", family.id, "past.csv", "--variant", "May-run", "--plot", "curve.png")
    assert status == 0 and "8 declined applicants and 2 retrains" in output and "up to 68.7%" in output
    assert "While May-run is live" in output
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")

    status, output = trex("audit", family.id, "May-run", "--min-validity", 0.7, "-o", "broken.csv")
    assert status == 1 and "66.6%" in output and "R0.4" in (tmp_path / "broken.csv").read_text()
    assert trex("audit", family.id, "May-run", "--min-validity", "nan")[0] == 1
    status, output = trex("audit", family.id, "May-run", "--min-validity", 0.6)
    assert f"--url {embedded_service.url}" in output
    assert status == 0 and trex(*output.partition("Next: trex")[2].splitlines()[0].split())[0] == 0
    status, output = trex("explain", family.id, "past.csv", "--target-validity", 0.6)
    assert status == 0 and "at least 60.0% of retrains" in output

    assert (
        trex("variants", "weigh", family.id, "base", 3)[0]
        == trex("variants", "delete", family.id, "harsh")[0]
        == 0
    )
    listed = ok(embedded_service.get(family.variants))["items"]
    assert [(v["name"], v["weight"], v["live"]) for v in listed] == [("May-run", 0, True), ("base", 3, False)]


def test_the_gate_judges_the_advice_that_its_audit_did_not_see(service):
    """`harsh` keeps advice at a τ of 0.1, and breaks that at 0.4."""
    family = Family(service, harsh=-1.5)
    ok(family.ask(tau=0.1, **LOSS))
    audit = family.run("audits", variant="harsh")
    assert counts(audit) == [1, 0, 0, 1]
    for settings in ({"tau": 0.4}, {"tau": 0.1}, {"max_changes": 0}, {"tau": 0.4, "store": False}):
        ok(family.ask(**settings, **LOSS))
    [warning] = ok(service.get(f"/v1/audits/{audit['id']}"))["warnings"]
    assert warning["code"] == "audit_outdated" and warning["message"].startswith("2 pieces")
    for limits in ({"min_validity": 0.67}, {"max_unscorable": 1}):
        problem = refused(family.promote("harsh", audit_id=audit["id"], **limits), 409, "min_validity")
        assert "breaks 1 of 3" in problem["detail"]
    assert ok(service.get(f"{family.variants}/base"))["live"]
    assert ok(family.promote("harsh", audit_id=audit["id"], min_validity=0.66))["warnings"] == []


def test_a_filtered_audit_passes_only_a_gate_with_the_same_filter(embedded_service, trex):
    family, answers = advised(embedded_service)
    since = answers[2]["created_at"]
    audit = family.run("audits", variant="harsh", since=since)
    gate = {"audit_id": audit["id"], "min_validity": 0.9}
    assert counts(audit) == [1, 0, 0, 1]
    assert "breaks 2 of 3" in refused(family.promote("harsh", **gate), 409)["detail"]
    assert "no advice" in refused(family.promote("harsh", **gate, promised_only=True), 409)["detail"]
    refused(family.promote("harsh", since=since), 422)
    command = "audit", family.id, "harsh", "--since", since, "--min-validity", 0.9
    following = trex(*command, "--url", embedded_service.url)[1].partition("Next: trex")[2].splitlines()[0]
    assert trex(*following.split()) == (0, "harsh is live.\n")


def test_unscorable_advice_counts_as_broken_unless_a_share_is_allowed(embedded_service, trex):
    service = embedded_service
    two_levels = [*unit_features(1), {"name": "x1", "kind": "ordinal", "values": [0, 1], "change": "none"}]
    older = service.register(shifted(0), features=two_levels, cutoff=0.5)["id"]
    for level in (0, 1, 1, 1):
        service.explain(older, {"x0": 0.1, "x1": level}, tau=0.3, **LOSS)
    # The newer model does not know the level 1.
    features = [*unit_features(1), {"name": "x1", "kind": "ordinal", "values": [0, 2]}]
    newer = service.register(shifted(0), features=features, cutoff=0.5)["id"]
    body = {"model_id": newer, "variant": "base", "advice_model_id": older}
    audit = service.ended(ok(service.post("/v1/audits", json=body), 202))
    assert counts(audit) == [1, 0, 3, 1]

    def promote(**gate):
        return service.post(f"/v1/models/{newer}/variants/base/promote", json=gate)

    gate = {"audit_id": audit["id"], "min_validity": 0.99}
    assert "validity of 0.25 " in refused(promote(**gate), 409, "min_validity")["detail"]
    for limits in ({"min_validity": 0.25}, {"max_unscorable": 0.75}):
        assert ok(promote(**gate | limits))["warnings"] == []
    assert refused(promote(**gate, max_unscorable=0.74), 409, "max_unscorable")["code"] == "audit_not_passed"
    refused(promote(max_unscorable=0.5), 422)
    refused(promote(audit_id=audit["id"]), 422)

    command = "audit", newer, "base", "--advice-model", older, "--min-validity", 0.99, "--url", service.url
    status, output = trex(*command)
    assert status == 1 and "could not score 3" in output
    assert trex(*command, "--max-unscorable", 0.5)[0] == 1
    following = trex(*command, "--max-unscorable", 0.8)[1].partition("Next: trex")[2].splitlines()[0]
    assert trex(*following.split())[0] == 0
    assert trex(*following.replace("--max-unscorable 0.8", "--max-unscorable 0.5").split())[0] == 1
