from app.calibrations.orders import KIND
from app.calibrations.schemas import Calibration, CalibrationRequest
from app.calibrations.starting import start_calibration
from app.http.fields import Text
from app.http.problems import problems
from app.http.routing import ServicesDep, resource_router
from model_store.jobs import find_job

router = resource_router("calibrations")


@router.post("", status_code=202, responses=problems(404, 409, 413, 415))
async def create_calibration(request: CalibrationRequest, services: ServicesDep) -> Calibration:
    """Start a job that measures cost and validity per τ. Once it succeeds, `target_validity` can use it."""
    return Calibration.of(await start_calibration(services, request))


@router.get("/{calibration_id}", responses=problems(404))
async def get_calibration(calibration_id: Text, services: ServicesDep) -> Calibration:
    """A calibration's progress, and at its end the points."""
    return Calibration.of(await services.storage.read(find_job, calibration_id, KIND))
