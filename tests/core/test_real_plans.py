"""Plans of real actions: followers, windows, one budget, the soonest month and alternatives."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from lightgbm import LGBMClassifier

from core import Explainer, Model, Schema, Settings
from core.explainer import robust_plans
from core.explanation.reference import Reference
from core.returns.following import Progress
from core.search import BLACK_BOX, LEVERS, solve, solve_robustly, solver_for
from core.solvers.exact.solver import ExactSolver
from core.solvers.levers.soonest import SoonestPlans
from core.verification import verify
from tests.core import networks, real_plans
from tests.core.loans import LOAN, ROW, SOONEST, feature, lender, linear
from tests.core.solvers.small_problems import request


def explain(model, row=ROW, **settings):
    return Explainer(model).explain(row, Settings.from_json(asdict(SOONEST) | settings))


def steps(plan):
    return {each.feature: each.after for each in plan.changes if not (each.by_itself or each.follows)}


def scores(model, rows):
    return model.predict(rows.assign(term=rows.term == 60).to_numpy(float))


@pytest.mark.parametrize("kind", ["linear", "trees"])
def test_the_plan_is_the_soonest_and_the_cheapest_that_brute_force_finds(kind):
    model, explainer, declined = lender(kind)
    settings, waits = replace(SOONEST, include_reasons=True), []
    for row, plan in zip(declined, explainer.explain_batch(declined, settings), strict=True):
        brute = real_plans.BruteForce(
            model.schema.features, row, plan.reasons, lambda rows: scores(model, rows) >= 0.50003
        )
        if not plan.changes or "annual_inc" in steps(plan):
            assert brute.least_cost(24) == np.inf
            continue
        assert 1 - 1e-9 <= (plan.cost + 1e-9) / (brute.least_cost(plan.months) + 1e-9) <= 1.05
        assert not plan.months or brute.least_cost(plan.months - 1) == np.inf
        done = [np.array([plan.counterfactual[name]]) for name in ("loan_amnt", "term", "revol_bal")]
        after = real_plans.rows_after(brute.features, row, plan.months, *done)
        assert plan.counterfactual == pytest.approx(after.iloc[0].to_dict())
        assert plan == explainer.explain(row, settings)
        waits.append(plan.months)
    assert len(waits) >= 6 and min(waits) == 0 < max(waits)


@pytest.mark.parametrize("kind", ["linear", "trees"])
def test_robust_plans_hold_throughout_their_ranges_and_are_those_of_a_calibration(kind):
    (model, explainer, declined), random = lender(kind), np.random.default_rng(0)
    settings = replace(SOONEST, tau=0.42, sigma=0.02, samples=100, tolerance=0.1)
    answers = dict(enumerate(explainer.explain_batch(declined[:5], settings)))
    plans = {number: plan for number, plan in answers.items() if plan.status == "robust"}
    calibrated = robust_plans(explainer, declined[:5], settings)
    assert {n: p.counterfactual for n, p in calibrated.items()} == {
        n: p.counterfactual for n, p in plans.items()
    }
    assert len(plans) >= 3
    for plan in plans.values():
        ranges = {each.feature: (each.range.min, each.range.max) for each in plan.changes if each.range}
        done = [
            random.uniform(*ranges.get(name, [plan.counterfactual[name]] * 2), 200)
            for name in ("loan_amnt", "term", "revol_bal")
        ]
        rows = real_plans.rows_after({}, plan.input, plan.months, *done)
        assert plan.ranges_proved and (scores(model, rows) >= 0.5).all()
        assert all(rows[name].between(low - 1e-6, high + 1e-6).all() for name, (low, high) in ranges.items())
        assert explainer.assess(plan.counterfactual, settings, plan.input).violations == []


def test_a_wait_takes_the_place_of_a_third_step_where_a_longer_one_is_enough():
    # Without inquiries the log-odds are −1.5. Half the amount adds 0.5, the term 0.48, and 1,000 paid 0.25.
    model = linear({"loan_amnt": -1e-4, "term": -0.02, "revol_util": -2.5, "inq_last_6mths": -2}, 2.7)
    plan, longer = explain(model), explain(model, max_changes=4)
    assert (len(steps(longer)), longer.months) == (3, 6)
    # With half the amount, a little over 4,000 are to be paid, at 400 a month.
    assert (sorted(steps(plan)), plan.months) == (["loan_amnt", "revol_bal"], 11)


def test_followers_are_free_and_a_row_that_does_not_follow_is_no_advice():
    model = linear({"revol_util": -10}, 5.05)
    plan = explain(model, max_changes=1)
    # 3,000 at a tenth of 4,000 a month.
    assert (steps(plan), plan.months, plan.cost) == ({"revol_bal": 5000}, 8, pytest.approx(0.06))
    assert {each.feature: each.after for each in plan.changes if each.follows} == {
        "dti": 18.5,
        "revol_util": 0.5,
    }
    wrong = {**plan.counterfactual, "revol_util": 0.4}
    problem = request(model, model.schema.point(ROW), months=8)
    assert verify(problem, [ROW], model.schema.point(plan.counterfactual)[None]) != [None]
    assert verify(problem, [ROW], model.schema.point(wrong)[None]) == [None]
    (violation,) = Explainer(model).assess(wrong, SOONEST, ROW).violations
    assert violation.feature == "revol_util" and "gives 0.5" in violation.message

    returned = model.schema.point({**plan.counterfactual, "revol_util": 0.7})
    own = model.schema.point(ROW)
    assert Progress(model.schema, asdict(plan), own, returned).unmet == []
    unmet = Progress(model.schema, asdict(plan), own, own).unmet
    assert [change.feature for change in unmet] == ["revol_bal", "inq_last_6mths"]
    assert not Progress(model.schema, asdict(explain(model, tolerance=0.1)), own, returned).is_within_ranges


def test_a_policy_or_a_constraint_on_a_follower_is_met_by_what_it_follows():
    model = linear({}, 1, policy=[{"code": "DTI", "require": {"dti": {"max": 19}}}])
    plan = explain(model, prove=True)
    assert (steps(plan), plan.months, plan.optimality) == ({"revol_bal": 6000}, 5, None)
    assert "proof_unavailable" in [notice.code for notice in plan.warnings]
    assert explain(model, months=1, constraints={"annual_inc": {"change": "none"}}).status != "robust"
    shorter = linear({"term": -0.1}, 4)
    assert steps(explain(shorter)) == {"term": 36}
    capped = explain(shorter, constraints={"installment": {"max": 300}})
    assert steps(capped) == {"term": 36, "loan_amnt": 9000}


def test_a_shorter_term_keeps_the_payment_within_a_fifth_of_income():
    model, row = linear({"term": -0.1}, 4), {**ROW, "annual_inc": 15_000}
    # 7,500 at 12% over 36 months costs 249.11, and a fifth of the income is 250.
    assert steps(explain(model, row)) == {"term": 36, "loan_amnt": 7500}
    (violation,) = (
        Explainer(model).assess({**row, "term": 36, "installment": 332.14}, SOONEST, row).violations
    )
    assert violation.message == "The monthly payment rises to 332. It may be at most 250."


def test_all_steps_share_one_budget_and_none_is_trivial():
    savings = feature("savings", "savings", 2000, step=100, min_change=500)
    features, row = [*LOAN, savings], {**ROW, "revol_bal": 1000, "savings": 0}
    model = linear({"revol_bal": -1e-3, "savings": 1e-3}, -1.35, features)
    plan = explain(model, row)
    assert (steps(plan), plan.months) == ({"revol_bal": 0, "savings": 1400}, 6)
    violations = Explainer(model).assess(
        plan.counterfactual | {"inq_last_6mths": 2}, replace(SOONEST, months=5), row
    )
    assert {each.feature for each in violations.violations} == {"revol_bal", "savings"}
    assert "take 2,400. In 5 months" in violations.violations[0].message
    assert steps(explain(linear({"revol_bal": -1}, 7990))) == {"revol_bal": 7700}
    assert steps(explain(linear({"revol_bal": -1}, 150), {**ROW, "revol_bal": 200})) == {"revol_bal": 0}
    assert not explain(linear({"revol_bal": -1}, 7990), {**ROW, "annual_inc": 0}).changes


def test_income_rises_only_where_nothing_else_helps_at_any_wait():
    model = linear({"annual_inc": 1e-3, "revol_bal": -1e-4}, -48.05)
    assert steps(explain(model, {**ROW, "revol_bal": 9000, "annual_inc": 48_100})) == {"revol_bal": 400}
    assert steps(explain(model)) == {"annual_inc": 49_000}


WINDOWS = [
    feature(f"in_{months}", "inquiries", 9, kind="integer", window_months=months) for months in (6, 12)
]
WINDOWS.append({"name": "age", "min": 0, "max": 99, "ages_by": 1, "change": "increase", "weight": 1e-3})


@pytest.mark.parametrize(("most", "months", "after"), [(1, 6, [0, 1, 36]), (0, 12, [0, 0, 42])])
@pytest.mark.parametrize("settings", [{}, {"months": None, "soonest": False}])
def test_nested_counts_fall_only_by_waiting_and_the_plan_says_how_long(most, months, after, settings):
    model, row = linear({"in_12": -1}, most + 0.5, WINDOWS, None), {"in_6": 1, "in_12": 3, "age": 30}
    plan = explain(model, row, constraints={"age": {"change": "none"}}, max_changes=0, **settings)
    assert (list(plan.counterfactual.values()), plan.months, plan.cost) == (after, months, 0)
    assert "lock_does_not_stop_aging" in [notice.code for notice in plan.warnings]
    assert not explain(model, row, months=months - 1).changes
    early = Explainer(model).assess({**row, "in_12": 0}, replace(SOONEST, months=0), row)
    assert [each.feature for each in early.violations] == ["in_12"]


def test_a_count_stays_above_a_shorter_one_that_is_locked():
    model, row = linear({"in_12": -1}, 1.5, WINDOWS, None), {"in_6": 1, "in_12": 3, "age": 30}
    plan = explain(model, row, constraints={"in_6": {"change": "none"}}, soonest=False)
    assert (plan.counterfactual["in_6"], plan.counterfactual["in_12"]) == (1, 1)


def test_alternatives_differ_in_kind_and_have_their_own_months():
    plan = explain(linear({"loan_amnt": -1e-3, "revol_util": -10}, 16.05), alternatives=3, tolerance=0.1)
    assert [(steps(each), each.months) for each in [plan, *plan.alternatives]] == [
        ({"loan_amnt": 8000}, 0),
        ({"revol_bal": 6000}, 5),
    ]


def test_no_step_goes_against_a_meaning_or_a_reason():
    assert not explain(linear({"loan_amnt": 1e-3}, -11)).changes
    features = [{"name": "accounts", "min": 0, "max": 10, "step": 1, "min_change": 1}]
    # Those with 2 accounts or fewer are approved, and so are those with 8 or more.
    content = networks.dense([([[1, -1]], [-5, 5]), ([[1], [1]], [-2.5])])
    model = Model(content, Schema.from_json(features), "1")
    explainer = Explainer(model, reference=Reference(model, np.full((30, 1), 8.0)))
    assert steps(explain(model, {"accounts": 4})) == {"accounts": 2}
    assert steps(explainer.explain({"accounts": 4}, SOONEST)) == {"accounts": 8}


def test_a_follower_improves_against_its_reason_only_where_there_is_no_other_plan():
    model = linear({"dti": 0.1, "revol_util": -10, "loan_amnt": -1e-3}, 14.05)
    peers = np.tile(model.schema.point({**ROW, "dti": 30, "revol_util": 0.5}), (30, 1))
    explainer = Explainer(model, reference=Reference(model, peers))
    settings = replace(SOONEST, soonest=False, include_reasons=True)
    plan = explainer.explain(ROW, settings)
    assert ("dti", "too_low") in [(reason.code, reason.direction) for reason in plan.reasons]
    assert steps(plan) == {"loan_amnt": 8000} and "revol_bal" in steps(explain(model, soonest=False))
    locked = Settings.from_json(asdict(settings) | {"constraints": {"loan_amnt": {"change": "none"}}})
    assert [steps(each) for each in explainer.explain_batch([ROW, ROW], locked)] == [{"revol_bal": 5900}] * 2


def test_a_plan_that_is_not_robust_names_no_wait_for_a_lower_risk():
    plan = explain(linear({"loan_amnt": -1e-3, "revol_util": -1}, 9.05), tau=1e-6, sigma=0)
    assert (plan.status, plan.months, list(steps(plan))) == ("not_robust", 0, ["loan_amnt"])


def test_many_free_features_keep_formulas_policy_and_budget():
    free = networks.unit_features(12)
    weights = {each["name"]: 0.1 * number for number, each in enumerate(free)} | {"revol_util": -10}
    policy = [{"code": "DTI", "require": {"dti": {"max": 19}}}]
    model, row = linear(weights, 4.95, LOAN + free, policy=policy), ROW | {each["name"]: 0 for each in free}
    assert solver_for(request(model, model.schema.point(row))) is BLACK_BOX
    assert solver_for(request(linear({}, 0), model.schema.point(row)[: len(LOAN)])) is LEVERS
    # In 7 months the budget pays 2,800, which leaves 0.25 to gain from the strongest of the free features.
    plan = explain(model, row, months=7, soonest=False, max_changes=None)
    assert steps(plan) == {"revol_bal": 5200, "x11": pytest.approx(0.25 / 1.1, abs=0.005)}
    soonest = explain(model, row, max_changes=None)
    assert (soonest.months, soonest.counterfactual["revol_bal"]) == (5, 6000)


def test_the_search_stops_at_its_deadline():
    _, explainer, declined = lender("trees")
    problem = request(explainer._model, explainer._model.schema.point(declined[0]), months=24, soonest=True)
    late = problem.with_clock(problem.clock.until(0))
    assert SoonestPlans(problem).passing(problem, is_likely=True)
    assert SoonestPlans(late).passing(late, is_likely=True) is None and late.clock.timed_out[0]


def test_barring_leaves_the_room_that_working_it_out_again_does():
    model, _, declined = lender("linear")
    random = np.random.default_rng(0)
    for row in declined:
        problem = request(model, model.schema.point(row), months=int(random.integers(12)))
        falls, rises = random.random((2, 1, len(LOAN))) < 0.4
        quick, full = problem.barring(falls, rises), problem.with_bars(falls, rises, problem.months)
        for name in problem.PER_APPLICANT:
            np.testing.assert_array_equal(getattr(quick, name), getattr(full, name), name)


@pytest.mark.parametrize(("own", "is_possible"), [(20, False), (30, True), (45, True)])
def test_trees_that_approve_only_after_some_waits_are_not_called_impossible(own, is_possible):
    months = np.arange(100.0).repeat(4)[:, None]
    trees = LGBMClassifier(n_estimators=5, learning_rate=1, min_child_samples=2, n_jobs=1, verbose=-1)
    content = trees.fit(months, (np.abs(months[:, 0] - 52) < 3) * 1).booster_.model_to_string().encode()
    features = [{"name": "Column_0", "min": 0, "max": 99, "change": "none", "ages_by": 1}]
    model = Model(content, Schema.from_json(features), "1", format="lightgbm")
    problem = request(model, np.array([float(own)]), tau=1, months=24, soonest=True)
    assert (ExactSolver(solve, solve_robustly).solve(problem).lower_bounds[0] < np.inf) == is_possible


@pytest.mark.parametrize(("income", "months"), [(120_000, 6), (36_000, 20), (24_000, None)])
def test_beside_a_loan_to_value_what_is_not_borrowed_comes_out_of_the_budget(income, months):
    features = [
        feature("amount", "loan_amount", 100_000, step=100),
        feature("ltv", "loan_to_value", 2, follows="was(ltv) * amount / was(amount)"),
        feature("income", "income", 200_000, per="year", change="none"),
    ]
    # The model approves 44,000, so 6,000 more has to be put down, out of a tenth of the income.
    model = linear({"amount": -1e-3}, 44.05, features, currency="USD")
    answer = explain(model, {"amount": 50_000, "ltv": 0.9, "income": income})
    assert (answer.months, steps(answer)) == (months, {"amount": 44_000} if months else {})
    if months:
        pace = f"$6,000 more down, about ${6000 // months:,} a month for {months} months."
        assert answer.changes[0].text.endswith(pace)
