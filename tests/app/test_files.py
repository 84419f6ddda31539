import hashlib
import http.client
import random

from tests.app.harness import ok, refused
from tests.app.retraining.family import Family, applicants_csv


def test_a_file_of_several_parts_comes_back_whole_under_its_hash(service):
    content = random.Random(0).randbytes(2_500_000)
    expected = {"id": hashlib.sha256(content).hexdigest(), "size": len(content)}
    for _ in range(2):
        assert ok(service.post("/v1/files", content=content), 201) == expected
    path = f"/v1/files/{expected['id']}"
    assert service.get(path).content == content
    ok(service.delete(path), 204)
    refused(service.get(path), 404)
    refused(service.delete(path), 404)


def test_a_file_that_a_model_cites_stays(service):
    model = ok(service.get("/v1/models/demo"))
    for file_id in (model["file_id"], model["reference_file_id"]):
        assert refused(service.delete(f"/v1/files/{file_id}"), 409)["code"] == "file_in_use"


def test_a_promise_is_kept_only_with_its_tables_and_those_then_stay(service):
    family = Family(service, a=-0.1, b=0.1, c=-0.2)
    contents = [applicants_csv(12) + f"\n{family.id}{n},0.1,0.1".encode() for n in range(3)]
    older, used, candidate = map(service.upload, contents)
    for file_id, variant in ((older, "base"), (used, "base"), (candidate, "a")):
        assert family.run("calibrations", file_id=file_id, variant=variant, source="variants")["result"]
    ok(service.delete(f"/v1/files/{used}"), 204)
    keeping = {"defaults": {"source": "variants", "target_validity": 0.5, "keep_promise": True}}
    refused(service.patch(f"/v1/models/{family.id}", json=keeping), 409, "defaults.keep_promise")
    service.upload(contents[1])
    ok(service.patch(f"/v1/models/{family.id}", json=keeping))
    statuses = [service.delete(f"/v1/files/{file_id}").status_code for file_id in (older, used, candidate)]
    assert statuses == [204, 409, 409]


def test_an_empty_body_and_a_form_are_refused(embedded_service):
    refused(embedded_service.post("/v1/files"), 422, "body")
    refused(embedded_service.post("/v1/files", files={"file": b"abc"}), 415)


def test_a_file_past_the_limit_is_refused_before_it_is_sent(embedded_service):
    connection = http.client.HTTPConnection(embedded_service.url.removeprefix("http://"), timeout=60)
    connection.request("POST", "/v1/files", headers={"Content-Length": str(2**30 + 1)})
    response = connection.getresponse()
    assert response.status == 413
    assert b"1024 MiB" in response.read()
    connection.close()
