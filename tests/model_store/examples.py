"""A small model to store, for tests that need no real file."""

from model_store import models
from model_store.revisions import Revision


def stored_model(file_id):
    base = models.Variant(name="base", file_id=file_id, weight=1, search="gradient")
    empty = {"fingerprint": "", "revision": Revision(definition="{}"), "defaults": {}}
    return models.StoredModel(id="cards", live_variant="base", variants={"base": base}, **empty)
