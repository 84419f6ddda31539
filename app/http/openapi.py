"""The parts of the OpenAPI document that no route declares."""

from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from app.http import examples, idempotency
from app.http.access import is_for_explain
from app.http.problems import Problem, problems
from app.http.routing import ResourceRoute

DESCRIPTION = """\
Tells a declined applicant the smallest realistic change that gets them approved, and keeps them approved
after the model is retrained.

Responses may gain fields, and their enums and codes may gain values: a client should tolerate both.
Every response has an `X-Request-Id`, which repeats the request's own if it sent one.
An operation's `x-scope` is the scope that its key needs. `manage` includes `explain`.
"""

IDEMPOTENCY_KEY = {
    "name": idempotency.HEADER,
    "in": "header",
    "required": False,
    "description": "A retry with the same key gets the first response. Another body under it is a 422.",
    "schema": {"type": "string", "minLength": 1, "maxLength": idempotency.MAX_KEY_LENGTH},
}


class Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Applying this to a document that it has already completed changes nothing."""
        document = super().openapi()
        _complete_components(document["components"])
        for context in iter_route_contexts(self.routes):
            if isinstance(route := context.original_route, ResourceRoute) and route.include_in_schema:
                for method in context.methods or ():
                    _complete_operation(document["paths"][context.path_format][method.lower()], route)
        return document


def _complete_components(components: dict[str, Any]) -> None:
    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    components["schemas"] |= {**problem.pop("$defs"), "Problem": problem}
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for name, example in examples.SCHEMAS.items():
        components["schemas"][name]["examples"] = [example]


def _complete_operation(operation: dict[str, Any], route: ResourceRoute) -> None:
    operation["security"] = [{"key": []}]
    operation["x-scope"] = "explain" if is_for_explain(route.endpoint) else "manage"
    parameters = operation.setdefault("parameters", [])
    for parameter in parameters:
        if parameter["required"] and parameter["name"] in examples.PARAMETERS:
            parameter["example"] = examples.PARAMETERS[parameter["name"]]
    if route.is_change and IDEMPOTENCY_KEY not in parameters:
        parameters.append(IDEMPOTENCY_KEY)
    statuses = [409] * route.is_change + [400, 408, 413, 415] * ("requestBody" in operation)
    responses = {str(status): response for status, response in problems(*statuses).items()}
    operation["responses"] = dict(sorted((responses | operation["responses"]).items()))
