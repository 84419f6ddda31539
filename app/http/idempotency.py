"""Handle the Idempotency-Key. A retry gets the first response, and another request with its key an error."""

import hashlib
import json
from typing import cast

from fastapi import Request, Response

from app.http.bodies import BoundedRequest
from app.http.problems import Refusal
from core.errors import require
from model_store.advice import Origin
from model_store.replays import Replay

HEADER = "Idempotency-Key"
MAX_KEY_LENGTH = 255

IDEMPOTENCY_KEY = {
    "name": HEADER,
    "in": "header",
    "required": False,
    "description": "A retry with the same key gets the first response. Another body under it is a 422.",
    "schema": {"type": "string", "minLength": 1, "maxLength": MAX_KEY_LENGTH},
}


def key_of(request: Request) -> str | None:
    """Return the request's key as it is stored, or None if it has none.

    A key counts for one client and one route. It is hashed, since it may be an applicant's reference.
    """
    if (key := request.headers.get(HEADER)) is None:
        return None
    require(0 < len(key) <= MAX_KEY_LENGTH, HEADER, f"Must have from 1 to {MAX_KEY_LENGTH} characters.")
    return _hash([request.state.caller.client, request.method, request.scope["path"], key])


async def fingerprint_of(request: BoundedRequest) -> str:
    """Return a hash of the query and the body.

    The spacing of JSON and the order of its fields do not count.
    """
    return _hash([request.scope["query_string"].hex(), await request.content()])


async def origin_of(request: Request) -> Origin:
    """Return the client and key to store with advice. Every other change goes through `app.http.commits`."""
    key = key_of(request)
    return Origin(
        request.state.caller.client, key, key and await fingerprint_of(cast(BoundedRequest, request))
    )


def replayed(first: Replay, fingerprint: str | None) -> Response:
    if first.fingerprint != fingerprint:
        detail = f"This {HEADER} was used for another request. Give each request a key of its own."
        raise Refusal(422, "idempotency_key_reused", detail)
    media_type = "application/json" if first.body else None
    return Response(
        first.body, first.status, {**(first.headers or {}), "Idempotent-Replayed": "true"}, media_type
    )


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
