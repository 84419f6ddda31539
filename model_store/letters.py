"""Letters as they were issued. A letter's documents are stored whole, so it reads the same for ever."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date, datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from model_store.advice import new_advice_id
from model_store.commitments import is_open_commitment
from model_store.database import insert_if_absent, matching
from model_store.errors import Conflict, NotFound
from model_store.tables import advice, letter_documents, letters

DocumentFormat = Literal["pdf", "html", "text"]
# So many of an applicant's latest letters are looked through for an earlier one that still matters.
MOST_LETTERS = 50


class Documents(NamedTuple):
    pdf: bytes
    html: bytes
    text: bytes


@dataclass(frozen=True, kw_only=True)
class StoredLetter:
    """`issued_on` is the day that the letter bears, in the creditor's time zone.

    `advice_status` and `promised_validity` repeat the advice's, so that counting letters reads no JSON.
    `digest` stands for the application and its recipient, and keeps a mailing from issuing a letter twice.
    `details` is the JSON of the `recipient`, the `credit_report`, the `reasons` that the letter gave, any
    `release`, the `revision` whose creditor and wording it has, and that creditor's `timezone`.
    """

    id: str = field(default_factory=new_advice_id)
    advice_id: str
    model_id: str
    reference: str | None
    language: str
    created_at: datetime
    issued_on: date
    honored_until: date | None = None
    advice_status: str
    promised_validity: float | None
    digest: str | None
    details: str
    has_plan: bool = True

    @property
    def fields(self) -> Mapping[str, Any]:
        return json.loads(self.details)


class LetterFilter(NamedTuple):
    """With a `client`, the letters of other clients do not exist. `until` is the first moment left out."""

    client: str | None = None
    model_id: str | None = None
    reference: str | None = None
    advice_id: str | None = None
    issued_on: date | None = None
    since: datetime | None = None
    until: datetime | None = None


_LETTERS = sa.select(*(letters.c[column.name] for column in fields(StoredLetter)))


def hold_advice(connection: sa.Connection, advice_ids: Collection[str]) -> dict[str, str | None]:
    """Return the client of each of these records that exists. None can be deleted until the commit."""
    query = sa.select(advice.c.id, advice.c.client).where(advice.c.id.in_(advice_ids))
    return dict(connection.execute(query.with_for_update(read=True, key_share=True)).all())


def add_letter(
    connection: sa.Connection,
    letter: StoredLetter,
    documents: Documents,
    client: str | None,
    replay_key: str | None = None,
) -> bool:
    """Store a letter unless another has its digest, in a transaction. `client` is that of its advice."""
    own = {"applicant": letter.reference or letter.advice_id, "client": client, "replay_key": replay_key}
    is_new = insert_if_absent(connection, letters, **vars(letter), **own)
    if is_new:
        connection.execute(letter_documents.insert(), {"letter_id": letter.id, **documents._asdict()})
    return is_new


def find_letter(
    connection: sa.Connection, letter_id: str, client: str | None = None, field: str = ""
) -> StoredLetter:
    if not (
        row := connection.execute(_LETTERS.where(*matching(letters, id=letter_id, client=client))).first()
    ):
        raise missing_letter(field)
    return StoredLetter(**row._asdict())


def find_earlier_letter(connection: sa.Connection, advice_id: str, digest: str | None) -> str | None:
    """Return the id of a letter that has this digest, or else of the latest one about this advice."""
    ids = sa.select(letters.c.id).order_by(letters.c.id.desc()).limit(1)
    found = connection.scalar(ids.filter_by(digest=digest)) if digest else None
    return found or connection.scalar(ids.filter_by(advice_id=advice_id))


def list_letters(
    connection: sa.Connection, wanted: LetterFilter, after: str | None, limit: int
) -> list[StoredLetter]:
    """Newest first."""
    equal = {name: value for name, value in wanted._asdict().items() if name in letters.c}
    query = _LETTERS.where(*matching(letters, after, **equal)).order_by(letters.c.id.desc()).limit(limit)
    if wanted.since:
        query = query.where(letters.c.created_at >= wanted.since)
    if wanted.until:
        query = query.where(letters.c.created_at < wanted.until)
    return [StoredLetter(**row._asdict()) for row in connection.execute(query)]


def read_documents(
    connection: sa.Connection, letter_ids: Sequence[str], format: DocumentFormat
) -> dict[str, bytes]:
    """Return the documents by the ids of their letters. Those that were erased are left out."""
    columns = letter_documents.c.letter_id, letter_documents.c[format]
    return dict(connection.execute(sa.select(*columns).where(columns[0].in_(letter_ids))).all())


def read_document(
    connection: sa.Connection, letter_id: str, format: DocumentFormat, client: str | None
) -> tuple[StoredLetter, bytes]:
    letter = find_letter(connection, letter_id, client)
    if not (content := read_documents(connection, [letter_id], format).get(letter_id)):
        raise missing_letter()
    return letter, content


def require_no_open_commitment(connection: sa.Connection, letter_id: str) -> None:
    query = sa.select(letters.c.honored_until).filter_by(id=letter_id).where(is_open_commitment())
    if until := connection.scalar(query):
        message = f"The letter is honored until {until}. Before that, only erasing the applicant deletes it."
        raise Conflict("letter_in_use", message)


def missing_letter(field: str = "") -> NotFound:
    return NotFound("letter_not_found", "No letter has this id. GET /v1/letters lists them.", field)
