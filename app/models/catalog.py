"""This replica's copies of the models in use."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from cachetools import LRUCache

from app.storage import Storage
from model_store.models import StoredModel, find_model, is_current

T = TypeVar("T")

MODELS_KEPT = 256


class Catalog:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._models: LRUCache[str, StoredModel] = LRUCache(MODELS_KEPT)

    async def compute(self, model_id: str, work: Callable[[StoredModel], Awaitable[T]]) -> T:
        """Do `work` on the model as it is now, whichever replica changed it last.

        The work begins on our copy while the revision is being read, so the read adds no latency. It begins
        again if the copy was stale, and must therefore store nothing.
        """
        if copy := self._models.get(model_id):
            attempt = asyncio.ensure_future(work(copy))
            try:
                if await is_current(self._storage.express, copy):
                    return await attempt
            finally:
                attempt.cancel()
            self._models.pop(model_id, None)
        model = self._models[model_id] = await self._storage.read(find_model, model_id, "model_id")
        return await work(model)
