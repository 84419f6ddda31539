"""Who may use the routes under /v1."""

from collections.abc import Collection
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from app.config import Config
from app.http.problems import problem
from app.storage import Storage
from model_store.keys import digest, list_digests, make_first_key


@dataclass(frozen=True)
class Keyring:
    """The digests of the valid keys. With none, the service is open."""

    digests: Collection[str]

    def admits(self, authorization: str) -> bool:
        if not self.digests:
            return True
        scheme, _, key = authorization.partition(" ")
        return scheme.lower() == "bearer" and digest(key.strip().encode("latin-1")) in self.digests


async def load_keyring(storage: Storage, config: Config, on_loopback: bool) -> Keyring:
    """A service that others can reach is never open: without a key it makes one, and prints it once."""
    digests = await storage.read(list_digests)
    if config.api_key:
        digests.add(digest(config.api_key.get_secret_value().strip().encode()))
    if not digests and not on_loopback:
        if key := await storage.write(make_first_key):
            print(f"Made the first API key. It is shown only this once: {key}", flush=True)
        digests = await storage.read(list_digests)
    return Keyring(digests)


class RequireKey:
    """Middleware, so that no route can forget it and no body is read before it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and scope["path"].startswith("/v1")
        if guarded and not scope["app"].state.keyring.admits(Headers(scope=scope).get("authorization", "")):
            detail = "Send a valid key in the header Authorization: Bearer KEY."
            await problem(401, "unauthorized", detail, (), {"WWW-Authenticate": "Bearer"})(
                scope, receive, send
            )
        else:
            await self._app(scope, receive, send)
