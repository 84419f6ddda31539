from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field


class LogEntry(BaseModel):
    id: str
    created_at: datetime
    client: str = Field(description="The key's client, or `shell:ACCOUNT` for `trex keys`.")
    key_id: str | None
    request_id: str | None
    operation: str = Field(description="The route's operation id, `create_key` or `revoke_key`.")
    target: str = Field(description="The path without its query, or the key's id.")
    details: dict[str, Any] = Field(description="The names of what was made, and the body of a PATCH.")
    confirmed: bool = Field(description="False only where a fault of an earlier version hid the outcome.")


class LogPage(BaseModel):
    items: list[LogEntry]
    next_cursor: str | None
