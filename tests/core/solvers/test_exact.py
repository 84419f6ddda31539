"""Bounds, proofs and `impossible` against brute force, in which onnxruntime scores every point of a grid."""

import itertools
from unittest.mock import patch

import highspy
import numpy as np
import pytest

from core import Explainer, Model, Schema, Settings
from core.answers import Optimality
from core.problem.clock import TimeLimit
from core.solvers.solver import Solution
from tests.core.models.formats import pmml_files as pmml
from tests.core.networks import dense, linear, random_network
from tests.core.solvers.small_problems import (
    KINDS,
    POLICY,
    RULES,
    declined,
    grid,
    optimum,
    passing,
    random_settings,
    registered,
    request,
)


def explain(model, origin, variants=(), **settings):
    settings = Settings.from_json({"tau": 1, "timeout_ms": None, "prove": True, **settings})
    return Explainer(model, variants).explain(model.schema.row(origin), settings)


def searching_only(point):
    """Let the search propose this point or, for None, nothing."""
    return patch("core.search.solve", lambda problem, *_: Solution.empty(problem).accept(0, point))


def outcomes(kind, seeds):
    """Answers to random requests, each with its optimum. A proof starts from any valid point, or none."""
    for random in map(np.random.default_rng, seeds):
        model = registered(kind, *([e for e in own if random.random() < 0.2] for own in (RULES, POLICY)))
        for origin in random.choice(grid()[~passing(kind)], 5):
            problem = request(model, origin, **(settings := random_settings(random)))
            valid = grid()[passing(kind)][problem.is_feasible(grid()[passing(kind)])]
            start = random.choice(valid) if len(valid) and random.random() < 0.7 else None
            start = None if start is None or problem.margin(start[None]) < 0 else start
            with searching_only(start):
                answer = explain(model, origin, **settings)
            if start is not None and not problem.supplies(start[None])[0]:
                valid = valid[~problem.supplies(valid)]
            yield answer, problem.cost(valid).min() if len(valid) else None


@pytest.mark.parametrize("kind", KINDS)
def test_the_advice_is_the_optimum_and_impossible_means_that_there_is_none(kind):
    statuses = []
    for answer, best in outcomes(kind, [3, 7]):
        statuses.append(answer.status)
        if best is None:
            assert (answer.status, answer.optimality) == ("impossible", None)
        else:
            assert answer.optimality.proved
            assert answer.optimality.lower_bound <= best == pytest.approx(answer.cost, rel=1e-3)
    assert min(statuses.count("impossible"), statuses.count("robust")) >= 2


@pytest.mark.parametrize("kind", ["xgboost", "card"])
def test_a_bound_over_variants_lies_between_the_closest_and_the_robust_optimum(kind, count=3):
    models, raised = [registered(kind, seed=seed) for seed in range(3)], 0
    losses = np.array([model.decision.loss(model.predict(grid())) for model in models])
    is_robust = passing(kind) & (np.log(np.exp(2 * losses).mean(0)) / 2 < 0.3)
    for origin in declined(kind, count):
        problem = request(models[0], origin)
        answer = explain(models[0], origin, [(m, 1) for m in models], source="variants", theta=2, tau=0.3)
        closest = optimum(problem, grid()[passing(kind)])
        if (best := optimum(problem, grid()[is_robust])) is not None:
            assert 0.999 * closest <= answer.optimality.lower_bound <= best
            assert not answer.optimality.proved or answer.cost == pytest.approx(best, rel=1e-3)
            raised += answer.optimality.lower_bound > closest
    assert raised


PLANE = [{"name": "a", "min": 0, "max": 10}, {"name": "b", "min": 0, "max": 10}]


@pytest.mark.parametrize(("norm", "dual"), [("l1", np.inf), ("l2", 2), ("linf", 1)])
def test_a_linear_model_is_proved_at_its_distance_from_the_boundary(norm, dual):
    answer = explain(linear(PLANE, [0.6, -0.8], -1), np.array([3.0, 4.0]), norm=norm)
    distance = 2.4 / np.linalg.norm([6, 8], dual)
    assert answer.optimality.proved
    assert 0.999 * distance <= answer.optimality.lower_bound <= distance <= answer.cost


def test_noise_raises_a_linear_models_bound_to_the_robust_optimum():
    model, origin = linear(PLANE, [0.6, -0.8], -1), np.array([3.0, 4.0])
    answer = explain(model, origin, tau=0.3, samples=100)
    problem = request(model, origin, tau=0.3, samples=100)
    points = np.array(list(itertools.product(np.linspace(3, 10, 15), np.linspace(0, 4, 41))))
    best = optimum(problem, points[problem.source.measure(points).risk < 0.3])
    assert 0.97 * best < answer.optimality.lower_bound <= best


@pytest.mark.parametrize("formula", ["ratio", "product"])
def test_a_linear_model_of_two_moving_sources_is_proved(formula):
    sources = [{"name": name, "min": 1, "max": 10, "model_input": False} for name in "ab"]
    features = [*sources, {"name": "c", "derived": {formula: ["a", "b"]}}]
    weight, bias = (1, -4) if formula == "ratio" else (0.1, -4)
    model = Model(dense([([[weight]], [bias])]), Schema.from_json(features), "1")
    answer = explain(model, model.schema.point({"a": 3, "b": 5}), norm="l2")
    b = np.linspace(1, 10, 100_000)
    best = np.hypot((4 * b if formula == "ratio" else 40 / b) - 3, b - 5).min() / 9
    assert 0.995 * best <= answer.optimality.lower_bound <= best == pytest.approx(answer.cost, rel=5e-3)


DIPS = b"""feature,bin,points
a,"[4, 5)",10
a,"[7, inf)",10
a,*,0
b,"[2, 2.2)",10
b,*,0
"""


@pytest.mark.parametrize(("tolerance", "best"), [(0, 0.1), (0.25, 0.3), (0.5, 0.6)])
def test_a_scorecards_bound_counts_the_tolerance(tolerance, best):
    model = Model(DIPS, Schema.from_json(PLANE), cutoff=10, format="points")
    answer = explain(model, np.array([1.0, 1.0]), tolerance=tolerance)
    assert answer.optimality.proved
    assert answer.optimality.lower_bound <= best == pytest.approx(answer.cost, rel=1e-3)


def test_a_bound_for_trees_with_a_tolerance_is_below_every_plan_that_keeps_it(count=3):
    model = registered("xgboost")
    for origin in declined("xgboost", count):
        problem, points = request(model, origin, tolerance=1), grid()[passing("xgboost")]
        answer = explain(model, origin, tolerance=1)
        cheaper = points[problem.is_feasible(points) & (problem.cost(points) < answer.optimality.lower_bound)]
        assert not len(cheaper) or (problem.margin(cheaper) < 0).all()


@pytest.mark.parametrize(
    "content",
    [
        pmml.scorecard(pmml.BINS, pmml.BY_HOME, x=pmml.RANGE),
        pmml.regression("logit", pmml.LINEAR, "", x_mining='missingValueReplacement="1"'),
        pmml.regression("logit", pmml.LINEAR, "", x=pmml.RANGE),
        pmml.regression(
            "logit", pmml.numeric("d", 1), "", x=pmml.RANGE, derived=pmml.derive(pmml.DISCRETIZE)
        ),
    ],
    ids=["scorecard", "imputed", "invalid_values", "binned"],
)
def test_a_pmml_file_is_proved(content):
    schema, is_card = (
        Schema.from_json([*pmml.FEATURES[:2], pmml.FEATURES[2] | {"min": -0.9, "max": 3.5}]),
        b"<Scorecard" in content,
    )
    points = np.array(list(itertools.product(range(4), np.linspace(-5, 5, 41), np.linspace(-0.9, 3.5, 89))))
    fields = {"cutoff": 34} if is_card else {"favorable_class": "b", "cutoff": 0.8}
    model, origin = Model(content, schema, format="pmml", **fields), np.array([1, 0.5, -0.5])
    best = optimum(request(model, origin), points[model.decision.passes(model.predict(points))])
    answer = explain(model, origin)
    assert answer.optimality.proved
    assert best - 0.03 < answer.optimality.lower_bound <= best


def test_a_span_that_a_booster_reads_as_missing_is_not_overlooked():
    from lightgbm import LGBMClassifier

    values = np.append(np.linspace(-3, 8, 100), np.zeros(100))[:, None]
    fit = LGBMClassifier(n_estimators=5, zero_as_missing=True, verbose=-1).fit(values, values[:, 0] == 0)
    schema = Schema.from_json([{"name": "balance", "min": -3.3, "max": 7.7}])
    model = Model(fit.booster_.model_to_string().encode(), schema, "1", 0.6, format="lightgbm")
    answer = explain(model, np.array([2.2]))
    assert answer.counterfactual == {"balance": 0}
    assert answer.optimality.lower_bound == pytest.approx(0.2, rel=1e-3)


def test_policy_that_no_reachable_point_meets_is_impossible_for_any_model():
    policy = [{"code": name.upper(), "require": {name: {"min": 5}}} for name in "ab"]
    rules = [{"kind": "linear", "terms": {"a": 1, "b": 1}, "max": 12}]
    schema = Schema.from_json(PLANE, rules, policy)
    model, origin = Model(random_network(schema, 0), schema, "1", cutoff=1e-6), np.array([1.0, 2.0])
    assert explain(model, origin, max_cost=0.69).message.count("meets the policy: A, B.")
    assert explain(model, origin, max_cost=0.35).message.count("meets the policy: A.")
    answer = explain(model, origin, max_cost=0.71)
    assert (answer.status, answer.optimality) == ("robust", None)
    assert [warning.code for warning in answer.warnings] == ["proof_unavailable"]


def test_with_soonest_a_shorter_wait_counts():
    features = [PLANE[0] | {"ages_by": 1, "change": "none"}, PLANE[1] | {"change": "none"}]
    model = Model(DIPS, Schema.from_json(features), cutoff=10, format="points")
    assert explain(model, np.array([1.0, 1.0]), months=5).status == "impossible"
    assert explain(model, np.array([1.0, 1.0]), months=5, soonest=True).months == 3
    assert explain(model, np.array([1.0, 1.0]), months=2, soonest=True).status == "impossible"


def explain_after(point, keep_first=False, **settings):
    explainer = Explainer(Model(DIPS, Schema.from_json(PLANE), cutoff=10, format="points"))
    with searching_only(point):
        return explainer.explain_batch(
            [{"a": 1, "b": 1}], Settings(tau=1, **settings), keep_first=keep_first
        )[0]


@pytest.mark.parametrize(("keep_first", "cost"), [(False, 0.1), (True, 0.7)])
def test_cheaper_advice_is_the_answer_unless_the_searchs_own_is_to_be_kept(keep_first, cost):
    answer = explain_after(np.array([8.0, 1.0]), keep_first, prove=True, timeout_ms=None)
    assert (answer.cost, answer.optimality.proved) == (pytest.approx(cost), not keep_first)
    assert answer.optimality.lower_bound == pytest.approx(0.1, rel=1e-3)


def test_advice_that_the_search_missed_is_found_without_prove():
    answer = explain_after(None, timeout_ms=None)
    assert (answer.counterfactual, answer.optimality) == ({"a": 1, "b": 2}, None)


@pytest.mark.parametrize("keep_first", [False, True])
def test_a_proof_that_runs_out_of_time_keeps_the_advice_and_claims_nothing(monkeypatch, keep_first):
    monkeypatch.setattr("core.explainer.TimeLimit.of", lambda *_: TimeLimit(deadline=0))
    answer = explain_after(np.array([8.0, 1.0]), keep_first, prove=True)
    assert (answer.cost, answer.optimality) == (pytest.approx(0.7), Optimality(0, False))
    assert answer.timed_out == (not keep_first)


def test_an_approved_applicant_is_proved_at_no_cost():
    assert explain(linear(PLANE, [1, 1], -1), np.array([3.0, 4.0])).optimality == Optimality(0, True)


@pytest.mark.parametrize("has_start", [False, True])
def test_a_presolve_that_wrongly_finds_no_solution_proves_nothing(monkeypatch, has_start):
    class FaultyHighs(highspy.Highs):
        def is_faulty(self):
            return self.getOptionValue("presolve")[1] != "off"

        def getModelStatus(self):
            return highspy.HighsModelStatus.kInfeasible if self.is_faulty() else super().getModelStatus()

    model, origin = registered("card"), declined("card", 1)[0]
    problem, approved = request(model, origin), grid()[passing("card")]
    monkeypatch.setattr(highspy, "Highs", FaultyHighs)
    with searching_only(approved[problem.is_feasible(approved)][0] if has_start else None):
        answer = explain(model, origin)
    assert answer.optimality.proved and answer.cost == pytest.approx(optimum(problem, approved))
