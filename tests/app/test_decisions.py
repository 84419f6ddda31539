"""A lender's own file, cutoffs and policy over HTTP, judged by the library, and revisions of them."""

import numpy as np
import pytest

from tests.app import boosted
from tests.app.boosted import APPLICANT, chance_of_default
from tests.app.harness import ok, refused
from tests.app.retraining.family import ROW, Family
from tests.core.networks import unit_features

BOOSTER = boosted.train()
TIERS = [{"name": "prime", "cutoff": 0.08}, {"name": "standard", "cutoff": 0.3}]
POLICY = [
    {"code": "DEBT", "require": {"debt": {"max": 43}}},
    {"code": "LATE", "require": {"late": {"max": 2}}},
]
CARD = b'feature,bin,points\nbase,,500\ndebt,"(-inf, 40)",60\ndebt,"[40, inf)",0\n'


@pytest.fixture(scope="module")
def model(embedded_service):
    return boosted.register(embedded_service, BOOSTER, tiers=TIERS, policy=POLICY, defaults={"tau": 1})


def test_scores_and_tiers_are_the_lenders_own(embedded_service, model):
    assert (model["approved_when"], model["favorable_class"], model["revision"]) == ("at_most", "0", 1)
    for tier, cutoff in ((None, 0.3), ("prime", 0.08)):
        answer = embedded_service.explain(model["id"], APPLICANT, tier=tier)
        assert answer["input_score"] == pytest.approx(chance_of_default(BOOSTER, APPLICANT), abs=1e-6)
        assert chance_of_default(BOOSTER, answer["counterfactual"]) <= answer["cutoff"] == cutoff
        assert (answer["input_tier"], answer["tier"]) == (None, tier or "standard")
    refused(embedded_service.ask(model["id"], APPLICANT, tier="gold"), 422, "tier")


def test_policy_binds_advice_risk_and_checks(embedded_service, model):
    rich = {"income": 100, "debt": 55, "late": 0}
    assert chance_of_default(BOOSTER, rich) < 0.3
    answer = embedded_service.explain(model["id"], rich)
    assert (answer["failed_policy"], answer["counterfactual"]) == (["DEBT"], rich | {"debt": 43})
    risk = ok(embedded_service.post("/v1/risk", json={"model_id": model["id"], "counterfactual": rich}))
    assert (risk["approved"], risk["failed_policy"]) == (False, ["DEBT"])
    check = ok(embedded_service.post(f"/v1/counterfactuals/{answer['id']}/check", json={"input": rich}))
    assert not check["approved_now"]
    late = embedded_service.explain(model["id"], rich | {"late": 3})
    assert late["status"] == "impossible" and "LATE" in late["message"]


def test_a_card_of_points(embedded_service):
    body = {"id": "debt-card", "file_id": embedded_service.upload(CARD), "format": "points", "cutoff": 550}
    model = ok(embedded_service.post("/v1/models", json=body | {"features": boosted.FEATURES[1:2]}), 201)
    assert (model["output"], model["favorable_class"]) == ("points", "")
    answer = embedded_service.explain("debt-card", {"debt": 70}, tau=1)
    assert (answer["input_score"], answer["score"], answer["counterfactual"]) == (500, 560, {"debt": 39})


def test_parity_with_the_lenders_scores(embedded_service):
    def register(scores):
        fields = {
            "reference_file_id": embedded_service.upload(boosted.table(pd=scores)),
            "score_column": "pd",
        }
        return embedded_service.post(
            "/v1/models", json=boosted.registration(embedded_service, BOOSTER, **fields)
        )

    scores = BOOSTER.predict(boosted.POINTS)
    parity = ok(register(scores), 201)["parity"]
    assert (parity["rows"], parity["decisions_changed"]) == (1500, 0) and parity["max_difference"] < 1e-6
    few = np.where(np.arange(1500) < 3, np.where(scores > 0.3, 0.01, 0.9), scores)
    assert "3 of 1,500 rows" in refused(register(few), 422, "score_column")["detail"]
    assert "class" in refused(register(1 - scores), 422, "score_column")["detail"]


def test_a_promoted_file_is_not_held_to_the_scores_of_the_one_before(embedded_service):
    service, scores = embedded_service, BOOSTER.predict(boosted.POINTS)
    fields = {"reference_file_id": service.upload(boosted.table(pd=scores)), "score_column": "pd"}
    path = f"/v1/models/{boosted.register(service, BOOSTER, **fields)['id']}"
    retrain = service.upload(BOOSTER.model_to_string(num_iteration=2).encode())
    ok(service.post(f"{path}/variants", json={"name": "next", "file_id": retrain}), 201)
    ok(service.post(f"{path}/variants/next/promote", json={}))
    for revision in (2, 3):
        revised = ok(service.put(path, json=boosted.definition(score_column="pd")))
        assert (revised["revision"], revised["parity"]) == (revision, None)
    body = {"model_id": revised["id"], "file_id": fields["reference_file_id"], "sample": 10, "tau": 1}
    report = service.ended(ok(service.post("/v1/reports", json=body), 202))
    page = service.get(f"/v1/reports/{report['id']}/html")
    assert page.status_code == 200 and "scores differ from" not in page.text
    fields["reference_file_id"] = service.upload(boosted.table(pd=scores.round(7)))
    refused(service.put(path, json=boosted.definition(**fields)), 422, "score_column")


def test_a_revision_keeps_old_advice_and_judges_it_by_both(service):
    model = boosted.register(service, BOOSTER, defaults={"tau": 1})
    path, first = f"/v1/models/{model['id']}", service.ask(model["id"], APPLICANT)
    advice = ok(first)
    revised = ok(service.put(path, json=boosted.definition(cutoff=0.05, revision=1)))
    assert (revised["revision"], revised["cutoff"], revised["defaults"]) == (2, 0.05, {"tau": 1})
    assert service.get(f"/v1/counterfactuals/{advice['id']}").content == first.content
    check = ok(
        service.post(f"/v1/counterfactuals/{advice['id']}/check", json={"input": advice["counterfactual"]})
    )
    assert (check["approved_then"], check["approved_now"]) == (True, False)
    assert service.explain(model["id"], APPLICANT)["revision"] == 2
    revisions = ok(service.get(f"{path}/revisions"))["items"]
    assert [(each["revision"], each["cutoff"]) for each in revisions] == [(2, 0.05), (1, 0.3)]
    assert refused(service.put(path, json=boosted.definition(revision=1)), 409)["code"] == "revision_mismatch"
    refused(service.put(path, json=boosted.definition(features=boosted.FEATURES[:2])), 422, "features")
    other_way = boosted.definition(unfavorable_class=None, favorable_class="1")
    refused(service.put(path, json=other_way), 422, "unfavorable_class")


def test_a_label_keeps_a_calibration_and_a_cutoff_outdates_it(embedded_service):
    family = Family(embedded_service, a=0.5)
    job, path = family.calibrate(), f"/v1/models/{family.id}"

    def revise(**fields):
        body = {"favorable_class": "1", "cutoff": 0.5, "features": unit_features(2), **fields}
        return [warning["code"] for warning in ok(embedded_service.put(path, json=body))["warnings"]]

    def cited():
        response = embedded_service.ask(family.id, ROW, target_validity=0.6)
        return response.json()["promise"]["calibration_id"] if response.is_success else None

    assert revise(features=[feature | {"label": "savings"} for feature in unit_features(2)]) == ["no_promise"]
    assert cited() == job["id"]
    assert revise(cutoff=0.6) == ["promise_outdated", "no_promise"] and cited() is None
    revise()
    assert cited() == job["id"]
