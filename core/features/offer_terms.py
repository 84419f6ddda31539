"""The terms on which a lender makes counteroffers: a model's `offers`, and the rates of its tiers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from core.errors import inside, require
from core.features.feature import is_number
from core.features.loan import Loan
from core.features.schema import Schema

MAX_TERMS, MAX_TERM_MONTHS = 24, 600
MAX_VALID_DAYS = 365
# A higher rate is most likely a percentage, such as 12 for 0.12.
MAX_APR = 1


@dataclass(frozen=True, kw_only=True)
class OfferTerms:
    """The fields of a model's `offers`. `tier_aprs` has the rate of each tier that has its own.

    Where `terms` is empty, an offer has the term that was asked for.
    """

    loan: Loan
    tier_aprs: Mapping[str, float]
    apr: float | None = None
    terms: Sequence[int] = ()
    step: float = 100
    min_amount_share: float = 0.5
    max_payment_to_income: float | None = None
    valid_days: int = 30

    @classmethod
    def from_json(cls, fields: Mapping[str, Any], tiers: Sequence[Mapping[str, Any]], schema: Schema) -> Self:
        loan, given = Loan(schema), {name: value for name, value in fields.items() if value is not None}
        for number, tier in enumerate(tiers):
            _check_apr(tier.get("apr"), f"tiers.{number}.apr", schema, loan)
        tier_aprs = {tier["name"]: tier["apr"] for tier in tiers if tier.get("apr") is not None}
        given["terms"] = list(dict.fromkeys(given.get("terms") or loan.named_terms))
        offers = cls(loan=loan, tier_aprs=tier_aprs, **given)
        with inside("offers"):
            offers._check(schema)
            offers._check_terms(schema)
        return offers

    @property
    def rates(self) -> list[float]:
        """Every rate that an offer can have."""
        return sorted({*self.tier_aprs.values(), *([] if self.apr is None else [self.apr])})

    def _check(self, schema: Schema) -> None:
        message = "Give a number the meaning loan_amount, or two the meanings price and down_payment."
        require(self.loan.has_amount, "", f"An offer changes the loan's amount. {message}")
        in_ones = all(schema.features[column].money_size == 1 for column in schema.money.loan.values())
        require(
            in_ones, "", "An offer needs the loan's amounts in ones of the currency, and not in thousands."
        )
        _check_apr(self.apr, "apr", schema, self.loan)
        require(is_number(self.step) and self.step >= 1e-6, "step", "Must be above 0.")
        is_whole = self.loan.amount is not None and schema.is_integer[self.loan.amount]
        require(self.step % 1 == 0 or not is_whole, "step", "The amount is an integer, so this must be one.")
        for name in ("min_amount_share", "max_payment_to_income"):
            share = getattr(self, name)
            require(share is None or (is_number(share) and 0 < share <= 1), name, "Must be above 0, up to 1.")
        message = "It is a share of the applicant's income. Give a feature the meaning 'income'."
        has_income = schema.money.income is not None
        require(has_income or self.max_payment_to_income is None, "max_payment_to_income", message)
        is_soon = self.valid_days in range(1, MAX_VALID_DAYS + 1)
        require(is_soon, "valid_days", f"Must be a whole number from 1 to {MAX_VALID_DAYS}.")

    def _check_terms(self, schema: Schema) -> None:
        loan, named = self.loan, ", ".join(map(str, self.loan.named_terms))
        message = "No feature has the meaning loan_term, so list the terms that you offer, in months."
        require(self.terms or loan.has_term, "terms", message)
        require(len(self.terms) <= MAX_TERMS, "terms", f"List at most {MAX_TERMS} terms.")
        for number, months in enumerate(self.terms):
            field, is_whole = f"terms.{number}", months in range(1, MAX_TERM_MONTHS + 1)
            require(is_whole, field, f"Must be a whole number of months, from 1 to {MAX_TERM_MONTHS}.")
            positions = loan.term_positions(months)
            fits = positions is not None and all(
                schema.low[column] <= position <= schema.high[column]
                for column, position in positions.items()
            )
            remedy = f"Its terms are {named}." if named else "See the values of the feature that is its term."
            require(fits, field, f"The model cannot be given a term of {months} months. {remedy}")
        message = f"The model has columns for {named} months, so only one other term can be all of them 0."
        require(not loan.is_one_hot or len({*self.terms} - {*loan.named_terms}) <= 1, "terms", message)


def _check_apr(apr: float | None, field: str, schema: Schema, loan: Loan) -> None:
    if apr is None:
        return
    require(
        is_number(apr) and 0 <= apr <= MAX_APR, field, f"Must be from 0 to {MAX_APR}. For 12%, give 0.12."
    )
    if loan.rate is not None:
        message = f"The model reads the rate as '{schema.names[loan.rate]}', which cannot have this value."
        require(loan.rate_position(apr) is not None, field, message)


def can_offer(definition: Mapping[str, Any]) -> bool:
    """Return whether a model's definition has `offers`, and a rate for them."""
    offers, tiers = definition.get("offers"), definition.get("tiers") or ()
    return offers is not None and any(each.get("apr") is not None for each in (offers, *tiers))


def require_offers(is_able: object) -> None:
    """Refuse the setting `counteroffers` for a model that cannot make any."""
    message = "The model has no rate to offer loans at. Give it offers with an apr, in a new revision."
    require(is_able, "counteroffers", message)
