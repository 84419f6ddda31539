"""Read request bodies within limits on their size, their depth and their time."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator
from typing import Any

from fastapi import Request
from pydantic_core import from_json
from starlette.types import Message

from app.http.problems import InvalidBody, Refusal
from core.errors import Fault

MAX_JSON_BYTES = 4 * 2**20
MAX_JSON_VALUES = 200_000
MAX_FILE_BYTES = 2**30
SILENCE_SECONDS = 30


class BoundedRequest(Request):
    """A request whose body is limited.

    It refuses with a JSON problem, where FastAPI's own limit gives plain text.
    """

    max_bytes = MAX_JSON_BYTES

    def __init__(self, request: Request) -> None:
        super().__init__(request.scope, self._next_message)
        self._source, self._size = request.receive, 0

    async def _next_message(self) -> Message:
        if not self._size:
            self._admit(int(self.headers.get("content-length", 0)))
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                message = await self._source()
        except TimeoutError:
            raise Refusal(408, "body_stalled", f"The body paused for {SILENCE_SECONDS} seconds.") from None
        self._size += len(message.get("body", b""))
        self._admit(self._size)
        return message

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
        """Parse the body with a parser that limits nesting and refuses broken Unicode.

        It accepts NaN, so that validation can name the field that holds it.
        """
        body = await self.body()
        # Validation runs on the event loop and takes time for each value, so their number is limited.
        if body.count(b",") >= MAX_JSON_VALUES:
            raise Refusal(413, "body_too_large", f"A body has at most {MAX_JSON_VALUES:,} values.")
        try:
            data = from_json(body)
        except ValueError as error:
            raise Refusal(422, "invalid_json", f"The body is not JSON: {error}.") from None
        if rb"\u0000" in body and (path := _path_to_nul(data)) is not None:
            raise InvalidBody(Fault(".".join(path).replace("\0", r"\x00"), "Must not hold a NUL character."))
        return data

    async def content(self) -> Any:
        """Return data that is equal for equal bodies, whatever their spacing.

        It is used to recognize a retry.
        """
        return await self.json() if await self.body() else None


class RawRequest(BoundedRequest):
    """The request of a route that declares no JSON body. It is streamed, and never held whole."""

    max_bytes = MAX_FILE_BYTES

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._hash, self._is_read = hashlib.sha256(), False

    async def stream(self) -> AsyncGenerator[bytes]:
        async for chunk in super().stream():
            self._hash.update(chunk)
            yield chunk
        self._is_read = True

    async def content(self) -> str:
        if not self._is_read:
            async for _ in self.stream():
                pass
        return self._hash.hexdigest()


def _path_to_nul(data: Any) -> list[str] | None:
    """Return the path of the first NUL in JSON data, if any.

    Postgres cannot store one, and C ends a text at it.
    """
    if not isinstance(data, dict | list):
        return [] if isinstance(data, str) and "\0" in data else None
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        if (path := [] if "\0" in str(key) else _path_to_nul(value)) is not None:
            return [str(key), *path]
    return None
