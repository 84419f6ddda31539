"""Put a complete legal notice together: the advice's own sections, and what the jurisdiction asks for.

A `DeclineNotice` is only words in order. Its PDF, HTML and text are all made from it, so they say the same.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from typing import Literal
from zoneinfo import ZoneInfo

from babel.dates import format_date
from babel.numbers import format_decimal

from core.features.schema import Schema
from core.languages.catalog import catalog_of, locale_of
from core.letters.blocks import PLACEHOLDER, PLAIN_BLOCKS, STANDARD_TEXT, filled, texts_of
from core.letters.particulars import Creditor, CreditReport, Jurisdiction, Particulars
from core.letters.wording import Letter, LetterWriter, Record

# A label and its value.
Fact = tuple[str, str]


@dataclass(frozen=True)
class LetterPart:
    """A part of the letter's body, whose fields are printed in this order. `lines` are an address.

    A `highlight` stands in a box. Its items are steps, as are those of a `plan`.
    """

    heading: str = ""
    paragraphs: Sequence[str] = ()
    lines: Sequence[str] = ()
    facts: Sequence[Fact] = ()
    items: Sequence[str] = ()
    style: Literal["plain", "highlight", "plan", "signature"] = "plain"

    @property
    def is_numbered(self) -> bool:
        return self.style in ("highlight", "plan") and len(self.items) > 1


@dataclass(frozen=True, kw_only=True)
class DeclineNotice:
    """`sender` and `recipient` begin with a name. A `banner` marks a notice that must not be sent."""

    language: str
    jurisdiction: Jurisdiction
    sender: Sequence[str]
    return_address: str
    recipient: Sequence[str]
    details: Sequence[Fact]
    title: str
    parts: Sequence[LetterPart]
    page_label: str
    # Those in the lender's own blocks for which this letter has no value.
    empty_placeholders: Sequence[str] = ()
    banner: str = ""


class NoticeWriter:
    """Writes one creditor's notices in one language. `own_words` are the blocks that the lender replaced."""

    def __init__(
        self, schema: Schema, creditor: Creditor, language: str, own_words: Mapping[str, str | None]
    ) -> None:
        locale = locale_of(language, creditor.jurisdiction)
        self._creditor, self._catalog, self._own_words = creditor, catalog_of(locale), own_words
        self._writer_with = partial(LetterWriter, schema, locale)
        self._advice = self._writer_with({})
        self._texts = texts_of(language)
        self._standard, self._labels = self._texts["blocks"], self._texts["labels"]
        self._values: dict[str, str] = {}
        self._empty: set[str] = set()

    def write(self, record: Record, particulars: Particulars) -> DeclineNotice:
        """The record must have its reasons. Nothing is checked here: that is up to `find_holds`."""
        recipient, report, day = particulars.recipient, particulars.credit_report, particulars.day
        self._values = self._placeholders(record, recipient.name, day, report)
        self._empty, self._standard = set(), self._texts["blocks"]
        if particulars.honored_until:
            self._values["honored_until"] = self._day(particulars.honored_until)
            self._standard = self._standard | self._texts["beside_commitment"]
        details = [(self._labels["date"], self._day(day)), (self._labels["reference"], record["reference"])]
        is_us = self._creditor.jurisdiction == "us"
        parts = [
            *self._decision_and_advice(record, day),
            *(self._us_rights(report) if is_us else self._eu_rights(report)),
            LetterPart("", [*self._block("contact"), *self._block("closing")]),
            LetterPart("", self._block("signature"), style="signature"),
        ]
        return DeclineNotice(
            language=self._catalog.language,
            jurisdiction=self._creditor.jurisdiction,
            sender=self._creditor.lines,
            return_address=" · ".join([self._creditor.name, *self._creditor.address]),
            recipient=recipient.lines,
            details=[(label, value) for label, value in details if value],
            title=self._line("title"),
            parts=[part for part in parts if part.paragraphs or part.lines or part.facts or part.items],
            page_label=self._labels["page"],
            empty_placeholders=sorted(self._empty),
        )

    def write_advice_alone(self, record: Record) -> Letter:
        """Write the plain letter, which has no recipient.

        Of the blocks, it has the opening and the closing.
        """
        made_at = datetime.fromisoformat(record["created_at"]).astimezone(ZoneInfo(self._creditor.timezone))
        self._values = self._placeholders(record, self._labels["applicant"], made_at.date(), None)
        own = {name: "\n\n".join(self._block(name)) for name in PLAIN_BLOCKS if self._own_words.get(name)}
        return self._writer_with(own).write({**record, "created_at": made_at.isoformat()})

    def _placeholders(
        self, record: Record, recipient_name: str, day: date, report: CreditReport | None
    ) -> dict[str, str]:
        creditor = self._creditor
        return {
            "recipient_name": recipient_name,
            "reference": record["reference"] or "",
            "date": self._day(day),
            "offer_deadline": self._advice.offers.deadline(record, day)
            if record.get("counteroffers")
            else "",
            "honored_until": "",
            "creditor_name": creditor.name,
            "creditor_address": ", ".join(creditor.address),
            "creditor_phone": creditor.phone or "",
            "creditor_contact": ", ".join(creditor.lines),
            "regulator_name": creditor.regulator.name if creditor.regulator else "",
            "agency_name": report.agency.name if report else "",
        }

    def _decision_and_advice(self, record: Record, day: date) -> Iterator[LetterPart]:
        opening = [*self._block("opening"), *self._block("decision", self._advice.decision(record))]
        if not self._own_words.get("opening"):
            # The standard opening is one short sentence, so the decision follows in the same paragraph.
            opening[:2] = [" ".join(opening[:2])]
        yield LetterPart("", [*self._block("salutation"), *opening])
        if has_offer := record.get("counteroffers"):
            yield from self._counteroffer(record, day)
        heading = self._line("offer_reasons_heading" if has_offer else "reasons_heading")
        reasons = LetterPart(heading, self._block("reasons"), items=self._advice.reasons(record))
        plans = [] if record["status"] == "already_approved" else list(self._plans(record))
        # Counteroffers fill half of the first page, which then has room for the plan or for the reasons.
        yield from [*plans, reasons] if has_offer and plans[0].items else [reasons, *plans]

    def _plans(self, record: Record) -> Iterator[LetterPart]:
        """Yield the plan, its alternatives, and how far the applicant can rely on them."""
        plan, *alternatives = self._advice.plans(record)
        introduction = self._block("plan" if plan.items else "no_plan", " ".join(plan.paragraphs))
        if has_offer := record.get("counteroffers"):
            yield LetterPart(plan.heading or "", introduction, items=plan.items, style="plan")
        else:
            heading = self._line("plan_heading")
            yield LetterPart(
                heading, introduction, items=plan.items, style="highlight" if plan.items else "plain"
            )
        for other in alternatives:
            yield LetterPart(
                other.heading or "", [" ".join(other.paragraphs)], items=other.items, style="plan"
            )
        if self._values["honored_until"]:
            yield self._part("commitment")
        if outlook := self._advice.outlook(record):
            yield self._part("outlook", outlook)
        yield LetterPart("", self._block("no_other_offer" if has_offer else "no_offer"))

    def _counteroffer(self, record: Record, day: date) -> Iterator[LetterPart]:
        """The largest offer stands in the box, where a letter without one has the plan."""
        offers = self._advice.offers
        facts = offers.facts(record["counteroffers"][0])
        yield replace(self._part("offer", offers.lead(record, day)), facts=facts, style="highlight")
        for others in self._advice.other_offers(record):
            yield LetterPart("", others.paragraphs, items=others.items)
        yield LetterPart("", self._block("offer_acceptance"))

    def _us_rights(self, report: CreditReport | None) -> Iterator[LetterPart]:
        if report:
            yield replace(self._part("credit_report"), lines=report.agency.lines)
        if report and report.score is not None:
            yield replace(self._part("credit_score"), facts=self._score(report))
            yield from self._key_factors(report)
        regulator = self._creditor.regulator
        yield replace(self._part("ecoa"), lines=regulator.lines if regulator else ())

    def _eu_rights(self, report: CreditReport | None) -> Iterator[LetterPart]:
        yield self._part("automated_decision")
        if regulator := self._creditor.regulator:
            yield LetterPart("", self._block("regulator"), regulator.lines)
        if report:
            yield replace(self._part("database"), lines=report.agency.lines, facts=self._score(report))
            yield from self._key_factors(report)
        yield self._part("debt_advice")

    def _score(self, report: CreditReport) -> list[Fact]:
        if report.score is None:
            return []
        ends = [self._number(end) for end in (report.score_min, report.score_max) if end is not None]
        facts = {
            "score": self._number(report.score),
            "score_date": self._day(report.score_date) if report.score_date else "",
            "score_range": self._labels["from_to"].format(*ends) if len(ends) == 2 else "",
            "score_provider": report.score_provider or report.agency.name,
        }
        return [(self._labels[name], value) for name, value in facts.items() if value]

    def _key_factors(self, report: CreditReport) -> Iterator[LetterPart]:
        if report.score is not None and report.key_factors:
            yield LetterPart("", [self._labels["key_factors"]], items=report.key_factors)

    def _part(self, name: str, standard: str = "") -> LetterPart:
        return LetterPart(self._line(f"{name}_heading"), self._block(name, standard))

    def _line(self, name: str) -> str:
        return " ".join(" ".join(self._block(name)).split())

    def _block(self, name: str, standard: str = "") -> list[str]:
        """Return a block's paragraphs. `standard` is what the advice has to say in it."""
        text = filled(self._standard[name], self._values | {STANDARD_TEXT: standard})
        if (own := self._own_words.get(name)) is not None:
            self._empty |= {each for each in PLACEHOLDER.findall(own) if self._values.get(each) == ""}
            text = filled(own, self._values | {STANDARD_TEXT: text})
        # A name such as "Acme Bank, N.A." ends its sentence with one full stop.
        text = re.sub(r"(?<=\w\.)\.(?!\.)", "", re.sub(r"\r\n?", "\n", text).replace("\t", " "))
        return [paragraph.strip() for paragraph in re.split(r"\n\s*\n", text) if paragraph.strip()]

    def _day(self, day: date) -> str:
        return format_date(day, "long", self._catalog.locale)

    def _number(self, number: float) -> str:
        """A score is written without a separator of thousands."""
        return format_decimal(number, locale=self._catalog.locale, group_separator=False)
