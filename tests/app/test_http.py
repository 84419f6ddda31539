import re

import pytest

from tests.app.harness import operations, refused

JSON = {"Content-Type": "application/json"}


def test_the_schema_is_whole_and_its_errors_are_problems(embedded_service):
    found = operations(embedded_service)
    names = [operation["operationId"] for *_, operation in found]
    assert len(set(names)) == len(names) and "create_counterfactual" in names
    for *_, operation in found:
        failures = [response for status, response in operation["responses"].items() if status >= "400"]
        assert all(list(response["content"]) == ["application/problem+json"] for response in failures)
    document = embedded_service.get("/openapi.json")
    cited = set(re.findall(r"#/components/schemas/(\w+)", document.text))
    assert cited == document.json()["components"]["schemas"].keys()


def test_the_docs_page_loads_nothing_from_elsewhere(embedded_service):
    links = re.findall(r'(?:src|href)="([^"]+)"', embedded_service.get("/docs").text)
    assert links and all(link.startswith(embedded_service.url) for link in links)
    assert all(embedded_service.get(link).is_success for link in links)


@pytest.mark.parametrize(
    ("content", "headers", "status"),
    [
        (b'{"model_id": ', JSON, 422),
        (b"[" * 100_000, JSON, 422),
        (b'{"\\ud800": 1}', JSON, 422),
        (b"\xff\xfe", JSON, 422),
        (b"[]", JSON, 422),
        (b"", JSON, 422),
        (b"{}", {}, 415),
        (b" " * (4 * 2**20 + 1), JSON, 413),
        ([b" " * 2**20] * 5, JSON, 413),
    ],
    ids=["cut", "deep", "surrogate", "binary", "list", "empty", "untyped", "large", "chunked"],
)
def test_a_body_that_cannot_be_read_gets_a_problem(embedded_service, content, headers, status):
    refused(embedded_service.post("/v1/counterfactuals", content=content, headers=headers), status)


def test_unknown_routes_and_impossible_ids_get_problems(service):
    refused(service.get("/v1/nothing"), 404)
    refused(service.put("/v1/models"), 405)
    refused(service.get("/v1/models/a%00b"), 422, "model_id")
    refused(service.get("/v1/counterfactuals?cursor=%00"), 422, "cursor")
