"""Choose a few of the approved loans that are really different, so that each is best in some way."""

from collections.abc import Iterator

import numpy as np

from core.offers.grid import Loans

# Offers of one term are alike unless their amounts, payments or down payments differ by this share.
DIFFERENT = 0.1
# Or unless their yearly rates differ by this much.
DIFFERENT_APR = 0.005


def choose(loans: Loans, asked_months: float, count: int) -> list[int]:
    """Return the rows of up to `count` loans, the largest amount first."""
    chosen: list[int] = []
    for row in _best_in_each_way(loans, asked_months) if len(loans.amount) else ():
        if len(chosen) < count and not any(_is_needless(loans, row, other) for other in chosen):
            chosen.append(row)
    return sorted(chosen, key=lambda row: -loans.amount[row])


def _best_in_each_way(loans: Loans, asked_months: float) -> Iterator[int]:
    """Yield rows in the order of their use to the applicant. A row may come more than once.

    Of loans of one amount, the best takes the least down, and then has the term nearest to that asked for.
    """
    down, detour = np.nan_to_num(loans.down_payment), np.nan_to_num(np.abs(loans.months - asked_months))
    order = np.lexsort((loans.payment, detour, down, -loans.amount))
    yield int(order[0])
    for wanted in (down == down.min(), loans.months == asked_months, loans.apr == loans.apr.min()):
        yield from order[wanted[order]][:1].tolist()
    yield int(order[np.lexsort((down[order], loans.payment[order]))[0]])
    for kinds in (loans.months, loans.apr):
        yield from order[np.sort(np.unique(kinds[order], return_index=True)[1])].tolist()


def _is_needless(loans: Loans, row: int, other: int) -> bool:
    """Return whether two loans are alike, or one of them is worse than the other in every way."""
    pair = loans.take([row, other])
    amount, payment, down = (
        pair.amount.tolist(),
        pair.payment.tolist(),
        np.nan_to_num(pair.down_payment).tolist(),
    )
    costs = [[-each for each in amount], payment, (pair.payment * pair.months).tolist(), down]
    if all(first >= second for first, second in costs) or all(first <= second for first, second in costs):
        return True
    is_near = all(abs(each[0] - each[1]) <= DIFFERENT * max(each) for each in (amount, payment))
    is_near &= abs(down[0] - down[1]) <= DIFFERENT * max(amount)
    return is_near and pair.months[0] == pair.months[1] and abs(pair.apr[0] - pair.apr[1]) < DIFFERENT_APR
