"""What a plan asks of an applicant's money: the sum that its steps take, and the loan's monthly payment.

The features' meanings say which of them are the income, the debts, the savings and the parts of the loan.
"""

from collections.abc import Sequence

import numpy as np

from core.arrays import Array
from core.features.feature import MONTHS_IN, Feature

# No plan raises the loan's payment above this share of the applicant's income.
MAX_PAYMENT_TO_INCOME = 0.2
# Where the income is not known, no plan raises the payment by more than this share of it.
MAX_PAYMENT_RISE = 0.25
# The meanings that measure the payment.
PAYMENTS = ("loan_payment", "payment_to_income")
# The parts of a loan that pays for a purchase.
PURCHASE = {"amount", "price", "down_payment"}


class Money:
    """The features of a model that stand for money. `budget_share` is its `monthly_budget_share`."""

    def __init__(self, features: Sequence[Feature], budget_share: float | None) -> None:
        self._features, self.budget_share = features, budget_share
        entries = {c: f.meaning_entry for c, f in enumerate(features) if f.meaning_entry}
        is_own = np.array([not (f.follows or f.derived) for f in features])
        # The first column of each part of the loan, such as "amount" and "term".
        self.loan = {entry.loan: c for c, entry in reversed(entries.items()) if entry.loan}
        self.income = next((c for c, entry in entries.items() if entry.name == "income"), None)
        # Which features the applicant chooses with the loan, and which are their earnings.
        self.is_loan, self.is_earned = np.zeros((2, len(features)), dtype=bool)
        # −1 for a debt, whose fall takes money, and 1 for savings, whose rise does.
        self.spending_signs = np.zeros(len(features))
        for column, entry in entries.items():
            self.is_loan[column] = is_own[column] and entry.loan is not None
            self.is_earned[column] = is_own[column] and entry.changes == "earned"
            if entry.takes_money and is_own[column] and not features[column].has_levels:
                self.spending_signs[column] = 1 if entry.changes == "saved" else -1
        self.sizes = np.array([feature.money_size for feature in features])
        self._spent = np.flatnonzero(self.spending_signs)
        # The model would not see a higher payment if it reads the payment in a column that does not follow.
        self._may_raise_payment = not any(
            is_own[column] and features[column].change == "none" and entry.name in PAYMENTS
            for column, entry in entries.items()
        )
        # With a price and no down payment, what is not borrowed is put down.
        has_price = {"amount", "price"} <= self.loan.keys() and "down_payment" not in self.loan
        has_own_price = has_price and not features[self.loan["price"]].follows
        # So it is with a loan to value and no price, since the value that is financed stays.
        has_ratio = any(entry.name == "loan_to_value" for entry in entries.values())
        self.has_implied_price = has_ratio and self.loan.keys() & PURCHASE == {"amount"}
        # The columns of the price and the amount, as far as they imply a down payment.
        parts = ("price", "amount") if has_own_price else ("amount",) if self.has_implied_price else ()
        self.down_payment_columns: dict[str, int] = {
            part: c for part, c in self.loan.items() if part in parts
        }
        # The columns that `payment` reads, and the factor that makes it monthly. There are none if no plan
        # can change the payment.
        self.payment_columns, self.payment_factor = list[int](), 1.0
        if "payment" in self.loan and features[self.loan["payment"]].follows:
            self.payment_columns = [self.loan["payment"]]
            self.payment_factor /= MONTHS_IN[features[self.loan["payment"]].per or "month"]
        elif {"amount", "term"} <= self.loan.keys():
            self.payment_columns = [self.loan["amount"], self.loan["term"]]
            self.payment_factor /= 12 if features[self.loan["term"]].unit == "years" else 1

    def monthly_income(self, points: Array) -> Array:
        """Return the monthly income at each point, or NaN where it is not known."""
        if self.income is None:
            return np.full(points.shape[:-1], np.nan)
        return self._amounts(points, self.income) / MONTHS_IN[self._features[self.income].per or "month"]

    def budget(self, own: Array, months: Array) -> Array:
        """Return what applicants can put towards a plan of these months, or NaN where that is not known."""
        return (self.budget_share or np.nan) * np.maximum(self.monthly_income(own), 0) * months

    def spending(self, points: Array, origin: Array) -> Array:
        """Return the money that it takes to go from the origin to each point."""
        moves = (points[..., self._spent] - origin[..., self._spent]) * self.spending_signs[self._spent]
        spending = np.fmax(moves, 0) @ self.sizes[self._spent]
        if self.down_payment_columns:
            spending = spending + np.fmax(self._down_payment(points) - self._down_payment(origin), 0)
        return spending

    def _down_payment(self, points: Array) -> Array:
        """Return the down payment. Where the price is only implied, just its differences mean anything."""
        price = 0 if self.has_implied_price else self._amounts(points, self.loan["price"])
        return price - self._amounts(points, self.loan["amount"])

    def payment(self, points: Array) -> Array:
        """Return the loan's monthly payment. Where no feature follows it, it is the amount over the term."""
        whole, *term = (self._amounts(points, column) for column in self.payment_columns)
        return self.payment_factor * (whole / np.where(term[0] > 0, term[0], np.nan) if term else whole)

    def highest_payment(self, own: Array) -> Array:
        """Return the highest payment that a plan may bring. The one that was asked for is always allowed."""
        payment, income = self.payment(own), self.monthly_income(own)
        most = np.where(np.isnan(income), (1 + MAX_PAYMENT_RISE) * payment, MAX_PAYMENT_TO_INCOME * income)
        return np.maximum(payment, most) if self._may_raise_payment else payment

    def _amounts(self, points: Array, column: int) -> Array:
        return self._features[column].amounts(points[..., column]) * self.sizes[column]
