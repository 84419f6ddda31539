"""The baselines on a linear model, where each has a closed form, and the reading of their sweeps."""

import numpy as np
import pytest
import torch
from scipy.special import expit, logit
from scipy.stats import norm

from benchmarks.datasets import Dataset
from benchmarks.paper import baselines
from benchmarks.paper.study import Study
from benchmarks.paper.sweeps import Ladder, Outcomes, cost_at, sweep
from core import Settings
from tests.core.networks import linear, unit_features

WEIGHTS, BIAS = torch.tensor([8.0, -6.0, 0.0]), -1.0
SLOPE, DIRECTION = 10, WEIGHTS / 10
ON_BOUNDARY = torch.tensor([[0.5, 0.5, 0.3], [0.35, 0.3, 0.9], [0.575, 0.6, 0.0]])
DECLINED = torch.tensor([[0.2, 0.5, 0.3], [0.1, 0.6, 0.9]])


def network(points):
    return points @ WEIGHTS[:, None] + BIAS


def exact_stability(margin):
    around = expit(margin + SLOPE * baselines.TREX_SIGMA * norm.ppf(np.linspace(0, 1, 2001)[1:-1]))
    return np.mean(around - np.abs(expit(margin) - around))


def test_trex_walks_up_the_normal_and_stops_at_each_threshold():
    thresholds = [0.6, 0.75, 0.85]
    for threshold, ends in zip(thresholds, baselines.trex(network, ON_BOUNDARY, thresholds), strict=True):
        moves = ends - ON_BOUNDARY
        assert torch.allclose(moves, moves.norm(dim=1, keepdim=True) * DIRECTION, atol=1e-5)
        for margin in network(ends)[:, 0].tolist():
            step_before = margin - SLOPE * baselines.STEP_SIZE
            assert exact_stability(step_before) - 0.01 < threshold < exact_stability(margin) + 0.01


@pytest.mark.parametrize("radius", [0.05, 0.3])
def test_sns_ends_on_the_edge_of_its_ball(radius):
    ends = baselines.sns(network, ON_BOUNDARY, radius)
    assert torch.allclose(ends, ON_BOUNDARY + radius * DIRECTION, atol=1e-5)


def test_sns_with_a_wide_ball_ends_in_the_best_corner():
    assert baselines.sns(network, ON_BOUNDARY[:1], 3.0)[0].tolist() == pytest.approx([1, 0, 0.3])


def test_sns_keeps_the_last_approved_point():
    def band(points):
        """Approves from 0.1 to 0.5. The points nearer to 0 pull the ascent out of the band."""
        return torch.where(points < 0.5, 10 * (points - 0.1), -torch.ones_like(points))

    assert baselines.sns(band, torch.tensor([[0.205]]), 0.5).item() == pytest.approx(0.495, abs=1e-5)


def test_the_local_model_of_a_linear_model_is_itself():
    local = baselines.local_linear(network, DECLINED, 0.1)
    assert torch.allclose(local.weights, WEIGHTS, atol=1e-3)
    assert local.biases.tolist() == pytest.approx([BIAS] * 2, abs=1e-3)


@pytest.mark.parametrize("order", [1, 2])
def test_roar_stops_where_the_loss_falls_as_fast_as_the_cost_rises(order):
    """That is where `sigmoid(−worst logit) · dual norm of (w − δ) = λ`."""
    delta, price = 0.2, 1.0
    local = baselines.Linear(WEIGHTS.expand(2, -1), torch.full((2,), BIAS))
    slopes = WEIGHTS - delta
    steepest = slopes.abs().max() if order == 1 else slopes.norm()
    gain = -logit(price / steepest.item()) - (DECLINED @ slopes + BIAS - delta)
    direction = torch.eye(3)[0] if order == 1 else slopes / steepest
    _, ends = baselines.roar(local, DECLINED, order, [(0.0, 2.0), (delta, price)])
    assert torch.allclose(ends, DECLINED + (gain / steepest)[:, None] * direction, atol=2e-3)


@pytest.mark.parametrize(
    ("costs", "validity", "expected"),
    [
        ([1, 2, 4], [0.9, 0.98, 1], 3),
        ([1, 5, 2], [0.9, 0.98, 1], 1.9),
        ([3, 2], [0.5, 0.995], 2),
        ([2, 3], [0.99, 1], 2),
        ([1, 2], [0.9, 0.989], np.inf),
    ],
)
def test_cost_at_99_percent(costs, validity, expected):
    assert cost_at(np.array(costs, float), np.array(validity)) == pytest.approx(expected)


@pytest.fixture
def study(tmp_path):
    """The live model approves from 0.5, and the judges from 0.4, 0.6, 0.7 and 0.8."""
    live, *judges = (linear(unit_features(1), [10], -10 * edge) for edge in (0.5, 0.4, 0.6, 0.7, 0.8))
    points, labels = np.array([[0.25], [0.25], [0.9]]), np.array([0, 0, 1])
    data = Dataset("line", live.schema, points, labels, points, labels)
    return Study(data, live, [], {"edges": judges}, 10, tmp_path)


def test_the_closest_advice_is_on_the_boundary(study):
    assert study.advice(Settings(tau=1)) == pytest.approx(np.full((2, 1), 0.5), abs=1e-2)


def test_a_missing_answer_counts_against_validity_and_not_in_the_cost(study):
    answers = np.array([[[0.65], [np.nan]], [[np.nan], [np.nan]]])
    costs, validity = Outcomes.judged(study, "l1", answers).curve()
    assert costs[0] == pytest.approx(0.4)
    assert validity.tolist() == [0.25, 0]


def test_a_sweep_stops_once_the_advice_holds_and_runs_only_once(study):
    asked = []

    def climb(study, norm, rungs):
        for rung in rungs:
            asked.append(rung)
            yield np.full((2, 1), rung)

    ladder = Ladder("Fixed", "place", [0.55, 0.75, 0.85, 0.95], climb)
    for _ in range(2):
        assert sweep(study, ladder, "l1")[:, 0, 0].tolist() == asked == [0.55, 0.75, 0.85]
