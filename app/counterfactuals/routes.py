from fastapi import Response

from app.counterfactuals.advising import advise
from app.counterfactuals.schemas import Counterfactual, CounterfactualPage, CounterfactualRequest
from app.encoding import encode
from app.http.fields import Text
from app.http.pages import PAGE_SIZE, Cursor, Limit, next_cursor
from app.http.problems import problems
from app.http.routing import ServicesDep, json_response, resource_router
from model_store import advice

router = resource_router("counterfactuals")


@router.post("", response_model=Counterfactual, responses=problems(404, 409, 413, 415))
async def create_counterfactual(request: CounterfactualRequest, services: ServicesDep) -> Response:
    """Find the cheapest change that gets an applicant approved with a risk below τ."""
    return json_response((await advise(services, request)).body)


@router.get("", response_model=CounterfactualPage)
async def list_counterfactuals(
    services: ServicesDep,
    model_id: Text | None = None,
    reference: Text | None = None,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Response:
    """Stored advice, newest first."""
    found = await services.storage.read(advice.list_advice, model_id, reference, cursor, limit + 1)
    items = ",".join(record.body for record in found[:limit])
    return json_response(f'{{"items":[{items}],"next_cursor":{encode(next_cursor(found, limit)).decode()}}}')


@router.delete("", status_code=204)
async def erase_applicant(services: ServicesDep, reference: Text, model_id: Text | None = None) -> None:
    """Delete all advice with this reference."""
    await services.storage.write(advice.erase_applicant, model_id, reference)


@router.get("/{counterfactual_id}", response_model=Counterfactual, responses=problems(404))
async def get_counterfactual(counterfactual_id: Text, services: ServicesDep) -> Response:
    """A record, exactly as it was first sent."""
    return json_response((await services.storage.read(advice.find_advice, counterfactual_id)).body)


@router.delete("/{counterfactual_id}", status_code=204, responses=problems(404))
async def delete_counterfactual(counterfactual_id: Text, services: ServicesDep) -> None:
    """Delete one record."""
    await services.storage.write(advice.delete_advice, counterfactual_id)
