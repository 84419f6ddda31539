"""Find a declined applicant's counteroffers, or say what is in the way.

The first offer is exactly the largest amount on the lender's grid that is approved. A model may decline a
smaller loan and approve a larger one, so no amount above it is skipped. A large grid is first tried at round
amounts, which give the other offers and leave only the amounts above the best of them to be tried.
"""

import math
from dataclasses import replace

import numpy as np

from core.answers import NO_COUNTEROFFER, Answer, Counteroffer, Notice
from core.arrays import Array
from core.features.feature import Row
from core.offers.choice import choose
from core.offers.grid import SCORE, Loans, OfferGrid, round_stride
from core.problem.evaluator import Evaluator
from core.risk.source import RiskSource
from core.settings import Settings
from core.verification import verify_today

# About so many loans are tried at round amounts, and so many of the rest at a time.
FIRST_LOANS, LATER_LOANS = 256, 1024
MAX_LOANS = 200_000


def with_counteroffers(answer: Answer, source: RiskSource, settings: Settings) -> Answer:
    """Return a declined applicant's answer with its offers, or with a warning that says why it has none."""
    if answer.status == "already_approved":
        return answer
    own = source.model.schema.point(answer.input)
    grid = OfferGrid(source.model, source.decision, settings, own)
    if not (cause := _why_untried(grid)):
        if offers := _Search(grid, Evaluator(source), answer.input, own, settings.counteroffers).run():
            return replace(answer, counteroffers=offers, offer_valid_days=grid.offers.valid_days)
        cause = (
            f"Every amount down to {100 * grid.offers.min_amount_share:g}% of that asked for was tried, with "
            f"every term. In the way: {'; '.join(grid.obstacles or [SCORE])}."
        )
    notice = Notice(NO_COUNTEROFFER, f"No loan can be offered today. {cause}")
    return replace(answer, warnings=[*answer.warnings, notice])


def _why_untried(grid: OfferGrid) -> str | None:
    if not grid.asked > 0:
        return "The amount asked for is missing, or is not above 0."
    if not grid.terms:
        return "The term asked for is missing, and the model's offers list no terms."
    if grid.offers.max_payment_to_income and math.isnan(grid.income):
        return "The applicant's income is missing, so the cap on payment to income cannot be checked."
    if (grid.multiples.start - grid.multiples.stop) * grid.loans_per_amount > MAX_LOANS:
        return f"There are more than {MAX_LOANS:,} loans to try. Check the amount, or raise offers.step."
    return None


class _Search:
    """The search for one applicant's offers. `own` is the point of their row."""

    def __init__(self, grid: OfferGrid, evaluator: Evaluator, row: Row, own: Array, count: int) -> None:
        self._grid, self._evaluator, self._row, self._own, self._count = grid, evaluator, row, own, count

    def run(self) -> list[Counteroffer]:
        grid, multiples = self._grid, np.array(self._grid.multiples)
        amounts = np.round(multiples * grid.offers.step, 9)
        is_round = multiples % round_stride(len(amounts) * grid.loans_per_amount / FIRST_LOANS) == 0
        loans, offers = self._verified(grid.approved(np.append(grid.asked, amounts[is_round])))
        largest = offers[0].amount if offers else 0
        rest, size = amounts[~is_round & (amounts > largest)], max(LATER_LOANS // grid.loans_per_amount, 1)
        for start in range(0, len(rest), size):
            if len((more := grid.approved(rest[start : start + size])).amount):
                loans, offers = self._verified(loans.joined(more))
            if offers and offers[0].amount >= rest[start : start + size][-1]:
                break
        return offers

    def _verified(self, loans: Loans) -> tuple[Loans, list[Counteroffer]]:
        """Choose offers until all of them pass verification. Return the loans left, and the offers."""
        while rows := choose(loans, self._grid.asked_months, self._count):
            offers = self._offers(loans.take(rows))
            if all(offers):
                return loans, [offer for offer in offers if offer]
            failed = [row for row, offer in zip(rows, offers, strict=True) if not offer]
            loans = loans.take(np.delete(np.arange(len(loans.amount)), failed))
        return loans, []

    def _offers(self, loans: Loans) -> list[Counteroffer | None]:
        """Return each loan as an offer, or None where it fails verification or its tier has another rate."""
        terms, offers = self._grid.offers, list[Counteroffer | None]()
        verified = verify_today(self._evaluator, self._row, self._own, loans.points)
        for approval, *figures in zip(verified, *(each.tolist() for each in loans[1:]), strict=True):
            amount, months, down, apr, payment = figures
            if not approval or terms.tier_aprs.get(approval.tier or "", terms.apr) != apr:
                offers.append(None)
                continue
            offer = Counteroffer(
                amount=amount,
                term_months=int(months),
                down_payment=None if math.isnan(down) else round(down, self._grid.decimals),
                apr=apr,
                monthly_payment=payment,
                # Without interest, the last payment makes up for the rounding of the others.
                total_repayment=round(payment * months, self._grid.decimals) if apr else amount,
                score=approval.score,
                tier=approval.tier,
                input=approval.row,
            )
            offers.append(offer)
        return offers
