"""What a letter to an applicant says. It comes from a stored record and the model's features alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import ROUND_FLOOR, Decimal
from typing import Any

from babel.dates import format_date

from core.answers import Change, Range, Reason
from core.explanation.sentences import Sentences
from core.features.feature import Feature
from core.features.schema import Schema
from core.languages.catalog import catalog_of
from core.languages.units import NumberFormat
from core.letters.blocks import texts_of
from core.letters.counteroffers import OfferWords, beside_offers

Record = Mapping[str, Any]

MOST_STEPS = 3


@dataclass(frozen=True)
class Section:
    heading: str | None
    paragraphs: Sequence[str] = ()
    items: Sequence[str] = ()


@dataclass(frozen=True)
class Letter:
    """`details` are the lines under the title: the date of the decision, and the lender's reference."""

    language: str
    title: str
    details: Sequence[str]
    sections: Sequence[Section]


class LetterWriter:
    """Writes in one language. `own_words` are the lender's `opening` and `closing` in that language.

    A record is the JSON of an answer, from any release, so a field that came later may be absent.
    """

    def __init__(self, schema: Schema, locale: str, own_words: Mapping[str, str | None]) -> None:
        self._catalog, self._own_words = catalog_of(locale), own_words
        self._sentences, self._words = Sentences(schema, locale, for_letter=True), self._catalog["letter"]
        self._schema, self.offers = schema, OfferWords(schema, self._catalog)
        self._blocks = texts_of(self._catalog.language)["blocks"]

    def write(self, record: Record) -> Letter:
        day, has_offer = datetime.fromisoformat(record["created_at"]).date(), record.get("counteroffers")
        details = [self._words["date"].format(format_date(day, "long", self._catalog.locale))]
        if record["reference"]:
            details.append(self._words["reference"].format(record["reference"]))
        opening = self._own_words.get("opening") or self._words["opening"]
        sections = [Section(None, [opening, self.decision(record)])]
        if has_offer:
            sections += self._offer_sections(record, day)
        if record["reasons"]:
            heading = self._blocks["offer_reasons_heading"] if has_offer else self._words["reasons"]
            sections.append(Section(heading, items=self.reasons(record)))
        if record["status"] != "already_approved":
            sections += self.plans(record)
        if outlook := self.outlook(record):
            sections.append(Section(self._words["outlook"], [outlook]))
        no_offer = self._blocks["no_other_offer"] if has_offer else self._words["no_offer"]
        closing = filter(None, [no_offer, self._own_words.get("closing")])
        sections.append(Section(None, list(closing)))
        return Letter(self._catalog.language, self._words["title"], details, sections)

    def _offer_sections(self, record: Record, day: date) -> Iterator[Section]:
        terms = [f"{label}: {value}" for label, value in self.offers.facts(record["counteroffers"][0])]
        yield Section(self._blocks["offer_heading"], [self.offers.lead(record, day)], terms)
        yield from self.other_offers(record)
        yield Section(None, [self.offers.words["accept"]])

    def other_offers(self, record: Record) -> Iterator[Section]:
        """Yield a section with the counteroffers after the first, if there are any."""
        if others := list(map(self.offers.sentence, record["counteroffers"][1:])):
            yield Section(None, [self.offers.words["several_others" if others[1:] else "others"]], others)

    def decision(self, record: Record) -> str:
        if record.get("counteroffers"):
            return self.offers.words["declined"]
        wanted, reached = record["settings"].get("tier"), record.get("input_tier")
        if record["status"] == "already_approved":
            return self._words["approved_tier" if reached else "approved"].format(tier=reached)
        declined = self._words["declined_tier" if wanted else "declined"].format(tier=wanted)
        if wanted and reached and not record.get("failed_policy"):
            return f"{declined} {self._words['other_tier'].format(tier=reached)}"
        return declined

    def reasons(self, record: Record) -> list[str]:
        reasons = (
            Reason(stored["code"], stored["features"], stored["impact"], stored.get("direction"))
            for stored in record["reasons"]
        )
        return list(dict.fromkeys(self._sentences.reason(reason, record["input"]) for reason in reasons))

    def plans(self, record: Record) -> Iterator[Section]:
        """Yield a declined applicant's plan and its alternatives, or one section that says there is none."""
        record, heading, before = beside_offers(record, self._schema), self._words["plan"], []
        if has_offer := record.get("counteroffers"):
            heading, before = self.offers.plan_heading(record), [self.offers.words["in_place"]]
        if not record["changes"]:
            yield Section(
                heading, [self.offers.words["no_plan"] if has_offer else self._words[record["status"]]]
            )
            return
        others = record["alternatives"]
        yield self._plan(heading, record, *before, is_first=True)
        for number, plan in enumerate(others, 1):
            heading = self._words["alternative_number" if len(others) > 1 else "alternative"].format(number)
            is_less_safe = (record["status"], plan["status"]) == ("robust", "not_robust") and not _asked(plan)
            yield self._plan(heading, plan, *[self._words["not_robust"]] * is_less_safe, is_first=False)

    def outlook(self, record: Record) -> str:
        """Say how far the plans can be relied on.

        Nothing is claimed for one that asks for a missing value.
        """
        record = beside_offers(record, self._schema)
        claimed = [plan for plan in (record, *record["alternatives"]) if plan["changes"] and not _asked(plan)]
        return " ".join(self._outlook(record, claimed)) if claimed else ""

    def _steps(self, plan: Record) -> list[str]:
        return self._sentences.steps(list(map(change_of, plan["changes"])), plan.get("months"))

    def _plan(self, heading: str, plan: Record, *before: str, is_first: bool) -> Section:
        """A wait that would be a fourth step stands before the others, as the time in which they are made."""
        steps, paragraphs = self._steps(plan), list(before)
        changes = list(map(change_of, plan["changes"]))
        if len(steps) > MOST_STEPS and self._sentences.waiting(changes, plan.get("months")):
            paragraphs.append(steps.pop())
        if not plan.get("months") and all(map(self._is_immediate, changes)):
            paragraphs.append(self._words["at_once"])
        return Section(heading, [*paragraphs, self._introduction(plan, steps, is_first=is_first)], steps)

    def _feature(self, change: Change) -> Feature:
        return self._sentences.terms(change.feature).feature

    def _is_immediate(self, change: Change) -> bool:
        entry = self._feature(change).meaning_entry
        return change.follows or bool(entry and entry.changes == "chosen" and not change.by_itself)

    def _introduction(self, plan: Record, steps: Sequence[str], *, is_first: bool) -> str:
        if asked := _asked(plan):
            first = "steps_ask" if asked == len(steps) else "steps_ask_more"
            return self._words[first if is_first else "alternative_ask"]
        now, later = ("steps", "steps_later") if is_first else ("alternative_steps", "alternative_later")
        months = plan.get("months") or 0
        takes_time = months and any(self._takes_time(change_of(stored)) for stored in plan["changes"])
        return self._words[later if takes_time else now].format(
            steps=self._catalog.counted("steps", len(steps)),
            months=self._catalog.counted("plan_months", months),
        )

    def _takes_time(self, change: Change) -> bool:
        feature = self._feature(change)
        return bool(change.by_itself or feature.per_month or feature.ages_by or feature.meaning)

    def _outlook(self, record: Record, claimed: Sequence[Record]) -> Iterator[str]:
        """`claimed` are the plans that are said to pass today. A promise is for the first plan alone."""
        yield self._words["updates"]
        if (promise := record["promise"]) and not _asked(record):
            share = Decimal(str(promise["validity"])).quantize(Decimal("0.001"), ROUND_FLOOR)
            kind = promise.get("retrain_on") or ("simulated" if promise.get("basis") == "refits" else None)
            message = self._words[f"promise_{kind}" if kind else "promise"]
            yield message.format(share=NumberFormat(self._catalog, "share")(share))
            if record["alternatives"]:
                yield self._words["promise_first"]
        else:
            yield self._words["untested" if record["settings"]["tau"] == 1 else claimed[0]["status"]]
        if any(plan.get("ranges_proved") is False for plan in claimed):
            yield self._words["sampled"]


def _asked(plan: Record) -> int:
    """How many values a plan asks the applicant to supply."""
    return sum(change["before"] is None for change in plan["changes"])


def change_of(stored: Record) -> Change:
    """Return a stored change, without its sentence."""
    within, marks = stored.get("range"), (stored.get(name, False) for name in ("by_itself", "follows"))
    return Change(
        stored["feature"], stored["before"], stored["after"], "", within and Range(**within), *marks
    )
