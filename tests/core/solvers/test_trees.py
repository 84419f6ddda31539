"""The compiled search alone, against brute force in which onnxruntime scores every point of a grid."""

import itertools
from functools import partial

import numpy as np
import pytest

from core import Explainer, Model, Schema, Settings
from core.models.trees import stacked_trees
from core.models.worst_case import trees as worst_case
from core.risk.closed_forms import Uniform
from core.risk.variants import Variants
from core.search import solve_robustly
from core.solvers.missing_values import ask_for_values
from core.solvers.solver import Solution, Solver
from core.solvers.trees import solver
from tests.core.models.formats import pmml_files as pmml
from tests.core.oracle import assert_ranges_hold
from tests.core.solvers import small_problems as small
from tests.core.solvers.small_problems import request, tree_of


class Idle(Solver):
    def solve(self, problem, start=None):
        return Solution.empty(problem)


@pytest.fixture(autouse=True)
def no_other_solver(monkeypatch):
    """Also holds each test to the code that the warm-up has loaded, so that no request would compile."""
    solver.warm_up_scores()
    solver.warm_up()
    monkeypatch.setattr("core.search.TREES", solver.TreeSolver(Idle()))
    yield
    entries = solver.search, stacked_trees.totals, worst_case.lowest_totals, worst_case.count_above
    assert {len(entry.signatures) for entry in (*entries, stacked_trees.totals_by_bits)} == {1}


def advice(problem):
    return ask_for_values(problem, solve_robustly(problem).point(), solve_robustly)


def card(rows, features, cutoff, **more):
    content = "\n".join(["feature,bin,points", *rows]).encode()
    return Model(content, Schema.from_json(features, **more), cutoff=cutoff, format="points")


def assert_optimal(kind, is_good, seed, source=None, **fixed):
    """Random rules, policy, caps and months. `is_good` marks the points of the grid that reach the target."""
    random, points, solved = np.random.default_rng(seed), small.grid()[is_good], 0
    rules, policy = ([each for each in own if random.random() < 0.2] for own in (small.RULES, small.POLICY))
    model = small.registered(kind, rules, policy)
    for origin in random.choice(small.grid()[~small.passing(kind)], 16):
        problem = request(model, origin, source and source(model), **small.random_settings(random), **fixed)
        best = small.optimum(problem, points[~problem.supplies(points)])
        best, point = small.optimum(problem, points) if best is None else best, advice(problem)
        assert (point is None) == (best is None)
        if point is not None:
            assert problem.is_feasible(point[None])[0] and model.decision.passes(model.score(point[None]))[0]
            assert problem.cost(point[None])[0] == pytest.approx(best)
            solved += 1
    assert solved >= 2


def test_advice_over_variants_of_any_shape_is_the_optimum():
    kind, others = "xgboost", ["native_lightgbm", "forest", "native_xgboost"]
    variants = [(small.registered(other, seed=seed), seed) for seed, other in enumerate(others, 1)]
    models = [small.registered(kind), *(model for model, _ in variants)]
    losses = np.array([model.decision.loss(model.predict(small.grid())) for model in models])
    is_robust = np.log(np.average(np.exp(2 * losses), 0, [1, 1, 2, 3])) / 2 < 0.49
    hedged = lambda model: partial(Variants, model, variants)  # noqa: E731
    assert_optimal(kind, small.passing(kind) & is_robust, 5, hedged, tau=0.49, theta=2)


def test_a_closed_form_risk_binds_the_advice_and_not_its_tolerance():
    rows = ['x,"(-inf, 4)",0', 'x,"[4, 5)",150', 'x,"[5, 8)",101', 'x,"[8, inf)",150']
    model = card(rows, [{"name": "x", "kind": "integer", "min": 0, "max": 9}], 100)
    problem = request(model, [0], partial(Uniform, model), tau=0.3, spread=0.1, tolerance=0.5)
    assert advice(problem).tolist() == [4]


@pytest.mark.parametrize(("tolerance", "goal"), [(0.2, 4), (0.25, 6), (0.6, 6)])
def test_a_whole_number_goes_further_by_whole_steps(tolerance, goal):
    rows = ["x,4,100", 'x,"[6, inf)",100', "x,*,0"]
    model = card(rows, [{"name": "x", "kind": "integer", "min": 0, "max": 9}], 100)
    assert advice(request(model, [0], tolerance=tolerance)).tolist() == [goal]


def test_a_plan_outlasts_the_aging_of_a_protected_feature():
    age = {"name": "age", "kind": "integer", "min": 18, "max": 90, "protected": True, "ages_by": 1 / 12}
    rows = ['age,"(-inf, 60)",90', "age,*,0", *(f"x,{x},{10 * x}" for x in range(13))]
    model = card(rows, [age, {"name": "x", "kind": "integer", "min": 0, "max": 12}], 100)
    assert [advice(request(model, [59, 0], months=months))[1] for months in (6, 12)] == [1, 10]


def test_two_capped_sources_cross_a_derived_threshold_together():
    features = [
        {"name": "debt", "min": 0, "max": 10_000, "step": 100, "max_change": 1000, "model_input": False},
        {"name": "income", "min": 1, "max": 90_000, "step": 100, "max_change": 5100, "model_input": False},
        {"name": "burden", "derived": {"ratio": ["debt", "income"]}},
    ]
    problem = request(tree_of(features, [[0.25], [0.75]], [1, 0]), [8000, 10_000, 0.8])
    pairs = np.array(list(itertools.product(range(7000, 8001, 100), range(10_000, 15_101, 100))))
    points = np.c_[pairs, pairs[:, 0] / pairs[:, 1]]
    best = small.optimum(problem, points[points[:, 2] < 0.5])
    assert problem.cost(advice(problem)[None])[0] == pytest.approx(best, rel=0.02)


def test_a_pmml_scorecard_gets_the_optimum():
    schema = Schema.from_json([*pmml.FEATURES[:2], pmml.FEATURES[2] | {"min": -0.9, "max": 3.5, "step": 0.1}])
    model = Model(pmml.scorecard(pmml.BINS, pmml.BY_HOME, x=pmml.RANGE), schema, cutoff=34, format="pmml")
    points = np.array(list(itertools.product(range(4), [0.5], np.arange(-9, 36) / 10)))
    problem, passing = request(model, [1, 0.5, -0.5]), points[model.decision.passes(model.predict(points))]
    assert problem.cost(advice(problem)[None])[0] == pytest.approx(small.optimum(problem, passing))


def test_alternatives_use_other_features_and_keep_their_ranges():
    model = small.registered("native_xgboost")
    row = model.schema.row(small.declined("native_xgboost", 1)[0])
    answer = Explainer(model).explain(row, Settings(tau=1, tolerance=0.5, alternatives=2, timeout_ms=None))
    plans = [answer, *answer.alternatives]
    assert len({frozenset(change.feature for change in plan.changes) for plan in plans}) == len(plans) > 1
    for plan in plans:
        assert_ranges_hold(model, plan, 0.5)


def test_past_the_deadline_the_start_is_the_answer():
    model = card(
        [f"x,{x},{10 * x}" for x in range(13)], [{"name": "x", "kind": "integer", "min": 0, "max": 12}], 50
    )
    problem = request(model, [0])
    problem = problem.with_clock(problem.clock.until(0))
    assert solver.TreeSolver(Idle()).solve(problem, np.array([[9.0]])).point().tolist() == [9]
    assert problem.clock.timed_out[0]
