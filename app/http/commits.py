"""Commit a request's change, its entry in the change log and its Idempotency-Key in one transaction.

A route that changes anything passes `commit` a function that makes the change and returns the route's result:

    return await commit(storage, lambda connection: Job.of(cancel_job(connection, job_id)))

A crash then leaves all three or none, so a retry with the same key never makes the change twice.
"""

import json
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from fastapi import Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter

from app.http.bodies import BoundedRequest
from app.http.idempotency import HEADER, fingerprint_of, key_of, replayed
from app.logs import request_id
from core.errors import InputError
from model_store.changes import ChangeRecord, add_change
from model_store.database import Connection
from model_store.errors import Conflict, NotFound
from model_store.replays import Replay, add_replay, find_replay
from model_store.storage import Storage

T = TypeVar("T")

# Only these fields of a response are logged. Others, a POST's body and any query can hold an applicant's
# values.
LOGGED_FIELDS = ("id", "name", "model_id", "file_id", "live_variant", "weight")

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Receipt:
    """What is stored with a request's change: its log entry, and the response for its retries."""

    def __init__(self, request: BoundedRequest, route: APIRoute) -> None:
        self._request, self._route, self._request_id = request, route, request_id.get()
        self.key, self.is_written = key_of(request), False
        self._fingerprint, self.details = "", dict[str, Any]()

    async def prepare(self) -> None:
        """Read what `write` needs of the request's body, since a transaction cannot wait for it."""
        if self.key:
            self._fingerprint = await fingerprint_of(self._request)
        if self._request.method == "PATCH":
            self.details = {"body": await self._request.content()}

    def write(self, connection: Connection, result: object = None) -> None:
        """Store the receipt, in the change's transaction. `result` is what the route returns."""
        replay, caller = self._replay(result), self._request.state.caller
        if self.key and not add_replay(connection, self.key, replay):
            raise Conflict("request_in_progress", f"Another request has this {HEADER}. Try again soon.")
        made = json.loads(replay.body or b"{}")
        names = {name: made[name] for name in LOGGED_FIELDS if name in made}
        entry = ChangeRecord(
            client=caller.client,
            key_id=caller.key_id,
            request_id=self._request_id,
            operation=self._route.name,
            target=self._request.scope["raw_path"].decode("latin-1"),
            details={**names, **(replay.headers or {}), **self.details},
        )
        add_change(connection, entry)
        self.is_written = True

    def _replay(self, result: object) -> Replay:
        """Return the response that FastAPI will make of a route's result, in the form that is stored."""
        route, body = self._route, b""
        if isinstance(result, Response):
            own = {name: value for name, value in result.headers.items() if not name.startswith("content-")}
            return Replay(self._fingerprint, result.status_code, bytes(result.body), own)
        if result is not None:
            adapter = _adapter(route.response_model)
            shown = adapter.validate_python(result, from_attributes=True)
            body = adapter.dump_json(shown, by_alias=True, exclude_unset=route.response_model_exclude_unset)
        return Replay(self._fingerprint, route.status_code or 200, body)


_receipt: ContextVar[Receipt | None] = ContextVar("receipt", default=None)


async def commit(storage: Storage, change: Callable[[Connection], T]) -> T:
    """Make a change in a transaction. In a request, `change` returns the result of the request's route."""
    write = await receipt_writer()

    def change_and_write(connection: Connection) -> T:
        write(connection, result := change(connection))
        return result

    return await storage.transact(change_and_write)


def add_to_change_log(**details: object) -> None:
    """Add to the entry of the present request. The log is never erased, so give no applicant's values."""
    if receipt := _receipt.get():
        receipt.details |= details


async def receipt_writer() -> Callable[..., None]:
    """Return the function that stores the current request's receipt.

    It is for a change of several transactions, such as a large deletion. Call it in the one that decides the
    change.
    """
    if (receipt := _receipt.get()) is None:
        return lambda *_: None
    await receipt.prepare()
    return receipt.write


async def once(
    request: BoundedRequest, route: APIRoute, respond: Callable[[], Awaitable[Response]]
) -> Response:
    """Answer a request for a change, so that only one request with its Idempotency-Key takes effect.

    That holds across replicas. A failure is not stored, so its retry runs again.
    """
    storage: Storage = request.app.state.services.storage
    receipt = Receipt(request, route)
    if receipt.key and (first := await storage.read(find_replay, receipt.key)):
        return replayed(first, await fingerprint_of(request))
    token = _receipt.set(receipt)
    try:
        response = await respond()
        assert receipt.is_written, f"{route.name} must make its change through commit()."
        return response
    except (Conflict, NotFound, InputError):
        # A request with the same key may have committed meanwhile, and be the cause of this refusal.
        if receipt.key and (first := await storage.read(find_replay, receipt.key)):
            return replayed(first, await fingerprint_of(request))
        raise
    finally:
        _receipt.reset(token)
