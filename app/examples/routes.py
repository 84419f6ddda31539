from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from app.examples import tasks
from app.http.access import CallerDep, for_explain
from app.http.fields import Row, Text
from app.http.problems import problems
from app.http.routing import ServicesDep, resource_router
from app.models.lineup import lineup_of
from model_store.models import find_model

SECONDS = 60
Seed = Annotated[int, Query(ge=0, le=2**31, description="Another seed gives another applicant.")]

router = resource_router("models")


class Example(BaseModel):
    input: Row
    synthetic: bool = Field(description="False for a row of the reference data, which needs a `manage` key.")


@router.get("/{model_id}/example", responses=problems(404))
@for_explain
async def get_example(model_id: Text, services: ServicesDep, caller: CallerDep, seed: Seed = 0) -> Example:
    """An applicant to try the model with, and a declined one where there is any."""
    model = await services.storage.read(find_model, model_id)
    synthetic = caller.scope != "manage" or model.reference_file_id is None
    row = await services.pool.run(
        tasks.example, lineup_of(model, hedged=False), synthetic, seed, seconds=SECONDS
    )
    return Example(input=dict(row), synthetic=synthetic)
