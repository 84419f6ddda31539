"""Start a batch, and lay out its rows as JSON Lines or for a spreadsheet."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pydantic_core import from_json

from app.batches.schemas import KIND, BatchRequest
from app.counterfactuals.service import search_params
from app.jobs.service import start_job
from app.services import Services
from app.settings.defaults import check_settings
from core.explanation.sentences import sentences_for
from core.features.schema import Schema
from core.languages.catalog import catalog_of, locale_of
from core.letters.counteroffers import OfferWords, beside_offers
from core.letters.holds import OwnWords, find_holds
from core.letters.wording import Record, change_of
from model_store.encoding import decode, merged
from model_store.files import find_file
from model_store.formats import BatchLayout, BatchParams
from model_store.jobs import ReadRow, StoredJob
from model_store.models import find_model, schema_of
from model_store.revisions import find_revision

FIELDS = ("reference", "status", "message", "input_score", "score", "risk", "cost")
SUMMARIES = ("advice", "alternatives", "reasons", "warnings", "counterfactual_id")
# The columns for the fields of an answer's promise.
PROMISE = {"promise": "validity", "promise_basis": "basis"}
OPTIMALITY = {"optimality.lower_bound": "lower_bound", "optimality.proved": "proved"}
# The fields of the largest counteroffer.
OFFER = ("amount", "term_months", "down_payment", "apr", "monthly_payment", "total_repayment", "tier")


class Wording(NamedTuple):
    """What a batch's revision needs to word its rows, and to find the holds that old rows do not store."""

    schema: Schema
    own_words: OwnWords


async def start_batch(services: Services, request: BatchRequest) -> StoredJob:
    """Start the job with the settings and variants as they are now. Only a worker reads the file."""
    model = await services.storage.read(find_model, request.model_id, "model_id")
    file = await services.storage.read(find_file, request.file_id, "file_id")
    search = search_params(model, request.given())
    search = replace(search, settings=replace(search.settings, timeout_ms=None))
    await asyncio.to_thread(check_settings, model.definition, search.settings)
    params = BatchParams(search, request.file_id, request.reference_column)
    return await start_job(services, KIND, model.id, params, file.name)


async def wording_of(services: Services, job: StoredJob) -> Wording:
    number = decode(BatchParams, job.params).search.snapshot.revision
    revision = await services.storage.read(find_revision, job.model_id, number)
    schema = await asyncio.to_thread(schema_of, revision.definition)
    return Wording(schema, revision.fields.get("letter", {}))


def json_line(row: ReadRow) -> str:
    return merged(row.body, row.advice) if row.advice else row.body


def header(layout: BatchLayout) -> list[str]:
    """Return the header of a batch's CSV.

    A column of the input whose name is taken gets `input.` in front.
    """
    values = [f"counterfactual.{name}" for name in layout.features]
    own = [*FIELDS, *SUMMARIES, *values, *PROMISE, "reason_texts", *OPTIMALITY, "holds", "hold_messages"]
    own += ["input_tier", "tier", "months", "failed_policy"]
    own += ["counteroffers", *(f"counteroffer.{name}" for name in OFFER), "offer_valid_days"]
    taken, carried = {"row", *own}, []
    for name in layout.extras:
        free = name
        while free in taken or (free != name and free in layout.extras):
            free = f"input.{free}"
        taken.add(free)
        carried.append(free)
    return ["row", *carried, *own]


def cells(layout: BatchLayout, wording: Wording, row: ReadRow) -> list[object]:
    answer = from_json(json_line(row))
    counterfactual, reasons = answer.get("counterfactual") or {}, answer.get("reasons", ())
    language = answer.get("settings", {}).get("language", "en")
    words, advice = catalog_of(language)["words"], partial(_advice, wording.schema, language)
    holds = [] if answer["status"] == "invalid" else find_holds(answer, *wording)
    sendable = {} if holds else beside_offers(answer, wording.schema)
    return [
        row.number,
        *(answer["columns"][name] for name in layout.extras),
        *map(answer.get, FIELDS),
        advice(sendable),
        f" {words['or_else']} ".join(map(advice, sendable.get("alternatives", ()))),
        "; ".join(reason["code"] for reason in reasons),
        "; ".join(warning["code"] for warning in answer.get("warnings", ())),
        answer.get("id"),
        *map(counterfactual.get, layout.features),
        *map((answer.get("promise") or {}).get, PROMISE.values()),
        " ".join(dict.fromkeys(reason["text"] for reason in reasons if reason.get("text") and not holds)),
        *map((answer.get("optimality") or {}).get, OPTIMALITY.values()),
        "; ".join(hold.code for hold in holds),
        " ".join(hold.message for hold in holds),
        *map(answer.get, ("input_tier", "tier", "months")),
        "; ".join(answer.get("failed_policy", ())),
        *_offer_cells(sendable, wording.schema),
    ]


def _offer_cells(answer: Record, schema: Schema) -> list[object]:
    """Return all offers in words, the figures of the largest, and the days for which they stand."""
    if not (offers := answer.get("counteroffers")):
        return [None] * (len(OFFER) + 2)
    catalog = catalog_of(locale_of(answer["settings"]["language"], currency=schema.currency))
    text = f" {catalog['words']['or_else']} ".join(map(OfferWords(schema, catalog).sentence, offers))
    return [text, *map(offers[0].get, OFFER), answer["offer_valid_days"]]


def _advice(schema: Schema, language: str, plan: Record) -> str:
    """Return a plan in words. One of real actions has a letter's steps, which say each thing once."""
    changes = plan.get("changes", ())
    if schema.has_actions:
        return " ".join(
            sentences_for(schema, language).steps(list(map(change_of, changes)), plan.get("months"))
        )
    return " ".join(change["text"] for change in changes)
