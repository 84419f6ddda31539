"""API keys. Only their digests are kept."""

import hashlib
import secrets

import sqlalchemy as sa

from model_store.database import insert_if_absent
from model_store.tables import api_keys


def digest(key: bytes) -> str:
    """The keys that we make are 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key).hexdigest()


def list_digests(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(api_keys.c.digest)))


def make_first_key(connection: sa.Connection) -> str | None:
    """Make the first key. Of replicas that try together, one gets it and the others get None."""
    key = f"trex_{secrets.token_urlsafe(32)}"
    return key if insert_if_absent(connection, api_keys, id="first", digest=digest(key.encode())) else None
