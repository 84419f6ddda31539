"""Turn errors into RFC 9457 problems. This is the one place where a failure gets its HTTP status."""

from collections.abc import Iterable, Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.pool.errors import PoolError
from core.errors import Fault, InputError
from core.letters.holds import Hold
from model_store.errors import Conflict, NotFound, StoreError

MEDIA_TYPE = "application/problem+json"
MAX_FAULTS = 100
FAULTS_IN_DETAIL = 3
# A fault is cut to this length, since it can repeat a name from the request or list all of a model's levels.
MAX_FAULT_LENGTH = 4000
MEANINGS = {
    400: "The connection closed before the body ended.",
    401: "The key is missing or wrong.",
    403: "The key lacks the scope `manage`, or the service is open and the Host or Origin is another's.",
    404: "Something that the request names does not exist.",
    408: "The body stopped arriving.",
    409: "The request contradicts what is stored.",
    413: "The body is too large.",
    415: "The body is of another media type.",
    422: "A field cannot be used, or the Idempotency-Key was used for another request.",
    429: "The key has sent too many requests. Try again after Retry-After seconds.",
    500: "A fault of the service. Its log says where, under the X-Request-Id.",
    503: "The service is overloaded, or lost its database or a worker. Try again after Retry-After seconds.",
}
# A request that fails with one of these errors has changed nothing.
REFUSALS = (
    InputError,
    RequestValidationError,
    NotFound,
    Conflict,
    PoolError,
    HTTPException,
    ClientDisconnect,
)
RETRYABLE = (429, 503)


class FieldError(BaseModel):
    field: str = Field(description="A path such as `input.income` or `features.2.min`.")
    message: str


class ProblemDetails(BaseModel, title="Problem"):
    """An error. It never repeats an applicant's values."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs to branch on. New codes may be added.")
    detail: str = Field(description="What went wrong and what to do.")
    errors: list[FieldError] = []
    holds: list[Hold] = Field([], description="With the code `letter_held`, each cause and what to do.")
    releasable: bool | None = Field(
        None, description="With the code `letter_held`, whether all holds are ones that a `release` lifts."
    )


class Refusal(HTTPException):
    """A request that is refused for how it was sent, and not for what it asks."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, detail)
        self.code = code


class LetterHeld(Refusal):
    """Raised when a letter is asked for, and its advice must not go to the applicant."""

    def __init__(self, holds: Sequence[Hold]) -> None:
        super().__init__(409, "letter_held", " ".join(["The letter is held.", *(h.message for h in holds)]))
        self.holds = holds


class InvalidBody(HTTPException):
    """A fault that is found while the body is read, where FastAPI would turn an `InputError` into a 400."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(422)
        self.fault = fault


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI `responses` of a route that can fail with these statuses."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    retry = {"headers": {"Retry-After": {"description": "In seconds.", "schema": {"type": "integer"}}}}
    return {
        status: {
            "description": MEANINGS[status],
            "content": content,
            **(retry if status in RETRYABLE else {}),
        }
        for status in statuses
    }


def problem(
    status: int,
    code: str,
    detail: str,
    faults: Iterable[Fault] = (),
    headers: Mapping[str, str] | None = None,
    holds: Sequence[Hold] = (),
) -> Response:
    errors = [FieldError(field=field, message=message) for field, message in faults if field]
    body = ProblemDetails(
        title=HTTPStatus(status).phrase,
        status=status,
        code=code,
        detail=detail,
        errors=errors,
        holds=[*holds],
        releasable=all(hold.is_matter_of_judgment for hold in holds),
    )
    retry = {"Retry-After": "1"} if status in RETRYABLE else {}
    content = body.model_dump_json(exclude=None if holds else {"holds", "releasable"})
    return Response(content, status, {**retry, **(headers or {})}, MEDIA_TYPE)


def add_problem_handlers(app: FastAPI) -> None:
    for kind in (*REFUSALS, StoreError):
        app.add_exception_handler(kind, _respond)


async def _respond(_: Request, error: Exception) -> Response:
    match error:
        case InputError():
            return _invalid(error.faults, len(error.faults))
        case RequestValidationError():
            return _invalid([_fault(found) for found in error.errors()[:MAX_FAULTS]], len(error.errors()))
        case StoreError():
            status = 404 if isinstance(error, NotFound) else 409 if isinstance(error, Conflict) else 503
            return problem(status, error.code, error.message, [Fault(error.field, error.message)])
        case PoolError():
            return problem(503, error.code, str(error))
        case InvalidBody():
            return _invalid([error.fault], 1)
        case LetterHeld():
            return problem(error.status_code, error.code, error.detail, holds=error.holds)
        case Refusal():
            return problem(error.status_code, error.code, error.detail)
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return problem(
                error.status_code, code, f"{error.detail}. /docs lists the routes.", (), error.headers
            )
    return problem(400, "incomplete_body", "The connection closed before the body ended.")


def _invalid(faults: Sequence[Fault], count: int) -> Response:
    """Return the 422 response for `count` faults, of which only the first are shown."""
    shown = [Fault(*map(_shortened, fault)) for fault in faults[:MAX_FAULTS]]
    first, *others = shown[:FAULTS_IN_DETAIL]
    more = f" And {count - FAULTS_IN_DETAIL} more." if count > FAULTS_IN_DETAIL else ""
    return problem(422, "invalid_input", f"{InputError(*first, *others)}{more}", shown)


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_FAULT_LENGTH else text[: MAX_FAULT_LENGTH - 1] + "…"


def _fault(error: Mapping[str, Any]) -> Fault:
    """Convert pydantic's error to a fault.

    Its copy of the value is dropped, since that may be an applicant's.
    """
    field = ".".join(map(str, error["loc"][1:] or error["loc"]))
    if error["type"] == "extra_forbidden":
        return Fault(field, "Unknown field. /docs lists those of this route.")
    message = error["msg"].removeprefix("Value error, ").replace(" after validation", "")
    return Fault(field, message.rstrip(".") + ".")
