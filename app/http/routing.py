"""How routes read bodies, reach the services, enter the change log and answer."""

from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from app.http.access import Endpoint, is_for_explain
from app.http.bodies import BoundedRequest, RawRequest
from app.http.commits import once
from app.http.problems import problems
from app.pool.pool import until_abandoned
from app.services import Services
from core.errors import require


def changes_nothing(endpoint: Endpoint) -> Endpoint:
    """Mark a POST for `manage` keys that only computes, so that it is neither logged nor replayed."""
    endpoint.changes_nothing = True  # type: ignore[attr-defined]
    return endpoint


def makes_a_change(endpoint: Endpoint) -> Endpoint:
    """Put a POST for `explain` keys into the change log and the stored replays."""
    endpoint.makes_a_change = True  # type: ignore[attr-defined]
    return endpoint


class ResourceRoute(APIRoute):
    """A route that checks its query and body.

    If it changes anything, it honors Idempotency-Key and is logged.
    """

    @property
    def is_change(self) -> bool:
        """Unless it is marked otherwise, a POST is a change if and only if it needs a `manage` key."""
        if hasattr(self.endpoint, "makes_a_change"):
            return True
        methods = self.methods or set()
        computes = is_for_explain(self.endpoint) or hasattr(self.endpoint, "changes_nothing")
        return "GET" not in methods and not ("POST" in methods and computes)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        bound = BoundedRequest if self.body_field else RawRequest
        names = [parameter.alias for parameter in self.dependant.query_params]

        async def handle_query(request: Request) -> Response:
            _check_query(request, names)
            token = until_abandoned.set(partial(_until_disconnect, request))
            try:
                return await handle(bound(request))
            finally:
                until_abandoned.reset(token)

        async def handle_change(request: Request) -> Response:
            _check_query(request, names)
            bounded = bound(request)
            return await once(bounded, self, partial(handle, bounded))

        return handle_change if self.is_change else handle_query


async def _until_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _check_query(request: Request, names: Sequence[str]) -> None:
    """Refuse unknown and repeated parameters. An ignored filter would list, or erase, the wrong records."""
    if request.scope["query_string"]:
        unknown = f"Unknown query parameter. This route takes {', '.join(names) or 'none'}."
        for name in request.query_params:
            require(name in names, name, unknown)
            require(len(request.query_params.getlist(name)) == 1, name, "Give this parameter only once.")


def resource_router(name: str) -> APIRouter:
    """Return the router of `/v1/NAME`. A route's function names its operation id, which clients rely on."""
    return APIRouter(
        prefix=f"/v1/{name}",
        tags=[name],
        route_class=ResourceRoute,
        responses=problems(401, 403, 422, 429, 500, 503),
        generate_unique_id_function=lambda route: route.name,
    )


def binary_content(*media_types: str) -> dict[str, Any]:
    """Describe a download for the OpenAPI document.

    The general type is listed too, since it is the only one that some generated clients read as bytes.
    """
    schema = {"schema": {"type": "string", "format": "binary"}}
    return dict.fromkeys((*media_types, "application/octet-stream"), schema)


def json_response(body: str | bytes) -> Response:
    """Return a response whose body is JSON already, so that FastAPI does not validate it again."""
    return Response(body, media_type="application/json")


async def _services(request: Request) -> Services:
    return request.app.state.services


ServicesDep = Annotated[Services, Depends(_services)]
