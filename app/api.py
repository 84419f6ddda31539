"""The HTTP application: its routes, and what stands in front of them."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi_swagger import patch_fastapi

from app.audits.routes import router as audits
from app.batches.routes import router as batches
from app.calibrations.listing import router as model_calibrations
from app.calibrations.routes import router as calibrations
from app.changes.routes import router as changes
from app.console.serving import add_console
from app.counterfactuals.routes import router as counterfactuals
from app.examples.routes import router as examples
from app.files.routes import router as files
from app.health.routes import router as health
from app.http.access import Guard
from app.http.observer import Observer
from app.http.openapi import DESCRIPTION, Api
from app.http.problems import add_problem_handlers
from app.jobs.routes import router as jobs
from app.models.routes import router as models
from app.risk.routes import router as risk
from app.trainings.routes import router as trainings
from app.variants.routes import router as variants

# Routes are tried in order, so the busiest come first.
ROUTERS = (
    counterfactuals,
    risk,
    batches,
    jobs,
    models,
    variants,
    examples,
    calibrations,
    model_calibrations,
    audits,
    trainings,
    files,
    changes,
    health,
)


def create_api() -> FastAPI:
    """Requests need `services` and `keyring` in the application's state."""
    api = Api(
        title="Entropic T-Rex",
        version=version("entropic-trex"),
        description=DESCRIPTION,
        separate_input_output_schemas=False,
        docs_url=None,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
        # Its records of failures would hold applicants' values.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for router in ROUTERS:
        # Included routers are matched twice for each request, and ours need nothing that inclusion adds.
        api.router.routes += router.routes
    patch_fastapi(api, swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None})
    add_console(api)
    add_problem_handlers(api)
    api.add_middleware(Guard, api.routes)
    api.add_middleware(Observer)
    return api
