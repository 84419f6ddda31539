from datetime import UTC, date, datetime
from typing import Annotated

from fastapi import Query, Request, Response

from app.http.access import CallerDep, for_explain
from app.http.commits import commit
from app.http.fields import Text
from app.http.idempotency import key_of
from app.http.pages import PAGE_SIZE, Cursor, Limit, next_cursor
from app.http.problems import problems
from app.http.routing import ServicesDep, binary_content, changes_nothing, makes_a_change, resource_router
from app.letters import service
from app.letters.schemas import Block, Letter, LetterPage, LetterRequest, Preview, PreviewRequest, Wording
from core.errors import require
from core.languages.catalog import LANGUAGES
from core.letters.blocks import BLOCKS, PLACEHOLDERS, texts_of
from model_store import erasure, letters
from model_store.database import Connection

router = resource_router("letters")

MEDIA_TYPES = {"pdf": "application/pdf", "html": "text/html", "text": "text/plain"}
_TEXT = {"schema": {"type": "string"}}
_CONTENT = binary_content(MEDIA_TYPES["pdf"]) | {MEDIA_TYPES["html"]: _TEXT, MEDIA_TYPES["text"]: _TEXT}
# A stored page carries a stricter policy of its own, which names the style sheet that it was issued with.
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"


@router.post("", status_code=201, responses=problems(404, 409))
@for_explain
@makes_a_change
async def create_letter(
    body: LetterRequest, request: Request, services: ServicesDep, caller: CallerDep
) -> Letter:
    """Issue a complete notice for stored advice, and store it. One that must not go out is `letter_held`."""
    return await service.issue(services, body, caller, key_of(request))


@router.get("")
@for_explain
async def list_letters(
    services: ServicesDep,
    caller: CallerDep,
    model_id: Text | None = None,
    reference: Text | None = None,
    counterfactual_id: Text | None = None,
    day: Annotated[date | None, Query(alias="date", description="The date that the letter bears.")] = None,
    since: Annotated[datetime | None, Query(description="Issued then or later. UTC by default.")] = None,
    until: Annotated[datetime | None, Query(description="Issued before then.")] = None,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> LetterPage:
    """Issued letters, newest first."""
    times = (_moment(since, "since"), _moment(until, "until"))
    wanted = letters.LetterFilter(caller.confined_to, model_id, reference, counterfactual_id, day, *times)
    found = await services.storage.read(letters.list_letters, wanted, cursor, limit + 1)
    return LetterPage(items=list(map(Letter.of, found[:limit])), next_cursor=next_cursor(found, limit))


def _moment(given: datetime | None, field: str) -> datetime | None:
    require(given is None or 1 < given.year < 9999, field, "The year is out of range.")
    return given and given.replace(tzinfo=given.tzinfo or UTC)


@router.get("/wording")
@for_explain
async def get_letter_wording() -> Wording:
    """The blocks that a model's `letter` can replace, their standard texts, and the placeholders."""
    blocks = [
        Block(
            name=name,
            description=block.description,
            jurisdiction=block.jurisdiction,
            required=block.is_required,
            texts={language: texts_of(language)["blocks"][name] for language in LANGUAGES},
        )
        for name, block in BLOCKS.items()
    ]
    return Wording(blocks=blocks, placeholders=PLACEHOLDERS)


@router.post("/preview", responses=problems(404, 409))
@changes_nothing
async def preview_letter(body: PreviewRequest, services: ServicesDep) -> Preview:
    """Show a notice with a creditor and a wording that are not saved yet. Nothing is stored."""
    return await service.preview(services, body)


@router.get("/{letter_id}", responses=problems(404))
@for_explain
async def get_letter_record(letter_id: Text, services: ServicesDep, caller: CallerDep) -> Letter:
    """When a letter was issued, and for which advice."""
    return Letter.of(await services.storage.read(letters.find_letter, letter_id, caller.confined_to))


@router.get(
    "/{letter_id}/document", response_class=Response, responses={200: {"content": _CONTENT}, **problems(404)}
)
@for_explain
async def get_letter_document(
    letter_id: Text, services: ServicesDep, caller: CallerDep, format: letters.DocumentFormat = "pdf"
) -> Response:
    """A letter, byte for byte as it was issued."""
    letter, content = await services.storage.read(
        letters.read_document, letter_id, format, caller.confined_to
    )
    headers = {"Content-Language": letter.language} | (
        {"Content-Security-Policy": POLICY} if format == "html" else {}
    )
    return Response(content, media_type=MEDIA_TYPES[format], headers=headers)


@router.delete("/{letter_id}", status_code=204, responses=problems(404, 409))
async def delete_letter(letter_id: Text, services: ServicesDep) -> None:
    """Delete a letter with its documents and returns, unless its commitment is open.

    US lenders must keep a notice for 25 months.
    """

    def delete(connection: Connection) -> None:
        letters.find_letter(connection, letter_id)
        letters.require_no_open_commitment(connection, letter_id)
        erasure.erase_letter(connection, letter_id)

    await commit(services.storage, delete)
    await services.storage.call(erasure.forget_erased, services.storage.database)
