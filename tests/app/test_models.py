import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from app.demo import lender
from tests.app.harness import ok, probabilities, refused
from tests.core.networks import dense, unit_features


def test_a_model_is_registered_listed_and_deleted(service):
    body = service.registration(defaults={"sigma": 0.02})
    model = ok(service.post("/v1/models", json=body), 201)
    assert (model["file_id"], model["live_variant"], model["search"]) == (body["file_id"], "base", "gradient")
    assert model["defaults"] == {"sigma": 0.02}
    assert all(
        sent.items() <= got.items() for sent, got in zip(body["features"], model["features"], strict=True)
    )
    path = f"/v1/models/{model['id']}"
    assert ok(service.get(path)) == model == ok(service.post("/v1/models", json=body), 201)
    refused(service.post("/v1/models", json=body | {"cutoff": 0.6}), 409, "id")

    first = ok(service.get("/v1/models", params={"limit": 1}))
    rest = ok(service.get("/v1/models", params={"cursor": first["next_cursor"], "limit": 500}))
    assert first["items"] + rest["items"] == ok(service.get("/v1/models", params={"limit": 500}))["items"]
    assert model in first["items"] + rest["items"] and rest["next_cursor"] is None

    advice = service.explain(model["id"])
    refused(service.delete(path), 409)
    ok(service.delete(f"/v1/counterfactuals/{advice['id']}"), 204)
    ok(service.delete(path), 204)
    refused(service.ask(model["id"]), 404, "model_id")

    ok(service.post("/v1/models", json=body | {"cutoff": 0.01}), 201)
    assert service.explain(model["id"])["status"] == "already_approved"


def test_a_change_of_defaults_takes_effect_at_once(service):
    model_id = service.register(defaults={"sigma": 0.02, "tau": 0.4, "max_changes": 3})["id"]
    path = f"/v1/models/{model_id}"
    assert service.explain(model_id)["settings"]["tau"] == 0.4
    changed = ok(service.patch(path, json={"defaults": {"tau": 0.3, "sigma": None}}))
    assert changed["defaults"] == {"tau": 0.3, "max_changes": 3}
    settings = service.explain(model_id, tau=None, max_changes=None)["settings"]
    assert (settings["tau"], settings["sigma"], settings["max_changes"]) == (0.3, 0.1, None)

    refused(service.patch(path, json={"defaults": {}, "cutoff": 0.9}), 422, "cutoff")
    refused(service.patch(path, json={"defaults": {"source": "uniform"}}), 422, "defaults.spread")
    assert ok(service.get(path)) == changed
    refused(service.patch("/v1/models/absent", json={"defaults": {}}), 404)


def test_default_samples_that_every_request_would_refuse_are_refused(embedded_service):
    fields = {"features": unit_features(60), "defaults": {"samples": 100_000}}
    body = embedded_service.registration(dense([(np.ones((60, 1)), [0])]), **fields)
    refused(embedded_service.post("/v1/models", json=body), 422, "defaults.samples")


def test_reference_data_gives_defaults_unless_the_lender_sets_the_risk(embedded_service):
    demo = ok(embedded_service.get("/v1/models/demo"))
    reference = {"reference_file_id": demo["reference_file_id"]}
    derived = {name: demo["defaults"][name] for name in ("sigma", "tau")}
    with_norm = embedded_service.register(**reference, defaults={"norm": "l2"})
    assert with_norm["defaults"] == derived | {"norm": "l2"}
    assert embedded_service.register(**reference, defaults={"tau": 0.4})["defaults"] == {"tau": 0.4}


def test_reference_data_without_approvals_fails_only_where_defaults_are_derived(embedded_service):
    reference_file_id = ok(embedded_service.get("/v1/models/demo"))["reference_file_id"]
    strict = {"reference_file_id": reference_file_id, "cutoff": 1 - 1e-9}
    body = embedded_service.registration(**strict)
    refused(embedded_service.post("/v1/models", json=body), 422, "reference_file_id")
    assert embedded_service.register(**strict, defaults={"tau": 0.4})["defaults"] == {"tau": 0.4}


def test_checks_hold_the_file_to_the_lenders_scores(embedded_service):
    score = float(probabilities(lender.train(), [list(lender.APPLICANT.values())])[0])
    checks = [{"input": lender.APPLICANT, "score": round(score, 4)}]
    embedded_service.register(checks=checks)
    flipped = embedded_service.registration(checks=checks, favorable_class="0")
    problem = refused(embedded_service.post("/v1/models", json=flipped), 422, "checks.0.score")
    assert "favorable_class" in problem["detail"]


def with_external_weights():
    model = onnx.load_model_from_string(lender.train())
    model.graph.initializer[0].data_location = TensorProto.EXTERNAL
    model.graph.initializer[0].external_data.add(key="location", value="weights.bin")
    return model.SerializeToString()


def giving_logits():
    model = onnx.load_model_from_string(lender.train())
    model.graph.node[-1].op_type = "Identity"
    return model.SerializeToString()


def asking_for_gigabytes():
    model = onnx.load_model_from_string(lender.train())
    model.graph.initializer.append(helper.make_tensor("shape", TensorProto.INT64, [3], [4_000_000, 1, 1]))
    model.graph.node[-1].output[0] = "narrow"
    model.graph.node.append(helper.make_node("Expand", ["narrow", "shape"], ["wide"]))
    model.graph.node.append(helper.make_node("ReduceMax", ["wide"], ["probability"], axes=[0], keepdims=0))
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("content", "field", "cause"),
    [
        (lambda: b"income,debt\n1,2\n", "file_id", "A table of applicants is not a model's file"),
        (with_external_weights, "file_id", "external tensors"),
        (giving_logits, "output", "not a probability"),
        (asking_for_gigabytes, "file_id", "allocate memory"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(embedded_service, content, field, cause):
    body = embedded_service.registration(content())
    assert cause in refused(embedded_service.post("/v1/models", json=body), 422, field)["detail"]
    refused(embedded_service.get(f"/v1/models/{body['id']}"), 404)


@pytest.mark.parametrize(
    ("fields", "status", "field"),
    [
        ({"features": lender.FEATURES[1:]}, 422, "features"),
        ({"features": [{"name": "a", "min": 1, "max": 0}]}, 422, "features.0.min"),
        ({"features": [{"name": "a", "kind": "category", "values": [[1]]}]}, 422, "features.0.values.0"),
        ({"features": [{"name": "a", "min": 0, "max": 1, "colour": "red"}]}, 422, "features.0.colour"),
        ({"rules": [{"kind": "linear", "terms": {"wealth": 1}, "max": 0}]}, 422, "rules.0.terms.wealth"),
        ({"defaults": {"constraints": {"wealth": {"max": 1}}}}, 422, "defaults.constraints.wealth"),
        ({"defaults": {"constraints": {"debt": {"values": [1]}}}}, 422, "defaults.constraints.debt.values"),
        ({"favorable_class": "good"}, 422, "favorable_class"),
        ({"cutoff": 1}, 422, "cutoff"),
        ({"file_id": "0" * 64}, 404, "file_id"),
        ({"reference_file_id": "0" * 64}, 404, "reference_file_id"),
    ],
)
def test_a_bad_registration_names_its_field_and_stores_nothing(embedded_service, fields, status, field):
    body = embedded_service.registration(**fields)
    refused(embedded_service.post("/v1/models", json=body), status, field)
    refused(embedded_service.get(f"/v1/models/{body['id']}"), 404)


def test_reference_data_without_a_feature_is_refused(embedded_service):
    body = embedded_service.registration(reference_file_id=embedded_service.upload(b"income,debt\n1,2\n"))
    problem = refused(embedded_service.post("/v1/models", json=body), 422, "reference_file_id")
    assert "savings" in problem["detail"]


def test_levels_derived_features_and_rules_pass_through_http(embedded_service):
    late = {"name": "late_payments", "kind": "ordinal", "values": [0, 1, "2"], "encoding": "value"}
    ratio = {"name": "burden", "derived": {"ratio": ["debt", "income"]}, "model_input": False}
    region = {
        "name": "region",
        "kind": "category",
        "values": ["n", "s"],
        "nullable": True,
        "model_input": False,
    }
    features = [*lender.FEATURES[:5], late | {"change": "none"}, lender.FEATURES[6], ratio, region]
    rules = [
        {"kind": "linear_change", "terms": {"card_use": 1}, "min": -10},
        {"kind": "implies", "when": {"late_payments": {"min": 1}}, "then": {"debt": {"min": 18_000}}},
    ]
    model = embedded_service.register(features=features, rules=rules)
    assert model["rules"] == rules
    row = lender.APPLICANT | {"late_payments": 2.0, "region": None}
    advice = embedded_service.explain(model["id"], row, tau=1)["counterfactual"]
    assert advice["card_use"] >= 64 and advice["debt"] >= 18_000
    assert advice["burden"] == pytest.approx(advice["debt"] / advice["income"])
    assert (float(advice["late_payments"]), advice["region"]) == (2, None)


def test_a_model_says_why_it_is_not_lowered(embedded_service):
    graph = onnx.load_from_string(lender.train())
    next(node for node in graph.graph.node if node.op_type == "Relu").op_type = "Floor"
    file_id = ok(embedded_service.post("/v1/files", content=graph.SerializeToString()), 201)["id"]
    ok(
        embedded_service.post("/v1/models", json={**lender.DEFINITION, "id": "stepped", "file_id": file_id}),
        201,
    )
    warnings = {
        each["code"]: each["message"] for each in ok(embedded_service.get("/v1/models/stepped"))["warnings"]
    }
    assert "Floor" in warnings["not_lowered"]
