"""The long-lived parts that routes work with. `app.server` starts and stops them."""

import asyncio
from dataclasses import dataclass

from cachetools import LRUCache

from app.metrics import Metrics
from app.pool.pool import Pool
from app.pool.preparing import Preparer
from app.pool.sandbox import Sandbox
from model_store.cache import Cache
from model_store.models import StoredModel, find_model, is_current
from model_store.storage import Storage

MODELS_KEPT = 256


class Catalog:
    """This replica's copies of the models in use."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._models: LRUCache[str, StoredModel] = LRUCache(MODELS_KEPT)

    async def get(self, model_id: str) -> StoredModel:
        """Return the model as it is now, whichever replica changed it last."""
        model = self._models.get(model_id)
        if model is None or not await is_current(self._storage, model):
            model = self._models[model_id] = await self._storage.read(find_model, model_id, "model_id")
        return model


@dataclass(frozen=True)
class Services:
    storage: Storage
    catalog: Catalog
    cache: Cache
    pool: Pool
    # The workers for networks, where there are GPUs.
    gpu_pool: Pool | None
    preparer: Preparer
    sandbox: Sandbox
    metrics: Metrics
    # Setting this event tells the job workers that a chunk is free.
    job_waiting: asyncio.Event

    @property
    def pools(self) -> list[Pool]:
        return [self.pool, self.gpu_pool] if self.gpu_pool else [self.pool]
