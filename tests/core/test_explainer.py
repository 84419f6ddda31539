import itertools

import numpy as np
import pytest

from core import Constraint, Explainer, InputError, Model, Schema, Settings
from core.solvers.trees import solver as tree_solver
from tests.core import exporters
from tests.core.networks import declined, dense, linear, network_model, unit_features

INCOME = {"name": "income", "min": 0, "max": 100_000, "step": 100, "label": "yearly income"}
SHARE = {"name": "share", "min": 0, "max": 1}
ZEROS = {"x0": 0, "x1": 0, "x2": 0}


def explain(model, row, **settings):
    return Explainer(model).explain(row, Settings.from_json({"timeout_ms": None, **settings}))


def three():
    return linear(unit_features(3), [8, 6, 5], -3)


def test_an_approved_applicant_gets_no_changes_and_their_risk():
    answer = explain(three(), {**ZEROS, "x0": 0.4})
    assert (answer.status, answer.changes, answer.cost) == ("already_approved", [], 0)
    assert answer.counterfactual == answer.input
    assert 0.4 < answer.risk < 0.55


def test_a_change_has_a_sentence_with_its_label_and_lands_on_the_step():
    answer = explain(linear([INCOME], [1e-4], -5.8149), {"income": 51_000}, tau=1)
    assert [vars(change) for change in answer.changes] == [
        {
            "feature": "income",
            "before": 51_000,
            "after": 58_200,
            "text": "Raise yearly income from 51,000 to 58,200.",
            "range": None,
            "by_itself": False,
            "follows": False,
        }
    ]


@pytest.mark.parametrize("cutoff", [0.3, 0.97])
def test_the_cutoff_is_where_advice_stops(cutoff):
    answer = explain(linear(unit_features(3), [8, 6, 5], -3, cutoff), ZEROS, tau=1)
    assert cutoff <= answer.score < cutoff + 0.01


def test_unchanged_features_come_back_exactly_as_sent():
    features = [
        SHARE,
        {**SHARE, "name": "frozen", "change": "none"},
        {**INCOME, "weight": 50},
        {"name": "age", "kind": "integer", "min": 0, "max": 99},
    ]
    row = {"share": 0.1, "frozen": 0.1, "income": 1234.5678901234, "age": 63.0}
    answer = explain(linear(features, [9, 5, 1e-5, 0], -5), row)
    assert repr({**answer.counterfactual, "share": 0.1}) == repr(row)


@pytest.mark.parametrize("spelling", [2, 2.0, "2"])
def test_a_level_may_be_spelled_in_any_way_and_comes_back_as_declared(spelling):
    features = [SHARE, {"name": "code", "kind": "category", "values": [1, 2, 3], "change": "none"}]
    answer = explain(linear(features, [8, 0, -1, 0], -2), {"share": 0, "code": spelling})
    assert (answer.status, repr(answer.counterfactual["code"])) == ("robust", "2")


def test_rounding_to_float32_does_not_undo_the_approval():
    model = linear([{"name": "big", "min": 2**24, "max": 2**24 + 64}], [1], -(2**24) - 30)
    answer = explain(model, {"big": 2**24}, tau=1)
    assert np.float32(answer.counterfactual["big"]) >= 2**24 + 30
    assert answer.cost < 0.55


def test_a_range_that_excludes_the_applicant_neither_forces_nor_hides_a_move():
    model = linear(unit_features(2), [4, 3], -1)
    stays = explain(model, {"x0": 0.1, "x1": 0.1}, tau=1, constraints={"x0": {"min": 0.9}})
    jumps = explain(model, {"x0": 0.1, "x1": 0.1}, tau=1, constraints={"x0": {"min": 0.19}})
    outside = explain(model, {"x0": -0.45, "x1": 0.9}, tau=1)
    assert [change.feature for change in stays.changes] == ["x1"]
    assert jumps.counterfactual == {"x0": 0.19, "x1": 0.1}
    assert outside.counterfactual["x0"] == -0.45


def test_a_change_too_small_to_mean_anything_is_never_advised():
    model = linear([{"name": "a", "min": 0, "max": 2e5}, SHARE], [1e-4, 1e-5], -10.00002)
    answer = explain(model, {"a": 1e5, "share": 0.5}, tau=1, norm="l2")
    assert [change.feature for change in answer.changes] == ["a"]
    assert 1e-4 <= answer.counterfactual["a"] / 1e5 - 1 < 1e-3


def test_only_frozen_features_make_advice_impossible():
    answer = explain(linear([{**SHARE, "change": "none"}], [8], -4), {"share": 0.1})
    assert (answer.status, answer.counterfactual) == ("impossible", None)
    assert "no change of share" in answer.message


def test_an_unreachable_approval_names_the_limits_in_the_way():
    model = network_model(unit_features(6))
    row = min(declined(model, 30), key=lambda row: model.score(model.schema.point(row)[None])[0])
    answer = explain(model, row, max_cost=0.001, constraints={"x1": {"change": "increase"}})
    assert answer.status == "not_found"
    assert "a cost of at most 0.001; the request's constraints on x1" in answer.message


def test_an_unreachable_tau_gives_advice_that_stops_where_more_buys_little():
    model = linear(unit_features(3), [8, 0.3, 0.3], -5)
    answer = explain(model, ZEROS, tau=0.001)
    assert answer.status == "not_robust"
    assert answer.risk < 0.15
    assert [change.feature for change in answer.changes] == ["x0"]


def test_max_cost_gives_the_least_risk_that_it_buys():
    answer = explain(three(), ZEROS, max_cost=0.5)
    assert answer.status == "not_robust"
    assert 0.48 < answer.cost <= 0.5


def test_max_changes_picks_features_with_enough_room():
    features = [{"name": f"x{i}", "min": 0, "max": most, "scale": 1} for i, most in enumerate([0.1, 0.1, 1])]
    answer = explain(linear(features, [9, 8, 4], -3), ZEROS, tau=1, max_changes=1)
    assert answer.counterfactual == {**ZEROS, "x2": pytest.approx(0.75, abs=0.01)}


def test_alternatives_use_different_features_and_rise_in_cost():
    answer = explain(three(), ZEROS, alternatives=5, tau=0.4)
    plans = [answer, *answer.alternatives]
    assert [[change.feature for change in plan.changes] for plan in plans] == [["x0"], ["x1"], ["x2"]]
    assert {plan.status for plan in plans} == {"robust"}


def test_a_start_leads_to_an_answer_that_slopes_would_miss():
    ramps = dense([([[1, 0], [0, 1]], [0, -0.2]), ([[3], [60]], [-2.5])])
    model, row = Model(ramps, Schema.from_json(unit_features(2)), "1"), {"x0": 0.1, "x1": 0}
    assert explain(model, row, tau=1, start={"x1": 0.9}).cost == pytest.approx(0.2367, abs=0.005)


def test_an_alternative_that_is_cheaper_becomes_the_advice():
    ramps = dense([([[1, 0], [0, 1]], [0, -0.2]), ([[3], [60]], [-2.5])])
    model, row = Model(ramps, Schema.from_json(unit_features(2)), "1"), {"x0": 0.1, "x1": 0}
    answer = explain(model, row, tau=1, alternatives=1)
    costs = [plan.cost for plan in (answer, *answer.alternatives)]
    assert costs == pytest.approx([0.2367, 0.7333], abs=0.01)


@pytest.mark.parametrize("present", [0, 50_000])
def test_a_max_that_stands_for_no_limit_does_not_coarsen_the_advice(present):
    model = linear([{"name": "income", "min": 0, "max": 1e12}], [1e-4], -5.81)
    assert 58_100 <= explain(model, {"income": present}, tau=1).counterfactual["income"] < 58_700


def test_the_stepwise_walk_moves_features_in_rules_as_far_as_they_allow():
    rules = [{"kind": "linear", "terms": {"x0": 1, "x1": 1}, "max": 0.5}]
    answer = explain(linear(unit_features(3), [8, 6, 5], -3, rules=rules), ZEROS, method="stepwise", tau=0.05)
    assert answer.status == "robust"
    assert 0.47 < answer.counterfactual["x0"] + answer.counterfactual["x1"] <= 0.5


def test_the_stepwise_walk_ends_when_nothing_can_move():
    model = linear(unit_features(1), [8], -7)
    answer = explain(model, {"x0": 0}, method="stepwise", tau=0.01, samples=100_000, timeout_ms=20_000)
    assert (answer.status, answer.counterfactual, answer.timed_out) == ("not_robust", {"x0": 1}, False)


def test_the_stepwise_walk_begins_at_the_start():
    answer = explain(three(), ZEROS, method="stepwise", start={"x2": 0.7})
    assert answer.status == "robust"
    assert answer.counterfactual["x2"] > 0.7 > 0.2 > answer.counterfactual["x0"] > 0


def test_a_model_without_a_gradient_is_told_that_it_cannot_walk():
    exported = exporters.BUILDERS["xgboost"]()
    answer = explain(exported.model(), exported.rows()[exported.expected.argmin()], method="stepwise", tau=1)
    assert (answer.status, answer.warnings[0].code) == ("robust", "stepwise_unavailable")


def test_a_search_that_runs_out_of_time_says_so_and_still_gives_approved_advice(monkeypatch):
    monkeypatch.setattr("time.monotonic", itertools.count().__next__)
    answer = Explainer(three()).explain(ZEROS, Settings(timeout_ms=1))
    assert answer.timed_out
    assert answer.score >= 0.5


def test_each_row_of_a_batch_gets_what_it_would_alone():
    model = network_model(unit_features(8))
    rows = [model.schema.row(point) for point in model.schema.examples(70)]
    rows[3] = {**rows[3], "x1": "high"}
    explainer, settings = Explainer(model), Settings(timeout_ms=None, samples=200)
    answers = explainer.explain_batch(rows, settings)
    assert answers.pop(3).faults[0].field == "input.x1"
    alone = [explainer.explain(row, settings) for row in rows[:3] + rows[4:]]
    assert [answer.status for answer in answers] == [answer.status for answer in alone]
    assert [answer.cost for answer in answers] == pytest.approx([answer.cost for answer in alone], rel=2e-3)


def test_an_answer_submitted_again_has_the_same_risk_and_cost():
    explainer, settings = Explainer(three()), Settings(seed=7, timeout_ms=None)
    answer = explainer.explain(ZEROS, settings)
    assessment = Explainer(three()).assess(answer.counterfactual, settings, ZEROS)
    assert (assessment.risk, assessment.cost, assessment.robust) == (answer.risk, answer.cost, True)
    assert assessment.violations == []


def test_a_submitted_counterfactual_is_told_what_it_breaks():
    rules = [{"kind": "linear", "terms": {"share": 1}, "max": 0.5}]
    explainer = Explainer(linear([INCOME, SHARE], [1e-4, 1], -5, rules=rules))
    assessment = explainer.assess({"income": 150, "share": 0.6}, Settings(), {"income": 0, "share": 0})
    assert [(v.feature, v.message[-7:]) for v in assessment.violations] == [
        ("income", "s step."),
        ("share", "rule 0."),
    ]


@pytest.mark.parametrize("cap", [{"max_changes": 1}, {"max_cost": 0.5}])
def test_a_submitted_counterfactual_is_held_to_the_caps(cap):
    explainer, settings = Explainer(three()), Settings(**cap)
    violations = explainer.assess({**ZEROS, "x0": 0.3, "x2": 0.3}, settings, ZEROS).violations
    assert [violation.feature for violation in violations] == ["x0", "x2"]
    assert explainer.assess({**ZEROS, "x0": 0.3}, settings, ZEROS).violations == []


@pytest.mark.parametrize(
    ("row", "settings", "field"),
    [
        ({"x0": 0, "x1": 0}, {}, "input.x2"),
        ({**ZEROS, "x9": 0}, {}, "input.x9"),
        ({**ZEROS, "x0": float("nan")}, {}, "input.x0"),
        ({**ZEROS, "x0": 1e39}, {}, "input.x0"),
        ({**ZEROS, "x0": None}, {}, "input.x0"),
        (ZEROS, {"start": {"x9": 1}}, "start.x9"),
        (ZEROS, {"constraints": {"x9": Constraint(min=0)}}, "constraints.x9"),
        (ZEROS, {"constraints": {"x0": Constraint(min=1, max=0)}}, "constraints.x0.min"),
        (ZEROS, {"theta": 0}, "theta"),
        (ZEROS, {"tau": 1.1}, "tau"),
        (ZEROS, {"source": "uniform"}, "spread"),
    ],
)
def test_bad_input_names_its_field(row, settings, field):
    with pytest.raises(InputError) as caught:
        Explainer(three()).explain(row, Settings(**settings))
    assert [fault.field for fault in caught.value.faults] == [field]


def test_only_the_rows_that_the_deadline_cut_short_are_timed_out(monkeypatch):
    exported = exporters.BUILDERS["xgboost"]()
    rows, order = exported.rows(), exported.expected.argsort()
    explainer, now = Explainer(exported.model()), [0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    search = tree_solver.search

    def slow_search(*arguments):
        point = search(*arguments)
        now[0] += 1
        return point

    monkeypatch.setattr(tree_solver, "search", slow_search)
    batch = [rows[order[-1]], rows[order[50]], rows[order[51]], rows[order[-2]]]
    answers = explainer.explain_batch(batch, Settings(tau=1, timeout_ms=500))
    assert [answer.timed_out for answer in answers] == [False, False, True, False]


def test_keep_first_leaves_a_cheaper_alternative_among_the_alternatives():
    ramps = dense([([[1, 0], [0, 1]], [0, -0.2]), ([[3], [60]], [-2.5])])
    model, row = Model(ramps, Schema.from_json(unit_features(2)), "1"), {"x0": 0.1, "x1": 0}
    (answer,) = Explainer(model).explain_batch([row], Settings(tau=1, alternatives=1), keep_first=True)
    assert answer.counterfactual == explain(model, row, tau=1).counterfactual
    assert answer.alternatives[0].cost < answer.cost
