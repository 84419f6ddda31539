import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import linprog
from scipy.special import expit, logit
from scipy.stats import norm

from core import Explainer, InputError, Model, Settings
from core.risk.closed_forms import truncated_gaussian_risk, uniform_risk
from core.risk.neighborhood import Neighborhood
from core.risk.variants import Variants
from tests.core import exporters
from tests.core.networks import declined, linear, network_model, unit_features, with_variants


def integrated(density, low, high, theta):
    """The risk of a loss with this density, by quadrature down from its worst value."""
    reach = min(high - low, 400 / theta)
    tilted = quad(
        lambda below: density(high - below) * np.exp(-theta * below), 0, reach, epsabs=0, epsrel=1e-12
    )
    return high + np.log(tilted[0] / quad(density, low, high, epsabs=0, epsrel=1e-12)[0]) / theta


@pytest.mark.parametrize("theta", [1e-4, 0.05, 1, 30, 400, 1e6])
@pytest.mark.parametrize(("loss", "spread"), [(0.02, 0.1), (0.3, 0.25), (0.9, 1)])
def test_closed_forms_match_numerical_integration(theta, loss, spread):
    uniform = integrated(lambda _: 1, loss - spread, loss + spread, theta)
    assert uniform_risk(np.array(loss), spread, theta) == pytest.approx(uniform, abs=1e-7)
    gaussian = integrated(norm(loss, spread).pdf, 0, 1, theta)
    assert truncated_gaussian_risk(np.array(loss), spread, theta) == pytest.approx(gaussian, abs=1e-7)


@pytest.mark.parametrize("cutoff", [0.3, 0.9])
def test_neighborhood_risk_of_a_linear_model_matches_quadrature(cutoff):
    features = [
        {"name": "a", "min": 0, "max": 10, "change": "none"},
        {"name": "b", "min": 0, "max": 1, "noise": 2},
    ]
    model, settings = linear(features, [0.6, 4], -4, cutoff), Settings(theta=3, samples=100_000)
    middle, spread = 0.6 * 5 + 4 * 0.7 - 4 - logit(cutoff), 0.1 * np.hypot(0.6 * 10, 4 * 2)
    mean = quad(lambda z: norm.pdf(z) * np.exp(3 * expit(-middle - spread * z)), -9, 9)[0]
    assessment = Explainer(model).assess({"a": 5, "b": 0.7}, settings)
    assert assessment.risk == pytest.approx(np.log(mean) / 3, abs=2e-3)
    assert assessment.approved_share == pytest.approx(norm.cdf(middle / spread), abs=5e-3)


def test_noise_spares_levels_and_unknown_values_and_is_clipped_where_asked():
    features = [
        {"name": "level", "kind": "ordinal", "values": [1, 2, 3]},
        {"name": "special", "min": 0, "max": 9, "special_values": [-9]},
        {"name": "clipped", "min": 0, "max": 1, "clip": True},
        {"name": "free", "min": 0, "max": 1},
        {"name": "twice", "derived": {"linear": {"free": 2}}},
    ]
    source = Neighborhood(linear(features, [1] * 5, 0), Settings())
    noisy = source.around(np.array([[1, -9, 1.05, 0, 0.0]]), source.normal(0, 500) * source.noise)[0]
    assert (noisy[:, :2] == [1, -9]).all()
    assert noisy[:, 2].max() == 1.05
    assert noisy[:, 3].min() < -0.1
    assert (noisy[:, 4] == 2 * noisy[:, 3]).all()


def test_too_many_samples_for_a_wide_model_are_refused():
    with pytest.raises(InputError, match="samples: Must be at most 25000"):
        Neighborhood(linear(unit_features(200), [1] * 200, 0), Settings(samples=100_000))


def test_variants_risk_weighs_each_file():
    live, other, candidate = (linear(unit_features(1), [4], bias) for bias in (-1, -3, -9))
    explainer = Explainer(live, [(live, 0), (other, 3), (candidate, 0)])
    assessment = explainer.assess({"x0": 0.5}, Settings(source="variants", theta=2))
    expected = np.log((np.exp(2 * expit(-1)) + 3 * np.exp(2 * expit(1))) / 4) / 2
    assert assessment.risk == pytest.approx(expected, abs=1e-6)
    assert assessment.approved_share == 0.25


def test_a_large_theta_gives_the_min_max_answer():
    weights = np.array([[6, 1, 2], [1, 6, 2], [2, 2, 5], [4, 4, 1]], dtype=float)
    models = [linear(unit_features(3), row, -4) for row in weights]
    best = linprog(np.ones(3), -weights, np.full(4, -4 - logit(0.7)), bounds=(0, 1))
    explainer = Explainer(models[0], [(model, 1) for model in models])
    answer = explainer.explain({"x0": 0, "x1": 0, "x2": 0}, Settings(source="variants", theta=1e5, tau=0.3))
    assert answer.status == "robust"
    assert best.fun - 1e-3 <= answer.cost <= 1.03 * best.fun


def test_low_risk_over_variants_is_not_enough_without_the_live_models_approval():
    live, easy = linear(unit_features(1), [10], -8), linear(unit_features(1), [10], 0)
    explainer = Explainer(live, [(live, 1), (easy, 50)])
    answer = explainer.explain({"x0": 0.3}, Settings(source="variants"))
    assert answer.counterfactual["x0"] == pytest.approx(0.8, abs=0.005)
    assert answer.score >= 0.5


@pytest.mark.parametrize("kind", ["neighborhood", "variants"])
def test_the_surrogates_gradient_matches_finite_differences(kind):
    features = [*unit_features(3), {"name": "both", "derived": {"product": ["x0", "x1"]}}]
    model = network_model(features)
    settings = Settings()
    source = (
        Variants(model, with_variants(model, 4), settings)
        if kind == "variants"
        else Neighborhood(model, settings)
    )
    vectors = source.surrogate.vectors(model.schema.examples(20))
    steps = 1e-3 * np.eye(vectors.shape[1])[:3]
    differences = [
        source.surrogate.risk(vectors + s)[0] - source.surrogate.risk(vectors - s)[0] for s in steps
    ]
    errors = np.abs(np.hstack(differences) / 2e-3 - source.surrogate.risk(vectors)[1][:, :3])
    assert np.quantile(errors, 0.8) < 5e-3


def test_variants_may_be_of_different_kinds():
    table, labels = exporters.applicants()
    inputs = table[exporters.NUMBER_NAMES].to_numpy(np.float32)
    live = linear(exporters.NUMBERS, [1e-4, -2.5e-4, -1.4, 0.03], -1)
    forest = exporters.export_sklearn(exporters.estimator("forest").fit(inputs, labels), inputs)
    trees = Model(forest, live.schema, "1")
    answer = Explainer(live, [(live, 1), (trees, 1)]).explain(
        declined(live, 1)[0], Settings(source="variants", tau=0.3, timeout_ms=None)
    )
    scores = np.array(
        [model.probability(live.schema.point(answer.counterfactual)[None])[0] for model in (live, trees)]
    )
    assert answer.status == "robust"
    assert answer.risk == pytest.approx(np.log(np.exp(1 - scores).mean()))


@pytest.mark.parametrize(
    ("source", "risk"), [("uniform", uniform_risk), ("truncated_gaussian", truncated_gaussian_risk)]
)
def test_advice_under_a_closed_form_stops_at_tau(source, risk):
    explainer = Explainer(linear(unit_features(2), [8, 2], -4))
    answer = explainer.explain({"x0": 0, "x1": 0}, Settings(source=source, spread=0.15, theta=5, tau=0.25))
    assert answer.status == "robust"
    assert answer.risk == pytest.approx(risk(np.array(1 - answer.score), 0.15, 5))
    assert 0.24 < answer.risk < 0.25


def test_the_narrowest_gaussian_has_the_risk_of_the_score_itself():
    settings = Settings(source="truncated_gaussian", spread=5e-324)
    assessment = Explainer(linear(unit_features(1), [4], -1)).assess({"x0": 0.5}, settings)
    assert assessment.risk == pytest.approx(expit(-1), abs=1e-6)


def test_a_source_with_nothing_to_vary_warns():
    explainer = Explainer(linear(unit_features(1), [8], -4))
    for settings in (Settings(source="variants"), Settings(sigma=0)):
        assert [notice.code for notice in explainer.explain({"x0": 0}, settings).warnings] == [
            "nothing_to_vary"
        ]
