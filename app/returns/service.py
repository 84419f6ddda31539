"""Decide on a return. A worker scores the applicant, and this process decides and stores the record."""

import json
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

from app.calibrations.watch import stop_if_broken
from app.counterfactuals.service import assess
from app.http.commits import commit
from app.returns.schemas import Assessor, NewReturn, ReturnRecord
from app.services import Services
from app.settings.defaults import cached_schema
from core.answers import Notice
from core.letters.counteroffers import beside_offers
from core.returns.assessment import Assessed
from model_store.advice import Advice, find_advice, new_advice_id
from model_store.database import Connection
from model_store.errors import NotFound
from model_store.letters import (
    MOST_LETTERS,
    LetterFilter,
    StoredLetter,
    find_letter,
    list_letters,
    missing_letter,
)
from model_store.models import find_model
from model_store.returns import StoredReturn, add_return, find_acceptance
from model_store.revisions import find_revision
from model_store.tables import now


async def decide(
    services: Services, request: NewReturn, client: str | None, replay_key: str | None
) -> ReturnRecord:
    """`replay_key` is that of the request's stored response, which is erased with the return."""
    (letter, *others), record = await services.storage.read(_find_letters, request, client)
    adviser = model = await services.catalog.get(letter.model_id)
    if request.live_model_id:
        model = await services.storage.read(find_model, request.live_model_id, "live_model_id")
    advice, made_at = json.loads(record.body), now()
    if advice.get("counteroffers"):
        # Only the plans that the letter gave can be followed.
        revision = await services.storage.read(find_revision, adviser.id, advice["revision"])
        advice = beside_offers(advice, cached_schema(revision.definition))
    today = made_at.astimezone(ZoneInfo(letter.fields.get("timezone", "UTC"))).date()
    days = letter.issued_on, today
    found = await assess(services, adviser, model, advice, request.input, days, letter.language)

    expired = letter.honored_until is not None and today > letter.honored_until
    decision = found.decision(is_committed=letter.honored_until is not None and not expired)
    model_then = Assessor.model_validate({"revision": 1, **advice})
    model_now = Assessor(
        model_id=model.id,
        revision=model.revision.number,
        variant=model.live_variant,
        file_id=model.live.file_id,
        cutoff=model.revision.cutoff(advice["settings"].get("tier")),
    )
    warnings = [*found.warnings, *(_other_commitments(letter, others, today) * (decision == "declined"))]
    fields: dict[str, Any] = vars(found) | {"warnings": warnings}
    result = ReturnRecord(
        **fields,
        id=new_advice_id(),
        created_at=made_at,
        letter_id=letter.id,
        model_id=letter.model_id,
        reference=letter.reference,
        decision=decision,
        message=_message(decision, found, letter, expired),
        expired=expired,
        honored_until=letter.honored_until,
        decided_by=model_then if decision == "honored" else model_now,
        model_now=model_now,
        model_then=model_then,
        input=request.input,
    )
    tested_promise = letter.promised_validity if _tests_promise(result) else None

    def store(connection: Connection) -> ReturnRecord:
        used = decision == "honored" and find_acceptance(connection, letter.id, client)
        final = result.model_copy(update={"warnings": [*warnings, _accepted_by(used)]}) if used else result
        stored = StoredReturn(
            id=result.id,
            letter_id=letter.id,
            created_at=made_at,
            decision=decision,
            followed=found.followed,
            score=found.score_now,
            tested_promise=tested_promise,
            body=final.model_dump_json(),
        )
        # Only a failure can tip the balance against the promise.
        if add_return(connection, stored, replay_key) and not found.approved_now:
            stop_if_broken(connection, adviser)
        return final

    return await commit(services.storage, store)


def _find_letters(
    connection: Connection, request: NewReturn, client: str | None
) -> tuple[list[StoredLetter], Advice]:
    """Return the letter that the request means, then the applicant's others, and the first's advice."""
    if request.letter_id:
        letters = [letter := find_letter(connection, request.letter_id, client, "letter_id")]
        if request.model_id not in (None, letter.model_id):
            raise missing_letter("letter_id")
        if letter.reference:
            wanted = LetterFilter(client, letter.model_id, letter.reference)
            letters += list_letters(connection, wanted, None, MOST_LETTERS)
    else:
        wanted = LetterFilter(client, request.model_id, request.reference)
        if not (letters := list_letters(connection, wanted, None, MOST_LETTERS)):
            raise NotFound(
                "letter_not_found", "This model issued no letter with this reference.", "reference"
            )
    return letters, find_advice(connection, letters[0].advice_id)


def _tests_promise(result: ReturnRecord) -> bool:
    """A promise says that an updated model approves the first plan, if nothing else has changed.

    So a return says nothing of it if the model is still the same, or if the applicant would have been
    declined anyway, by the earlier model or by the policy.
    """
    then, live = result.model_then, result.model_now
    is_updated = (then.file_id, then.cutoff) != (live.file_id, live.cutoff)
    is_as_advised = result.followed and result.plan == 0 and result.approved_then
    return is_updated and is_as_advised and not result.failed_policy


def _other_commitments(letter: StoredLetter, others: list[StoredLetter], today: date) -> list[Notice]:
    """No letter takes back the commitment of another one with other advice."""
    return [
        Notice("other_commitment", f"The letter {each.id} is still honored too. Try it as the letter_id.")
        for each in others
        if each.advice_id != letter.advice_id and each.honored_until and today <= each.honored_until
    ]


def _accepted_by(return_id: str) -> Notice:
    message = f"This applicant was already accepted after this letter, by the return {return_id}."
    return Notice("already_accepted", f"{message} Check that this is not a second loan.")


def _message(decision: str, found: Assessed, letter: StoredLetter, expired: bool) -> str:
    if decision == "approved":
        return "The live model approves."
    if decision == "honored":
        return "The plan was followed in time, and the model that gave it approves."
    if found.failed_policy:
        return f"Today's policy is not met: {', '.join(found.failed_policy)}."
    if found.plan is None:
        cause = "the letter gave no plan"
    elif not found.followed:
        cause = "the plan has not been completed"
    elif not found.approved_then:
        cause = "so does the model that gave the plan, since other details have changed"
    else:
        cause = (
            f"the letter expired on {letter.honored_until}" if expired else "the letter made no commitment"
        )
    return f"The live model declines, and {cause}."
