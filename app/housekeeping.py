"""Remove what has had its time: replayed responses, abandoned uploads, and records past their retention."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from app.storage import Storage
from model_store.files import sweep_uploads
from model_store.replays import forget_expired
from model_store.retention import expire_some
from model_store.tables import now

logger = logging.getLogger(__name__)

PERIOD_SECONDS = 600
# Between two deletions, so that requests get their turn to write.
PAUSE_SECONDS = 0.02


async def tidy(storage: Storage, retention_days: float | None) -> None:
    """Replicas may do this at the same time."""
    await storage.write(forget_expired)
    await storage.call(sweep_uploads, storage.database)
    if retention_days is None:
        return
    before, total = now() - timedelta(days=retention_days), 0
    while count := await storage.transact(expire_some, before):
        total += count
        await asyncio.sleep(PAUSE_SECONDS)
    if total:
        logger.info("Deleted %d records that were older than %g days.", total, retention_days)


@contextmanager
def housekeeping(storage: Storage, retention_days: float | None) -> Iterator[None]:
    """Tidy now, and then regularly until the block ends."""

    async def keep_tidying() -> None:
        while True:
            try:
                await tidy(storage, retention_days)
            except Exception:
                logger.exception("Housekeeping failed. It is tried again in %d seconds.", PERIOD_SECONDS)
            await asyncio.sleep(PERIOD_SECONDS)

    task = asyncio.create_task(keep_tidying())
    try:
        yield
    finally:
        task.cancel()
