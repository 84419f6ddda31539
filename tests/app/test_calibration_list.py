from app.demo import lender
from tests.app.harness import ok, refused


def test_a_calibration_is_current_exactly_while_its_settings_get_a_promise(embedded_service):
    service = embedded_service
    model = service.register(defaults={"sigma": 0.02})["id"]
    path = f"/v1/models/{model}"
    assert ok(service.get(f"{path}/calibrations")) == {"items": [], "next_cursor": None}
    retrain = {"name": "retrain", "file_id": service.upload(lender.train(1))}
    ok(service.post(f"{path}/variants", json=retrain), 201)
    request = {"model_id": model, "file_id": service.upload(lender.reference_csv(100)), "applicants": 8}
    older, newer = (
        service.ended(ok(service.post("/v1/calibrations", json=request | {"theta": theta}), 202))
        for theta in (2, 3)
    )
    first = ok(service.get(f"{path}/calibrations", params={"limit": 1}))
    (listed,) = first["items"]
    assert (listed["id"], listed["result"], listed["current"]) == (newer["id"], newer["result"], True)
    rest = ok(service.get(f"{path}/calibrations", params={"cursor": first["next_cursor"]}))
    assert [each["id"] for each in rest["items"]] == [older["id"]]
    asked = listed["settings"] | {"target_validity": 0.05}
    assert service.explain(model, **asked)["promise"]["calibration_id"] == newer["id"]

    ok(service.patch(f"{path}/variants/retrain", json={"weight": 2}))
    assert [each["current"] for each in ok(service.get(f"{path}/calibrations"))["items"]] == [False, False]
    assert refused(service.ask(model, **asked), 409)["code"] == "no_calibration"
    refused(service.get("/v1/models/absent/calibrations"), 404)
