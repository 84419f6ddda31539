"""Assemble the HTTP application from its routes and middleware, and complete its OpenAPI document."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from app.console.routes import add_console
from app.demo import examples
from app.http.access import AccessMiddleware, is_for_explain
from app.http.docs import add_docs
from app.http.idempotency import IDEMPOTENCY_KEY
from app.http.problems import ProblemDetails, add_problem_handlers, problems
from app.http.request_log import RequestLogMiddleware
from app.http.respelling import respell
from app.http.routing import ResourceRoute
from app.resources import routers

DESCRIPTION = """\
Tells a declined applicant the smallest realistic change that gets them approved, and keeps them approved
after the model is retrained.

Responses may gain fields, and their enums and codes may gain values: a client should tolerate both.
Every response has an `X-Request-Id`, which repeats the request's own if it sent one.
An operation's `x-scope` is the scope that its key needs. `manage` includes `explain`.
"""


def create_api() -> FastAPI:
    """Return the application. The caller has to put `services` and `keyring` in its state."""
    api = Api(
        title="Entropic T-Rex",
        version=version("entropic-trex"),
        description=DESCRIPTION,
        separate_input_output_schemas=False,
        docs_url=None,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
        # FastAPI's telemetry is off, since its records of failures would hold applicants' values.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for router in routers():
        api.include_router(router)
    add_docs(api)
    add_console(api)
    add_problem_handlers(api)
    api.add_middleware(AccessMiddleware, api.routes)
    api.add_middleware(RequestLogMiddleware)
    return api


class Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Return the OpenAPI document with the parts that no route declares.

        Repeating this changes nothing.
        """
        document = super().openapi()
        _complete_components(document["components"])
        for context in iter_route_contexts(self.routes):
            if isinstance(route := context.original_route, ResourceRoute) and route.include_in_schema:
                for method in context.methods or ():
                    _complete_operation(document["paths"][context.path_format][method.lower()], route)
        return document


def _complete_components(components: dict[str, Any]) -> None:
    problem = ProblemDetails.model_json_schema(ref_template="#/components/schemas/{model}")
    components["schemas"] |= {**problem.pop("$defs"), "Problem": problem}
    respell(components["schemas"])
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
