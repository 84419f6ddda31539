import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import expit
from scipy.stats import norm

from core import Explainer, Settings
from core.risk.guarantee import bernstein_bound
from core.risk.neighborhood import Neighborhood
from tests.core.networks import linear, network_model, unit_features

ROW = {"x0": 0.6, "x1": 0.5}


def test_the_bounds_cover_the_true_risk_and_declined_share_over_seeds():
    explainer = Explainer(linear(unit_features(2), [6, 8], -5))
    risk = np.log(quad(lambda z: norm.pdf(z) * np.exp(expit(-2.6 - z)), -9, 9)[0])
    guarantees = [explainer.assess(ROW, Settings(seed=seed)).guarantee for seed in range(100)]
    for bounds in ([g.risk_upper_bound for g in guarantees], [g.lipschitz_risk_bound for g in guarantees]):
        assert np.mean(np.array(bounds) >= risk) >= 0.95
        assert np.mean(bounds) < risk + 0.07
    assert all(norm.cdf(-2.6) <= g.declined_share_bound < 0.25 for g in guarantees)
    assert guarantees[0].lipschitz == pytest.approx(np.hypot(6, 8) / 4, rel=1e-4)


@pytest.mark.parametrize(("theta", "share"), [(1e-6, 0.3), (1, 0.01), (20, 0.002), (1e6, 0.002)])
def test_the_bernstein_bound_covers_rare_losses(theta, share):
    random = np.random.default_rng(0)
    truth = 1 + np.log1p((1 - share) * np.expm1(-theta)) / theta
    bounds = np.array([bernstein_bound(1.0 * (random.random(500) < share), theta) for _ in range(300)])
    assert np.mean(bounds >= truth) >= 0.95
    assert bounds.max() < 1


def test_the_lipschitz_constant_bounds_a_networks_slopes():
    model = network_model([{"name": f"x{index}", "min": 0, "max": 10**index} for index in range(4)])
    first, second = model.schema.examples(2000, 1), model.schema.examples(2000, 2)
    second = first + (second - first) / 50
    rises = np.abs(model.probability(first) - model.probability(second))
    steepest = (rises / np.linalg.norm((first - second) / model.schema.noise, axis=1)).max()
    assert steepest <= Neighborhood(model, Settings()).lipschitz < 100 * steepest


def test_the_mismatch_is_measured_where_there_are_variants():
    live, other = linear(unit_features(2), [6, 8], -5), linear(unit_features(2), [6, 8], -7)
    settings = Settings(sigma=0)
    assert Explainer(live).assess(ROW, settings).guarantee.measured_mismatch is None
    guarantee = Explainer(live, [(live, 1), (other, 1)]).assess(ROW, settings).guarantee
    assert guarantee.measured_mismatch == pytest.approx(
        (np.exp(expit(-0.6)) - np.exp(expit(-2.6))) / 2, abs=1e-5
    )


@pytest.mark.parametrize("theta", [100, 1e6])
def test_a_bound_that_says_nothing_is_reported_as_such(theta):
    guarantee = Explainer(linear(unit_features(2), [6, 8], -5)).assess(ROW, Settings(theta=theta)).guarantee
    assert guarantee.lipschitz_risk_bound is guarantee.declined_share_bound is None
    assert "lipschitz_risk_bound is 1 or more, which says nothing." in guarantee.notes
