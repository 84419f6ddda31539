import json

import pytest
from pydantic import TypeAdapter

from app.counterfactuals.schemas import Counterfactual
from tests.app.harness import ok, refused
from tests.app.retraining.family import ROW, Family, applicants_csv, logit_of, shifted
from tests.core.networks import unit_features

VARIANTS = {"source": "variants"}
RETRAINS = {"a": 0.5, "b": -0.4, "c": -1.0}


@pytest.fixture(scope="module")
def calibrated(embedded_service):
    family = Family(embedded_service, **RETRAINS)
    return family, family.calibrate(30, **VARIANTS)


def test_a_promise_has_the_largest_tau_that_reaches_it_and_is_kept(calibrated):
    family, job = calibrated
    assert (job["result"]["applicants"], job["result"]["retrains"], job["done"]) == (30, 3, job["total"])
    assert ok(family.service.get("/v1/counterfactuals", params={"model_id": family.id}))["items"] == []
    response = family.ask(target_validity=0.9, **VARIANTS)
    answer = ok(response)
    TypeAdapter(Counterfactual).validate_json(response.content)
    reaching = [p["tau"] for p in job["result"]["points"] if p["validity_lower_bound"] >= 0.9]
    assert (answer["settings"]["tau"], answer["settings"]["target_validity"]) == (max(reaching), 0.9)
    assert answer["promise"] == {
        "validity": 0.9,
        "calibration_id": job["id"],
        "basis": "retrains",
        "retrain_on": None,
        "covered_share": 1,
    }
    assert 0 < logit_of(answer["counterfactual"]) + min(RETRAINS.values()) < 0.6
    assert refused(family.service.delete(f"/v1/jobs/{job['id']}"), 409)["code"] == "calibration_in_use"


def test_batch_rows_get_the_promise_too(calibrated):
    family, job = calibrated
    file_id = family.service.upload(applicants_csv(1) + b"\nB,1,1")
    batch = family.run("batches", file_id=file_id, target_validity=0.8, store=False, **VARIANTS)
    rows = map(json.loads, family.service.get(f"/v1/batches/{batch['id']}/rows").text.splitlines())
    assert [row["promise"] for row in rows] == [
        {
            "validity": 0.8,
            "calibration_id": job["id"],
            "basis": "retrains",
            "retrain_on": None,
            "covered_share": 1,
        },
        None,
    ]


def test_a_value_far_outside_its_range_gets_no_promise(calibrated):
    family, _ = calibrated
    row = ROW | {"x1": -0.05}
    answer = ok(family.service.ask(family.id, row, target_validity=0.9, store=False, **VARIANTS))
    assert (answer["status"], answer["promise"]) == ("robust", None)


def test_calibrations_and_reports_leave_out_rows_that_get_no_promise(embedded_service):
    family = Family(embedded_service, **RETRAINS)
    file_id = embedded_service.upload(applicants_csv(10) + b"\nfar,0.2,-0.05\nblank,,")
    calibration, report = (
        family.run(kind, file_id=file_id, **VARIANTS) for kind in ("calibrations", "reports")
    )
    assert calibration["result"]["applicants"] == report["result"]["overall"]["applicants"] == 10
    for job in (calibration, report):
        assert any("x1: Is far outside" in warning["message"] for warning in job["result"]["warnings"])


def test_what_was_not_measured_gets_no_promise(calibrated):
    family, _ = calibrated
    plain = ok(family.ask(target_validity=0.9, store=False, seed=3, constraints={}, **VARIANTS))
    assert plain["promise"]
    for own in ({"constraints": {"x1": {"change": "none"}}}, {"start": {"x0": 0.9}}):
        answer = ok(family.ask(target_validity=0.9, store=False, **own, **VARIANTS))
        assert (answer["status"], answer["promise"]) == ("robust", None)
        assert answer["settings"]["tau"] == plain["settings"]["tau"]
        assert [warning["code"] for warning in answer["warnings"]] == ["promise_not_covered"]
    short = ok(family.ask(target_validity=0.9, store=False, max_cost=0.45, **VARIANTS))
    assert (short["status"], short["promise"]) == ("not_robust", None)


@pytest.mark.parametrize(
    "other",
    [
        {"source": "neighborhood"},
        {"theta": 2},
        {"sigma": 0.2},
        {"samples": 10},
        {"spread": 0.1},
        {"norm": "l2"},
        {"method": "stepwise"},
        {"max_changes": 1},
    ],
    ids=str,
)
def test_other_settings_are_told_what_to_run(calibrated, other):
    family, _ = calibrated
    problem = refused(family.ask(target_validity=0.9, **VARIANTS | other), 409, "target_validity")
    assert problem["code"] == "no_calibration" and f"trex calibrate {family.id}" in problem["detail"]
    assert f"differs in: {next(iter(other))}." in problem["detail"]


def test_too_high_a_target_is_told_what_can_be_promised(calibrated):
    problem = refused(calibrated[0].ask(target_validity=0.99, **VARIANTS), 409, "target_validity")
    assert problem["code"] == "target_out_of_reach"
    for part in (
        "at most 0.902, which covers 100% of the declined",
        "30, of at least 299",
        "3, of at least 9",
    ):
        assert part in problem["detail"]


def test_a_calibration_follows_the_files_and_leaves_no_gap_at_a_promotion(service):
    family = Family(service, a=0.5)
    ok(service.patch(f"/v1/models/{family.id}", json={"defaults": {"target_validity": 0.6, "store": False}}))

    def cited():
        response = family.ask()
        return response.json()["promise"]["calibration_id"] if response.is_success else None

    assert cited() is None
    current = family.calibrate()
    ok(family.add("next", shifted(0.2), weight=0), 201)
    coming, tiny = family.calibrate(variant="next"), family.calibrate(2)
    assert cited() == current["id"] != tiny["id"]
    ok(family.promote("next"))
    assert cited() == coming["id"]
    ok(service.patch(f"{family.variants}/a", json={"weight": 2}))
    assert cited() is None
    ok(service.patch(f"{family.variants}/a", json={"weight": 1}))
    assert cited() == coming["id"] and not family.risk(ROW)["robust"]
    ok(service.delete(f"/v1/jobs/{coming['id']}"), 204)
    assert cited() is None
    ok(service.delete(f"/v1/models/{family.id}"), 204)


def test_a_calibration_that_cannot_work_says_why(embedded_service):
    family, file_id = Family(embedded_service), embedded_service.upload(b"x0,x1\n1,1\n")
    ok(family.add("copy", shifted(0)), 201)
    assert refused(family.start("calibrations", file_id=file_id), 409)["code"] == "no_retrains"
    ok(family.add("a", shifted(1)), 201)
    for status, field, value in ((422, "tau", 0.2), (404, "variant", "b"), (404, "file_id", "absent")):
        refused(family.start("calibrations", **{"file_id": file_id, field: value}), status, field)
    refused(family.start("calibrations", file_id=file_id, constraints={"x9": {}}), 422, "constraints.x9")
    assert "declines nobody" in family.run("calibrations", file_id=file_id)["error"]
    assert "No advice was found" in family.calibrate(2, max_changes=0)["error"]


def test_a_promise_covers_the_calibrations_limits_however_they_are_written(embedded_service):
    family = Family(embedded_service, **RETRAINS)
    defaults = {"constraints": {"x1": {"max": 0.5}}, "store": False, "timeout_ms": 60_000, "samples": 50}
    ok(embedded_service.patch(f"/v1/models/{family.id}", json={"defaults": defaults}))
    family.calibrate(4, constraints={"x0": {"change": "increase"}}, seed=7)
    [listed] = ok(embedded_service.get(f"/v1/models/{family.id}/calibrations"))["items"]
    assert listed["settings"]["constraints"] == {"x0": {"change": "increase"}, "x1": {"max": 0.5}}

    def is_promised(constraints, seed=7):
        answer = ok(family.ask(target_validity=0.3, constraints=constraints, seed=seed))
        assert answer["status"] == "robust"
        assert ("promise_not_covered" in [w["code"] for w in answer["warnings"]]) == (not answer["promise"])
        return bool(answer["promise"])

    assert is_promised({"x0": {"change": "increase"}})
    assert is_promised({"x0": {"change": "increase", "max": 1}, "x1": {"change": "any", "max": 0.9}})
    assert not is_promised({"x0": {"change": "increase"}, "x1": {"max": 0.4}})
    assert not is_promised({})
    assert is_promised({"x0": {"change": "increase"}}, seed=8)


def test_alternatives_leave_the_promised_plan_as_it_is(calibrated):
    settings = {"target_validity": 0.9, "store": False, "timeout_ms": 60_000, **VARIANTS}
    plain, with_others = (ok(calibrated[0].ask(alternatives=count, **settings)) for count in (0, 2))
    assert plain["promise"] and with_others["promise"] == plain["promise"]
    assert with_others["counterfactual"] == plain["counterfactual"]


def test_another_soonest_keeps_the_promised_plan_and_adds_its_own(embedded_service):
    """The cheaper lever x0 moves slowly, so the soonest plan leans on x1, and the cheapest one waits."""
    slow, quick = unit_features(2)
    features = [slow | {"per_month": 0.02}, quick]
    model_id = embedded_service.register(shifted(0), features=features, cutoff=0.5)["id"]
    path = f"/v1/models/{model_id}"
    for name, shift in RETRAINS.items():
        body = {"name": name, "file_id": embedded_service.upload(shifted(shift / 4))}
        ok(embedded_service.post(f"{path}/variants", json=body), 201)
    defaults = {"months": 12, "soonest": True, "store": False, "timeout_ms": 60_000, **VARIANTS}
    ok(embedded_service.patch(path, json={"defaults": defaults}))
    body = {"model_id": model_id, "file_id": embedded_service.upload(applicants_csv(4))}
    embedded_service.ended(ok(embedded_service.post("/v1/calibrations", json=body), 202))

    usual, other = (
        embedded_service.explain(model_id, ROW, target_validity=0.3, soonest=own) for own in (True, False)
    )
    assert usual["promise"] and other["promise"] == usual["promise"]
    assert (other["counterfactual"], other["months"]) == (usual["counterfactual"], usual["months"])
    [asked] = other["alternatives"]
    assert usual["months"] < asked["months"] == 12 and asked["cost"] < usual["cost"]
    assert [warning["code"] for warning in other["warnings"]] == ["promised_plan_first"]
