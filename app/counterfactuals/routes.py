from typing import Annotated

from fastapi import Query, Request, Response

from app.counterfactuals import letters
from app.counterfactuals.schemas import (
    Counterfactual,
    CounterfactualPage,
    CounterfactualRequest,
    ReturnCheck,
    ReturnRequest,
)
from app.counterfactuals.service import advise, check_return
from app.http.access import CallerDep, for_explain
from app.http.commits import commit
from app.http.fields import Text
from app.http.idempotency import IDEMPOTENCY_KEY, origin_of, replayed
from app.http.pages import PAGE_SIZE, Cursor, Limit, next_cursor
from app.http.problems import problems
from app.http.routing import ServicesDep, json_response, resource_router
from model_store import advice, erasure
from model_store.database import Connection
from model_store.encoding import encode
from model_store.replays import Replay

router = resource_router("counterfactuals")
_LETTERS = {media_type: {"schema": {"type": "string"}} for media_type in letters.MEDIA_TYPES.values()}
LETTER_RESPONSES = {200: {"content": _LETTERS}, **problems(404, 409)}


def _erased(table: str) -> str:
    """Return the name of the header that counts a table's erased rows, such as `Erased-Job-Rows`."""
    return f"Erased-{table.replace('_', '-').title()}"


ERASED_HEADERS = {
    _erased(table): {"description": "How many were erased.", "schema": {"type": "integer"}}
    for table in erasure.TABLES
}


@router.post(
    "",
    response_model=Counterfactual,
    responses=problems(404, 409),
    openapi_extra={"parameters": [IDEMPOTENCY_KEY]},
)
@for_explain
async def create_counterfactual(body: CounterfactualRequest, request: Request) -> Response:
    """Find the cheapest change that gets an applicant approved with a risk below τ."""
    # This is the busiest route. It takes no dependencies, since FastAPI resolves each anew for every request.
    origin = await origin_of(request)
    answer = await advise(request.app.state.services, body, origin)
    return replayed(answer, origin.fingerprint) if isinstance(answer, Replay) else json_response(answer.body)


@router.get("", response_model=CounterfactualPage)
@for_explain
async def list_counterfactuals(
    services: ServicesDep,
    caller: CallerDep,
    model_id: Text | None = None,
    reference: Text | None = None,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Response:
    """List stored advice, newest first."""
    found = await services.storage.read(
        advice.list_advice, model_id, reference, cursor, limit + 1, caller.confined_to
    )
    items = ",".join(record.body for record in found[:limit])
    return json_response(f'{{"items":[{items}],"next_cursor":{encode(next_cursor(found, limit)).decode()}}}')


@router.delete("", status_code=204, responses={204: {"headers": ERASED_HEADERS}, **problems(409)})
@for_explain
async def erase_applicant(
    services: ServicesDep,
    caller: CallerDep,
    reference: Text,
    model_id: Text | None = None,
    column: Annotated[
        Text | None, Query(description="The column with references, in batches without a `reference_column`.")
    ] = None,
) -> Response:
    """Delete the advice, letters, returns, outcomes and rows of jobs with this reference. Uploads stay."""
    storage, applicant = services.storage, erasure.Applicant(reference, model_id, caller.confined_to, column)

    def erase(connection: Connection) -> Response:
        counts = erasure.erase_applicant(connection, applicant)
        return Response(status_code=204, headers={_erased(table): str(n) for table, n in counts.items()})

    response = await commit(storage, erase)
    await storage.call(erasure.forget_erased, storage.database)
    return response


@router.get("/{counterfactual_id}", response_model=Counterfactual, responses=problems(404))
@for_explain
async def get_counterfactual(counterfactual_id: Text, services: ServicesDep, caller: CallerDep) -> Response:
    """Get one stored answer, exactly as it was first sent."""
    record = await services.storage.read(advice.find_advice, counterfactual_id, caller.confined_to)
    return json_response(record.body)


@router.delete("/{counterfactual_id}", status_code=204, responses=problems(404))
@for_explain
async def delete_counterfactual(counterfactual_id: Text, services: ServicesDep, caller: CallerDep) -> None:
    """Delete one stored answer."""
    await commit(
        services.storage,
        lambda connection: advice.delete_advice(connection, counterfactual_id, caller.confined_to),
    )


@router.get("/{counterfactual_id}/letter", response_class=Response, responses=LETTER_RESPONSES)
@for_explain
async def get_letter(
    counterfactual_id: Text,
    services: ServicesDep,
    caller: CallerDep,
    language: Annotated[
        Text | None, Query(description="`en`, `es` or `de`. By default, that of the advice.")
    ] = None,
    format: letters.LetterFormat = "text",
) -> Response:
    """Get the letter to the applicant, from the stored answer and the revision that gave it."""
    letter = await letters.find_letter(services, counterfactual_id, language, caller.confined_to)
    content = letters.as_html(letter) if format == "html" else letters.as_text(letter)
    headers = {"Content-Language": letter.language, "Content-Security-Policy": letters.PAGE.policy}
    return Response(content, media_type=letters.MEDIA_TYPES[format], headers=headers)


@router.post("/{counterfactual_id}/check", responses=problems(404, 413, 415))
@for_explain
async def check_counterfactual(
    counterfactual_id: Text, body: ReturnRequest, services: ServicesDep, caller: CallerDep
) -> ReturnCheck:
    """Check whether a returning applicant followed the advice, and is approved. Nothing is stored."""
    return await check_return(services, counterfactual_id, body.input, caller.confined_to)
