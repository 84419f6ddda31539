import csv
import json

import daqp
import numpy as np
import onnxruntime
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq, linprog
from scipy.special import expit, logit
from scipy.stats import norm as gaussian

from core import Explainer, Model, Schema, Settings
from tests.core.networks import declined, dense, linear, network_model, unit_features

DUAL_ORDER = {"l1": np.inf, "l2": 2, "linf": 1}
# Mean costs of a slow solve from two starts, in ℓ1 and ℓ2.
BEST_KNOWN = {"heloc": (0.874, 0.324), "german": (0.932, 0.386), "ctg": (0.451, 0.257)}


def needed_logit(spread, tau):
    """The margin at which a linear model with Gaussian noise on its logit has a risk of τ, at θ = 1."""

    def risk(margin):
        return np.log(quad(lambda z: gaussian.pdf(z) * np.exp(expit(-margin - spread * z)), -9, 9)[0])

    return 0 if tau == 1 else brentq(lambda margin: risk(margin) - tau, 0, 30)


@pytest.mark.parametrize("norm", DUAL_ORDER)
@pytest.mark.parametrize(("tau", "cutoff"), [(1, 0.5), (1, 0.97), (0.2, 0.5), (0.05, 0.3)])
def test_a_linear_model_gets_its_closed_form_optimum(norm, tau, cutoff):
    random = np.random.default_rng(0)
    scales, efforts, slopes = (
        10 ** random.uniform(-2, 4, 6),
        random.uniform(0.5, 2, 6),
        random.normal(0, 4, 6),
    )
    features = [
        {"name": f"x{i}", "min": -9 * scale, "max": 9 * scale, "scale": scale, "weight": efforts[i]}
        for i, scale in enumerate(scales)
    ]
    model = linear(features, slopes / scales, -3, cutoff)
    settings = Settings(tau=tau, norm=norm, samples=20_000, timeout_ms=None)
    answer = Explainer(model).explain(dict.fromkeys(model.schema.names, 0), settings)
    deficit = 3 + logit(cutoff) + needed_logit(0.1 * np.linalg.norm(slopes), tau)
    assert answer.status == "robust"
    assert answer.cost == pytest.approx(
        deficit / np.linalg.norm(slopes / efforts, DUAL_ORDER[norm]), rel=0.012
    )


@pytest.mark.parametrize("seed", range(8))
def test_ranges_directions_and_rules_give_the_linear_programs_optimum(seed):
    random = np.random.default_rng(seed)
    slopes, terms, start = random.normal(0, 3, 8), random.normal(size=8), random.random(8)
    features = unit_features(8)
    features[0]["change"], features[1]["change"], features[2]["change"] = "none", "increase", "decrease"
    rules = [
        {
            "kind": "linear_change",
            "terms": {f"x{i}": terms[i] for i in range(8)},
            "min": -0.05 * (seed % 2),
            "max": 0,
        }
    ]
    model = linear(features, slopes, -slopes @ start - 0.8, rules=rules)
    rises, falls = (1 - start) * [0, 1, 0, 1, 1, 1, 1, 1], start * [0, 0, 1, 1, 1, 1, 1, 1]
    rows = np.array([-slopes, terms, -terms])
    bounds = [(0, room) for room in [*rises, *falls]]
    best = linprog(np.ones(16), np.hstack([rows, -rows]), [-0.8, 0, 0.05 * (seed % 2)], bounds=bounds)
    answer = Explainer(model).explain(model.schema.row(start), Settings(tau=1, timeout_ms=None))
    assert answer.cost == pytest.approx(best.fun, rel=0.02)


@pytest.mark.parametrize("norm", DUAL_ORDER)
def test_hundreds_of_whole_numbers_and_levels_get_the_optimum_from_small_programs(norm, monkeypatch):
    sizes = []

    class Program(daqp.Model):
        def setup(self, curvature, *others):
            sizes.append(len(curvature))
            return super().setup(curvature, *others)

    monkeypatch.setattr(daqp, "Model", Program)
    slopes = np.random.default_rng(0).uniform(0.01, 0.1, 400)
    features = [{"name": f"x{i}", "kind": "integer", "min": 0, "max": 1} for i in range(400)]
    features.append({"name": "region", "kind": "category", "values": list(range(500)), "weight": 0.5})
    model = linear(features, [*slopes, *np.linspace(0, 0.3, 500)], -2.3)
    answer = Explainer(model).explain(
        dict.fromkeys(model.schema.names, 0), Settings(tau=1, norm=norm, timeout_ms=None)
    )
    ones = 1 + np.searchsorted(np.sort(slopes)[::-1].cumsum(), 2)
    assert answer.cost == pytest.approx({"l1": ones + 0.5, "l2": (ones + 0.25) ** 0.5, "linf": 1}[norm])
    assert max(sizes) < 350


@pytest.mark.parametrize(("levels", "needed"), [(41, 21), (400, 137)])
def test_an_ordinal_with_many_levels_moves_only_as_far_as_it_must(levels, needed):
    features = [{"name": "grade", "kind": "ordinal", "values": list(range(levels))}, *unit_features(1)]
    model = linear(features, [10 / levels, 0.001], -10 * (needed - 0.5) / levels)
    answer = Explainer(model).explain({"grade": 0, "x0": 0}, Settings(tau=1, timeout_ms=None))
    assert answer.counterfactual == {"grade": pytest.approx(needed, rel=0.015), "x0": 0}


@pytest.mark.parametrize(
    "rule",
    [
        {"when": {"x0": {"min": 0.1}}, "then": {"region": {"values": [3]}}},
        {"when": {"region": {"values": [*range(3), *range(4, 30)]}}, "then": {"x0": {"max": 0.1}}},
    ],
    ids=["then", "when"],
)
def test_a_level_that_gains_nothing_is_taken_where_a_rule_calls_for_it(rule):
    region = {"name": "region", "kind": "category", "values": list(range(30)), "weight": 0.05}
    slopes = [*np.arange(30) / 1000, 10, 5]
    model = linear([region, *unit_features(2)], slopes, -5, rules=[{"kind": "implies", **rule}])
    answer = Explainer(model).explain({"region": 10, "x0": 0, "x1": 0}, Settings(tau=1, timeout_ms=None))
    assert answer.counterfactual["region"] == 3
    assert answer.cost == pytest.approx(0.55, abs=0.01)


def test_a_long_move_that_the_slopes_hide_is_found():
    ramps = dense([([[1, 0, 0], [0, 1, 0], [0, 0, 1]], [0, -0.2, 0]), ([[3], [60], [0.1]], [-2.5])])
    features = [{"name": "x0", "min": 0, "max": 1, "step": 0.05}, *unit_features(3)[1:]]
    explainer = Explainer(Model(ramps, Schema.from_json(features), "1"))
    answer = explainer.explain({"x0": 0.1, "x1": 0, "x2": 0}, Settings(tau=1, timeout_ms=None))
    assert answer.cost == pytest.approx(0.2 + 2.2 / 60, abs=0.005)


def test_the_stepwise_walk_reaches_tau_at_a_higher_cost():
    model = network_model(unit_features(10))
    explainer, rows = Explainer(model), declined(model, 6)
    walked, solved = (
        explainer.explain_batch(rows, Settings(method=method, tau=0.3, samples=200, timeout_ms=None))
        for method in ("stepwise", "constrained")
    )
    assert {answer.status for answer in walked + solved} == {"robust"}
    assert all(0.25 < answer.risk < 0.3 for answer in walked)
    assert sum(answer.cost for answer in walked) > 1.05 * sum(answer.cost for answer in solved)


def reference_case(folder):
    body = json.loads((folder / "model.json").read_text())
    model = Model(
        (folder / "model.onnx").read_bytes(), Schema.from_json(body["features"]), body["favorable_class"]
    )
    with (folder / "applicants.csv").open() as file:
        rows = [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)]
    session = onnxruntime.InferenceSession(folder / "model.onnx")

    def scores(points):
        return session.run(None, {session.get_inputs()[0].name: points.astype(np.float32)})[0][:, -1].astype(
            float
        )

    return model, rows, scores


def fresh_risk(model, scores, answer, theta, count):
    noise = np.random.default_rng(99).normal(0, 0.1, (count, len(model.schema))) * (
        model.schema.high - model.schema.low
    )
    losses = 1 - scores(np.array(list(answer.counterfactual.values())) + noise)
    return np.log(np.exp(theta * losses).mean()) / theta


@pytest.mark.parametrize("name", BEST_KNOWN)
@pytest.mark.parametrize(("norm", "allowed"), [("l1", 1.04), ("l2", 1.03)])
def test_the_reference_networks_get_robust_answers_near_the_best_known(reference_folder, name, norm, allowed):
    model, rows, scores = reference_case(reference_folder / name)
    answers = Explainer(model).explain_batch(rows, Settings(norm=norm, timeout_ms=None))
    assert {answer.status for answer in answers} == {"robust"}
    assert np.mean([answer.cost for answer in answers]) <= allowed * BEST_KNOWN[name][norm == "l2"]
    assert all(scores(np.array([list(answer.counterfactual.values())]))[0] >= 0.5 for answer in answers)
    risks = [fresh_risk(model, scores, answer, 1, 4000) for answer in answers[:30]]
    assert max(risks) < 0.235
    assert np.mean(risks) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("theta", [1, 10])
def test_no_change_is_needless_even_where_few_samples_carry_the_risk(reference_folder, theta):
    model, rows, _ = reference_case(reference_folder / "ctg")
    explainer, settings = Explainer(model), Settings(theta=theta, tau=0.3, timeout_ms=None)
    for answer in explainer.explain_batch(rows[:50], settings):
        for change in answer.changes:
            assert not explainer.assess(
                {**answer.counterfactual, change.feature: change.before}, settings
            ).robust


@pytest.mark.parametrize("name", BEST_KNOWN)
def test_at_a_large_theta_an_answer_holds_or_warns(reference_folder, name):
    model, rows, scores = reference_case(reference_folder / name)
    answers = Explainer(model).explain_batch(rows[:10], Settings(theta=100, timeout_ms=None))
    assert all(answer.counterfactual for answer in answers)
    for answer in answers:
        warns = "few_effective_samples" in [notice.code for notice in answer.warnings]
        assert warns or answer.status != "robust" or fresh_risk(model, scores, answer, 100, 4000) < 0.22
