import numpy as np
import pytest

from tests.core import exporters
from tests.core.solvers.small_problems import request, search, tree_of


def passes(point, problem):
    return problem.is_feasible(point[None])[0] and problem.margin(point[None])[0] >= 0


def declined(exported, model, count=1):
    points = exported.points()
    return points[(model.probability(points) < 0.3) & ~np.isnan(points).any(1)][:count]


@pytest.mark.parametrize("name", [*exporters.TREES, *exporters.OTHERS, "mlp_pipeline"])
def test_every_kind_of_model_gets_robust_advice(name):
    model = (exported := exporters.BUILDERS[name]()).model()
    problem = request(model, declined(exported, model)[0], tau=0.35, sigma=0.03, samples=200)
    assert passes(search(problem), problem)


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
def test_a_linear_model_costs_its_margin_over_the_dual_norm(norm):
    exported = exporters.sklearn_matrix("logistic")
    wide = [{"name": name, "min": -1e5, "max": 3e5, "scale": 50_000} for name in ("income", "debt")]
    model = exported.model(features=wide + [{**f, "change": "none"} for f in exporters.NUMBERS[2:]])
    origin = declined(exported, model)[0]
    problem = request(model, origin, norm=norm)
    margins = problem.margin(origin + np.eye(3, 4, -1) * 5000)
    least = -margins[0] / np.linalg.norm(
        (margins[1:] - margins[0]) * 10, {"l1": np.inf, "l2": 2, "linf": 1}[norm]
    )
    assert problem.cost(search(problem)[None])[0] == pytest.approx(least, rel=0.02)


@pytest.mark.parametrize(("step", "up", "down"), [(1, 6, 5), (0.1, 5.1, 5), (None, 5.001, 4.999)])
def test_advice_is_the_first_grid_value_past_a_threshold(step, up, down):
    features = [{"name": "x", "min": 0, "max": 10, "step": step}]
    assert search(request(tree_of(features, [[4], [6]], [0, 1]), [1])).tolist() == [up]
    assert search(request(tree_of(features, [[4], [6]], [1, 0]), [9])).tolist() == [down]


def test_advice_clears_a_threshold_whose_rounding_spans_many_steps():
    features = [{"name": "x", "min": 0, "max": 2_000_000, "step": 0.01}]
    (found,) = search(request(tree_of(features, [[900_000], [1_100_000]], [0, 1]), [1]))
    assert 1_000_000 < found < 1_000_000.5


def test_a_threshold_on_a_derived_feature_moves_its_cheaper_source():
    features = [
        {"name": "debt", "min": 0, "max": 10_000, "step": 1, "model_input": False},
        {"name": "income", "min": 1, "max": 100_000, "step": 1, "model_input": False},
        {"name": "burden", "derived": {"ratio": ["debt", "income"]}},
    ]
    model, origin = tree_of(features, [[0.25], [0.75]], [1, 0]), [8000, 10_000, 0.8]
    assert search(request(model, origin)).tolist() == [8000, 16_001, 8000 / 16_001]
    assert search(request(model, origin, constraints={"income": {"change": "none"}}))[0] == 5000


def test_a_rule_moves_a_feature_that_the_model_ignores():
    features = [{"name": "savings", "min": 0, "max": 1000}, {"name": "cash", "min": 0, "max": 1000}]
    rules = [{"kind": "linear_change", "terms": {"savings": 1, "cash": 1}, "min": 0, "max": 0}]
    model = tree_of(features, [[400, 0], [600, 0]], [0, 1], rules)
    assert search(request(model, [100, 700])) == pytest.approx([500.1, 299.9])


def test_a_flat_region_is_crossed_where_no_single_change_helps():
    inputs = np.random.default_rng(0).random((4000, 6)).round(2)
    model = tree_of(
        [{"name": f"x{i}", "min": 0, "max": 1} for i in range(6)], inputs, (inputs[:, :3] > 0.7).all(1) * 1
    )
    assert search(request(model, [0.1] * 6)) == pytest.approx([0.705] * 3 + [0.1] * 3, abs=0.011)


def test_a_missing_value_stays_and_the_answer_repeats():
    model = exporters.xgboost().model()
    first, second = (search(request(model, [20_000, np.nan, 4, 30], tau=0.3, sigma=0.02)) for _ in range(2))
    assert np.isnan(first[1])
    np.testing.assert_array_equal(first, second)


def test_an_unreachable_tau_takes_few_real_tests(monkeypatch):
    problem = request(exporters.xgboost().model(), [20_000, 20_000, 4, 30], tau=1e-6)
    measured, measure = [], problem.source.measure
    monkeypatch.setattr(problem.source, "measure", lambda points: measured.extend(points) or measure(points))
    assert search(problem) is None
    assert len(measured) <= 3


def test_past_the_deadline_the_start_is_the_answer():
    problem = request(exporters.xgboost().model(), [20_000, 20_000, 4, 30])
    problem = problem.with_clock(problem.clock.until(0))
    start = np.array([150_000.0, 0, 0, 30])
    # Pruning still undoes the change of income, which is not needed.
    np.testing.assert_array_equal(search(problem, start), [20_000, 0, 0, 30])
