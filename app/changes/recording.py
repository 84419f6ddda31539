"""Put a request that changes something into the change log."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from fastapi import Response

from app.http.bodies import BoundedRequest
from app.http.problems import REFUSALS
from app.logs import request_id
from app.storage import Storage
from model_store.changes import Change, add_change, confirm_change, withdraw_change
from model_store.errors import Unavailable

# Other fields of a response, a POST's body and any query can hold an applicant's values.
NAMES = ("id", "name", "model_id", "file_id", "live_variant", "weight")


async def recorded(request: BoundedRequest, respond: Callable[[], Awaitable[Response]]) -> Response:
    """The entry is written first, so that no fault can leave a change without one."""
    storage: Storage = request.app.state.services.storage
    change = Change(
        client=request.state.caller.client,
        key_id=request.state.caller.key_id,
        request_id=request_id.get(),
        operation=request.scope["route"].name,
        target=request.scope["raw_path"].decode("latin-1"),
    )
    await storage.write(add_change, change)
    try:
        response = await respond()
    except REFUSALS:
        await storage.write(withdraw_change, change.id)
        raise
    with suppress(Unavailable):
        await storage.write(confirm_change, change.id, await _details(request, response))
    return response


async def _details(request: BoundedRequest, response: Response) -> dict[str, Any]:
    made = json.loads(bytes(response.body) or b"{}")
    names = {name: made[name] for name in NAMES if name in made}
    return names | ({"body": await request.content()} if request.method == "PATCH" else {})
