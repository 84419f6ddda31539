"""The parameters and the cursor of routes that list things a page at a time."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Query

from app.http.fields import Text

PAGE_SIZE = 50
Limit = Annotated[int, Query(ge=1, le=500, description="The most items on a page.")]
Cursor = Annotated[Text | None, Query(description="The `next_cursor` of the page before.")]


def next_cursor(found: Sequence[Any], limit: int) -> str | None:
    """Return the next page's cursor.

    `found` was read with `limit + 1`, so an extra item means there is one.
    """
    return found[limit - 1].id if len(found) > limit else None
