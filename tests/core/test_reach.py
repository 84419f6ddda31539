"""Caps, months, aging and supplied values, against closed forms on linear models and against brute force."""

import itertools

import numpy as np
import pytest
from xgboost import XGBClassifier

from core import Explainer, InputError, Model, Schema, Settings
from core.explainer import robust_plans
from tests.core import exporters
from tests.core.networks import dense

INCOME = {"name": "income", "min": 0, "max": 250_000, "change": "increase", "max_change_share": 0.15}
DEBT = {"name": "debt", "min": 0, "max": 50_000, "change": "decrease", "per_month": 600, "step": 100}
SINCE = {"name": "since", "kind": "integer", "min": 0, "max": 84, "change": "none", "ages_by": 1}
AGE = {"name": "age", "kind": "integer", "min": 18, "max": 99, "ages_by": 0.0833, "protected": True}
RATIO = {
    "name": "ratio",
    "min": 0,
    "max": 2,
    "nullable": True,
    "if_missing": "ask",
    "weight": 0.1,
}


def linear(features, weights, bias, **lists):
    return Model(dense([(np.array(weights)[:, None], [bias])]), Schema.from_json(features, **lists), "1")


def explain(model, row, **settings):
    return Explainer(model).explain(row, Settings.from_json({"tau": 1, "timeout_ms": None, **settings}))


def test_a_cap_is_used_up_in_round_numbers_before_a_dearer_feature_moves():
    model, row = linear([INCOME, DEBT], [1e-3, -1e-3], -44.05), {"income": 46_000, "debt": 10_000}
    assert explain(model, row).counterfactual == {"income": 52_900, "debt": 8800}
    narrowed = explain(model, row, constraints={"income": {"max_change": 1000, "max_change_share": 0.5}})
    assert narrowed.counterfactual == {"income": 47_000, "debt": 2900}


def test_a_rate_binds_only_with_months_and_the_message_names_it():
    model, row = linear([DEBT], [-1e-3], 5.85), {"debt": 10_000}
    assert (explain(model, row).status, explain(model, row).months) == ("robust", None)
    late = explain(model, row, months=6)
    assert late.status == "impossible"
    assert "a plan of at most 6 months; debt may move by at most " in late.message
    assert explain(model, row, months=24).months == 24
    soonest = explain(model, row, months=24, soonest=True)
    assert (soonest.months, soonest.counterfactual) == (7, {"debt": 5800})


def test_waiting_can_be_the_whole_plan_and_counts_as_no_change():
    model, row = linear([SINCE, DEBT], [1, -1e-9], -9.5), {"since": 3, "debt": 1000}
    answer = explain(model, row, months=12, soonest=True, max_changes=0)
    assert (answer.status, answer.months, answer.cost) == ("robust", 7, 0)
    assert [(c.feature, c.before, c.after, c.by_itself) for c in answer.changes] == [("since", 3, 10, True)]
    assert explain(model, row, months=600).counterfactual["since"] == 84
    approved = explain(model, {**row, "since": 20}, months=12)
    assert (approved.status, approved.months, approved.changes) == ("already_approved", 0, [])


def test_aging_that_hurts_is_paid_for_and_soonest_finds_a_window():
    model = linear([SINCE, {**DEBT, "per_month": 1000}], [-0.5, -1e-3], 1.05)
    row = {"since": 0, "debt": 3000}
    assert explain(model, row, months=2).status == "impossible"
    hurting = linear([SINCE, {**DEBT, "per_month": 1000}], [-0.2, -1e-3], 1.05)
    assert explain(hurting, row, months=12).status == "impossible"
    answer = explain(hurting, row, months=12, soonest=True)
    assert (answer.months, answer.counterfactual) == (3, {"since": 3, "debt": 400})


@pytest.mark.parametrize(("slope", "debt"), [(0.5, 5000), (-0.5, 4000)])
def test_a_plan_never_rests_on_a_protected_feature_and_survives_its_aging(slope, debt):
    answer = explain(
        linear([AGE, DEBT], [slope, -1e-3], 5.05 - 30 * slope), {"age": 30, "debt": 9000}, months=24
    )
    assert answer.counterfactual == {"age": 30, "debt": debt}
    assert [change.feature for change in answer.changes] == ["debt"]


def test_derived_features_rules_and_policy_follow_the_aging():
    features = [
        SINCE,
        DEBT,
        {"name": "years", "derived": {"linear": {"since": 1 / 12}}, "model_input": False},
    ]
    rules = [{"kind": "implies", "when": {"since": {"min": 12}}, "then": {"debt": {"max": 700}}}]
    model = linear(
        features, [0, -1e-4], 1, rules=rules, policy=[{"code": "AGE", "require": {"years": {"min": 1}}}]
    )
    answer = explain(model, {"since": 5, "debt": 1000}, months=24, soonest=True)
    assert (answer.failed_policy, answer.months) == (["AGE"], 7)
    assert answer.counterfactual == {"since": 12, "debt": 700, "years": 1}


def missing_model(policy=(), ratio=RATIO):
    """Trees that decline a missing ratio, and approve one up to 0.4 where the debt is below 20,000."""
    grid = np.array(list(itertools.product([np.nan, *np.arange(21) / 10], range(0, 50_001, 5000))) * 5)
    fitted = XGBClassifier(n_estimators=10, n_jobs=1).fit(grid, (grid[:, 0] <= 0.4) & (grid[:, 1] < 20_000))
    return Model(exporters.export_xgboost(fitted, 2), Schema.from_json([ratio, DEBT], policy=policy), "1")


@pytest.mark.parametrize(("debt", "cost", "count"), [(1000, 0.1, 1), (30_000, 0.1 + 10_100 / 50_000, 2)])
def test_advice_may_be_to_supply_a_missing_value(debt, cost, count):
    answer = explain(missing_model(), {"ratio": None, "debt": debt})
    assert (answer.status, len(answer.changes), answer.changes[0].before) == ("not_robust", count, None)
    assert answer.counterfactual["ratio"] < 0.5
    assert answer.cost == pytest.approx(cost)


def test_a_plan_that_assumes_a_value_counts_as_robust_nowhere():
    explainer, row = Explainer(missing_model()), {"ratio": None, "debt": 1000}
    settings = Settings(tau=0.4, sigma=0.01, timeout_ms=None)
    answer = explainer.explain(row, settings)
    assert answer.status == "not_robust" and answer.risk < 0.4 and "is not below" not in answer.message
    assert not explainer.assess(answer.counterfactual, settings, row).robust
    assert robust_plans(explainer, [row, {"ratio": 1, "debt": 1000}], settings).keys() == {1}


@pytest.mark.parametrize("settings", [{}, {"prove": True}, {"months": 12, "soonest": True}])
def test_a_robust_plan_beats_a_cheaper_one_that_assumes_a_value(settings):
    card = b'feature,bin,points\nratio,Missing,0\nratio,*,50\ndebt,"(-inf, 1000]",50\ndebt,*,0'
    model = Model(card, Schema.from_json([RATIO, DEBT | {"per_month": 1000}]), format="points", cutoff=50)
    answer = explain(model, {"ratio": None, "debt": 11_000}, **settings)
    assert (answer.status, answer.counterfactual) == ("robust", {"ratio": None, "debt": 1000})


@pytest.mark.parametrize(
    ("own", "lock"), [({"change": "none"}, {}), ({}, {"change": "none"}), ({}, {"max_change": 0})]
)
def test_a_frozen_or_locked_feature_is_never_asked_for(own, lock):
    model = missing_model(ratio=RATIO | own)
    assert explain(model, {"ratio": None, "debt": 1000}, constraints={"ratio": lock}).status == "impossible"


def test_a_supplied_value_keeps_the_policy_and_the_caps():
    model, row = (
        missing_model([{"code": "R", "require": {"ratio": {"min": 0.35}}}]),
        {"ratio": None, "debt": 30_000},
    )
    assert 0.35 <= explain(model, row).counterfactual["ratio"] < 0.5
    assert explain(model, row, max_changes=1).status == "impossible"
    assert explain(model, row, max_cost=0.25).status == "impossible"


@pytest.mark.parametrize(
    ("feature", "settings", "field"),
    [
        ({"per_month": -1}, {}, "features.0.per_month"),
        ({"if_missing": "ask"}, {}, "features.0.if_missing"),
        ({}, {"soonest": True}, "soonest"),
        ({}, {"months": -1}, "months"),
        ({}, {"constraints": {"debt": {"max_change": -1}}}, "constraints.debt.max_change"),
    ],
)
def test_bad_input_names_its_field(feature, settings, field):
    with pytest.raises(InputError) as caught:
        explain(linear([{**DEBT, **feature}], [-1e-3], 1), {"debt": 5000}, **settings)
    assert caught.value.faults[0].field == field
