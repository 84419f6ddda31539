"""This replica's copy of the API keys, which it refreshes from the database."""

import asyncio
import time
from typing import NamedTuple

from app.config import Config
from model_store.keys import Scope, digest, issue_key, list_keys, new_key
from model_store.storage import Storage

# A key that is revoked stops working within this time.
FRESH_SECONDS = 1.0
# An unknown key may be a new one, so it causes a refresh. That happens at most this often, or wrong keys
# would flood the database.
RECHECK_SECONDS = 0.1
OPERATOR = "operator"


class Caller(NamedTuple):
    """Who sent a request. `key_id` and `rate` are None on an open service, which has no keys."""

    client: str
    key_id: str | None
    scope: Scope
    rate: int | None

    @property
    def confined_to(self) -> str | None:
        """The one client whose records the caller may reach, or None for all."""
        return None if self.scope == "manage" else self.client


ANYONE = Caller("local", None, "manage", None)


class Keyring:
    """Identifies callers.

    The service is open only until its first key is made, and revoking keys never reopens it.
    """

    def __init__(self, storage: Storage, config: Config) -> None:
        self._storage, self._rate = storage, config.rate_limit
        secrets = [config.api_key.get_secret_value().strip().encode()] if config.api_key else []
        self._given = {digest(s): Caller(OPERATOR, "TREX_API_KEY", "manage", self._rate) for s in secrets}
        self._callers: dict[str, Caller] = {}
        self._read_at = -FRESH_SECONDS
        self._reading: asyncio.Task[None] | None = None
        self.is_open = False

    async def identify(self, authorization: str) -> Caller | None:
        scheme, _, secret = authorization.partition(" ")
        presented = digest(secret.strip().encode("latin-1")) if scheme.lower() == "bearer" else ""
        is_unknown = presented and presented not in self._callers
        if time.monotonic() - self._read_at > (RECHECK_SECONDS if is_unknown else FRESH_SECONDS):
            await self.refresh()
        return ANYONE if self.is_open else self._callers.get(presented)

    async def refresh(self) -> None:
        """Read the keys from the database. Requests that arrive together share one read."""
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read())
        await asyncio.shield(self._reading)

    async def _read(self) -> None:
        began_at = time.monotonic()
        keys = await self._storage.read(list_keys)
        valid = (key for key in keys if key.revoked_at is None)
        stored = {key.digest: Caller(key.client, key.id, key.scope, key.rate or self._rate) for key in valid}
        self._callers, self._read_at = self._given | stored, began_at
        self.is_open = not keys and not self._given


async def load_keyring(storage: Storage, config: Config, on_loopback: bool) -> Keyring:
    """Return the keyring. If others can reach the service and it has no key, make one and print it once."""
    keyring = Keyring(storage, config)
    await keyring.refresh()
    if keyring.is_open and not on_loopback:
        key, secret = new_key(OPERATOR, "manage")
        # The id is fixed, so that only one of several replicas that start together makes a key.
        if await storage.transact(issue_key, key._replace(id="first")):
            print(f"Made the first API key. It is shown only this once: {secret}", flush=True)
        await keyring.refresh()
    return keyring
