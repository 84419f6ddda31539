from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from app.http.pages import PAGE_SIZE, Cursor, Limit, next_cursor
from app.http.routing import ServicesDep, resource_router
from model_store import changes

router = resource_router("changes")


class LogEntry(BaseModel):
    id: str
    created_at: datetime
    client: str = Field(description="The key's client, or `shell:ACCOUNT` for `trex keys`.")
    key_id: str | None
    request_id: str | None
    operation: str = Field(description="The route's operation id, `create_key` or `revoke_key`.")
    target: str = Field(description="The path without its query, or the key's id.")
    details: dict[str, Any] = Field(description="The names of what was made, and the body of a PATCH.")
    confirmed: bool = Field(description="False while it is under way, or where a fault hid its outcome.")


class LogPage(BaseModel):
    items: list[LogEntry]
    next_cursor: str | None


@router.get("")
async def list_changes(services: ServicesDep, cursor: Cursor = None, limit: Limit = PAGE_SIZE) -> LogPage:
    """Who made, changed or deleted what, newest first."""
    found = await services.storage.read(changes.list_changes, cursor, limit + 1)
    items = [LogEntry(**vars(change)) for change in found[:limit]]
    return LogPage(items=items, next_cursor=next_cursor(found, limit))
