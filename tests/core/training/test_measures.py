"""Metrics, attacks and recourse, on cases with a closed form."""

import math

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from core.training import attacks
from core.training.metrics import auc, measure
from core.training.network import Stack
from core.training.recourse import Exam, Recourse, squared_discrepancy

# The logits are 0 and 2a − b.
LINEAR = Stack((2, 2), np.array([[0, 0, 2, -1, 0, 0]]), torch.device("cpu"))


def test_auc_is_scikit_learns_ties_included():
    random = np.random.default_rng(0)
    scores, labels = random.integers(5, size=100) / 4, random.integers(2, size=100)
    assert auc(scores, labels) == pytest.approx(roc_auc_score(labels, scores))


def test_metrics_are_those_worked_by_hand():
    scores = np.array([[0.9, 0.7, 0.6, 0.1], [0.9, 0.5, 0.6, 0.1], [0.9, 0.6, 0.7, 0.1]])
    metrics = measure(scores, np.array([1, 1, 1, 0]), cutoff=0.7)
    assert (metrics.accuracy, metrics.auc, metrics.approved_share) == (0.75, 1, 0.5)
    assert (metrics.disagreement, metrics.contested_share) == (3 / 8, 0.5)
    assert metrics.score_spread == pytest.approx((0.1 + 0.1 / 3**0.5) / 4)
    assert metrics.cautions() == []


def test_a_useless_model_gets_cautions():
    metrics = measure(np.array([[0.2, 0.2]]), np.array([0, 1]))
    assert metrics.disagreement is None
    approves_none, like_chance = metrics.cautions()
    assert "Lower the cutoff" in approves_none and "chance" in like_chance


def test_a_perfect_model_is_suspected_of_seeing_the_outcome():
    labels = np.arange(60) % 2
    [caution] = measure(labels[None], labels).cautions()
    assert "gives the outcome away" in caution


def test_both_attacks_find_the_worst_corner_even_where_the_score_is_saturated():
    inputs, classes = torch.tensor([[0.1, 0], [-0.2, 0], [100, 0]]), torch.eye(2)[[1, 0, 1]]
    worst = inputs + torch.tensor([[-0.1, 0.1], [0.1, -0.1], [-0.1, 0.1]])
    torch.testing.assert_close(attacks.fgsm(LINEAR, inputs, classes, 0.1), worst)
    torch.testing.assert_close(attacks.pgd(LINEAR, inputs, classes, 0.1, np.random.default_rng(0)), worst)
    assert attacks.accuracy(LINEAR, worst, classes) == pytest.approx(2 / 3)


def test_attributions_add_up_to_the_change_in_the_score(random_stack, as_module):
    network, classes = random_stack((4, 8, 3)), torch.eye(3)
    inputs, baselines = torch.randn(2, 3, 4, generator=torch.Generator().manual_seed(0))
    change = as_module(network)(inputs) - as_module(network)(baselines)
    totals = attacks.attributions(network, inputs, classes, baselines).sum(1)
    torch.testing.assert_close(totals, change.diag() - change.mean(1), atol=0.02, rtol=0)


def test_the_discrepancy_is_the_one_worked_by_hand():
    first, second = torch.tensor([[0.0], [5]]), torch.tensor([[10.0], [10]])
    expected = math.exp(-0.5) + 1 - (math.exp(-2) + math.exp(-0.5))
    assert squared_discrepancy(first, second) == pytest.approx(expected)


def test_recourse_measures_the_way_to_the_boundary_and_on_to_the_real_rows(limits_for):
    inputs, labels = torch.tensor([[-1.0, 0], [3, 0], [5, 0]]), np.array([0, 1, 1])
    found = Exam(inputs, labels, limits_for(3, ("any", "none")), 4, target=1).recourse(LINEAR, 0.5)
    assert found.validity == 1
    assert 1 <= found.cost < 1.2
    assert found.implausibility == pytest.approx(5 - found.cost)
    stuck = Exam(inputs, labels, limits_for(3, ("decrease", "none")), 4, target=1)
    assert stuck.recourse(LINEAR, 0.5) == Recourse(0, None, None, None)
