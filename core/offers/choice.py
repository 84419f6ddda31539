"""Choose a few of the approved loans that are really different, so that each is best in some way."""

import math
from collections.abc import Iterator
from operator import le
from typing import NamedTuple

import numpy as np

from core.offers.grid import Loans

# Offers of one term are alike unless their amounts or down payments differ by this share of the amount.
DIFFERENT = 0.1
# Or unless their yearly rates differ by this much.
DIFFERENT_APR = 0.005


class OfferFigures(NamedTuple):
    """What an applicant compares loans by."""

    amount: float
    months: float
    down_payment: float
    apr: float
    payment: float

    @property
    def costs(self) -> tuple[float, ...]:
        """The ways in which a loan can be better than another. In each of them, less is better."""
        return -self.amount, self.payment, self.payment * self.months, self.down_payment


def choose(loans: Loans, asked_months: float, count: int) -> list[int]:
    """Return the rows of up to `count` loans, the largest amount first."""
    loans, chosen = loans._replace(down_payment=np.fmax(loans.down_payment, 0)), dict[int, OfferFigures]()
    for row in dict.fromkeys(_best_in_each_way(loans, asked_months)) if len(loans.amount) else ():
        figures = OfferFigures(*(each.item(row) for each in loans[1:]))
        if len(chosen) < count and not any(_is_needless(figures, other) for other in chosen.values()):
            chosen[row] = figures
    return sorted(chosen, key=lambda row: -chosen[row].amount)


def _best_in_each_way(loans: Loans, asked_months: float) -> Iterator[int]:
    """Yield rows in the order of their use to the applicant. A row may come more than once.

    Of loans of one amount, the best takes the least down, and then has the term nearest to that asked for.
    """
    down, detour = loans.down_payment, np.fmax(np.abs(loans.months - asked_months), 0)
    order = np.lexsort((loans.payment, detour, down, -loans.amount))
    yield int(order[0])
    for wanted in (down == down.min(), loans.months == asked_months, loans.apr == loans.apr.min()):
        yield from order[wanted[order]][:1].tolist()
    yield int(order[np.lexsort((down[order], loans.payment[order]))[0]])
    for kinds in (loans.months, loans.apr):
        yield from order[np.sort(np.unique(kinds[order], return_index=True)[1])].tolist()


def _is_needless(one: OfferFigures, other: OfferFigures) -> bool:
    """Return whether two loans are alike, or one of them is worse than the other in every way."""
    if all(map(le, one.costs, other.costs)) or all(map(le, other.costs, one.costs)):
        return True
    return (
        one.months == other.months
        and abs(one.apr - other.apr) < DIFFERENT_APR
        and math.isclose(one.amount, other.amount, rel_tol=DIFFERENT)
        and abs(one.down_payment - other.down_payment) <= DIFFERENT * max(one.amount, other.amount)
    )
