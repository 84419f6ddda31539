"""From a lender's own file to advice, by `trex register`, `trex update` and POST /v1/drafts."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost

from tests.app.harness import ok, refused

CARD = """feature,bin,points
base,,400
income,"(-inf, 30000)",10
income,"[30000, 60000)",40
income,"[60000, inf)",70
card_utilization,"(-inf, 0.3)",90
card_utilization,"[0.3, 0.6)",50
card_utilization,"[0.6, inf)",5
age,"(-inf, 30)",0
age,"[30, inf)",20
"""
APPLICANT = {"income": 40_000, "card_utilization": 0.7, "age": 40}
POLICY = [{"code": "USED", "require": {"card_utilization": {"max": 0.25}}}]


def card_points(row):
    income = 10 if row["income"] < 30_000 else 40 if row["income"] < 60_000 else 70
    used = 90 if row["card_utilization"] < 0.3 else 50 if row["card_utilization"] < 0.6 else 5
    return 400 + income + used + 20 * (row["age"] >= 30)


@pytest.fixture(scope="module")
def lender():
    """Synthetic loans, and the trees that were fitted on them."""
    random = np.random.default_rng(0)
    loans = pd.DataFrame(
        {
            "income": random.uniform(15_000, 90_000, 600).round(-2),
            "card_utilization": random.random(600).round(2),
            "age": random.integers(20, 70, 600),
        }
    )
    bad = 6 * loans.card_utilization - loans.income / 30_000 + random.logistic(size=600) > 2.5
    settings = {"objective": "binary:logistic", "max_depth": 2, "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(loans, bad), 20)
    return loans.assign(defaulted=bad.astype(int), pd=booster.predict(xgboost.DMatrix(loans))), booster


@pytest.fixture
def folder(tmp_path, monkeypatch, embedded_service, trex, lender):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TREX_URL", embedded_service.url)
    lender[0].to_csv("loans.csv", index=False)
    lender[1].save_model("m.json")
    Path("card.csv").write_text(CARD)
    Path("applicant.json").write_text(json.dumps(APPLICANT))


def succeed(trex, command):
    status, output = trex(*command.split())
    assert status == 0, output
    return output


def edit(spec, **fields):
    Path(spec).write_text(json.dumps(json.loads(Path(spec).read_text()) | fields))


def test_two_commands_lead_from_xgboost_to_advice_that_xgboost_approves(folder, trex, lender):
    saved = Path("m.json").read_bytes()
    flags = "--data loans.csv --label defaulted --score-column pd --unfavorable-class 1 --cutoff 0.2 --yes"
    output = succeed(trex, f"register m.json {flags} --id drafted-trees")
    assert "lower it" in output and "0 decisions change" in output
    assert Path("m.json").read_bytes() == saved and Path("m.spec.json").exists()
    answer = json.loads(succeed(trex, "explain drafted-trees applicant.json --json"))
    rows = pd.DataFrame([APPLICANT, answer["counterfactual"]])
    before, after = lender[1].predict(xgboost.DMatrix(rows))
    assert after <= 0.2 < before
    assert "unreviewed_feature" in [warning["code"] for warning in answer["warnings"]]
    assert answer["reasons"] and all(change["range"] for change in answer["changes"])


def test_a_card_needs_no_data_and_its_spec_is_revised(folder, trex, embedded_service):
    succeed(trex, "register card.csv --cutoff 500 --yes --id drafted-card")
    answer = json.loads(succeed(trex, "explain drafted-card applicant.json --json"))
    assert card_points(APPLICANT) < 500 <= card_points(answer["counterfactual"]) == answer["score"]

    later = {"tolerance": 0.2, "samples": 256}
    defaults = ok(embedded_service.patch("/v1/models/drafted-card", json={"defaults": later}))["defaults"]
    edit("card.json", policy=POLICY, cutoff=505)
    output = succeed(trex, "update drafted-card --spec card.json --reviewed")
    assert "revision 2" in output and "cutoff: 500.0 → 505.0" in output and "tolerance is 0.2" in output
    assert ok(embedded_service.get("/v1/models/drafted-card"))["defaults"] == defaults
    answer = json.loads(succeed(trex, "explain drafted-card applicant.json --json"))
    assert answer["counterfactual"]["card_utilization"] <= 0.25
    assert "unreviewed_feature" not in [warning["code"] for warning in answer["warnings"]]

    assert "defaults.tolerance: 0.2 → 0.1" in succeed(trex, "update drafted-card --spec card.json --defaults")
    assert ok(embedded_service.get("/v1/models/drafted-card"))["defaults"] == defaults | {"tolerance": 0.1}


def test_a_card_is_not_registered_without_its_cutoff(folder, trex):
    status, output = trex("register", "card.csv", "--yes", "--id", "no-cutoff")
    assert status == 1 and "--cutoff" in output


def upload(service, name):
    return service.upload(Path(name).read_bytes())


def test_a_draft_over_http_can_be_registered_as_it_is(folder, embedded_service):
    table, model = upload(embedded_service, "loans.csv"), upload(embedded_service, "m.json")
    decision = {"format": "xgboost", "unfavorable_class": "1", "cutoff": 0.2}
    draft = ok(
        embedded_service.post("/v1/drafts", json={"file_id": table, "model_file_id": model, **decision})
    )
    income, used, age = draft["features"]
    assert (income["change"], used["change"], age["protected"]) == ("increase", "decrease", True)
    lever = draft["levers"][0]
    assert (lever["feature"], lever["direction"]) == ("card_utilization", "decrease") and lever["share"] > 0.8
    body = {name: draft[name] for name in ("features", "rules", "defaults")} | decision
    ok(embedded_service.post("/v1/models", json={"id": "drafted", "file_id": model, **body}), 201)

    alone = ok(embedded_service.post("/v1/drafts", json={"file_id": table, "leave_out": ["defaulted", "pd"]}))
    assert [feature["name"] for feature in alone["features"]] == list(APPLICANT) and not alone["levers"]


def test_a_bad_request_for_a_draft_names_its_field(folder, embedded_service):
    table, model = upload(embedded_service, "loans.csv"), upload(embedded_service, "m.json")
    cases = [
        ({}, "file_id"),
        ({"file_id": table, "leave_out": ["nothing"]}, "leave_out"),
        ({"model_file_id": table, "format": "xgboost"}, "model_file_id"),
        ({"model_file_id": "0" * 64}, "model_file_id"),
        ({"file_id": table, "model_file_id": model, "favorable_class": "good"}, "favorable_class"),
        ({"file_id": table, "model_file_id": model, "favorable_class": "0", "cutoff": 7}, "cutoff"),
    ]
    for body, field in cases:
        response = embedded_service.post("/v1/drafts", json=body)
        assert response.status_code in (404, 422) and response.json()["errors"][0]["field"] == field


def test_a_stated_meaning_brings_its_limits_and_a_trial_writes_its_letters(embedded_service):
    service, card = embedded_service, embedded_service.upload(CARD.replace("card_utilization", "x7").encode())
    request = {"model_file_id": card, "cutoff": 540, "currency": "USD"}
    meanings = {"x7": "revolving_utilization", "income": None}
    guessed, stated = (ok(service.post("/v1/drafts", json=request | {"meanings": m})) for m in ({}, meanings))
    assert [(f.get("meaning"), f["change"]) for f in guessed["features"][:2]] == [
        ("income", "increase"),
        (None, "none"),
    ]
    assert [(f.get("meaning"), f["change"]) for f in stated["features"][:2]] == [
        (None, "none"),
        ("revolving_utilization", "decrease"),
    ]
    for meanings in ({"x7": "luck"}, {"x8": "income"}):
        refused(
            service.post("/v1/drafts", json=request | {"meanings": meanings}),
            422,
            f"meanings.{min(meanings)}",
        )

    body = {name: stated[name] for name in ("features", "defaults", "format")} | {"file_id": card}
    trial = ok(service.post("/v1/drafts/trial", json=body | {"cutoff": 540}))
    assert 0 < trial["advised"] <= trial["declined"] and trial["levers"][0]["feature"] == "x7"
    assert "credit card" in trial["letters"][0]["text"] and "x7" not in trial["letters"][0]["text"]
    refused(service.post("/v1/drafts/trial", json=body | {"score_column": "pd"}), 422, "score_column")


@pytest.mark.parametrize("cutoff", [500, 575])
def test_a_card_without_a_table_advises_only_steps_that_earn_points(embedded_service, cutoff):
    """At the higher cutoff, only the card's top score of 580 passes."""
    features = [
        {"name": "income", "min": 0, "max": 100_000, "step": 100},
        {"name": "card_utilization", "min": 0, "max": 1, "step": 0.01},
        {"name": "age", "min": 18, "max": 80, "change": "none"},
    ]
    body = {"id": f"card-{cutoff}", "format": "points", "cutoff": cutoff, "features": features}
    ok(
        embedded_service.post("/v1/models", json=body | {"file_id": embedded_service.upload(CARD.encode())}),
        201,
    )
    row = APPLICANT | {"income": 30_100 if cutoff == 500 else 60_100}
    answer = embedded_service.explain(body["id"], row, store=False, timeout_ms=60_000)
    assert answer["status"] == "robust"
    for change in answer["changes"]:
        assert card_points(row | {change["feature"]: change["after"]}) > card_points(row)


def test_a_column_lists_its_few_values_and_the_good_one(embedded_service):
    rows = [f"{n},{('Fully Paid', 'Charged Off')[n % 2]},{n % 2},{n % 2}" for n in range(30)]
    table = embedded_service.upload("\n".join(["id,status,defaulted,y", *rows]).encode())
    for column, values, good in (
        ("id", [], None),
        ("status", ["Charged Off", "Fully Paid"], "Fully Paid"),
        ("defaulted", ["0", "1"], "0"),
        ("y", ["0", "1"], None),
    ):
        found = ok(embedded_service.get(f"/v1/files/{table}/values", params={"column": column}))
        assert found == {"values": values, "favorable_value": good}
    refused(embedded_service.get(f"/v1/files/{table}/values", params={"column": "z"}), 422, "column")
