"""What runs in a worker: decide whether a notice may be issued, and write its documents."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from app.calibrations.watch import stop_notice
from app.counterfactuals.tasks import explain
from app.letters.documents import documents_of
from app.letters.schemas import Addressee
from app.models.tasks import example, read_logo
from app.pool.workspace import Workspace
from core.errors import require
from core.languages.catalog import check_language
from core.letters.blocks import texts_of
from core.letters.counteroffers import beside_offers
from core.letters.holds import Hold, find_holds, font_missing, placeholder_empty
from core.letters.layout import MissingGlyph
from core.letters.notice import NoticeWriter
from core.letters.particulars import Creditor, CreditReport, Particulars, Party
from core.letters.wording import Record
from model_store.advice import Advice
from model_store.encoding import decode, encode
from model_store.formats import SearchParams
from model_store.letters import Documents, StoredLetter
from model_store.models import StoredModel, find_model, schema_of
from model_store.revisions import Revision, find_revision
from model_store.tables import now, plain_reference
from model_store.variants import has_parity, snapshot_of

_schema_of = lru_cache(16)(schema_of)


@dataclass(frozen=True)
class Order:
    """To whom a letter goes. With a `release`, holds that are matters of judgment do not stop it."""

    recipient: Party
    credit_report: CreditReport | None = None
    language: str | None = None
    release: Mapping[str, str] | None = None


class Draft(NamedTuple):
    """A letter that is ready to be stored with its `documents`, or else the `holds` that stop it."""

    holds: Sequence[Hold]
    letter: StoredLetter | None = None
    documents: Documents | None = None


def order_of(addressee: Addressee) -> Order:
    if addressee.language is not None:
        check_language(addressee.language, "language")
    return decode(Order, addressee.model_dump_json(include=set(Addressee.model_fields)))


def digest_of(record: Record, order: Order) -> str:
    """Return what two letters share if they answer the same application, to the same address.

    It leaves out the advice, which a second batch gives anew, and the language.
    """
    reference = plain_reference(record["reference"] or "")
    given = (
        record["model_id"],
        reference,
        sorted(record["input"].items()),
        order.recipient,
        order.credit_report,
    )
    return hashlib.sha256(encode(given)).hexdigest()


class Drafter:
    """Drafts the letters of one model.

    The creditor and the wording are those of the present revision, or else the `unsaved` ones. The reasons
    and the steps have the words of the revision that gave the advice.
    """

    def __init__(self, workspace: Workspace, model_id: str, unsaved: Mapping[str, Any] | None = None) -> None:
        self._workspace = workspace
        self._model: StoredModel = workspace.database.read(find_model, model_id)
        fields = {**self._model.revision.fields, **(unsaved or {})}
        self._words, self._honor = fields.get("letter", {}), fields.get("honor")
        self.creditor = decode(Creditor, encode(fields["creditor"])) if "creditor" in fields else None
        self._revisions = {self._model.revision.number: self._model.revision}
        self._parities: dict[tuple[str, int], bool] = {}
        self._writers: dict[tuple[int, str], NoticeWriter] = {}

    def draft(self, record: Record, order: Order, *, is_preview: bool = False) -> Draft:
        """A preview has its documents whatever its holds, and is marked so that it is not sent."""
        revision, made_at = self._revision(record.get("revision", 1)), now()
        language = order.language or record["settings"].get("language", "en")
        record, creditor = self._with_reasons(record, revision), self.creditor
        if stop_notice(self._model):
            record = {**record, "promise": None}
        timezone = creditor.timezone if creditor else "UTC"
        day = made_at.astimezone(ZoneInfo(timezone)).date()
        if order.credit_report and (scored_on := order.credit_report.score_date):
            message = f"It is {scored_on}, which is after the letter's date, {day}."
            require(scored_on <= day, "credit_report.score_date", message)
        shown = beside_offers(record, _schema_of(revision.definition))
        particulars = Particulars(
            creditor=creditor,
            recipient=order.recipient,
            credit_report=order.credit_report,
            day=day,
            honored_until=self._honored_until(shown, day),
            has_parity=self._has_parity(record["variant"], revision),
        )
        holds = find_holds(record, _schema_of(revision.definition), self._words, language, particulars)
        stopping = [hold for hold in holds if not (order.release and hold.is_matter_of_judgment)]
        if creditor is None or (stopping and not is_preview):
            return Draft(stopping)
        notice = self._writer(creditor, revision, language).write(record, particulars)
        stopping += map(placeholder_empty, notice.empty_placeholders)
        if is_preview:
            notice = replace(notice, banner=texts_of(language)["labels"]["preview"])
        elif stopping:
            return Draft(stopping)
        logo = read_logo(self._workspace, creditor.logo_file_id) if creditor.logo_file_id else None
        try:
            documents = documents_of(notice, logo, made_at)
        except MissingGlyph as error:
            return Draft([*stopping, font_missing(error.code_point)])
        details = {
            "recipient": order.recipient,
            "credit_report": order.credit_report,
            "reasons": [reason["code"] for reason in record["reasons"]],
            "release": {**order.release, "holds": holds} if order.release and holds else None,
            "revision": self._model.revision.number,
            "timezone": timezone,
        }
        letter = StoredLetter(
            advice_id=record["id"],
            model_id=self._model.id,
            reference=record["reference"] and plain_reference(record["reference"]),
            language=language,
            created_at=made_at,
            issued_on=day,
            honored_until=particulars.honored_until,
            has_plan=bool(shown["changes"]),
            advice_status=record["status"],
            promised_validity=(record["promise"] or {}).get("validity") if shown["changes"] else None,
            digest=digest_of(record, order),
            details=encode(details).decode(),
        )
        return Draft(stopping, letter, documents)

    def known_values(self, record: Record) -> dict[str, Any]:
        """Return an applicant's features, without codes such as -9 that stand for no value."""
        schema, row = _schema_of(self._revision(record.get("revision", 1)).definition), record["input"]
        codes = {feature.name: feature.special_values for feature in schema.features}
        return {name: value for name, value in row.items() if value not in codes[name]}

    def _honored_until(self, shown: Record, day: date) -> date | None:
        """Return the last day of the commitment. It leaves time for the letter's longest plan."""
        if self._honor is None or not shown["changes"]:
            return None
        months = max(plan.get("months") or 0 for plan in (shown, *shown["alternatives"]))
        return day + relativedelta(months=months + self._honor["grace_months"])

    def _with_reasons(self, record: Record, revision: Revision) -> Record:
        """Work out the reasons that the request did not ask for, by the file and the revision that it had."""
        if record["reasons"] or record["status"] == "already_approved":
            return record
        snapshot = snapshot_of(self._model, hedged=False, variant=record["variant"])
        explainer = self._workspace.explainer(snapshot._replace(revision=revision.number))
        reasons = explainer.reasons(record["input"], record["settings"].get("tier"))
        return {**record, "reasons": list(map(vars, reasons))}

    def _revision(self, number: int) -> Revision:
        if number not in self._revisions:
            self._revisions[number] = self._workspace.database.read(find_revision, self._model.id, number)
        return self._revisions[number]

    def _has_parity(self, variant: str, revision: Revision) -> bool:
        if (key := (variant, revision.number)) not in self._parities:
            self._parities[key] = self._workspace.database.read(has_parity, self._model, variant, revision)
        return self._parities[key]

    def _writer(self, creditor: Creditor, revision: Revision, language: str) -> NoticeWriter:
        if (key := (revision.number, language)) not in self._writers:
            schema = _schema_of(revision.definition)
            self._writers[key] = NoticeWriter(schema, creditor, language, self._words.get(language, {}))
        return self._writers[key]


def draft(workspace: Workspace, advice: Advice, order: Order) -> Draft:
    return Drafter(workspace, advice.model_id).draft(json.loads(advice.body), order)


def preview(
    workspace: Workspace, advice: Advice | SearchParams, order: Order, unsaved: Mapping[str, Any]
) -> Draft:
    """In place of stored advice, this takes the search that is to advise a synthetic applicant."""
    if isinstance(advice, SearchParams):
        advice = explain(workspace, advice, example(workspace, advice.snapshot, True, 0), "A-1042")
    return Drafter(workspace, advice.model_id, unsaved).draft(json.loads(advice.body), order, is_preview=True)
