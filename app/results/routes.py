from fastapi import APIRouter

from app.calibrations.watch import resume_promise
from app.http.commits import commit
from app.http.fields import Text
from app.http.problems import problems
from app.http.routing import ServicesDep, resource_router
from app.models.schemas import Model
from app.results import service
from app.results.schemas import Outcomes, OutcomesRequest, Results

outcomes, models = resource_router("outcomes"), resource_router("models")


@outcomes.post("", status_code=201, responses=problems(404, 413, 415))
async def create_outcomes(body: OutcomesRequest, services: ServicesDep) -> Outcomes:
    """Store, from a table, whether each applicant's loan was made and whether it defaulted."""
    return await service.store_outcomes(services, body)


@models.get("/{model_id}/results", responses=problems(404))
async def get_results(model_id: Text, services: ServicesDep) -> Results:
    """Count what became of the model's letters, in all and by month, and test its promise."""
    return await service.find_results(services, model_id)


@models.post("/{model_id}/promise/resume", response_model_exclude_unset=True, responses=problems(404, 409))
async def resume_model_promise(model_id: Text, services: ServicesDep) -> Model:
    """Make the promise again, after its results stopped it. Only letters from now on test it."""
    return await commit(services.storage, lambda connection: Model.of(resume_promise(connection, model_id)))


router = APIRouter()
router.include_router(outcomes)
router.include_router(models)
