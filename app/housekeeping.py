"""What the service does in the background: tidy data, watch over jobs, renew promises and load models."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from typing import Any

from app.config import Config
from app.pool.preparing import Preparer
from app.refits.renewal import Renewals
from model_store.chunks import break_stalled_commits, has_free_chunk
from model_store.compaction import compact
from model_store.errors import Unavailable
from model_store.files import drop_broken_uploads, drop_provisional_files, sweep_uploads
from model_store.jobs import sweep_jobs
from model_store.replays import forget_expired
from model_store.retention import expire_some, forget_deleted_pages
from model_store.storage import Storage
from model_store.tables import now

logger = logging.getLogger(__name__)
# The pause between two deletions, in which requests get their turn to write.
PAUSE_SECONDS = 0.02
FOR_EVER_DAYS = 100_000
# Regulation B has lenders keep a notice for 25 months.
LETTER_DAYS_BY_LAW = 763
SWEEPS, SWEEP_SECONDS = (sweep_jobs, drop_broken_uploads, drop_provisional_files, forget_deleted_pages), 10


async def tidy(storage: Storage, retention_days: float | None, letter_days: float | None = None) -> None:
    """Remove expired replays, abandoned uploads and old records. Replicas may do this at the same time."""
    await storage.write(forget_expired)
    await storage.call(sweep_uploads, storage.database)
    if retention_days is None and letter_days is None:
        return
    before, letters_before = (
        now() - timedelta(days=days or FOR_EVER_DAYS)
        for days in (retention_days, letter_days or retention_days)
    )
    total = 0
    while count := await storage.transact(expire_some, before, letters_before):
        total += count
        await asyncio.sleep(PAUSE_SECONDS)
    if total:
        logger.info("Deleted %d records that were older than their time of retention.", total)


@asynccontextmanager
async def housekeeping(
    config: Config,
    storage: Storage,
    job_waiting: asyncio.Event,
    dispatch: Coroutine[Any, Any, None],
    preparer: Preparer,
) -> AsyncIterator[None]:
    """Run the background loops until the block ends. `dispatch` is the one that hands jobs to workers."""
    if (config.letter_retention_days or config.retention_days or FOR_EVER_DAYS) < LETTER_DAYS_BY_LAW:
        logger.warning(
            "Letters are deleted sooner than the 25 months for which US lenders must keep them. "
            "TREX_LETTER_RETENTION_DAYS=%d keeps them that long.",
            LETTER_DAYS_BY_LAW,
        )
    loops = (
        dispatch,
        _repeat(partial(_watch_leases, storage, job_waiting, config.lease_seconds), seconds=1),
        _repeat(Renewals(storage, job_waiting).check, seconds=1),
        _repeat(preparer.prepare_changed, seconds=1),
        *(_repeat(partial(storage.call, sweep, storage.database), SWEEP_SECONDS) for sweep in SWEEPS),
        _repeat(partial(tidy, storage, config.retention_days, config.letter_retention_days), seconds=600),
        _repeat(partial(storage.call, compact, storage.database), seconds=600),
    )
    tasks = [asyncio.create_task(loop) for loop in loops]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _watch_leases(storage: Storage, job_waiting: asyncio.Event, lease_seconds: float) -> None:
    """Wake the workers if a chunk is free.

    This recovers from a lost message, an expired lease or a restart.
    """
    if await storage.read(has_free_chunk):
        job_waiting.set()
    await storage.read(break_stalled_commits, lease_seconds)


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await chore()
        except Unavailable:
            pass
        except Exception:
            logger.exception("Housekeeping failed. It is tried again in %d seconds.", seconds)
        await asyncio.sleep(seconds)
