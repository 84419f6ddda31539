"""The loans that a lender could offer one applicant, and which of them are approved."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
from babel.numbers import get_currency_precision

from core.arrays import Array, Indices, Mask, differs
from core.decision import Decision
from core.features.formulas import payment
from core.features.offer_terms import OfferTerms
from core.features.rules import PolicyRule, condition_from_json
from core.models.model import Model
from core.problem.followers import follow
from core.settings import Constraint, Settings

# Where a down payment is chosen apart from the amount, at most so many higher ones are tried.
MOST_DOWN_PAYMENTS = 10
SCORE = "the model's score"


class Loans(NamedTuple):
    """Loans with their `[n, F]` points. A down payment is NaN where the model has none."""

    points: Array
    amount: Array
    months: Array
    down_payment: Array
    apr: Array
    payment: Array

    def take(self, rows: Mask | Indices | list[int]) -> "Loans":
        return Loans(*[each[rows] for each in self])

    def joined(self, other: "Loans") -> "Loans":
        return Loans(*map(np.concatenate, zip(self, other, strict=True)))


class OfferGrid:
    """Every amount of the lender's grid, with every term and down payment, for the applicant at `own`.

    The lender's `offers` say how far an offer may go. A feature's direction and step are for plans.
    `obstacles` collects what has ruled loans out, in words.
    """

    def __init__(self, model: Model, decision: Decision, settings: Settings, own: Array) -> None:
        assert model.offers
        self._model, self._decision, self._settings, self._own = model, decision, settings, own
        self._schema, self._loan = model.schema, model.offers.loan
        self.offers: OfferTerms = model.offers
        self.asked, self.asked_months = float(self._loan.amounts(own)), self._loan.months(own)
        self.income = float(self._schema.monthly_income(own))
        self.terms = self.offers.terms or ([round(self.asked_months)] if self.asked_months >= 1 else [])
        self.decimals = get_currency_precision(self._schema.currency) if self._schema.currency else 2
        self.obstacles: dict[str, None] = {}
        self._line = self._loan.down_payment_line(own) if self.asked > 0 else None
        self._ways = self._list_ways()

    @property
    def loans_per_amount(self) -> int:
        return len(self._ways.points)

    @property
    def multiples(self) -> range:
        """The numbers of steps that make an amount below the one asked for, the largest first."""
        steps = self.asked / self.offers.step
        fewest = max(math.ceil(steps * self.offers.min_amount_share - 1e-9), 1)
        return range(math.ceil(steps - 1e-9) - 1, fewest - 1, -1)

    def _list_ways(self) -> Loans:
        """Return the amount asked for with each term and down payment. Followers and rates are not set."""
        loan, points, ways = self._loan, [], []
        extras = self._extra_down_payments()
        for months in self.terms:
            positions = loan.term_positions(months) or {}
            for extra in extras:
                points.append(point := self._own.copy())
                point[list(positions)] = list(positions.values())
                if extra:
                    point[loan.down_payment] += extra
                ways.append((self.asked, months, math.nan, math.nan, math.nan))
        return Loans(np.array(points), *np.array(ways, dtype=float).reshape(-1, 5).T)

    def _extra_down_payments(self) -> list[float]:
        """Return 0, and the round sums that the applicant could put down besides, for the same amount."""
        schema, column = self._schema, self._loan.down_payment
        if column is None or self._line or schema.is_dependent[column] or not schema.may_rise[column]:
            return [0]
        feature, down = schema.features[column], float(self._loan.down_payments(self._own))
        if not (down >= 0 and self.asked > 0):
            return [0]
        limits = [feature.bounds[1] - down, (1 - self.offers.min_amount_share) * self.asked]
        limits += [] if feature.max_change is None else [feature.max_change]
        limits += [] if feature.max_change_share is None else [feature.max_change_share * down]
        step, most = feature.step or self.offers.step, max(min(limits), 0)
        stride = round_stride(most / step / MOST_DOWN_PAYMENTS)
        return [number * step for number in range(0, int(most / step) + 1, stride)]

    def approved(self, amounts: Array) -> Loans:
        """Return the loans of these amounts that keep every limit, and that the model approves."""
        loans = self._at(amounts)
        follow(self._schema, loans.points, self._own)
        loans = loans._replace(down_payment=self._loan.down_payments(loans.points))
        is_left = np.ones(len(loans.amount), dtype=bool)
        for obstacle, passes in self._checks(loans):
            is_left &= self._noting(obstacle, passes | ~is_left)
        loans = loans.take(is_left)
        scores = self._model.predict(loans.points)
        if not (is_left := self._noting(SCORE, self._decision.passes(scores))).any():
            return loans.take(is_left)
        rates = self._rates(scores)
        is_left &= self._noting("a score whose tier has no rate", ~np.isnan(rates) | ~is_left)
        payments = np.round(payment(loans.amount, rates, loans.months), self.decimals)
        if share := self.offers.max_payment_to_income:
            obstacle = f"the cap on the payment, of {100 * share:g}% of income"
            is_left &= self._noting(obstacle, (payments <= share * self.income * (1 + 1e-12)) | ~is_left)
        return self._passing_at_their_rates(loans._replace(apr=rates, payment=payments).take(is_left))

    def _passing_at_their_rates(self, loans: Loans) -> Loans:
        """Return the loans that are still approved where the offer's rate is above the applicant's own.

        An offer's row keeps the applicant's rate. A model that reads it has learned that risky borrowers were
        charged more, and would approve the very loan that it has just declined, if only that were cheaper.
        """
        if (column := self._loan.rate) is None:
            return loans
        amounts, points = self._schema.features[column].amounts, loans.points.copy()
        for apr in np.unique(loans.apr).tolist():
            points[loans.apr == apr, column] = self._loan.rate_position(apr)
        passes = amounts(points[:, column]) <= amounts(self._own[column])
        if not passes.all():
            follow(self._schema, dearer := points[~passes], self._own)
            passes[~passes] = self._decision.approves(self._model.predict(dearer), dearer)
        return loans.take(self._noting("the model's score at the offer's higher rate", passes))

    def _noting(self, obstacle: str, passes: Mask) -> Mask:
        if not passes.all():
            self.obstacles[obstacle] = None
        return passes

    def _at(self, amounts: Array) -> Loans:
        """Return each of the amounts in every way. Followers are not yet set."""
        schema, loan = self._schema, self._loan
        loans = self._ways.take(np.tile(np.arange(self.loans_per_amount), len(amounts)))
        points, amounts = loans.points, np.repeat(amounts, self.loans_per_amount)
        if loan.amount is not None and not schema.is_dependent[loan.amount]:
            points[:, loan.amount] = amounts
        if self._line:
            (intercept, slope), is_less = self._line, amounts < self.asked
            down = (amounts[is_less] - intercept) / slope
            points[is_less, loan.down_payment] = down.round(0 if schema.is_integer[loan.down_payment] else 6)
        return loans._replace(amount=amounts)

    def _checks(self, loans: Loans) -> Iterator[tuple[str, Mask]]:
        """Yield each limit that needs no score, with the loans that keep it."""
        schema, points, own = self._schema, loans.points, self._own
        yield "the formula of the amount", np.abs(self._loan.amounts(points) - loans.amount) < 0.005
        is_moved = differs(points, own)
        is_outside = (points < np.fmin(schema.low, own)) | (points > np.fmax(schema.high, own))
        is_outside |= is_moved & schema.is_unknown(points) & ~schema.is_derived
        for column in np.flatnonzero(is_outside.any(0)).tolist():
            yield f"the range of {schema.names[column]}", ~is_outside[:, column]
        for name, constraint in self._settings.constraints.items():
            keeps = self._keeps(name, constraint, points) | ~is_moved[:, schema.columns[name]]
            yield f"the request's constraint on {name}", keeps
        for number, rule in enumerate(schema.rules):
            name = f"the policy {rule.code}" if isinstance(rule, PolicyRule) else f"the model's rule {number}"
            yield name, rule.holds(points, own)

    def _keeps(self, name: str, constraint: Constraint, points: Array) -> Mask:
        """Return whether each point's value of a feature is one that the applicant would change to."""
        condition = condition_from_json(name, asdict(constraint), self._schema)
        own = self._own[condition.column]
        moves = points[:, condition.column] - own
        most = math.inf if constraint.max_change is None else constraint.max_change
        if constraint.max_change_share is not None:
            most = min(most, constraint.max_change_share * abs(own))
        is_barred = np.abs(moves) > most * (1 + 1e-12)
        is_barred |= (moves > 0) & (constraint.change == "decrease")
        is_barred |= (moves < 0) & (constraint.change == "increase")
        return condition.holds(points) & ~is_barred & (constraint.change != "none")

    def _rates(self, scores: Array) -> Array:
        """Return the rate of each score's tier, or else the model's own rate, or else NaN."""
        usual = math.nan if self.offers.apr is None else self.offers.apr
        rates = np.full(len(scores), usual, dtype=float)
        for name, reaches in self._decision.tiers_reached(scores):
            rates[reaches] = self.offers.tier_aprs.get(name, usual)
        return rates


def round_stride(least: float) -> int:
    """Return the first of 1, 2, 5, 10, 20, 50 and so on that is at least this large."""
    power = 10 ** math.floor(math.log10(max(least, 1)))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
