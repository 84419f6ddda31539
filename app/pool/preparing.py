"""Have the workers load large models ahead of their requests."""

import asyncio
import logging

from cachetools import LRUCache

from app.pool.errors import Overloaded, PoolError, TaskFailed
from app.pool.memory import BYTES_PER_FILE_BYTE
from app.pool.pool import WAIT_SECONDS, Pool
from app.pool.workspace import LARGE_BYTES, Workspace
from core.errors import InputError
from model_store.errors import StoreError
from model_store.files import bytes_of
from model_store.formats import ModelSnapshot
from model_store.models import StoredModel, all_etags, find_model
from model_store.storage import Storage
from model_store.variants import snapshot_of

logger = logging.getLogger(__name__)

SECONDS = 20
SNAPSHOTS_KEPT = 1024


class Preparer:
    """Loads each large snapshot into all workers of its pool, once.

    A request waits for that here, and not in a worker, where others would wait behind it. Smaller models take
    no memory until they are asked for.
    """

    def __init__(self, storage: Storage, pool: Pool, gpu_pool: Pool | None, cache_bytes: int) -> None:
        self._storage, self._pool, self._gpu_pool, self._cache_bytes = storage, pool, gpu_pool, cache_bytes
        self._loads: LRUCache[ModelSnapshot, asyncio.Task[None]] = LRUCache(SNAPSHOTS_KEPT)
        self._etags: dict[str, str] = {}
        self._waiting = 0

    def pool_for(self, model: StoredModel) -> Pool:
        """Return the pool for a model's requests. Only a model that runs in torch gains from a GPU."""
        return self._gpu_pool if self._gpu_pool and model.live.search == "gradient" else self._pool

    async def ready_pool(self, model: StoredModel, snapshot: ModelSnapshot) -> Pool:
        """Return the model's pool, once the snapshot is loaded there if it is large.

        As in a pool's queue, only so many requests may wait, and only for so long.
        """
        if not (load := self._load_of(model, snapshot)).done():
            if self._waiting >= self.pool_for(model).queue_limit:
                raise Overloaded
            self._waiting += 1
            try:
                await asyncio.wait([load], timeout=WAIT_SECONDS)
            finally:
                self._waiting -= 1
            if not load.done():
                raise Overloaded
        return self.pool_for(model)

    def _load_of(self, model: StoredModel, snapshot: ModelSnapshot) -> asyncio.Task[None]:
        if snapshot not in self._loads:
            self._loads[snapshot] = asyncio.create_task(self._load(self.pool_for(model), snapshot))
        return self._loads[snapshot]

    async def prepare(self, model_id: str) -> None:
        """Load what a request with the model's defaults needs."""
        if model := await self._find(model_id):
            await asyncio.shield(self._load_of(model, _default_snapshot(model)))

    async def prepare_changed(self) -> None:
        """Prepare the models that a job or another replica has changed, and at first all of them.

        The newest go first, for as long as they are sure to fit in a worker's memory together.
        """
        before, room = self._etags, self._cache_bytes
        etags = await self._storage.read(all_etags)
        for model_id, etag in etags.items():
            if room > 0 and etag != before.get(model_id) and (model := await self._find(model_id)):
                size = await self._storage.read(bytes_of, snapshot := _default_snapshot(model))
                if size >= LARGE_BYTES:
                    await asyncio.shield(self._load_of(model, snapshot))
                    room -= size * BYTES_PER_FILE_BYTE
        self._etags = etags

    async def _find(self, model_id: str) -> StoredModel | None:
        """Return None for a model that was deleted meanwhile, or while the database is away."""
        try:
            return await self._storage.read(find_model, model_id)
        except StoreError:
            return None

    async def _load(self, pool: Pool, snapshot: ModelSnapshot) -> None:
        """A failure only leaves the loading to the first request, which then reports it."""
        try:
            if await self._storage.read(bytes_of, snapshot) >= LARGE_BYTES:
                await pool.run_on_each(Workspace.prepare, snapshot, seconds=SECONDS)
        except (InputError, PoolError, StoreError, TaskFailed) as error:
            logger.warning("A model could not be loaded ahead of its requests (%s).", type(error).__name__)


def _default_snapshot(model: StoredModel) -> ModelSnapshot:
    return snapshot_of(model, hedged=model.defaults.get("source") == "variants")
