"""Make and revoke keys, each in one transaction with its entry in the change log."""

import getpass
import os
from typing import Any

import sqlalchemy as sa

from model_store.changes import Change, add_change
from model_store.keys import Key, add_key, revoke_key


def issue_key(connection: sa.Connection, key: Key) -> bool:
    if is_new := add_key(connection, key):
        _log(connection, "create_key", key.id, client=key.client, scope=key.scope, rate=key.rate)
    return is_new


def withdraw_key(connection: sa.Connection, key_id: str) -> None:
    revoke_key(connection, key_id)
    _log(connection, "revoke_key", key_id)


def _log(connection: sa.Connection, operation: str, key_id: str, **details: Any) -> None:
    author = f"shell:{_account()}"
    add_change(
        connection, Change(client=author, operation=operation, target=key_id, details=details, confirmed=True)
    )


def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return str(os.getuid())
