"""Have the workers load a large model when it changes, so that no applicant's request waits for that."""

import logging

from app.models import tasks
from app.pool.errors import PoolError
from app.services import Services
from core.errors import InputError
from model_store.database import Connection
from model_store.errors import StoreError
from model_store.files import find_file
from model_store.formats import ModelSnapshot
from model_store.models import find_model
from model_store.variants import snapshot_of

logger = logging.getLogger(__name__)

# Smaller files load within a request's usual timeout, and take no memory until they are asked for.
LARGE_BYTES = 2**20
SECONDS = 20


async def prepare(services: Services, model_id: str) -> None:
    """Load what a request with the model's defaults needs, if its live file is large.

    The workers take turns, so the others go on answering. The change is already stored, so a failure here
    only leaves the loading to the first request.
    """
    try:
        if snapshot := await services.storage.read(_large_snapshot, model_id):
            await services.pool.run_on_each(tasks.load, snapshot, seconds=SECONDS)
    except (InputError, PoolError, StoreError) as error:
        logger.warning("A model could not be loaded ahead of its requests (%s).", type(error).__name__)


def _large_snapshot(connection: Connection, model_id: str) -> ModelSnapshot | None:
    model = find_model(connection, model_id)
    if find_file(connection, model.live.file_id, "file_id").size < LARGE_BYTES:
        return None
    return snapshot_of(model, hedged=model.defaults.get("source") == "variants")
