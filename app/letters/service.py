"""Issue a letter, or preview one. A worker drafts it, and this process stores it."""

import base64
from dataclasses import replace

from app.counterfactuals.service import search_params
from app.http.commits import add_to_change_log, commit
from app.http.keyring import Caller
from app.http.problems import LetterHeld, Refusal
from app.letters import tasks
from app.letters.schemas import Letter, LetterRequest, Preview, PreviewRequest
from app.models.creditor import check_wording
from app.models.tasks import read_logo
from app.services import Services
from model_store.advice import Advice, find_advice, missing_advice
from model_store.database import Connection
from model_store.formats import SearchParams
from model_store.letters import add_letter, hold_advice

SECONDS = 60


async def issue(services: Services, body: LetterRequest, caller: Caller, replay_key: str | None) -> Letter:
    """`replay_key` is that of the request's stored response, which is erased with the letter."""
    order = tasks.order_of(body)
    if body.release:
        if caller.scope != "manage":
            raise Refusal(403, "forbidden", "A release needs a key with the scope `manage`.")
        order = replace(order, release={"note": body.release.note, "client": caller.client})
    advice = await services.storage.read(find_advice, body.counterfactual_id, caller.confined_to)
    holds, letter, documents = await services.pool.run(tasks.draft, advice, order, seconds=SECONDS)
    if letter is None or documents is None:
        raise LetterHeld(holds)
    if release := letter.fields["release"]:
        add_to_change_log(release={"note": release["note"], "holds": [h["code"] for h in release["holds"]]})

    def store(connection: Connection) -> Letter:
        if not (clients := hold_advice(connection, [letter.advice_id])):
            raise missing_advice()
        client = clients[letter.advice_id]
        # A caller may well want a second letter, in another language say. Only mailings go by the digest.
        if not add_letter(connection, letter, documents, client, replay_key):
            add_letter(connection, replace(letter, digest=None), documents, client, replay_key)
        return Letter.of(letter)

    return await commit(services.storage, store)


async def preview(services: Services, body: PreviewRequest) -> Preview:
    order = tasks.order_of(body)
    check_wording(body.letter, has_creditor=True)
    if body.creditor and body.creditor.logo_file_id:
        await services.sandbox.run(read_logo, body.creditor.logo_file_id)
    source: Advice | SearchParams
    if body.counterfactual_id:
        source = await services.storage.read(find_advice, body.counterfactual_id)
    else:
        model = await services.catalog.get(body.model_id or "")
        source = search_params(model, {"store": False, "include_reasons": True})
    unsaved = body.model_dump(mode="json", include={"creditor", "letter"}, exclude_none=True)
    holds, _, documents = await services.pool.run(tasks.preview, source, order, unsaved, seconds=SECONDS)
    if documents is None:
        return Preview(holds=list(holds), pdf=None)
    pdf = base64.b64encode(documents.pdf).decode()
    return Preview(holds=list(holds), text=documents.text.decode(), html=documents.html.decode(), pdf=pdf)
