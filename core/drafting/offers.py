"""Draft the terms of a model's counteroffers. No table says at which rate the lender would lend today."""

import numpy as np

from core.drafting.draft import Draft
from core.drafting.limits import Fields
from core.errors import InputError
from core.features.loan import Loan
from core.features.money import MAX_PAYMENT_TO_INCOME
from core.features.offer_terms import OfferTerms
from core.features.schema import Schema

# A drafted model's answers have up to so many offers, once it has a rate.
COUNTEROFFERS = 3
# The terms in months where the model has none.
USUAL_TERMS = [36, 60]
# The lender is taken to offer the commonest terms of its table, where each has this share of the loans.
MOST_TERMS, LEAST_SHARE = 6, 0.05
WHICH_RATE = (
    "At which yearly rate would you make a counteroffer? Set `offers.apr`, such as 0.12 for 12%. Until then "
    "answers have none, and a request that asks for some is refused. Set it before you make a promise, since "
    "plans are then for the full loan."
)


def draft_offers(draft: Draft) -> tuple[Fields | None, list[str]]:
    """Return `offers` that lack only their `apr`, with notes on them, if the model has a loan to change."""
    schema = Schema.from_json(draft.features, draft.rules)
    if not (loan := Loan(schema)).has_amount:
        return None, []
    steps = (schema.features[c].step for c in (loan.amount, loan.down_payment, loan.price) if c is not None)
    income = schema.money.income
    has_income = income is not None and not schema.has_levels[income]
    offers: Fields = {
        "apr": None,
        "terms": _terms(draft, schema, loan),
        "step": next(filter(None, steps), _round_step(schema, loan)),
        "min_amount_share": OfferTerms.min_amount_share,
        **({"max_payment_to_income": MAX_PAYMENT_TO_INCOME} if has_income else {}),
        "valid_days": OfferTerms.valid_days,
    }
    try:
        OfferTerms.from_json(offers, (), schema)
    except InputError as error:
        return None, [f"No terms for counteroffers were drafted. {error}"]
    notes = {
        "The model has no term, so `offers.terms` are a guess.": not loan.has_term,
        "A term that has no one-hot column of its own must be added to `offers.terms`.": loan.is_one_hot,
        "The model has no income, so no share of it caps an offer's payment.": not has_income,
        "The model reads the rate, so an offer must also pass at yours, if it is higher.": loan.rate
        is not None,
    }
    return offers, [" ".join([WHICH_RATE, *(note for note, applies in notes.items() if applies)])]


def _terms(draft: Draft, schema: Schema, loan: Loan) -> list[int]:
    """Return the terms that the model names, or else the commonest in the table. It may be none."""
    if not loan.has_term:
        return USUAL_TERMS
    column = schema.money.loan["term"]
    data = next((each for each in draft.columns if each.name == schema.names[column]), None)
    if loan.is_one_hot or schema.has_levels[column] or data is None:
        return loan.named_terms
    values, counts = np.unique(data.values[np.isfinite(data.values)], return_counts=True)
    common = [each for each in np.argsort(-counts)[:MOST_TERMS] if counts[each] >= LEAST_SHARE * counts.sum()]
    points = np.tile(schema.low, (len(common), 1))
    points[:, column] = values[common]
    return sorted({int(months) for months in map(loan.months, points) if months >= 1 and months.is_integer()})


def _round_step(schema: Schema, loan: Loan) -> float:
    """Return a power of ten that goes some hundred times into the largest amount."""
    largest = schema.high[loan.price if loan.amount is None else loan.amount]
    return 10 ** max(len(f"{largest:.0f}") - 3, 0)
