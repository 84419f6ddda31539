from app.encoding import encode
from app.services import Services
from model_store.jobs import StoredJob, add_job


async def start_job(services: Services, kind: str, model_id: str, order: object) -> StoredJob:
    """Store a job and call the workers. `order` is a dataclass with everything that the job depends on."""
    job = StoredJob(kind=kind, model_id=model_id, order=encode(order).decode())
    await services.storage.transact(add_job, job)
    services.crew.call()
    return job
