"""Write the letter for a stored record, as text or as a page to print."""

import asyncio
import json
from typing import Literal

from app.calibrations.watch import stop_notice
from app.http.printable import PrintablePage
from app.http.problems import LetterHeld
from app.services import Services
from core.languages.catalog import check_language, locale_of
from core.letters.holds import find_holds
from core.letters.notice import NoticeWriter
from core.letters.particulars import Creditor
from core.letters.wording import Letter, LetterWriter, Record
from model_store.advice import find_advice
from model_store.encoding import decode, encode
from model_store.models import schema_of
from model_store.revisions import Revision, find_revision

LetterFormat = Literal["text", "html"]
MEDIA_TYPES = {"text": "text/plain", "html": "text/html"}

PAGE = PrintablePage("app.counterfactuals", "letter")


async def find_letter(services: Services, advice_id: str, language: str | None, client: str | None) -> Letter:
    """Return the letter, in the words of the revision that gave the advice.

    `language` defaults to the request's. While the model's promise is stopped, the letter does not make it.
    """
    if language is not None:
        check_language(language, "language")
    stored = await services.storage.read(find_advice, advice_id, client)
    record = json.loads(stored.body)
    if stop_notice(await services.catalog.get(stored.model_id)):
        record["promise"] = None
    revision = await services.storage.read(find_revision, stored.model_id, record.get("revision", 1))
    language = language or record["settings"].get("language", "en")
    return await asyncio.to_thread(_write, record, revision, language)


def _write(record: Record, revision: Revision, language: str) -> Letter:
    schema, own_words = schema_of(revision.definition), revision.fields.get("letter", {})
    if holds := find_holds(record, schema, own_words, language):
        raise LetterHeld(holds)
    words, given = own_words.get(language, {}), revision.fields.get("creditor")
    if given is None:
        return LetterWriter(schema, locale_of(language, currency=schema.currency), words).write(record)
    return NoticeWriter(schema, decode(Creditor, encode(given)), language, words).write_advice_alone(record)


def as_text(letter: Letter) -> str:
    """Return the letter as plain text. Lines are not wrapped, so that it fits any mail or template."""
    blocks = [letter.title, "\n".join(letter.details)]
    for section in letter.sections:
        items = "\n".join(f"- {item}" for item in section.items)
        blocks += filter(None, [section.heading, *section.paragraphs, items])
    return "\n\n".join(blocks) + "\n"


def as_html(letter: Letter) -> str:
    return PAGE.render(letter=letter)
