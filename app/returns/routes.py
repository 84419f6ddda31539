from fastapi import Request, Response

from app.http.access import CallerDep, for_explain
from app.http.fields import Text
from app.http.idempotency import key_of
from app.http.pages import PAGE_SIZE, Cursor, Limit, next_cursor
from app.http.problems import problems
from app.http.routing import ServicesDep, json_response, makes_a_change, resource_router
from app.returns.schemas import NewReturn, ReturnPage, ReturnRecord
from app.returns.service import decide
from model_store import returns

router = resource_router("returns")


@router.post("", status_code=201, responses=problems(404, 413, 415))
@for_explain
@makes_a_change
async def create_return(
    body: NewReturn, request: Request, services: ServicesDep, caller: CallerDep
) -> ReturnRecord:
    """Decide on an applicant who comes back after a letter, and store the decision."""
    return await decide(services, body, caller.confined_to, key_of(request))


@router.get("")
@for_explain
async def list_returns(
    services: ServicesDep,
    caller: CallerDep,
    model_id: Text | None = None,
    reference: Text | None = None,
    letter_id: Text | None = None,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> ReturnPage:
    """List stored returns, newest first."""
    wanted = {"model_id": model_id, "reference": reference, "letter_id": letter_id}
    wanted["client"] = caller.confined_to
    found = await services.storage.read(returns.list_returns, wanted, cursor, limit + 1)
    items = [ReturnRecord.model_validate_json(record.body) for record in found[:limit]]
    return ReturnPage(items=items, next_cursor=next_cursor(found, limit))


@router.get("/{return_id}", response_model=ReturnRecord, responses=problems(404))
@for_explain
async def get_return(return_id: Text, services: ServicesDep, caller: CallerDep) -> Response:
    """Get one return, exactly as it was first sent."""
    return json_response(
        (await services.storage.read(returns.find_return, return_id, caller.confined_to)).body
    )
