"""Put the synthetic lender into a service."""

from app.demo import lender, registration
from app.demo.tasks import retrain_and_calibrate
from app.models.schemas import Registration
from app.models.service import change_defaults, register
from app.services import Services
from model_store.files import store_file
from model_store.models import find_etag, find_model

SECONDS = 120


async def install_demo(services: Services) -> None:
    """Register the demo's model, measure its promise, and make that the default.

    A model that has its id already is left alone.
    """
    storage = services.storage
    if await storage.read(find_etag, lender.MODEL_ID):
        return
    network = await storage.call(store_file, storage.database, lender.train())
    reference = await storage.call(store_file, storage.database, lender.reference_csv(with_scores=True))
    names = {"id": lender.MODEL_ID, "file_id": network.id, "reference_file_id": reference.id}
    await register(services, Registration.model_validate(registration.BODY | names))
    model = await storage.read(find_model, lender.MODEL_ID)
    await services.pool.run(retrain_and_calibrate, model, seconds=SECONDS)
    promise = {"target_validity": registration.PROMISE}
    await storage.call(storage.database.transact, change_defaults, lender.MODEL_ID, promise)
