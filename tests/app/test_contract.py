"""The service keeps to openapi.json."""

import json
import os
import re
from pathlib import Path

import jsonschema_rs
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from app.api import create_api
from app.demo import lender
from tests.app.harness import ok
from tests.app.threaded import threaded_service
from tests.storage import empty_database

DOCUMENT = create_api().openapi()
OPERATIONS = [operation for methods in DOCUMENT["paths"].values() for operation in methods.values()]
# For each operation. A longer search takes TREX_TEST_EXAMPLES.
EXAMPLES = int(os.environ.get("TREX_TEST_EXAMPLES", 8))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


def cited(part):
    return set(re.findall(r"#/components/schemas/([\w-]+)", json.dumps(part)))


def test_the_committed_document_has_not_drifted():
    committed = json.loads((Path(__file__).parents[2] / "openapi.json").read_text())
    assert committed == DOCUMENT, "The API has changed. If that is meant, run `make openapi`."


def test_the_document_is_whole_and_its_errors_are_problems(embedded_service):
    assert ok(embedded_service.get("/openapi.json")) == ok(embedded_service.get("/openapi.json")) == DOCUMENT
    assert cited(DOCUMENT) == DOCUMENT["components"]["schemas"].keys()
    assert len({operation["operationId"] for operation in OPERATIONS}) == len(OPERATIONS)
    for operation in OPERATIONS:
        failures = [response for status, response in operation["responses"].items() if status >= "400"]
        assert failures and all(
            list(failure["content"]) == ["application/problem+json"] for failure in failures
        )


def test_every_body_has_an_example_and_every_example_fits_its_schema():
    schemas = DOCUMENT["components"]["schemas"]
    examples = {name: schema["examples"][0] for name, schema in schemas.items() if "examples" in schema}
    assert cited([operation.get("requestBody") for operation in OPERATIONS]) <= examples.keys()
    for name, example in examples.items():
        jsonschema_rs.validate({"$ref": f"#/components/schemas/{name}", **DOCUMENT}, example)


@pytest.fixture(scope="module")
def schema():
    """It leaves the key alone, which has tests of its own."""
    schema = schemathesis.openapi.from_dict(DOCUMENT)
    schema.config.generation.update(with_security_parameters=False)
    return schema


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Not a shared one: Hypothesis draws on the source's strings, and would delete the demo."""
    folder = tmp_path_factory.mktemp("contract")
    with (
        empty_database("postgres", folder) as url,
        threaded_service(folder, database_url=url, api_key="test-key") as service,
    ):
        yield service


@pytest.fixture(scope="module")
def real_names(service):
    """Things that exist, so that requests get further than a 404."""
    model_id, file_id = service.register()["id"], service.upload(lender.reference_csv(3))
    job_id = ok(service.post("/v1/batches", json={"model_id": model_id, "file_id": file_id}), 202)["id"]
    advice_id = service.explain(model_id)["id"]
    return {
        "model_id": model_id,
        "name": "base",
        "variant": "base",
        "file_id": file_id,
        "batch_id": job_id,
        "job_id": job_id,
        "counterfactual_id": advice_id,
        "input": lender.APPLICANT,
        "counterfactual": lender.APPLICANT,
    }


@pytest.mark.parametrize("name", [operation["operationId"] for operation in OPERATIONS])
def test_generated_requests_get_documented_answers(service, schema, real_names, name):
    operation, sent = schema.find_operation_by_id(name), []
    key = {"Authorization": service.headers["Authorization"]}

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(operation.as_strategy(GenerationMode.POSITIVE) | operation.as_strategy(GenerationMode.NEGATIVE))
    def check(case):
        if len(sent) % 2 == 0 and case.method != "DELETE":
            for part in (case.path_parameters, case.body):
                if isinstance(part, dict):
                    part.update({field: real_names[field] for field in part.keys() & real_names.keys()})
        response = case.call_and_validate(service.url, headers=key, checks=CHECKS)
        sent.append(response.status_code)
        if response.status_code == 202:
            service.delete(f"/v1/jobs/{response.json()['id']}")

    check()
    assert sent and 401 not in sent
