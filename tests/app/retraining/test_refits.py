"""A promise from one model file and a table, judged by the library's own retrains."""

import json

import numpy as np
import pytest
import sqlalchemy as sa
from scipy.stats import norm

from app.pool.workspace import Workspace
from app.refits.schemas import KIND
from app.refits.service import refit_params
from app.resources import run_job_step
from model_store import files, jobs, models, tables
from model_store.encoding import encode
from model_store.formats import RefitRecipe
from model_store.revisions import Revision
from tests.app import boosted
from tests.app.harness import eventually, ok, refused


def start(service, model_id, table=None, **fields):
    file_id = service.upload(table or boosted.table(defaulted=boosted.DEFAULTED))
    body = {"model_id": model_id, "file_id": file_id, "label": "defaulted", "favorable_value": 0}
    return service.post("/v1/refits", json=body | fields)


def refit(service, model_id, table=None, **fields):
    job = service.ended(ok(start(service, model_id, table, **fields), 202))
    return ok(service.get(f"/v1/refits/{job['id']}"))


def files_of(service, model_id):
    return {
        each["name"]: each["file_id"] for each in ok(service.get(f"/v1/models/{model_id}/variants"))["items"]
    }


def test_a_promise_from_refits_holds_for_true_retrains_and_outlasts_a_promotion(embedded_service):
    service = embedded_service
    model = boosted.register(service, boosted.train())
    assert [warning["code"] for warning in model["warnings"]] == ["no_promise"]
    job = refit(service, model["id"], variants=8, promise=0.8)
    assert job["status"] == "succeeded", job["error"]
    result, first = job["result"], files_of(service, model["id"])
    assert result["agreement"] > 0.8 and [*first] == ["base", *result["variants"]] and len(first) == 9
    assert ok(service.get(f"/v1/calibrations/{result['calibration_id']}"))["status"] == "succeeded"

    rows = [{"income": 10 + 4 * n, "debt": 95 - n, "late": n % 3} for n in range(12)]
    answers = [service.explain(model["id"], row) for row in rows]
    answers.append(service.explain(model["id"], rows[0], constraints={"debt": {"change": "none"}}))
    promise = {"validity": 0.8, "calibration_id": result["calibration_id"], "basis": "refits"}
    promise |= {
        "retrain_on": "new_loans",
        "covered_share": pytest.approx(result["promise"]["covered_share"], abs=0.5),
    }
    assert all(answer["promise"] == promise for answer in answers if answer["status"] == "robust")
    assert answers[0]["promise"]["covered_share"] == result["promise"]["covered_share"] > 0.9
    advice = [answer["counterfactual"] for answer in answers if answer["promise"]]
    retrains = [boosted.train(seed) for seed in range(10)]
    assert len(advice) >= 12
    assert (
        np.mean([boosted.chance_of_default(each, row) <= 0.3 for each in retrains for row in advice]) >= 0.8
    )

    asked = {"model_id": model["id"], "file_id": service.upload(boosted.table()), "sample": 10}
    report = service.ended(ok(service.post("/v1/reports", json=asked), 202))
    assert "Stand-ins for retrained models" in service.get(f"/v1/reports/{report['id']}/html").text

    body = {"name": "next", "file_id": service.upload(retrains[0].model_to_string().encode()), "weight": 0}
    ok(service.post(f"/v1/models/{model['id']}/variants", json=body), 201)
    ok(service.post(f"/v1/models/{model['id']}/variants/next/promote"))
    renewed = eventually(lambda: service.explain(model["id"], rows[0], store=False)["promise"], 300)
    second = files_of(service, model["id"])
    assert renewed["calibration_id"] != promise["calibration_id"] and renewed["basis"] == "refits"
    assert second.keys() == {*first, "next"} and set(second.values()) & set(first.values()) == {first["base"]}


@pytest.fixture(scope="module")
def model_id(embedded_service):
    return boosted.register(embedded_service, boosted.train())["id"]


@pytest.mark.parametrize(
    ("outcomes", "fields", "cause"),
    [
        (boosted.DEFAULTED, {"favorable_value": 1}, "swapped"),
        (boosted.DEFAULTED, {"favorable_value": "paid"}, "favorable_value: Not a class"),
        (boosted.DEFAULTED, {"label": "outcome"}, "label: No column"),
        (boosted.DEFAULTED, {"promise": 0.998, "variants": 30}, "promise: The model declines"),
        (boosted.DEFAULTED, {"date_column": "issued"}, "date_column: No column"),
        (boosted.DEFAULTED, {"promise": 0.8, "groups": ["debt", "sex"]}, "groups.1: No column"),
        (np.arange(1500) % 2, {}, "hardly predicts"),
        (np.arange(1500) < 5, {}, "5 bad ones"),
    ],
)
def test_a_table_that_does_not_fit_changes_nothing(embedded_service, model_id, outcomes, fields, cause):
    job = refit(embedded_service, model_id, boosted.table(defaulted=outcomes), **fields)
    assert job["status"] == "failed" and cause in job["error"]
    assert [*files_of(embedded_service, model_id)] == ["base"]


def test_a_promise_that_cannot_be_measured_is_refused_at_once(embedded_service, model_id):
    refused(start(embedded_service, model_id, promise=0.99, variants=3), 422, "variants")
    refused(start(embedded_service, model_id, promise=0.9999), 422, "promise")
    refused(start(embedded_service, model_id, groups=["late"]), 422, "groups")


def test_a_promise_out_of_reach_gives_way_to_an_offer_that_needs_no_second_calibration(embedded_service):
    service = embedded_service
    model_id = boosted.register(service, boosted.train())["id"]
    result = refit(service, model_id, variants=10, promise=0.99, retrain_on="all_loans", groups=["late"])[
        "result"
    ]
    best = result["best_promise"]
    assert result["promise"] is None and 0.8 < best["validity"] < 0.99
    assert "target_validity" not in ok(service.get(f"/v1/models/{model_id}"))["defaults"]
    answer = service.explain(model_id, boosted.APPLICANT, source="variants", target_validity=best["validity"])
    assert (answer["settings"]["tau"], answer["promise"]["retrain_on"]) == (best["tau"], "all_loans")
    groups = ok(service.get(f"/v1/calibrations/{result['calibration_id']}"))["result"]["groups"]
    assert [group["value"] for group in groups] == ["0", "1", "2", "3"]
    measured = [p for group in groups for p in group["points"] if p["tau"] == best["tau"]]
    assert measured and min(point["validity_lower_bound"] for point in measured) >= best["validity"]


def test_a_history_in_which_less_debt_stopped_to_help_takes_a_more_cautious_tau(embedded_service):
    """Advice leans on lower debt, which goes with more defaults among the later loans."""
    service, random = embedded_service, np.random.default_rng(1)
    points = np.vstack([boosted.POINTS, random.permuted(boosted.POINTS[:900], axis=0)])
    later = points[1500:] @ [-0.04, -0.02, 0.4] + 1.5 + random.logistic(size=900) > 0
    days = np.datetime64("2020-01-01") + np.repeat([0, 224], [1500, 900])
    rows = zip(points.astype(int).tolist(), [*boosted.DEFAULTED, *later], days.tolist(), strict=True)
    lines = [f"{a},{b},{c},{int(bad)},{day:%d.%m.%Y}" for (a, b, c), bad, day in rows]
    table = "\n".join(["income,debt,late,defaulted,Issued", *lines]).encode()

    model_id = boosted.register(service, boosted.train())["id"]
    result = refit(service, model_id, table, variants=3, promise=0.6, date_column="issued")["result"]
    [replay] = result["backtest"]
    assert (replay["date"], replay["loans"], replay["promised"]) == ("2020-08-12", 1500, 0.6)
    assert replay["kept"] < 0.6 and any("more cautious" in note for note in result["notes"])
    points = ok(service.get(f"/v1/calibrations/{result['calibration_id']}"))["result"]["points"]
    # Each bound is discounted by as much as the past promise fell short.
    most = [
        norm.cdf(norm.ppf(p["validity"]) - norm.ppf(0.6) + norm.ppf(replay["kept"] + 0.01)) for p in points
    ]
    assert all(point["validity_lower_bound"] <= each for point, each in zip(points, most, strict=True))


def test_refits_are_ordinary_variants_and_running_again_replaces_them(deployed_service):
    service = deployed_service
    model_id = boosted.register(service, boosted.train())["id"]
    variants = f"/v1/models/{model_id}/variants"
    assert refit(service, model_id, variants=3)["result"]["calibration_id"] is None
    first = files_of(service, model_id)
    ok(service.delete(f"{variants}/refit-003"), 204)
    ok(service.post(f"{variants}/refit-001/promote"))
    service.explain(model_id, boosted.APPLICANT, tau=1)
    ok(service.post(f"{variants}/base/promote"))
    assert refit(service, model_id, variants=2, seed=1)["result"]["variants"] == ["refit-002", "refit-003"]
    weights = {each["name"]: (each["weight"], each["refit"]) for each in ok(service.get(variants))["items"]}
    assert weights == {
        "base": (1, False),
        "refit-001": (0, True),
        "refit-002": (1, True),
        "refit-003": (1, True),
    }
    assert files_of(service, model_id)["refit-002"] != first["refit-002"]


def test_the_files_of_a_cancelled_job_go_and_those_of_one_that_succeeds_stay(database):
    live = files.store_file(database, boosted.train().model_to_string().encode()).id
    base = models.Variant(name="base", file_id=live, weight=1, search="black_box", format="lightgbm")
    model = models.StoredModel(
        id="cards",
        fingerprint="",
        revision=Revision(definition=json.dumps(boosted.definition(rules=[], output="probability"))),
        defaults={},
        live_variant="base",
        variants={"base": base},
    )
    database.transact(models.add_model, model, None)
    table = files.store_file(database, boosted.table(defaulted=boosted.DEFAULTED)).id
    params = encode(refit_params(model, RefitRecipe(table, "defaulted", 0, 2, 0, "all_loans"))).decode()

    def files_after_a_sweep():
        files.drop_provisional_files(database)
        return {
            database.read(sa.Connection.scalar, sa.select(sa.func.count()).select_from(each))
            for each in (tables.files, tables.file_parts)
        }

    def fit():
        database.transact(jobs.add_job, job := jobs.StoredJob(kind=KIND, model_id="cards", params=params))
        while files_after_a_sweep() != {4}:
            assert run_job_step(Workspace(database, "cpu"), 60)
        return job.id

    database.transact(jobs.cancel_job, fit())
    assert files_after_a_sweep() == {2}
    job_id = fit()
    while run_job_step(Workspace(database, "cpu"), 60):
        pass
    assert database.read(jobs.find_job, job_id).status == "succeeded" and files_after_a_sweep() == {4}
