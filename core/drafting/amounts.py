"""Work out how a table counts its money: in ones or in thousands, and for a month or for a year."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from core.drafting.recognition import Evidence, Guess
from core.meanings.concepts import MONTHS_IN

# Where nothing else gives the period, a median income from here on is taken for that of a year.
LEAST_YEARLY_INCOME = 15_000
# A monthly payment or rent is more than this share of a month's income, and less of a year's.
PAYMENT_SHARE = 0.035
MONTHLY_PAYMENTS = ("loan_payment", "housing_cost", "debt_payments")
# A median income is in thousands if it is below the first of these, or below the second and that of a year.
# Below the third, a year's income is in a unit that cannot be told.
LEAST_INCOME, LEAST_STATED_YEARLY, LEAST_IN_THOUSANDS = 100, 500, 10
# A loan that comes to less than this for each month of its term is in thousands.
LEAST_PAYMENT = 3
# Beside an income in thousands, an amount is in thousands too unless it is so many times as large.
MOST_INCOMES = 10
PROPERTY = ("property_value", "mortgage_balance")


@dataclass(frozen=True)
class Counting:
    """How a column counts money. Its `size` is 1 or 1000, or None where the unit cannot be told."""

    size: int | None = 1
    per: str | None = None


def stated_period(guess: Guess) -> str | None:
    return next((each for each in guess.reading.concepts if each in ("week", "month", "year")), None)


def countings(guesses: Mapping[str, Guess], columns: Mapping[str, Evidence]) -> dict[str, Counting]:
    """Return how each column of amounts counts, by its name."""
    numeric = {name: g for name, g in guesses.items() if g.fit != "coded" and len(columns[name].numbers)}
    first = {guess.meaning.name: name for name, guess in reversed(numeric.items())}
    typical = {meaning: columns[name].typical for meaning, name in first.items()}
    income = numeric[first["income"]] if "income" in first else None
    income_size = _income_size(income, typical["income"]) if income else 1

    sizes: dict[str, int | None] = {}
    for name, guess in numeric.items():
        meaning, own = guess.meaning, columns[name].typical
        if meaning.unit != "money":
            continue
        if guess.reading.has("thousands"):
            sizes[name] = 1000
        elif meaning.name == "income":
            sizes[name] = _income_size(guess, own)
        elif meaning.loan == "amount" and own < LEAST_PAYMENT * typical.get("loan_term", 0):
            sizes[name] = 1000
        elif (
            income_size != 1
            and own < MOST_INCOMES * typical["income"]
            and meaning.name not in MONTHLY_PAYMENTS
        ):
            sizes[name] = income_size
        else:
            sizes[name] = None if guess.fit == "small" else 1
    if sizes.get(first.get("loan_amount", "")) == 1000:
        # What a loan finances is counted as the loan is.
        for name in (first[each] for each in ("price", *PROPERTY) if each in first):
            sizes[name] = (
                1000 if columns[name].typical < MOST_INCOMES * typical["loan_amount"] else sizes[name]
            )

    def period(name: str) -> str:
        guess, amount = numeric[name], columns[name].typical * (sizes[name] or 1)
        if stated := stated_period(guess):
            return stated
        if not guess.meaning.name.endswith("income"):
            return "month"
        if guess.meaning.name != "income":
            return period(first["income"]) if income else "month"
        for meaning in (each for each in MONTHLY_PAYMENTS if each in first):
            if stated_period(numeric[first[meaning]]) in (None, "month"):
                return "month" if typical[meaning] > PAYMENT_SHARE * amount else "year"
        return "year" if amount >= LEAST_YEARLY_INCOME else "month"

    return {
        name: Counting(size, period(name) if numeric[name].meaning.is_periodic else None)
        for name, size in sizes.items()
    }


def _income_size(guess: Guess, typical: float) -> int | None:
    if guess.reading.has("thousands"):
        return 1000
    if (period := stated_period(guess)) in ("week", "month"):
        return 1 if typical >= LEAST_IN_THOUSANDS else None
    if typical >= (LEAST_STATED_YEARLY if period else LEAST_INCOME):
        return 1
    return 1000 if typical >= LEAST_IN_THOUSANDS else None


def high_monthly_income(column: Evidence, counting: Counting) -> float:
    """Return the monthly income that nine applicants in ten stay within, in ones of the currency."""
    months = MONTHS_IN[counting.per or "month"]
    return float(np.quantile(column.numbers, 0.9)) * (counting.size or 1) / months
