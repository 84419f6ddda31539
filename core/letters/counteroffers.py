"""What a letter says of counteroffers, and which plans are still of use to an applicant who has one."""

from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from babel.dates import format_date

from core.features.loan import Loan
from core.features.schema import Schema
from core.languages.catalog import Catalog
from core.languages.units import NumberFormat, is_currency
from core.letters.blocks import texts_of

# The JSON of an answer, or of one of its plans or offers.
Json = Mapping[str, Any]


class OfferWords:
    """Writes a record's counteroffers in one language."""

    def __init__(self, schema: Schema, catalog: Catalog) -> None:
        self._schema, self._catalog, self.words = schema, catalog, texts_of(catalog.language)["offers"]
        units = (schema.features[column].unit for column in schema.money.loan.values())
        currency = schema.currency or next((unit for unit in units if unit and is_currency(unit)), None)
        self._money, self._share = NumberFormat(catalog, currency), NumberFormat(catalog, "share")

    def deadline(self, record: Json, day: date) -> str:
        """Return the last day on which the offers in a letter of this day can be accepted."""
        return format_date(day + timedelta(record["offer_valid_days"]), "long", self._catalog.locale)

    def lead(self, record: Json, day: date) -> str:
        """Say what the largest offer is, and until when it stands."""
        figures = self._figures(record["counteroffers"][0])
        lead = self.words["lead_down" if "down_payment" in figures else "lead"]
        return lead.format(**figures, deadline=self.deadline(record, day))

    def facts(self, offer: Json) -> list[tuple[str, str]]:
        """Return an offer's terms, each with its label."""
        return [(self.words[name], text) for name, text in self._figures(offer).items()]

    def sentence(self, offer: Json) -> str:
        """Return an offer's terms in one sentence."""
        figures = self._figures(offer)
        return self.words["sentence_down" if "down_payment" in figures else "sentence"].format(**figures)

    def plan_heading(self, record: Json) -> str:
        """Return the heading of the plan that follows the offers."""
        return self.words["larger_loan" if _changes_loan(record, self._schema) else "same_loan"]

    def _figures(self, offer: Json) -> dict[str, str]:
        def money(name: str) -> str:
            return self._money(Decimal(str(offer[name])))

        return {
            "amount": money("amount"),
            **({"down_payment": money("down_payment")} if offer["down_payment"] else {}),
            "term": self._catalog.counted("months", offer["term_months"]),
            "apr": self._share(Decimal(str(offer["apr"]))),
            "monthly_payment": money("monthly_payment"),
            "total_repayment": money("total_repayment"),
        }


def beside_offers(record: Json, schema: Schema) -> Json:
    """Return the record without the plans that lead to another loan which is no larger than today's offer.

    The promise and the status are those of the first plan, so its alternatives go with it.
    """
    if not record.get("counteroffers"):
        return record

    def is_of_use(plan: Json) -> bool:
        if not _changes_loan(plan, schema):
            return True
        amount = Loan(schema).amounts(schema.point(plan["counterfactual"]))
        return bool(amount > record["counteroffers"][0]["amount"])

    if not is_of_use(record):
        return {**record, "changes": [], "alternatives": []}
    return {**record, "alternatives": list(filter(is_of_use, record["alternatives"]))}


def _changes_loan(plan: Json, schema: Schema) -> bool:
    return any(schema.money.is_loan[schema.columns[change["feature"]]] for change in plan["changes"])
