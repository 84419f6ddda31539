"""A program that was written against a release keeps working. `snapshots` has what each release offered."""

import copy
import gzip
import json
from functools import cache
from pathlib import Path

import pytest

from app.api import create_api
from tests.app.snapshots import interface
from tests.app.snapshots.compatibility import Schemas, api_breaks, parameter_breaks

SNAPSHOTS = Path(__file__).parent / "snapshots"
RELEASES = sorted(path.name.rpartition("-")[0] for path in SNAPSHOTS.glob("*-openapi.json.gz"))
FIRST = RELEASES[0]
DELETE = object()
# Breaks that were made on purpose, each with words from its upgrade step in the changelog.
ANNOUNCED = {"POST /v1/refits body.variants: the default changed": "A refit job makes 20 refits by default."}


@cache
def released_api(release):
    return json.loads(gzip.decompress((SNAPSHOTS / f"{release}-openapi.json.gz").read_bytes()))


def released_interface(release):
    return json.loads((SNAPSHOTS / f"{release}-interface.json").read_text())


@pytest.fixture(scope="module")
def today():
    return interface.describe()


@pytest.fixture(scope="module")
def todays_api():
    return create_api().openapi()


@pytest.mark.parametrize("release", RELEASES)
class TestToday:
    def test_the_http_api(self, release, todays_api):
        breaks = list(api_breaks(released_api(release), todays_api))
        assert [each for each in breaks if each not in ANNOUNCED] == []
        changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
        assert all(ANNOUNCED[each] in changelog for each in breaks)

    def test_the_commands(self, release, today):
        old, new = released_interface(release)["commands"], today["commands"]
        assert old.keys() - new.keys() == set()
        assert [fault for name in old for fault in parameter_breaks(old[name], new[name], name)] == []

    def test_the_variables(self, release, today):
        old = released_interface(release)["variables"]
        assert list(Schemas({}, {}).refusals(old, today["variables"], "environment")) == []

    def test_the_names_of_core(self, release, today):
        assert set(released_interface(release)["names"]) - set(today["names"]) == set()


def changed(data, path, value):
    """A copy of JSON data, with `value` at a path whose keys are separated by spaces."""
    place = data = copy.deepcopy(data)
    *parents, last = (int(key[1:]) if key.startswith("#") else key for key in path.split())
    for key in parents:
        place = place[key]
    if value is DELETE:
        del place[last]
    else:
        place[last] = value(place[last]) if callable(value) else value
    return data


def breaks_after(path, value):
    old = released_api(FIRST)
    path = f"paths {path}" if path.startswith("/") else f"components schemas {path}"
    return list(api_breaks(old, changed(old, path, value)))


def or_else(*others):
    return lambda schema: {"anyOf": [*others, schema]}


ASK = "CounterfactualRequest properties"
BREAKING = [
    ("/v1/risk", DELETE, "route is lost"),
    ("/v1/risk post operationId", "other", "operationId"),
    ("/v1/risk post x-scope", "manage", "wider scope"),
    ("/health/live get security", [{"key": []}], "another key"),
    ("/v1/risk post responses 404", DELETE, "status 404 is lost"),
    ("/v1/risk post responses 429 headers", DELETE, "Retry-After is lost"),
    ("/v1/batches/{batch_id}/rows get responses 200 content text/csv", DELETE, "text/csv is lost"),
    ("/v1/jobs get parameters #0", DELETE, "kind in query: it is lost"),
    ("/v1/jobs get parameters #0 required", True, "now required"),
    ("/v1/jobs get parameters #3 schema maximum", 2, "maximum is narrower"),
    ("/v1/jobs get requestBody", {"required": True}, "body is now required"),
    (f"{ASK} sigma", DELETE, "sigma: it is lost"),
    (f"{ASK} sigma anyOf #1", DELETE, "null is refused"),
    (f"{ASK} sigma anyOf #0 type", "integer", "number is refused"),
    (f"{ASK} sigma anyOf #0 exclusiveMinimum", 0, "minimum is narrower"),
    (f"{ASK} sigma anyOf #0 multipleOf", 0.1, "multipleOf is new"),
    (f"{ASK} norm anyOf #0 enum", ["l1"], "'l2' is refused"),
    (f"{ASK} reference anyOf #0 enum", ["a"], "enum is new"),
    (f"{ASK} reference anyOf #0 maxLength", 9, "maxLength is narrower"),
    (f"{ASK} model_id pattern", "^a$", "pattern is new"),
    (f"{ASK} input additionalProperties", False, "input.*: the type string is refused"),
    (f"{ASK} input maxProperties", 1999, "maxProperties is narrower"),
    (f"{ASK} input minProperties", 1, "minProperties is narrower"),
    (f"{ASK} input properties", {"age": {"type": "number"}}, "input.age: the type string is refused"),
    ("CounterfactualRequest required", lambda names: [*names, "tau"], "tau: it is now required"),
    ("Condition properties values anyOf #0 maxItems", 999, "maxItems is narrower"),
    ("Registration properties cutoff default", 0.6, "default changed"),
    ("Registration properties features items", {"type": "string"}, "object is refused"),
    ("Change properties text", DELETE, "changes.*.text: it is lost"),
    ("Change properties text", or_else({"type": "null"}), "may now be null"),
    ("Change properties text", {}, "may now be null"),
    ("Change required", ["feature"], "may now be absent"),
    ("Job properties done type", "number", "integer is lost"),
    ("Job properties status enum", ["queued"], "'failed' is lost"),
    ("Job properties created_at format", "date", "format changed"),
    ("Promise properties validity", DELETE, "promise.validity: it is lost"),
]
HARMLESS = [
    ("/v1/new", {"get": {}}),
    ("/v1/jobs get parameters", lambda old: [*old, {"name": "new", "in": "query", "schema": {}}]),
    (f"{ASK} new", {"type": "string"}),
    (f"{ASK} sigma", or_else({"type": "number", "maximum": 0}, {"type": "object"})),
    (f"{ASK} sigma anyOf #0 maximum", DELETE),
    (f"{ASK} samples anyOf #0 type", ["number", "string"]),
    (f"{ASK} norm anyOf #0", {"type": "string"}),
    (f"{ASK} input maxProperties", 2000),
    (f"{ASK} input additionalProperties", or_else({"type": "boolean"})),
    ("Registration required", ["id"]),
    ("Registration properties rules items", or_else({"type": "object", "required": ["new"]})),
    ("Change properties new", {"type": "null"}),
    ("Change properties after", or_else({"type": "boolean"})),
    ("Job properties status enum", lambda old: [*old, "paused"]),
]


@pytest.mark.parametrize(("path", "value", "complaint"), BREAKING)
def test_a_breaking_change_of_the_api_is_caught(path, value, complaint):
    assert any(complaint in fault for fault in breaks_after(path, value))


@pytest.mark.parametrize(("path", "value"), HARMLESS)
def test_a_harmless_change_of_the_api_passes(path, value):
    assert breaks_after(path, value) == []


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        ("#1 names", ["--listen"], "lost, renamed or moved"),
        ("#1 required", True, "now required"),
        ("#1 default", 80, "default changed"),
        ("#1 schema minimum", 1, "minimum is narrower"),
        ("#2 flag", False, "number of values"),
    ],
)
def test_a_breaking_change_of_a_command_is_caught(path, value, complaint):
    old = released_interface(FIRST)["commands"]["trex serve"]
    [fault] = parameter_breaks(old, changed(old, path, value), "trex serve")
    assert complaint in fault
