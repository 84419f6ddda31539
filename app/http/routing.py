"""How routes read bodies, reach the services and answer."""

from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json

from app.http.problems import Refusal, problems
from app.services import Services

MAX_JSON_BYTES = 4 * 2**20


class BoundedRequest(Request):
    """Bounds the body with a problem as its answer, where FastAPI's `max_body_size` gives plain text."""

    max_bytes = MAX_JSON_BYTES

    async def stream(self) -> AsyncGenerator[bytes]:
        self._admit(int(self.headers.get("content-length", 0)))
        size = 0
        async for chunk in super().stream():
            self._admit(size := size + len(chunk))
            yield chunk

    def _admit(self, size: int) -> None:
        if size > self.max_bytes:
            raise Refusal(413, "body_too_large", f"This route takes at most {self.max_bytes // 2**20} MiB.")

    async def body(self) -> bytes:
        body = await super().body()
        media_type = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        if body and not media_type.endswith(("/json", "+json")):
            raise Refusal(415, "not_json", "Send JSON, with the header Content-Type: application/json.")
        return body

    async def json(self) -> Any:
        """This parser bounds nesting and refuses broken Unicode. It lets NaN by, so its field is named."""
        try:
            return from_json(await self.body())
        except ValueError as error:
            raise Refusal(422, "invalid_json", f"The body is not JSON: {error}.") from None


class BoundedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_bounded(request: Request) -> Response:
            return await handle(BoundedRequest(request.scope, request.receive))

        return handle_bounded


def resource_router(name: str) -> APIRouter:
    """The router of `/v1/NAME`. The name of a route's function is its operation id, which clients rely on."""
    return APIRouter(
        prefix=f"/v1/{name}",
        tags=[name],
        route_class=BoundedRoute,
        responses=problems(401, 422, 503),
        generate_unique_id_function=lambda route: route.name,
    )


def json_response(body: str | bytes) -> Response:
    """An answer that is JSON already, and so is not validated again."""
    return Response(body, media_type="application/json")


async def _services(request: Request) -> Services:
    return request.app.state.services


ServicesDep = Annotated[Services, Depends(_services)]
