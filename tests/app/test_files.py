import hashlib
import http.client
import random

from tests.app.harness import ok, refused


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
