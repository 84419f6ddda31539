"""Every list, map and text of a request is bounded, and so is what a refusal says."""

import json

import pytest

from app.api import create_api
from app.demo import lender
from tests.app.harness import ok, refused
from tests.app.trainings.loans import QUICK, as_csv, loans

BOUNDS = {"array": "maxItems", "object": "maxProperties", "string": "maxLength"}


def unbounded(schema, document, where):
    """The places in a JSON schema that take a list, map or text of any size."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        yield from unbounded(document["components"]["schemas"][name], document, name)
    elif members := schema.get("anyOf") or schema.get("oneOf"):
        for member in members:
            yield from unbounded(member, document, where)
    elif not (schema.keys() & {"enum", "const"} or schema.get("format") in ("date", "date-time")):
        is_closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
        kinds = [] if is_closed else schema.get("type", list(BOUNDS))
        if any(kind in kinds and bound not in schema for kind, bound in BOUNDS.items()):
            yield where
        parts = schema.get("properties", {}) | schema.get("patternProperties", {})
        parts |= {name: schema[name] for name in ("items", "additionalProperties") if schema.get(name)}
        for name, part in parts.items():
            yield from unbounded({} if part is True else part, document, f"{where}.{name}")


def test_every_list_map_and_text_in_every_body_has_a_bound():
    """`app/http/fields.py` has types with bounds for a new field."""
    document, found = create_api().openapi(), set()
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                found.update(unbounded(body["schema"], document, path))
    assert not found


def test_the_search_for_missing_bounds_finds_each_kind():
    parts = {"list": {"type": "array"}, "map": {"type": "object"}, "text": {"type": ["string", "null"]}}
    parts["items"] = {"anyOf": [{"type": "array", "maxItems": 1, "items": {"type": "string"}}]}
    schema = {"type": "object", "additionalProperties": False, "properties": parts}
    assert list(unbounded(schema, {}, "")) == [".list", ".map", ".text", ".items.items"]


def names(count):
    return map(str, range(count))


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        (lambda: {"constraints": {"debt": {"values": [None] * 199_900}}}, "constraints.debt.values.0"),
        (lambda: {"constraints": {"debt": {"values": [1] * 1001}}}, "constraints.debt.values"),
        (
            lambda: {"constraints": {n: {"values": [None] * 99} for n in names(2000)}},
            "constraints.0.values.0",
        ),
        (lambda: {"constraints": {"debt": {"min": "9" * 200_000}}}, "constraints.debt.min"),
        (lambda: {"start": dict.fromkeys(names(2001))}, "start"),
        (lambda: dict.fromkeys(names(50_000)), "0"),
        (lambda: {"x" * 10**6: 1}, None),
    ],
)
def test_a_huge_fault_gets_a_short_refusal(embedded_service, fields, field):
    problem = refused(embedded_service.ask(**fields()), 422, field)
    assert len(json.dumps(problem)) < 10_000 and len(problem["errors"]) <= 5


def test_at_most_a_hundred_faults_are_listed(embedded_service):
    problem = refused(embedded_service.ask(row=lender.APPLICANT | dict.fromkeys(names(1500))), 422, "input.0")
    assert len(problem["errors"]) == 100 and problem["detail"].endswith("And 1497 more.")


def test_a_nul_in_a_body_is_refused_by_its_field(embedded_service):
    service, feature = embedded_service, {"name": "home", "kind": "category", "values": ["own", "re\0nt"]}
    refused(
        service.post("/v1/models", json=service.registration(features=[feature])), 422, "features.0.values.1"
    )
    refused(service.ask(constraints={"de\0bt": {}}), 422, r"constraints.de\x00bt")
    assert service.explain(reference=r"C:\u0000")["reference"] == r"C:\u0000"


def test_a_nul_in_a_table_is_refused_by_its_line(embedded_service):
    def train(column):
        rows = loans(40)
        rows[7][column] = "1\0"
        body = {"model_id": "nul", "file_id": embedded_service.upload(as_csv(rows)), **QUICK}
        return embedded_service.post("/v1/trainings", json=body)

    assert "Line 9, column 4 holds a NUL" in refused(train("default"), 422, "file_id")["detail"]
    job = embedded_service.ended(ok(train("housing"), 202))
    assert job["error_code"] == "invalid_input" and "Line 9, column 3 holds a NUL" in job["error"]
