"""This replica's copies of the models in use."""

from cachetools import LRUCache

from app.storage import Storage
from model_store.models import StoredModel, find_model, find_revision

MODELS_KEPT = 256


class Catalog:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._models: LRUCache[str, StoredModel] = LRUCache(MODELS_KEPT)

    async def current(self, model_id: str) -> StoredModel:
        """The model as it is now, whichever replica changed it last, for the price of one small read."""
        model = self._models.get(model_id)
        if model is None or model.revision != await self._storage.peek(find_revision, model_id):
            model = self._models[model_id] = await self._storage.read(find_model, model_id, "model_id")
        return model
