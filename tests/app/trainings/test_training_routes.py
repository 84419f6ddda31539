import csv
import io
import json
import secrets
import shlex

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from app.demo import lender
from tests.app.harness import ok, probabilities, refused
from tests.app.trainings.loans import QUICK, as_csv, loans


def start(service, rows=None, **fields):
    body = {"model_id": f"t-{secrets.token_hex(4)}", "file_id": service.upload(as_csv(rows or loans()))}
    return service.post("/v1/trainings", json=body | QUICK | fields)


def train(service, rows=None, **fields):
    job = service.ended(ok(start(service, rows, **fields), 202))
    return ok(service.get(f"/v1/trainings/{job['id']}"))


def files(service, model_id):
    return {v["name"]: v["file_id"] for v in ok(service.get(f"/v1/models/{model_id}/variants"))["items"]}


def test_the_metrics_are_those_of_the_registered_files_on_the_held_out_rows(service):
    job = train(service, variants=2, cutoff=0.55, hidden=[32], batch_size=4)
    assert (job["status"], job["done"], job["total"]) == ("succeeded", 60, 60)
    result, stored = job["result"], files(service, job["model_id"])
    assert list(stored) == ["base", *result["variants"]] == ["base", "retrain-001", "retrain-002"]

    rows = list(csv.DictReader(io.StringIO(service.get(f"/v1/files/{result['held_out_file_id']}").text)))
    repaid = {row["debt"]: not row["default"] for row in loans()}
    truth = [repaid[float(row["debt"])] for row in rows]
    matrix = [[r["income"] or "nan", r["debt"], r["housing"] == "own", r["housing"] != "own"] for r in rows]
    matrix = [list(map(float, row)) for row in matrix]
    scores = np.array([probabilities(service.get(f"/v1/files/{f}").content, matrix) for f in stored.values()])
    approved, metrics = scores >= 0.55, result["metrics"]
    assert metrics["test_rows"] == len(rows) == 60
    assert metrics["accuracy"] == np.mean(approved[0] == truth)
    assert metrics["auc"] == pytest.approx(roc_auc_score(truth, scores[0])) and metrics["auc"] > 0.75
    assert metrics["disagreement"] == np.mean(approved[1:] != approved[0])
    narrowest = rows[np.where(approved[0], 0, scores[0]).argmax()]
    assert loans()[result["declined_row"]]["debt"] == float(narrowest["debt"])

    model = ok(service.get(f"/v1/models/{job['model_id']}"))
    assert (model["favorable_class"], model["cutoff"], model["search"]) == ("1", 0.55, "gradient")
    assert model["defaults"].keys() == {"sigma", "tau", "max_changes", "months", "soonest"}
    # The drafted budget limits how much debt a plan repays, so this applicant is not far from approval.
    answer = service.explain(model["id"], {"income": 50, "debt": 24, "housing": "own"}, include_reasons=True)
    assert answer["score"] >= 0.55 > answer["input_score"] and answer["reasons"]


def test_added_variants_are_those_that_a_larger_training_gives(embedded_service):
    service, own = embedded_service, {"seed": 7, "variation": "bootstrap", "epochs": 2}
    small, large = (train(service, variants=count, **own) for count in (1, 2))
    unsaid = dict.fromkeys(("hidden", "epochs", "batch_size"))
    added = train(service, model_id=small["model_id"], add_variants=True, variants=1, **unsaid)
    assert added["result"]["variants"] == ["retrain-002"]
    assert added["result"]["held_out_file_id"] == small["result"]["held_out_file_id"]
    assert files(service, small["model_id"]) == files(service, large["model_id"])


def test_added_variants_keep_the_loss_weights_that_are_left_out(embedded_service):
    first = train(embedded_service, objective="counterfactual", loss_weights={"ridge": 0.4})
    more = {"model_id": first["model_id"], "add_variants": True, "variants": 1, "epochs": 1}
    settings = train(embedded_service, **more, loss_weights={"adversarial": 0.3})["result"]["settings"]
    assert settings["loss_weights"] == {"divergence": 0.5, "adversarial": 0.3, "ridge": 0.4}


def test_variants_for_the_opposite_outcome_are_not_added(embedded_service):
    model_id = train(embedded_service, hidden=[32])["model_id"]
    job = train(embedded_service, model_id=model_id, add_variants=True, variants=1, favorable_class="1")
    assert job["error"].startswith("favorable_class: The live model gives lower scores")
    assert list(files(embedded_service, model_id)) == ["base"]


def test_an_uploaded_model_gets_variants_too(embedded_service):
    service, points = embedded_service, lender.applicants(200, 1)
    model = service.register()
    defaults = probabilities(lender.train(), points) < 0.7
    names = [*lender.APPLICANT, "default"]
    rows = [dict(zip(names, row, strict=True)) for row in np.column_stack([points, defaults]).tolist()]
    job = train(service, rows, model_id=model["id"], add_variants=True, variants=1, epochs=2)
    assert list(files(service, model["id"])) == ["base", "retrain-001"], job["error"]
    assert service.explain(model["id"], source="variants", tau=1)["status"] == "robust"


@pytest.mark.parametrize(
    ("fields", "status", "field"),
    [
        ({"model_id": "demo"}, 409, "model_id"),
        ({"file_id": "0" * 64}, 404, "file_id"),
        ({"label": "outcome"}, 422, "label"),
        ({"variants": 200}, 422, "variants"),
        ({"hidden": [8, 0]}, 422, "hidden.1"),
        ({"loss_weights": {"ridge": 1}}, 422, "loss_weights"),
        ({"add_variants": True, "variants": 1}, 404, "model_id"),
        ({"model_id": "demo", "add_variants": True}, 422, "variants"),
        ({"model_id": "demo", "add_variants": True, "variants": 1, "cutoff": 0.5}, 422, "cutoff"),
    ],
)
def test_what_is_cheap_to_check_is_refused_at_once(embedded_service, fields, status, field):
    refused(start(embedded_service, **fields), status, field)


DIVERGING = {"objective": "counterfactual", "loss_weights": {"divergence": 1e30}}


@pytest.mark.parametrize(
    ("column", "fields", "cause"),
    [
        (lambda n: {"default": 0}, {}, "'default' has one class"),
        (lambda n: {"default": n % 3}, {}, "'default' has 3 classes"),
        (lambda n: {"loan": f"L{n}"}, {}, "'loan' is a column of ids"),
        (lambda n: {"x" * 300: n % 7}, {}, "Give each column a short name"),
        (lambda n: {}, {"rules": [{"kind": "linear", "terms": {"wealth": 1}, "max": 1}]}, "wealth"),
        (lambda n: {}, DIVERGING, "loss_weights: The loss diverged"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_no_model(embedded_service, column, fields, cause):
    job = train(embedded_service, [row | column(n) for n, row in enumerate(loans())], **fields)
    assert job["status"] == "failed" and cause in job["error"]
    refused(embedded_service.get(f"/v1/models/{job['model_id']}"), 404)


def test_a_model_has_one_training_at_a_time(embedded_service):
    job = ok(start(embedded_service, epochs=500), 202)
    second = start(embedded_service, model_id=job["model_id"])
    ok(embedded_service.post(f"/v1/jobs/{job['id']}/cancel"))
    assert refused(second, 409, "model_id")["code"] == "training_under_way"


def test_one_command_leads_from_a_table_to_a_promise(embedded_service, trex, tmp_path):
    rows = [{"loan": f"L{n}", **row} for n, row in enumerate(loans(150))]
    rows[0] |= {"income": 90, "debt": 0}
    (file := tmp_path / "past loans.csv").write_bytes(as_csv(rows))
    options = "--label default --favorable 0 --variants 5 --leave-out loan -s hidden=[16] -s batch_size=4"
    status, printed = trex("train", file, *options.split(), "--epochs", 25, "--url", embedded_service.url)
    assert status == 0 and "Registered past-loans with 5 variants" in printed, printed
    _, *command = shlex.split(printed.partition("Next: ")[2].splitlines()[0])
    answer = json.loads(trex(*command, "--json")[1])
    assert answer["promise"]["validity"] == float(command[command.index("--target-validity") + 1])
    status, printed = trex("train", file, *options.split(), "--url", embedded_service.url)
    assert status == 1 and "--id: A model has this id" in printed and "give --add-variants" in printed


def test_the_command_shows_the_trade_and_outlives_a_failed_calibration(embedded_service, trex, tmp_path):
    (file := tmp_path / "lenient.csv").write_bytes(as_csv(loans(100)))
    spec = {"features": [{"name": "debt", "min": 0, "max": 50}], "cutoff": 0.001}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    options = "--label default --favorable 0 --variants 1 --objective counterfactual --epochs 2"
    status, printed = trex(
        "train", file, *options.split(), "--spec", tmp_path / "spec.json", "--url", embedded_service.url
    )
    assert status == 0 and "Accuracy under attack" in printed and "points of accuracy" in printed
    assert "Raise the cutoff" in printed and "declines nobody" in printed
    assert "Compare the AUC" in printed
    assert [f["name"] for f in ok(embedded_service.get("/v1/models/lenient"))["features"]] == ["debt"]
