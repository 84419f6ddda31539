"""API keys. Only their digests are kept, and a revoked key stays on record."""

import getpass
import hashlib
import os
import secrets
from datetime import datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from model_store.changes import ChangeRecord, add_change
from model_store.database import insert_if_absent
from model_store.errors import NotFound
from model_store.tables import api_keys, now

Scope = Literal["explain", "manage"]


class Key(NamedTuple):
    """An API key. `rate` is in requests a second, and without one the service's own limit applies."""

    id: str
    digest: str
    client: str
    scope: Scope
    rate: int | None
    created_at: datetime
    revoked_at: datetime | None = None


def digest(secret: bytes) -> str:
    """Return the hash of a key's secret. Our keys are 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret).hexdigest()


def new_key(client: str, scope: Scope, rate: int | None = None) -> tuple[Key, str]:
    """Return a new key to store, and its secret."""
    secret = f"trex_{secrets.token_urlsafe(32)}"
    return Key(secrets.token_hex(6), digest(secret.encode()), client, scope, rate, now()), secret


def list_keys(connection: sa.Connection) -> list[Key]:
    query = sa.select(*api_keys.c[Key._fields]).order_by(api_keys.c.created_at, api_keys.c.id)
    return [Key(*row) for row in connection.execute(query)]


def revoke_key(connection: sa.Connection, key_id: str) -> None:
    revocation = api_keys.update().filter_by(id=key_id, revoked_at=None).values(revoked_at=now())
    if not connection.execute(revocation).rowcount:
        raise NotFound("key_not_found", "No valid key has this id. `trex keys list` shows them.")
    _log(connection, "revoke_key", key_id)


def issue_key(connection: sa.Connection, key: Key) -> bool:
    """Store and log a key unless its id is taken, and say whether it was stored. Run in a transaction."""
    if is_new := insert_if_absent(connection, api_keys, **key._asdict()):
        _log(connection, "create_key", key.id, client=key.client, scope=key.scope, rate=key.rate)
    return is_new


def _log(connection: sa.Connection, operation: str, key_id: str, **details: Any) -> None:
    author = f"shell:{_account()}"
    add_change(
        connection,
        ChangeRecord(client=author, operation=operation, target=key_id, details=details, confirmed=True),
    )


def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return str(os.getuid())
