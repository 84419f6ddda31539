"""The log of who changed what. It holds no applicant's values, and is kept for ever."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from model_store.advice import new_advice_id
from model_store.database import matching
from model_store.tables import changes, now


@dataclass(frozen=True, kw_only=True)
class ChangeRecord:
    """An entry of the log, which is committed with its change.

    Only an earlier release wrote unconfirmed ones.
    """

    id: str = field(default_factory=new_advice_id)
    created_at: datetime = field(default_factory=now)
    client: str
    key_id: str | None = None
    request_id: str | None = None
    operation: str
    target: str
    details: Mapping[str, Any] = field(default_factory=dict)
    confirmed: bool = True


def add_change(connection: sa.Connection, change: ChangeRecord) -> None:
    connection.execute(changes.insert(), vars(change))


def list_changes(connection: sa.Connection, before: str | None, limit: int) -> list[ChangeRecord]:
    """Return a page of the log, newest first."""
    query = changes.select().order_by(changes.c.id.desc()).limit(limit)
    return [
        ChangeRecord(**row._asdict()) for row in connection.execute(query.where(*matching(changes, before)))
    ]
