"""A model's `scoring` and its outcomes, by every way in. LightGBM gives the true scores."""

import json
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from skl2onnx import to_onnx
from sklearn.tree import DecisionTreeClassifier

from tests.app.harness import ok, refused

HOMES, OFFSET = ["rent", "family", "mortgage", "own"], -0.8
random = np.random.default_rng(0)
CODED = pd.DataFrame({"debt": random.integers(0, 100, 800), "home": random.integers(0, 4, 800)})
BAD = (random.random(800) < expit(CODED.debt / 20 - CODED.home - 2)).astype(int)
LOANS = CODED.assign(home=np.array(HOMES)[CODED.home], bad=BAD)
FEATURES = [
    {"name": "debt", "kind": "integer", "min": 0, "max": 99},
    {"name": "home", "kind": "category", "values": sorted(HOMES)},
]
SCORING = {"codes": {"home": {home: code for code, home in enumerate(HOMES)}}, "offset": OFFSET}


def train(rounds, labels=BAD):
    data = lightgbm.Dataset(CODED, labels, init_score=np.full(800, OFFSET), categorical_feature=["home"])
    return lightgbm.train(
        {"objective": "binary", "num_leaves": 6, "verbose": -1, "num_threads": 1}, data, rounds
    )


def truth(booster, rows=CODED):
    return expit(booster.predict(rows, raw_score=True) + OFFSET)


BOOSTER = train(20)


def upload_table(service, **columns):
    return service.upload(LOANS.assign(**columns).to_csv(index=False).encode())


def register(service, name, **fields):
    body = {"id": name, "file_id": service.upload(BOOSTER.model_to_string().encode()), "format": "lightgbm"}
    body |= {"features": FEATURES, "reference_file_id": upload_table(service, pd=truth(BOOSTER))}
    return service.post("/v1/models", json=body | fields)


def assert_scores_as(service, name, booster):
    answer = service.explain(name, {"debt": 90, "home": "rent"}, tau=1)
    rows = pd.DataFrame([{"debt": 90, "home": "rent"}, answer["counterfactual"]])
    expected = truth(booster, rows.assign(home=rows.home.map(HOMES.index)))
    np.testing.assert_allclose([answer["input_score"], answer["score"]], expected, atol=1e-6)


def test_what_was_found_stays_with_revisions_and_variants(embedded_service):
    service, path, decision = embedded_service, "/v1/models/found", {"unfavorable_class": "1", "cutoff": 0.3}
    stopped = register(service, "found", **decision)
    assert (
        stopped.status_code == 422 and "scoring.codes.home" in stopped.text and "init_score" in stopped.text
    )
    model = ok(register(service, "found", score_column="pd", **decision), 201)
    assert "rent = 0" in next(w["message"] for w in model["warnings"] if w["code"] == "scoring_found")
    assert {name: model["scoring"][name] for name in SCORING} == SCORING
    assert_scores_as(service, "found", BOOSTER)
    assert ok(service.put(path, json={"features": FEATURES, **decision}))["scoring"] == model["scoring"]
    plain = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(CODED, BAD), 3)
    variant = {"name": "plain", "file_id": service.upload(plain.model_to_string().encode())}
    assert "init_score" in refused(service.post(f"{path}/variants", json=variant), 422, "file_id")["detail"]
    retrain = train(30)
    variant = {"name": "next", "file_id": service.upload(retrain.model_to_string().encode())}
    ok(service.post(f"{path}/variants", json=variant), 201)
    ok(service.post(f"{path}/variants/next/promote", json={}))
    assert_scores_as(service, "found", retrain)


def test_a_swapped_class_is_refused_by_every_way_in(embedded_service):
    service, fields = embedded_service, {"scoring": SCORING, "favorable_class": "0"}
    refused(register(service, "sides", scoring=SCORING, favorable_class="1"), 422, "favorable_class")
    model = ok(register(service, "sides", **fields), 201)
    draft = {"model_file_id": model["file_id"], "file_id": model["reference_file_id"], "label": "bad"}
    refused(
        service.post("/v1/drafts", json=draft | fields | {"favorable_class": "1"}), 422, "favorable_class"
    )
    revision = {"features": FEATURES, "reference_file_id": upload_table(service, bad=1 - BAD), **fields}
    refused(service.put("/v1/models/sides", json=revision), 422, "favorable_class")
    swapped = {"name": "swapped", "file_id": service.upload(train(20, 1 - BAD).model_to_string().encode())}
    refused(service.post("/v1/models/sides/variants", json=swapped), 422, "file_id")


def test_a_card_that_leaves_rows_without_a_score_is_refused(embedded_service):
    card = embedded_service.upload(b"feature;bin;points\ndebt;[0, 40);30\ndebt;[40, 80);0")
    response = register(embedded_service, "gaps", file_id=card, format="points", cutoff=20)
    assert f"{(LOANS.debt >= 80).mean():.1%}" in refused(response, 422, "reference_file_id")["detail"]
    card = embedded_service.upload(b"feature;bin;points\nhome;own%,%mortgage;30\nhome;rent%,%family;0")
    table = upload_table(embedded_service, home=LOANS.home.mask(LOANS.index < 40, "boat"))
    response = register(
        embedded_service, "gaps", file_id=card, format="points", cutoff=20, reference_file_id=table
    )
    assert "(5.0%). Their values of home" in refused(response, 422, "reference_file_id")["detail"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("stated", ["--leave-out", "pd", "--codes", "home=rent,family,mortgage,own", "--offset", "-0.8"]),
        ("searched", ["--score-column", "pd"]),
    ],
)
def test_the_command_line_stops_until_it_knows(name, options, tmp_path, monkeypatch, embedded_service, trex):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TREX_URL", embedded_service.url)
    BOOSTER.save_model("m.txt")
    LOANS.assign(pd=truth(BOOSTER)).to_csv("loans.csv", index=False)
    command = f"register m.txt --id {name} --data loans.csv --label bad --unfavorable-class 1 --cutoff 0.3 -y"
    status, output = trex(*command.split())
    assert status == 1 and "--codes" in output and "--offset" in output and not Path("m.json").exists()
    status, output = trex(*command.split(), *options)
    assert status == 0, output
    inferred = {"inferred_codes": ["home"]} if name == "searched" else {}
    assert json.loads(Path("m.json").read_text())["scoring"] == SCORING | inferred
    assert abs(ok(embedded_service.get(f"/v1/models/{name}"))["scoring"]["offset"] - OFFSET) < 1e-6
    answer = embedded_service.explain(name, {"debt": 90, "home": "own"}, tau=1)
    assert answer["input_score"] == pytest.approx(
        truth(BOOSTER, pd.DataFrame({"debt": [90], "home": [3]}))[0]
    )


def test_a_draft_never_guesses_the_order_of_an_onnx_files_levels(embedded_service):
    service, inputs = embedded_service, CODED.to_numpy(np.float32)
    tree = DecisionTreeClassifier(max_leaf_nodes=20, random_state=0).fit(inputs, BAD)
    body = {
        "model_file_id": service.upload(to_onnx(tree, inputs[:1]).SerializeToString()),
        "file_id": upload_table(service, pd=tree.predict_proba(inputs)[:, 1]),
        "label": "bad",
        "unfavorable_class": "1",
    }
    refused(service.post("/v1/drafts", json=body | {"leave_out": ["pd"]}), 422, "scoring.codes.home")
    drafted = ok(service.post("/v1/drafts", json=body | {"score_column": "pd"}))
    assert drafted["features"][1]["values"] == HOMES
