"""The lever solver's shortcuts, each against the longer way."""

from dataclasses import replace

import numpy as np
import pytest

from core import Explainer, Schema, Settings
from core.problem.constraints import Constraints
from core.problem.limits import FeatureLimits
from core.solvers.levers import grids
from core.solvers.levers.limits import fit_together
from tests.core.loans import LOAN, ROW, SOONEST, feature, linear

AMOUNT = feature("amount", "loan_amount", 50_000, step=100)
INCOME = feature("income", "income", 200_000, per="year", change="none")
YEARS = feature("term", "loan_term", 7, kind="integer", unit="years", change="any")
DEBT = feature("debt", "revolving_balance", 20_000, step=100, special_values=[3000])
LOANS = {
    "a payment that follows": (LOAN, list((ROW | {"term": 1, "annual_inc": 15_000}).values()), []),
    "a term in years": ([AMOUNT, YEARS, INCOME], [30_000, 5, 36_000], []),
    "a price": (
        [AMOUNT, feature("price", "price", 60_000, step=500), INCOME],
        [20_000, 25_000, 60_000],
        [],
    ),
    "a loan to value": (
        [AMOUNT, feature("ltv", "loan_to_value", 2, follows="was(ltv) * amount / was(amount)"), INCOME],
        [20_000, 0.9, 60_000],
        [],
    ),
    "a rule and a special value": (
        [AMOUNT, DEBT, INCOME],
        [9000, 4000, 60_000],
        [{"kind": "linear", "terms": {"amount": 1, "debt": -2}, "max": 1000}],
    ),
}


@pytest.mark.parametrize(("features", "own", "rules"), LOANS.values(), ids=LOANS)
def test_a_grid_keeps_just_the_feasible_points(features, own, rules, monkeypatch):
    limits = FeatureLimits(Schema.from_json(features, rules, monthly_budget_share=0.1), Settings(months=12))
    times = Constraints(limits, np.array([own], dtype=float)).over(np.array([0, 3, 12]))
    monkeypatch.setattr(grids, "fit_together", lambda problem, room, points, rows: np.ones(len(rows), bool))
    every = grids.Grids(times)
    points, rows, costs = grids.Grid(every, 0, 3).points(10)
    is_feasible = times.take(rows).is_feasible(points)
    np.testing.assert_array_equal(fit_together(times, every.room, points, rows), is_feasible)
    assert 0 < is_feasible.mean() < 1 and costs == pytest.approx(times.take(rows).cost(points))


def plans(explainer, rows, **settings):
    answers = explainer.explain_batch(rows, replace(SOONEST, source="variants", **settings))
    return [(each.status, each.months, each.cost) for each in answers]


def test_a_robust_plan_is_found_where_a_longer_wait_would_spoil_it():
    history = feature("history", "credit_history_length", 600, kind="integer", change="none", ages_by=1)
    # Inquiries leave after 6 months, when the log-odds are 1. After 24 months they are −2.6.
    model = linear({"inq_last_6mths": -2, "history": -0.2}, 4.2, [LOAN[-1], history], budget=None)
    ((status, months, _),) = plans(Explainer(model), [{"inq_last_6mths": 2, "history": 10}], tau=0.3)
    assert (status, months) == ("robust", 6)
