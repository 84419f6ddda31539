"""Counteroffers, against brute force with the library that trained the model, and against closed forms."""

import itertools

import numpy as np
import pandas as pd
import pytest

from core import Explainer, InputError, Model, Schema, Settings
from core.explainer import robust_plans
from tests.core import exporters
from tests.core.networks import dense

AMOUNT = {"name": "amount", "meaning": "loan_amount", "min": 500, "max": 500_000, "step": 100}
AMOUNT |= {"change": "decrease", "scale": 30_000}
TERM = {"name": "term", "meaning": "loan_term", "kind": "ordinal", "values": [36, 60], "encoding": "value"}
TEXT_TERM = TERM | {"kind": "category", "values": [" 36 months", " 60 months"], "encoding": "one_hot"}
INCOME = {"name": "income", "meaning": "income", "per": "year", "min": 0, "max": 500_000, "change": "none"}
PAYMENT = {"name": "payment", "meaning": "loan_payment", "min": 0, "max": 20_000, "change": "none"}
PAYMENT |= {"follows": "payment(amount, 0.12, term)"}
RATE = {"name": "rate", "meaning": "interest_rate", "unit": "percent", "min": 5, "max": 25, "change": "none"}
PRICE = {"name": "price", "meaning": "price", "min": 0, "max": 100_000, "change": "none"}
DOWN = {"name": "down", "meaning": "down_payment", "min": 0, "max": 20_000, "step": 100, "change": "increase"}
DEBT = {"name": "debt", "meaning": "revolving_balance", "min": 0, "max": 20_000, "step": 100}
DEBT |= {"change": "decrease", "weight": 5}
OFFERS = {"apr": 0.12, "terms": [36, 60], "step": 100}


def monthly(amount, apr, months):
    return amount * apr / 12 / (1 - (1 + apr / 12) ** -months)


def linear(features, weights, bias, offers=OFFERS, tiers=(), **lists):
    content = dense([(np.array(weights)[:, None], [bias])])
    return Model(content, Schema.from_json(features, **lists), "1", offers=offers, tiers=tiers)


def explain(model, row, **settings):
    settings = {"tau": 1, "timeout_ms": None, "counteroffers": 5, **settings}
    return Explainer(model).explain(row, Settings.from_json(settings))


def loans(answer):
    return [(offer.amount, offer.term_months) for offer in answer.counteroffers]


def obstacle(answer):
    assert not answer.counteroffers
    return next(each.message for each in answer.warnings if each.code == "no_counteroffer")


def past_loans(count, seed):
    """Synthetic loans. The risk rises and falls with the amount, so that bisection would go wrong."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"amount": random.integers(40, 1400, count) * 25.0})
    table["term"], table["income"] = random.choice([36.0, 60], count), random.integers(20, 120, count) * 1e3
    table["payment"] = monthly(table.amount, 0.12, table.term)
    merit = 2.2 - 14 * 12 * table.payment / table.income + np.sin(table.amount / 900) - (table.term == 60)
    return table, (merit + 0.5 * random.logistic(size=count) > 0).astype(int)


def fitted_and_exported(kind):
    """Return the library's own model, and its file with that file's format."""
    from lightgbm import LGBMClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import KBinsDiscretizer, StandardScaler
    from xgboost import XGBClassifier

    table, good = past_loans(1500, 0)
    if kind == "xgboost":
        fitted = XGBClassifier(n_estimators=40, max_depth=4, n_jobs=1).fit(table.to_numpy(), good)
        return fitted, bytes(fitted.get_booster().save_raw("json")), kind
    if kind == "lightgbm":
        fitted = LGBMClassifier(n_estimators=30, n_jobs=1, verbose=-1).fit(table.to_numpy(), good)
        return fitted, fitted.booster_.model_to_string().encode(), kind
    first = (
        KBinsDiscretizer(8, encode="onehot-dense", strategy="uniform")
        if kind == "scorecard"
        else StandardScaler()
    )
    last = exporters.estimator("logistic" if kind == "scorecard" else kind)
    values = table.to_numpy(np.float32)
    fitted = (last if kind == "forest" else make_pipeline(first, last)).fit(values, good)
    return fitted, exporters.export_sklearn(fitted, values), "onnx"


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("kind", ["xgboost", "lightgbm", "forest", "logistic", "mlp", "scorecard"])
def test_the_first_offer_is_the_largest_that_brute_force_finds_and_none_is_worse_in_every_way(kind):
    fitted, content, format = fitted_and_exported(kind)
    terms = OFFERS | {"step": 50, "max_payment_to_income": 0.15}
    model = Model(
        content, Schema.from_json([AMOUNT, TERM, INCOME, PAYMENT]), "1", format=format, offers=terms
    )
    table, _ = past_loans(80, 1)
    rows = table[fitted.predict_proba(table.to_numpy(np.float32))[:, 1] < 0.49].to_dict("records")
    settings = Settings(tau=1, counteroffers=5, max_changes=0, timeout_ms=None)
    offered = 0
    for row, answer in zip(rows, Explainer(model).explain_batch(rows, settings), strict=True):
        amounts = [
            a for a in (row["amount"], *range(0, int(row["amount"]), 50)) if a >= max(row["amount"] / 2, 500)
        ]
        grid = np.array([(a, n, row["income"], monthly(a, 0.12, n)) for a in amounts for n in (36, 60)])
        is_affordable = grid[:, 3].round(2) <= 0.15 * row["income"] / 12
        # Like advice, an offer clears the cutoff by 0.0001 in log-odds.
        approved = grid[is_affordable & (fitted.predict_proba(grid.astype(np.float32))[:, 1] > 0.500025)]
        assert [offer.amount for offer in answer.counteroffers[:1]] == sorted(approved[:, 0])[-1:]
        for offer in answer.counteroffers:
            assert np.isclose(approved, list(offer.input.values())).all(1).any()
            assert (offer.input["amount"], offer.input["term"]) == (offer.amount, offer.term_months)
        costs = [np.array([-o.amount, o.monthly_payment, o.total_repayment]) for o in answer.counteroffers]
        assert all((first < second).any() for first, second in itertools.permutations(costs, 2))
        offered += len(answer.counteroffers) > 1
    assert 3 <= offered < len(rows)


# A published amortization chart gives 6.43509 and 3.69619 a month for each 1,000 of the first two loans.
@pytest.mark.parametrize(
    ("amount", "apr", "months", "payment", "total"),
    [
        (100_000, 0.02, 180, 643.51, 115_831.8),
        (100_000, 0.02, 360, 369.62, 133_063.2),
        (100_000, 0.06, 360, 599.55, 215_838),
        (200_000, 0.065, 360, 1264.14, 455_090.4),
        (10_000, 0.12, 36, 332.14, 11_957.04),
        (1000, 0, 12, 83.33, 1000),
    ],
)
def test_the_payment_is_right_to_the_cent_for_a_model_without_payment_or_term(
    amount, apr, months, payment, total
):
    model = linear([AMOUNT], [-1e-3], (amount + 50) * 1e-3, {"apr": apr, "terms": [months]})
    first = explain(model, {"amount": 1.5 * amount}).counteroffers[0]
    assert (first.amount, first.monthly_payment, first.total_repayment) == (amount, payment, total)
    assert (first.apr, first.down_payment, first.input) == (apr, None, {"amount": amount})


def flag(name):
    return {"name": name, "meaning": "loan_term", "kind": "integer", "min": 0, "max": 1, "change": "none"}


@pytest.mark.parametrize(
    ("features", "weights", "long", "short"),
    [
        ([TEXT_TERM], [0, -4], [" 60 months"], [" 36 months"]),
        ([TERM | {"values": ["3 years", "5 years"], "encoding": "index"}], [-4], ["5 years"], ["3 years"]),
        ([flag("term_36"), flag("term_60")], [0, -4], [0, 1], [1, 0]),
        ([flag("term_60 months")], [-4], [1], [0]),
    ],
)
def test_a_shorter_term_keeps_an_amount_off_the_grid_however_the_model_has_the_term(
    features, weights, long, short
):
    model = linear([AMOUNT, *features], [-1e-3, *weights], 13.55)
    answer = explain(model, dict(zip(model.schema.names, [12_345, *long], strict=True)))
    assert loans(answer) == [(12_345, 36), (9500, 60), (6200, 60)]
    assert list(answer.counteroffers[0].input.values()) == [12_345, *short]


@pytest.mark.parametrize(
    "amount",
    [
        AMOUNT,
        AMOUNT | {"follows": "was(amount) - (down - was(down))"},
        {"name": "amount", "meaning": "loan_amount", "derived": {"linear": {"price": 1, "down": -1}}},
        None,
    ],
)
def test_what_is_not_borrowed_of_a_price_is_put_down(amount):
    model = linear([PRICE, DOWN, *[amount] * bool(amount)], [0, 1e-3, *[0] * bool(amount)], -3.5)
    row = {"price": 20_050, "down": 2000} | ({"amount": 18_050} if amount else {})
    first = explain(model, row).counteroffers[0]
    assert (first.amount, first.down_payment) == (16_500, 3550)
    assert first.input == row | {"down": 3550} | ({"amount": 16_500} if amount else {})


def test_without_a_price_the_full_amount_can_be_had_with_more_down():
    model = linear([AMOUNT, DOWN], [-1e-3, 1e-3], 7.05, OFFERS | {"terms": [36]})
    offers = explain(model, {"amount": 10_000, "down": 1000}).counteroffers
    assert [(o.amount, o.down_payment) for o in offers] == [(10_000, 3000), (8000, 1000), (5000, 1000)]


def test_without_a_cap_on_the_payment_every_term_of_the_lender_is_offered():
    term = {"name": "term", "meaning": "loan_term", "min": 6, "max": 72, "max_change_share": 0.5}
    model = linear([AMOUNT, term], [-1e-3, -0.1], 11.45, OFFERS | {"terms": [6, 24, 48]})
    assert loans(explain(model, {"amount": 10_000, "term": 48}))[0] == (10_000, 6)


def test_a_tier_gives_its_rate_and_an_offers_row_keeps_the_applicants_own():
    tiers = [{"name": "A", "cutoff": 0.9, "apr": 0.08}, {"name": "B", "cutoff": 0.5}]
    terms = {"apr": 0.15, "terms": [36]}
    blind = explain(linear([AMOUNT], [-1e-3], 9.05, terms, tiers), {"amount": 10_000})
    assert [(o.amount, o.tier, o.apr) for o in blind.counteroffers[:2]] == [
        (9000, "B", 0.15),
        (6800, "A", 0.08),
    ]
    # The log-odds are 9.05 − amount / 1000 at 15%, and 0.4 more at 11%. Tier A takes 2.197.
    model = linear([AMOUNT, RATE], [-1e-3, -0.1], 10.55, terms, tiers)
    offers = explain(model, {"amount": 10_000, "rate": 11}).counteroffers
    assert [(o.amount, o.tier, o.input["rate"]) for o in offers[:2]] == [(9000, "B", 11), (7200, "A", 11)]
    assert offers[1].monthly_payment == round(monthly(7200, 0.08, 36), 2)
    # At 15% the model would approve the very loan that it declines at 20%.
    first = explain(model, {"amount": 9000, "rate": 20}).counteroffers[0]
    assert (first.amount, first.apr, first.input["rate"]) == (8500, 0.15, 20)


def test_constraints_policy_and_the_cap_bind_and_are_named_where_nothing_is_left():
    features, terms = [AMOUNT, TERM, INCOME | {"nullable": True, "model_input": False}], OFFERS
    policy = [{"code": "MAX", "require": {"amount": {"max": 9000}}}]
    model = linear(features, [-1e-3, 0], 9.55, terms | {"max_payment_to_income": 0.1}, policy=policy)
    row = {"amount": 12_000, "term": 36, "income": 60_000}
    assert loans(explain(model, row))[0] == (9000, 36)
    assert loans(explain(model, row | {"income": 24_000})) == [(8900, 60), (6000, 36), (6000, 60)]
    assert loans(explain(model, row | {"income": 24_000}, constraints={"term": {"change": "none"}})) == [
        (6000, 36)
    ]
    assert loans(explain(model, row, constraints={"amount": {"min": 8800}, "term": {"values": [36]}})) == [
        (9000, 36)
    ]
    assert "constraint on amount" in obstacle(
        explain(model, row, constraints={"amount": {"max_change": 1000}})
    )
    assert "the cap on the payment, of 10% of income" in obstacle(explain(model, row | {"income": 9000}))
    assert obstacle(explain(model, row | {"amount": 30_000})).endswith("In the way: the policy MAX.")
    assert "income is missing" in obstacle(explain(model, row | {"income": None}))
    approved = explain(model, row | {"amount": 8000})
    assert (approved.status, approved.counteroffers, approved.warnings) == ("already_approved", (), [])


def test_the_plan_is_for_the_full_loan_where_one_exists_in_answers_and_calibrations():
    model = linear([AMOUNT, DEBT], [-1e-3, -1e-3], 12.05)
    rows = [{"amount": 10_000, "debt": 5000}, {"amount": 15_000, "debt": 1000}]
    assert explain(model, rows[0], counteroffers=0).counterfactual == {"amount": 7000, "debt": 5000}
    settings = Settings(tau=1, timeout_ms=None, counteroffers=1, prove=True)
    wanted = [{"amount": 10_000, "debt": 2000}, {"amount": 11_000, "debt": 1000}]
    assert [each.counterfactual for each in Explainer(model).explain_batch(rows, settings)] == wanted
    assert [plan.counterfactual for plan in robust_plans(Explainer(model), rows, settings).values()] == wanted


def test_a_full_loan_with_little_margin_comes_before_a_robust_smaller_loan():
    # Paying off all debt leaves log-odds of 0.05, and a risk below 0.3 takes 0.85.
    model, row = linear([AMOUNT, DEBT], [-1e-3, -1e-3], 10.05), {"amount": 10_000, "debt": 2000}
    margin = {"tau": 0.3, "sigma": 0.001}
    assert explain(model, row, counteroffers=0, **margin).status == "robust"
    answer = explain(model, row, **margin)
    assert (answer.status, answer.counterfactual) == ("not_robust", {"amount": 10_000, "debt": 0})
    assert robust_plans(Explainer(model), [row], Settings(counteroffers=5, **margin)) == {}


@pytest.mark.parametrize(
    ("features", "offers", "field"),
    [
        ([DEBT], OFFERS, "offers"),
        ([AMOUNT], OFFERS | {"apr": 12}, "offers.apr"),
        ([AMOUNT], {"apr": 0.12}, "offers.terms"),
        ([AMOUNT, TERM], OFFERS | {"terms": [36, 48]}, "offers.terms.1"),
        ([AMOUNT, flag("term_60")], OFFERS | {"terms": [24, 36]}, "offers.terms"),
        ([AMOUNT], OFFERS | {"max_payment_to_income": 0.2}, "offers.max_payment_to_income"),
        ([AMOUNT], {"terms": [36]}, "counteroffers"),
        ([AMOUNT], None, "counteroffers"),
    ],
)
def test_terms_that_cannot_be_offered_are_refused_by_name(features, offers, field):
    with pytest.raises(InputError) as refusal:
        explain(linear(features, [0] * len(features), -1, offers), {"amount": 1000})
    assert refusal.value.faults[0].field == field
