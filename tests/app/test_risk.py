import secrets

import pytest
from pydantic import TypeAdapter

from app.demo import lender
from app.risk.schemas import Risk
from tests.app.harness import ok, probabilities, refused


def assess(service, counterfactual, model_id="demo", **fields):
    return service.post("/v1/risk", json={"model_id": model_id, "counterfactual": counterfactual, **fields})


def test_advice_submitted_again_gets_its_risk_and_then_comes_from_the_cache(service):
    seed = secrets.randbits(60)  # Redis remembers earlier runs.
    answer = service.explain(seed=seed)
    first, second = (
        assess(service, answer["counterfactual"], input=answer["input"], seed=seed) for _ in "12"
    )
    risk = TypeAdapter(Risk).validate_json(first.content)
    assert (risk.risk, risk.cost) == pytest.approx((answer["risk"], answer["cost"]), abs=1e-5)
    assert (risk.approved, risk.robust, risk.violations, risk.cached) == (True, True, [], False)
    assert ok(second) == ok(first) | {"cached": True}
    averse = ok(assess(service, answer["counterfactual"], input=answer["input"], seed=seed, theta=50))
    assert not averse["cached"] and averse["risk"] > risk.risk


def test_a_model_registered_again_gets_no_stale_risk(service):
    model_id = f"m-{secrets.token_hex(4)}"
    for seed in (1, 2):
        service.register(lender.train(seed), id=model_id)
        expected = probabilities(lender.train(seed), [list(lender.APPLICANT.values())])[0]
        assert ok(assess(service, lender.APPLICANT, model_id))["score"] == pytest.approx(expected, abs=1e-6)
        ok(service.delete(f"/v1/models/{model_id}"), 204)


def test_a_broken_limit_is_reported(embedded_service):
    younger = lender.APPLICANT | {"years_employed": 9}
    risk = ok(assess(embedded_service, younger, input=lender.APPLICANT, variant="base"))
    assert [violation["feature"] for violation in risk["violations"]] == ["years_employed"]


def test_bad_requests_name_their_field(embedded_service):
    refused(assess(embedded_service, {"income": 1}), 422, "counterfactual.debt")
    refused(assess(embedded_service, lender.APPLICANT, variant="other"), 404, "variant")
    refused(assess(embedded_service, lender.APPLICANT, "absent"), 404, "model_id")


def test_the_histogram_comes_on_request_only(embedded_service):
    assert ok(assess(embedded_service, lender.APPLICANT))["histogram"] is None
    bins = ok(assess(embedded_service, lender.APPLICANT, include_histogram=True))["histogram"]
    assert sum(each["share"] for each in bins) == pytest.approx(1)
