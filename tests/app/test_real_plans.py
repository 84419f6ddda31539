import secrets

from tests.app.harness import ok
from tests.core import networks

FEATURES = [
    {"name": "income", "meaning": "income", "per": "year", "min": 0, "max": 200_000, "change": "none"},
    {"name": "balance", "meaning": "revolving_balance", "min": 0, "max": 50_000, "step": 100},
    {"name": "use", "min": 0, "max": 1, "follows": "was(use) * balance / was(balance)"},
    {"name": "inquiries", "kind": "integer", "min": 0, "max": 9, "window_months": 6},
]
ROW = {"income": 48_000, "balance": 8000, "use": 0.8, "inquiries": 2}


def test_a_plan_of_real_actions_is_given_scored_and_checked(embedded_service):
    service, model_id = embedded_service, f"m-{secrets.token_hex(4)}"
    file_id = service.upload(networks.dense([([[0], [0], [-10], [-1]], [6.05])]))
    body = {"id": model_id, "file_id": file_id, "favorable_class": "1", "features": FEATURES}
    ok(service.post("/v1/models", json=body | {"monthly_budget_share": 0.1}), 201)

    # The request names no months. Paying off 2,000 takes 5, and the inquiries take 6 to drop out.
    answer = service.explain(model_id, ROW, tau=1, max_changes=1)
    done = ROW | {"balance": 6000, "use": 0.6, "inquiries": 0}
    assert (answer["counterfactual"], answer["months"]) == (done, 6)
    marks = [(change["follows"], change["by_itself"]) for change in answer["changes"]]
    assert marks == [(False, False), (True, False), (False, True)]

    def violations(row):
        question = {"model_id": model_id, "counterfactual": row, "input": ROW}
        return [each["feature"] for each in ok(service.post("/v1/risk", json=question))["violations"]]

    assert (violations(done), violations(done | {"balance": 8000})) == ([], ["use"])
    check = ok(service.post(f"/v1/counterfactuals/{answer['id']}/check", json={"input": done | {"use": 0.7}}))
    assert (check["followed"], check["approved_now"]) == (True, False)
