"""One-hot columns, yes/no values and unusable reference rows, through the service and its commands."""

import json
import secrets

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tests.app.harness import ok, refused
from tests.app.trainings.loans import QUICK
from tests.core.exporters import export_sklearn

HOMES = ["home_other", "home_own", "home_rent"]
FLAGS = {
    "integer": ({"kind": "integer", "min": 0, "max": 1, "noise": 0}, [0, 1]),
    "words": ({"kind": "ordinal", "values": ["N", "Y"]}, ["N", "Y"]),
    "booleans": ({"kind": "ordinal", "values": [False, True]}, [0, 1]),
}


def past_loans():
    """A synthetic table in which only those who own their home repay."""
    random = np.random.default_rng(0)
    table = pd.get_dummies(pd.DataFrame({"home": random.choice(["other", "own", "rent"], 300)}))
    return table.assign(size=random.integers(20, 80, 300), default=(~table.home_own).astype(int))


def with_moving_allowed(features):
    """A draft never asks anyone to move house, so the lender has to allow it."""
    assert {each["change"] for each in features if each["name"] in HOMES} == {"none"}
    return [each | {"change": "any"} if each["name"] in HOMES else each for each in features]


def test_a_registered_draft_keeps_one_home_and_reports_unusable_rows(
    embedded_service, trex, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TREX_URL", embedded_service.url)
    table = past_loans()
    matrix = table.drop(columns="default").to_numpy(np.float32)
    (tmp_path / "homes.onnx").write_bytes(
        export_sklearn(LogisticRegression().fit(matrix, table.default), matrix)
    )
    table.assign(size=["#VALUE!"] * 12 + list(table["size"][12:])).to_csv("past.csv", index=False)
    command = "register", "homes.onnx", "--data", "past.csv", "--favorable", "0"
    assert trex(*command)[0] == 0
    spec = json.loads((tmp_path / "homes.json").read_text())
    (tmp_path / "homes.json").write_text(
        json.dumps(spec | {"features": with_moving_allowed(spec["features"])})
    )
    status, output = trex(*command)
    assert status == 0 and "Left out 12 of 300 rows" in output
    warning, _ = ok(embedded_service.get("/v1/models/homes"))["warnings"]
    assert warning["code"] == "rows_left_out" and "line 2. size: " in warning["message"]

    renter = {"home_other": False, "home_own": False, "home_rent": True, "size": 50}
    (tmp_path / "renter.json").write_text(json.dumps(renter))
    status, output = trex("explain", "homes", "renter.json", "--json")
    assert status == 0 and [json.loads(output)["counterfactual"][name] for name in HOMES] == [0, 1, 0]


def test_a_trained_model_keeps_one_home(embedded_service):
    service, model_id = embedded_service, f"t-{secrets.token_hex(4)}"
    body = {"model_id": model_id, "file_id": service.upload(past_loans().to_csv(index=False).encode())}
    assert service.ended(ok(service.post("/v1/trainings", json=body | QUICK), 202))["status"] == "succeeded"
    model = ok(service.get(f"/v1/models/{model_id}"))
    assert [list(rule["terms"]) for rule in model["rules"]] == [HOMES]
    revision = {name: model[name] for name in ("revision", "favorable_class", "cutoff", "rules")}
    revision["features"] = with_moving_allowed(model["features"])
    ok(service.put(f"/v1/models/{model_id}", json=revision))
    renter = {"home_other": "False", "home_own": "False", "home_rent": "True", "size": 50}
    advice = service.explain(model_id, renter, tau=1)["counterfactual"]
    assert [advice[name] for name in HOMES] == [0, 1, 0]


@pytest.mark.parametrize("kind", FLAGS)
def test_true_and_false_are_taken_wherever_a_value_is(embedded_service, kind):
    service, (fields, (no, yes)) = embedded_service, FLAGS[kind]
    fitted = LogisticRegression().fit([[0, 0], [1, 1]], [0, 1])
    fitted.coef_, fitted.intercept_ = np.array([[6.0, 0.0]]), np.array([-3.0])
    row = {"insured": False, "share": 0.5}
    model_id = service.register(
        export_sklearn(fitted, np.zeros((1, 2), np.float32)),
        favorable_class="1",
        features=[{"name": "insured", **fields}, {"name": "share", "min": 0, "max": 1}],
        rules=[{"kind": "implies", "when": {"insured": {"values": [True]}}, "then": {"share": {"min": 0.7}}}],
        checks=[{"input": row, "score": 1 / (1 + np.exp(3))}],
        defaults={"tau": 1, "constraints": {"insured": {"min": False, "values": [False, True]}}},
    )["id"]

    answer = service.explain(model_id, row, start={"insured": True})
    assert json.dumps([answer["input"]["insured"], answer["counterfactual"]["insured"]]) == json.dumps(
        [no, yes]
    )
    assert answer["counterfactual"]["share"] == pytest.approx(0.7, abs=0.01)
    for limits in ({"max": False}, {"values": [False]}):
        assert service.explain(model_id, row, constraints={"insured": limits})["counterfactual"] is None

    done = {"insured": True, "share": 0.8}
    assert ok(service.post(f"/v1/counterfactuals/{answer['id']}/check", json={"input": done}))["followed"]
    risk = ok(service.post("/v1/risk", json={"model_id": model_id, "counterfactual": done, "input": row}))
    assert risk["approved"] and risk["violations"] == []
    assert "yes/no" in refused(service.ask(model_id, row | {"share": True}), 422, "input.share")["detail"]
    refused(service.ask(model_id, row, constraints={"share": {"max": True}}), 422, "constraints.share.max")
