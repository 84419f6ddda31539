from app.changes.schemas import LogEntry, LogPage
from app.http.pages import PAGE_SIZE, Cursor, Limit, next_cursor
from app.http.routing import ServicesDep, resource_router
from model_store import changes

router = resource_router("changes")


@router.get("")
async def list_changes(services: ServicesDep, cursor: Cursor = None, limit: Limit = PAGE_SIZE) -> LogPage:
    """List who made, changed or deleted what, newest first."""
    found = await services.storage.read(changes.list_changes, cursor, limit + 1)
    items = [LogEntry(**vars(change)) for change in found[:limit]]
    return LogPage(items=items, next_cursor=next_cursor(found, limit))
