"""Give each request an id, write it to the log, and count it in the metrics."""

import asyncio
import logging
import re
import secrets
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.http.problems import problem
from app.logs import request_id
from app.metrics import Metrics

logger = logging.getLogger(__name__)

USABLE_ID = re.compile(r"[A-Za-z0-9._:=-]{1,128}")
HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


class RequestLogMiddleware:
    """Logs each request by its operation, and never by its URL, which can hold an applicant's reference."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began_at, status = time.perf_counter(), 0
        scope.setdefault("state", {})
        given = dict(scope["headers"]).get(b"x-request-id", b"").decode("latin-1")
        request_id.set(name := given if USABLE_ID.fullmatch(given) else secrets.token_hex(12))

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                own = HEADERS if scope["path"].startswith("/v1") else []
                message["headers"] = [*message["headers"], *own, (b"x-request-id", name.encode())]
            await send(message)

        try:
            await self._app(scope, receive, send_marked)
        except asyncio.CancelledError:
            if status:
                raise
            detail = "The service is stopping. Try again."
            await problem(503, "shutting_down", detail)(scope, receive, send_marked)
        except Exception:
            if status:
                raise
            logger.exception("The request failed.")
            detail = f"The service failed. Its log says where, under the request id {name}."
            await problem(500, "internal_error", detail)(scope, receive, send_marked)
        finally:
            _note(scope, status, time.perf_counter() - began_at)


def _note(scope: Scope, status: int, seconds: float) -> None:
    operation = getattr(scope.get("route"), "name", "none")
    metrics: Metrics = scope["app"].state.services.metrics
    metrics.count_request(operation, status, seconds)
    # Health probes and metric scrapes are not logged unless they fail, since they would bury the rest.
    if scope["path"].startswith("/v1") or status >= 400:
        fields = {"method": scope["method"], "operation": operation, "status": status}
        if caller := scope["state"].get("caller"):
            fields |= {"client": caller.client, "key_id": caller.key_id}
        logger.info("request", extra={"fields": fields | {"ms": round(1000 * seconds, 2)}})
