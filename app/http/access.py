"""Decide who may use a route. One under /v1 needs the scope `manage`, unless it is marked `@for_explain`."""

import re
import time
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request, Response
from fastapi.routing import iter_route_contexts
from starlette.datastructures import Headers
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from app.http.keyring import Caller, Keyring
from app.http.problems import problem
from model_store.errors import Unavailable

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")


def for_explain(endpoint: Endpoint) -> Endpoint:
    """Open a route to `explain` keys. It must then keep to the records of `caller.confined_to`."""
    endpoint.for_explain = True  # type: ignore[attr-defined]
    return endpoint


def is_for_explain(endpoint: object) -> bool:
    return hasattr(endpoint, "for_explain")


async def _caller(request: Request) -> Caller:
    return request.state.caller


CallerDep = Annotated[Caller, Depends(_caller)]


class AccessMiddleware:
    """Checks the key, rate and scope.

    As middleware, it covers every route and runs before any body is read.
    """

    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        self._app, self._rate_limiter = app, RateLimiter()
        self._routes = [
            (route.methods, route.path_regex, is_for_explain(route.endpoint))
            for route in iter_route_contexts(routes)
            if route.methods
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            refusal = await self._refusal(scope, scope["app"].state.keyring)
        except Unavailable as error:
            refusal = problem(503, error.code, error.message)
        await (refusal or self._app)(scope, receive, send)

    async def _refusal(self, scope: Scope, keyring: Keyring) -> Response | None:
        headers = Headers(scope=scope)
        if keyring.is_open and not _is_local(headers):
            await keyring.refresh()
            if keyring.is_open:
                detail = "Without keys, only localhost and its own pages are served. Run `trex keys create`."
                return problem(403, "foreign_origin", detail)
        if not scope["path"].startswith("/v1"):
            return None
        if (caller := await keyring.identify(headers.get("authorization", ""))) is None:
            detail = "Send a valid key in the header Authorization: Bearer KEY."
            return problem(401, "unauthorized", detail, (), {"WWW-Authenticate": "Bearer"})
        scope["state"]["caller"] = caller
        if caller.rate and not self._rate_limiter.spend(caller.key_id, caller.rate):
            return problem(429, "rate_limited", f"This key may send {caller.rate} requests a second.")
        if caller.scope != "manage" and not self._is_for_explain(scope["method"], scope["path"]):
            return problem(403, "forbidden", "This route needs a key with the scope `manage`.")
        return None

    def _is_for_explain(self, method: str, path: str) -> bool:
        """Return whether the route is open to `explain` keys. The first match decides, as in the router."""
        found = (marked for methods, regex, marked in self._routes if method in methods and regex.match(path))
        return next(found, False)


def _is_local(headers: Headers) -> bool:
    """Return whether a request comes from this machine, and not only through it.

    A proxy on this machine reaches loopback for anyone. So can a page in a browser, from its own origin or by
    a name that it points there.
    """
    if any(name in headers for name in PROXY_HEADERS):
        return False
    host = headers.get("host", "")
    is_own_page = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
    return is_own_page and bool(LOOPBACK_HOST.fullmatch(host))


class RateLimiter:
    """Limits each key's rate with a token bucket, which holds one second's worth of requests."""

    def __init__(self) -> None:
        self._buckets: dict[str | None, tuple[float, float]] = {}

    def spend(self, key_id: str | None, rate: int) -> bool:
        """Take one request from the key's allowance, and return whether one was left."""
        now = time.monotonic()
        tokens, counted_at = self._buckets.get(key_id, (rate, now))
        tokens = min(rate, tokens + (now - counted_at) * rate)
        allowed = tokens >= 1
        self._buckets[key_id] = tokens - allowed, now
        return allowed
