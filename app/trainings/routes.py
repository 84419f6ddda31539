from app.http.fields import Text
from app.http.problems import problems
from app.http.routing import ServicesDep, resource_router
from app.trainings.schemas import KIND, Training, TrainingRequest
from app.trainings.service import start_training
from model_store.jobs import find_job

router = resource_router("trainings")


@router.post("", status_code=202, responses=problems(404, 409, 413, 415))
async def create_training(request: TrainingRequest, services: ServicesDep) -> Training:
    """Start a job that trains and registers a model with its variants, or adds variants to a model."""
    return Training.of(await start_training(services, request))


@router.get("/{training_id}", responses=problems(404))
async def get_training(training_id: Text, services: ServicesDep) -> Training:
    """Get a training's progress. Once it has ended, this has its metrics on the held-out rows."""
    return Training.of(await services.storage.read(find_job, training_id, KIND))
